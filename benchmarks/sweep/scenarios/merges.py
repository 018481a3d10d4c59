"""A task's way through a check and a merge."""

import subprocess
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.sweep.probe import Probe
from benchmarks.sweep.scenarios.queries import on

_AUTHOR = ("-c", "user.name=Sweep", "-c", "user.email=sweep@localhost")


async def new_repository(probe: Probe, name: str, **settings: str) -> str:
    folder = mkdtemp(dir=probe.folder)
    for arguments in (["init"], [*_AUTHOR, "commit", "--allow-empty", "--no-gpg-sign", "-m", "First"]):
        subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
    return await probe.create(
        "repository", workspaceId=probe.ids.workspace, name=name, path=folder, **settings
    )


async def merge(probe: Probe) -> None:
    name, workspace = probe.fresh("Merged"), {"workspaceId": probe.ids.workspace}
    repository = await new_repository(probe, name, checkCommand="cat answer")
    profile = await probe.create("agentProfile", name=name, command=probe.agents.command, **workspace)
    template = {"template": "review-and-merge", "name": name, "repositoryId": repository}
    workflow = (await probe.mutate("workflowFromTemplate", "merging", input=workspace | template))[
        "workflow"
    ]["id"]
    task = await probe.create("task", workflowId=workflow, title=name, launch={"agentProfileId": profile})
    turn = await probe.agents.next_turn()
    Path(turn.cwd, "answer").write_text("forty-two\n")
    turn.finish()
    await probe.until(on("task", task, "waitReason"), lambda found: found["waitReason"] == "NEEDS_APPROVAL")
    await probe.query("check", on("task", task, "check { state output } conflicts"), "forty-two")
    await probe.fetch(f"/tasks/{task}", "checked", "forty-two")
    await probe.mutate("taskApprove", "to merge", id=task)
    await probe.until(on("task", task, "completedAt"), lambda found: found["completedAt"])
    await probe.mutate("workflowDelete", "merging", id=workflow, deleteTasks=True)
