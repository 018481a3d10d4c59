"""GraphQL mutations that need no agent at work, and change few rows."""

from benchmarks.sweep.probe import WEBHOOK_VARIABLE, Probe
from benchmarks.sweep.scenarios.queries import leaves, on
from wipline.domain.core.ids import workspace_of

SCHEDULE = {"cron": "0 9 1 1 *", "title": "Yearly"}


async def settings(probe: Probe) -> None:
    workspace, renamed = probe.ids.workspace, {"name": probe.fresh("Renamed")}
    listener = {"settings": {"url": probe.url}, "secretVariable": WEBHOOK_VARIABLE, "paused": True}
    for noun, listed, fields, change in (
        ("connection", "connections", {"name": "Own", "url": probe.url}, renamed),
        ("repository", "repositories", {"name": "Code", "url": f"{probe.url}/code.git"}, renamed),
        ("executorProfile", "executorProfiles", {"name": "Plain", "settings": {}}, renamed),
        ("agentProfile", "agentProfiles", {"name": "Idle", "command": probe.agents.command}, renamed),
        ("token", "tokens", {"name": "Visitor", "role": "VIEWER"}, renamed),
        ("listener", "listeners", listener, {"eventKinds": ["TASK_MOVED"]}),
    ):
        id = await probe.create(noun, workspaceId=workspace, **fields)
        await probe.mutate(f"{noun}Update", id=id, input=change)
        selection = f"{listed} {leaves(noun[0].upper() + noun[1:])}"
        await probe.query(listed, on("workspace", workspace, selection), change.get("name", "TASK_MOVED"))
        if noun == "agentProfile":
            await probe.mutate("agentProfileResume", id=id)
            await probe.mutate("agentProfileCheck", id=id)
            no_default = {"defaultAgentProfileId": None}
            await probe.mutate("workspaceUpdate", "no default profile", id=workspace, input=no_default)
        await probe.mutate("tokenRevoke" if noun == "token" else f"{noun}Delete", id=id)


async def new_workspace(probe: Probe) -> None:
    id = await probe.create("workspace", name="Passing")
    await probe.mutate("workspaceUpdate", id=id, input={"name": "Renamed"})
    await probe.mutate("workspaceResume", "one that is not paused", id=id)
    await probe.command("resume", showing="is not paused")
    await probe.mutate("workspaceDelete", "an empty one", id=id)
    first = {
        "profile": {"name": "Idle", "command": probe.agents.command},
        "workflow": {"template": "implement"},
    }
    made = await probe.mutate("boardSetUp", input=first | {"workspace": {"name": "First"}})
    await probe.mutate("workspaceDelete", "a first board", id=workspace_of(made["workflow"]["id"]))


async def watches(probe: Probe) -> None:
    id = await probe.create("watch", workflowId=probe.ids.reviews, kind="schedule", settings=SCHEDULE)
    await probe.mutate("watchPoll", id=id)
    await probe.mutate("watchPreview", id=id)
    await probe.mutate("watchUpdate", id=id, input={"paused": True})
    await probe.query("watch", on("watch", id, leaves("Watch")[1:-1]), '"paused": true')
    await probe.query(
        "watches", on("workspace", probe.ids.workspace, "watches { id launch { prompt instructions } }"), id
    )
    await probe.mutate("watchDelete", id=id)


async def workflows(probe: Probe) -> None:
    workspace, name = probe.ids.workspace, probe.fresh("Passing")
    id = await probe.create("workflow", workspaceId=workspace, name=name, steps=[{"name": "Only"}])
    await probe.mutate("workflowUpdate", id=id, input={"name": f"{name} again"})
    await probe.mutate("workflowDelete", "empty", id=id)
    made = await probe.mutate(
        "workflowFromTemplate", input={"workspaceId": workspace, "template": "implement"}
    )
    await probe.mutate("workflowDelete", "empty", id=made["workflow"]["id"])


async def workflow_files(probe: Probe) -> None:
    workspace = probe.ids.workspace
    document = (await probe.read(on("workflow", probe.ids.pipeline, "export")))["export"]
    copy = document.replace("Pipeline", "Copy")
    made = await probe.mutate("workflowImport", "50 steps", workspaceId=workspace, document=copy)
    await probe.mutate("workflowDelete", "50 empty steps", id=made["workflows"][0]["id"])
    prompted = document.replace("name: Stage 7\n", f"name: Stage 7\n        prompt: {probe.fresh('Go')}\n")
    for text in (prompted, document):
        await probe.mutate("workflowApply", "one of 50 steps", workspaceId=workspace, document=text)


async def steps(probe: Probe) -> None:
    ids = probe.ids
    made = await probe.mutate(
        "stepCreate", "first of 50", workflowId=ids.pipeline, input={"name": "New"}, position=0
    )
    await probe.mutate("stepDelete", "empty", id=made["step"]["id"])
    for shape, step in (("behind a full feeder", "Review"), ("at the end of a chain", "Stage 49")):
        for way, limit in (("raised", 3), ("lowered", 2)):
            await probe.mutate(
                "stepUpdate", f"limit {way} {shape}", id=ids.steps[step], input={"wipLimit": limit}
            )
    for name in ("Waiting", "Backlog"):
        await probe.mutate("stepUpdate", "a full step renamed", id=ids.steps["Backlog"], input={"name": name})


async def tasks(probe: Probe) -> None:
    ids = probe.ids
    id = await probe.create(
        "task", "parked", workflowId=ids.reviews, title="New", externalId=probe.fresh("id")
    )
    await probe.mutate("taskUpdate", "priority", id=id, input={"priority": "LOW"})
    await probe.mutate("taskArchive", id=id)
    await probe.mutate("taskUnarchive", id=id)
    await probe.mutate("taskBulkArchive", taskIds=[id])
    await probe.mutate("taskUndoArchive", taskIds=[id])
    await probe.mutate("taskArchive", "cascade, no children", id=id, cascade=True)
    await probe.mutate("taskDelete", "cascade, no children", id=id, cascade=True)
    await probe.mutate("taskMarkRead", id=ids.finished)
    await probe.mutate("taskApprove", id=await untrusted(probe, "id"))


async def untrusted(probe: Probe, field: str) -> str:
    page = f"tasks(filter: {{ attention: APPROVAL }}, first: 1) {{ nodes {{ {field} }} }}"
    return str((await probe.read(on("workspace", probe.ids.workspace, page)))["tasks"]["nodes"][0][field])


async def moves(probe: Probe) -> None:
    steps = probe.ids.steps
    for shape, source, target in (
        ("hand-off past a full feeder", "Review", "Done"),
        ("hand-off along 48 feeders", "Stage 49", "Shipped"),
    ):
        first = (await probe.read(on("step", steps[source], "tasks(first: 1) { nodes { id } }")))["tasks"]
        await probe.mutate(
            "taskMove", shape, input={"taskId": first["nodes"][0]["id"], "stepId": steps[target]}
        )
    cards = (await probe.read(on("step", steps["Doing"], "tasks(first: 50) { nodes { id } }")))["tasks"][
        "nodes"
    ]
    id = await probe.create("task", workflowId=probe.ids.projects, title="Dragged")
    drop = {"taskId": id, "stepId": steps["Doing"], "beforeTaskId": cards[-1]["id"]}
    await probe.mutate("taskMove", "above the 50th card", input=drop)


async def dependencies(probe: Probe) -> None:
    ids = probe.ids
    link = {"taskId": ids.blocker, "dependsOnId": ids.chain_end}
    await probe.mutate("taskDependencyAdd", "many dependents onto a long chain", **link)
    await probe.mutate("taskDependencyRemove", **link)
    for mutation in ("taskArchive", "taskUnarchive"):
        await probe.mutate(mutation, "the start of a long chain", id=ids.chain_start)
