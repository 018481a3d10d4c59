"""Operations on many rows. They use the shapes up, so they run last, once, and in this order."""

from benchmarks.sweep.probe import Probe, expect
from benchmarks.sweep.scenarios.queries import on


async def backups(probe: Probe) -> None:
    file, spare = str(probe.folder / "backup"), await probe.empty_database()
    await probe.command("doctor", "--no-agents", showing="atabase", workspace=None)
    await probe.command("backup", file, showing="Saved", workspace=None)
    await probe.command("restore", file, "--database-url", spare, showing="Restored", workspace=None)


async def trees(probe: Probe) -> None:
    for shape, root, size in (("wide", probe.ids.wide_root, 5), ("deep", probe.ids.deep_root, 2)):
        archived = await probe.mutate(
            "taskArchive", f"a {shape} tree, {size}% of tasks", id=root, cascade=True
        )
        expect(len(archived["tasks"]) >= probe.size.share(size), f"The {shape} tree is not all archived.")
        await probe.mutate("taskUnarchive", f"a {shape} tree, {size}% of tasks", id=root)
        await probe.mutate("taskDelete", f"a {shape} tree, {size}% of tasks", id=root, cascade=True)


async def bulk(probe: Probe) -> None:
    inputs = [{"workflowId": probe.ids.projects, "title": "In bulk"}] * probe.size.share(10)
    made = await probe.mutate("taskBulkCreate", "10% of tasks", inputs=inputs)
    task_ids = [task["id"] for task in made["tasks"]]
    await probe.mutate("taskBulkMove", "10% of tasks", taskIds=task_ids, stepId=probe.ids.steps["Closed"])
    for mutation in ("taskBulkArchive", "taskUndoArchive"):
        await probe.mutate(mutation, "10% of tasks", taskIds=task_ids)


async def releases(probe: Probe) -> None:
    ids, steps = probe.ids, probe.ids.steps
    finish = {"taskId": ids.blocker, "stepId": steps["Closed"]}
    await probe.mutate("taskMove", "unblocks 10% of tasks", input=finish)
    await probe.mutate(
        "stepUpdate", "limit lifted on 15% of tasks", id=steps["Review"], input={"wipLimit": 0}
    )
    await probe.query("step", on("step", steps["Review"], "queuedCount"), '"queuedCount": 0')


async def deletions(probe: Probe) -> None:
    ids = probe.ids
    await probe.mutate("taskDelete", "with the long transcript", id=ids.finished)
    await probe.mutate(
        "stepDelete", "with 5% of tasks", id=ids.steps["Doing"], moveTasksToStepId=ids.steps["Ideas"]
    )
    await probe.mutate("workflowDelete", "with 10% of tasks", id=ids.pipeline, deleteTasks=True)
    await probe.mutate("workspaceDelete", "the whole workspace", id=ids.workspace)
