"""Small steps that the tests of the real agents share."""

import asyncio
from pathlib import Path

import pytest

from support.board import step
from support.git import git
from support.real_agents.agent import write_file
from support.sessions import transcript
from support.workplaces import workplace_of

NOTHING = {"allowedTools": [], "otherTools": "DENY"}

also_unconfined = pytest.mark.parametrize("sandbox", ["ON", "OFF"])


def only(*presets):
    return pytest.mark.parametrize("agent", presets, indirect=True)


async def work_then_done(board, **more):
    await board.steps(
        step("Work", auto_start=True, on_complete=["MOVE_TO_NEXT"], **more), step("Done", completesTask=True)
    )


async def completed(board, task):
    now = await board.until_task(task, lambda now: now.completedAt or now.waitReason)
    assert now.completedAt, (now.waitReason, now.error, now.launch, await transcript(board, task))
    return now


async def folder_of(board, task):
    return Path((await workplace_of(board, task))["folder"])


async def turn_ends(session, count):
    """Answers with the session once it has had so many turns, and none is in progress."""
    return await session.until(lambda now: len(now.turns) == count and now.state in ("IDLE", "FAILED"))


async def profile_of(board):
    document = "query($id: ID!) { workspace(id: $id) { agentProfiles { id pausedBecause resumesAt } } }"
    return (await board.client.query(document, id=board.id))["workspace"]["agentProfiles"][0]


async def eventually(holds):
    async with asyncio.timeout(30):
        while not holds():
            await asyncio.sleep(0.05)


def commit_files(project, files):
    for name, content in files.items():
        write_file(project / name, content)
    git(project, "add", "--all", "--force")
    git(project, "commit", "--message", "Add files")
