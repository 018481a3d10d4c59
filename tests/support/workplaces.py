"""Repositories, executor profiles and tasks' places, through the GraphQL API."""

import asyncio

from support.board import Thing

COMMIT_AND_PUSH = {"kind": "PLUGIN", "plugin": "commit-and-push"}
WORKPLACE = "folder hostId repositoryId branch baseCommit keptBecause subfolder notes"


async def add_repository(board, name="Project", **fields):
    input = {"workspaceId": board.id, "name": name, **fields}
    payload = await board.client.mutate("repositoryCreate", "repository { id name }", input=input)
    return Thing(payload["repository"])


async def work_in(board, repository):
    """Makes it the default of the board's workflow."""
    await board.client.mutate("workflowUpdate", id=board.workflow_id, input={"repositoryId": repository})


async def executor_profile(board, kind="local", **settings):
    input = {"workspaceId": board.id, "name": "Executor", "kind": kind, "settings": settings}
    payload = await board.client.mutate("executorProfileCreate", "executorProfile { id name }", input=input)
    return Thing(payload["executorProfile"])


async def workplace_of(board, task):
    return await _of_task(board, task, "workplace", f"{{ {WORKPLACE} }}")


async def diff_of(board, task):
    return await _of_task(board, task, "diff")


async def cleaned_up(board, task):
    """Answers why the place was kept, or None once it is gone."""

    async def is_decided():
        place = await workplace_of(board, task)
        return (place is None or place["keptBecause"]) and [place and place["keptBecause"]]

    return (await board.until(is_decided))[0]


async def kept_folders(board):
    """Those that are left once every clean-up has ended. A deleted workspace has no event to wait for."""
    document = "query($id: ID) { keptFolders(workspaceId: $id) { id folder keptBecause } }"
    async with asyncio.timeout(60):
        while True:
            found = (await board.client.query(document, id=board.id))["keptFolders"]
            if all(each["keptBecause"] for each in found):
                return found
            await asyncio.sleep(0.02)


def task_folders(work_dir):
    return sorted(each.name for each in work_dir.iterdir() if not each.name.startswith("."))


async def _of_task(board, task, field, selection=""):
    document = f"query($id: ID!) {{ task(id: $id) {{ {field} {selection} }} }}"
    return (await board.client.query(document, id=task))["task"][field]
