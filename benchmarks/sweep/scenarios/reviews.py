"""A review of a task with 200 changed files, through every interface."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.sweep.probe import Probe
from benchmarks.sweep.scenarios.agents import Work, at_work, session_in
from benchmarks.sweep.scenarios.merges import new_repository
from benchmarks.sweep.scenarios.queries import leaves, on

FILES = 200


@asynccontextmanager
async def changed(probe: Probe) -> AsyncIterator[Work]:
    repository = await new_repository(probe, probe.fresh("Reviewed"))
    async with at_work(probe, repositoryId=repository) as work:
        paths = [Path(work.turn.cwd, f"part{number}.py") for number in range(FILES)]
        for number, path in enumerate(paths):
            path.write_text(f"value = {number}\n")
        work.turn.finish()
        await session_in(probe, work.session, "IDLE")
        yield work
        # Or the clean-up would keep the folder.
        for path in paths:
            path.unlink()


async def review(probe: Probe) -> None:
    async with changed(probe) as work:
        task, files = work.task, f"files {{ nodes {leaves('ChangedFile')} }}"
        selection = f'changes {{ version {files} file(path: "part7.py") {{ patch }} }}'
        version = (await probe.query("changes", on("task", task, selection), "value = 7"))["changes"][
            "version"
        ]
        await probe.fetch(f"/tasks/{task}?view=changes", f"{FILES} changed files", "part0.py")
        for part in ("names_after", "files_after", "file"):
            await probe.fetch(f"/tasks/{task}/changes?{part}=part7.py", part, "7")

        line = {"path": "part7.py", "line": 1, "text": "Why?"}
        id = await probe.create("comment", taskId=task, **line)
        await probe.mutate("commentUpdate", id=id, text="Why this?")
        await probe.mutate("commentDelete", id=id)
        await probe.tool("get_changes", "", "value = 7", task_id=task)
        id = (await probe.tool("add_comment", "", "Why?", task_id=task, **line))["id"]
        await probe.tool("edit_comment", "", "Why this?", comment_id=id, text="Why this?")
        await probe.tool("remove_comment", "", id, comment_id=id)
        await probe.tool("approve_task", "", task, task_id=task, version=version)
        await probe.command("task diff", task, showing="+value = 7")
        id = json.loads(
            await probe.command("task comment", task, "part7.py:1", "Why?", "--json", showing="7")
        )["id"]
        await probe.command("task edit-comment", id, "Why this?", showing="Why this?")
        await probe.command("task comments", task, showing="Why this?")
        own = f'{{ review(taskId: "{task}") {{ comments {{ text }} changesSince {{ fileCount }} }} }}'
        await probe.query("review", own, "Why this?")
        await probe.command("task remove-comment", id, showing="Removed")

        await probe.mutate("taskRequestChanges", id=task, summary="Again", version=version)
        await probe.agents.next_turn()
        await probe.tool("request_changes", "", task, task_id=task, summary="Again")
        await probe.command("task request-changes", task, "Again", showing=work.title)
