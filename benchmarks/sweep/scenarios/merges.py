"""A confined task's way through a check and a merge."""

import subprocess
from pathlib import Path
from tempfile import mkdtemp

from benchmarks import first_prompts
from benchmarks.sweep.probe import Probe, expect
from benchmarks.sweep.scenarios.queries import on


async def new_repository(probe: Probe, name: str, **settings: str) -> str:
    """Adds a repository that has a file for every ten of the installation's tasks."""
    folder = first_prompts.new_repository(Path(mkdtemp(dir=probe.folder), "source"), probe.size.share(10))
    subprocess.run(["git", "reset", "--quiet", "--hard"], cwd=folder, check=True)
    return await probe.create(
        "repository", workspaceId=probe.ids.workspace, name=name, path=str(folder), **settings
    )


async def merge(probe: Probe) -> None:
    name, workspace = probe.fresh("Merged"), {"workspaceId": probe.ids.workspace}
    repository = await new_repository(probe, name, checkCommand="cat answer")
    sandbox = {"sandbox": "ON", "sandboxHosts": [f"127.0.0.1:{probe.agents.command[-1]}"]}
    profile = await probe.create(
        "agentProfile", name=name, command=probe.agents.command, **sandbox, **workspace
    )
    template = {"template": "review-and-merge", "name": name, "repositoryId": repository}
    workflow = (await probe.mutate("workflowFromTemplate", "merging", input=workspace | template))[
        "workflow"
    ]["id"]
    task = await probe.create("task", workflowId=workflow, title=name, launch={"agentProfileId": profile})
    with probe.timing("background", "from admission to a confined agent's prompt"):
        turn = await probe.agents.next_turn()
    confinement = (await probe.read(on("task", task, "workplace { confinement }")))["workplace"][
        "confinement"
    ]
    expect(confinement == "SANDBOX", f"The agent is not confined: {confinement}")
    Path(turn.cwd, "answer").write_text("forty-two\n")
    with probe.timing("background", "from a turn's end through its diff and check"):
        turn.finish()
        await probe.until(
            on("task", task, "waitReason"), lambda found: found["waitReason"] == "NEEDS_APPROVAL"
        )
    await probe.query("check", on("task", task, "check { state output } conflicts"), "forty-two")
    await probe.fetch(f"/tasks/{task}", "checked", "forty-two")
    await probe.mutate("taskApprove", "to merge", id=task)
    with probe.timing("background", "from an approval through its merge"):
        await probe.until(on("task", task, "completedAt"), lambda found: found["completedAt"])
    await probe.mutate("workflowDelete", "merging", id=workflow, deleteTasks=True)
