"""docs/plugins.md is true: its examples run as written, and it covers the whole plugin API."""

import asyncio
import dataclasses
import os
import re
import tomllib
from pathlib import Path

import pluggy
import pytest

from support.board import Board, step
from support.git import git, new_repository
from support.plugins import install
from support.watches import poll, recording_service
from support.workplaces import add_repository, executor_profile, workplace_of
from wipline.plugins import (
    ActionContext,
    LaunchRequest,
    PollContext,
    Repository,
    WorkItem,
    Workplace,
    hookspecs,
)

GUIDE = (Path(__file__).parents[2] / "docs" / "plugins.md").read_text()


@pytest.fixture
def cluster():
    """What the examples do is the same on both databases."""


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", GUIDE, re.DOTALL | re.MULTILINE)


def has_a_row_for(name):
    return f"\n| `{name}` |" in GUIDE


def test_every_hook_is_documented():
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    hooks = list(vars(manager.hook))

    assert "wipline_watchers" in hooks
    assert [hook for hook in hooks if not has_a_row_for(hook)] == []


@pytest.mark.parametrize("kind", [WorkItem, Repository, PollContext, LaunchRequest, Workplace, ActionContext])
def test_every_field_is_documented(kind):
    table = GUIDE.partition(f"| `{kind.__name__}` field |")[2].partition("\n\n")[0]

    rows = re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)
    assert rows == [field.name for field in dataclasses.fields(kind)]


async def test_the_example_watcher_runs_as_written(servers, tmp_path, monkeypatch):
    (pyproject,) = map(tomllib.loads, examples("toml"))
    install(tmp_path, monkeypatch, pyproject["project"]["entry-points"]["wipline"], examples("python")[0])
    monkeypatch.setenv("TICKETS_TOKEN", "help-desk-token")
    board = await Board.new(await servers.start())
    await board.steps("Work")
    create_connection, create_watch, _ = examples("graphql")
    refund = {"id": 1, "change": 1, "subject": "Refund", "body": "Twice", "from_staff": True, "closed": False}
    changes = [refund, refund | {"id": 2, "change": 2, "subject": "Invoice", "from_staff": False}]

    with recording_service(lambda path: changes[int(path.rpartition("=")[2]) :]) as desk:
        answer = await board.client.query(create_connection, workspace=board.id, url=desk.url)
        connection = answer["connectionCreate"]["connection"]["id"]
        answer = await board.client.query(create_watch, workflow=board.workflow_id, connection=connection)
        watch = answer["watchCreate"]["watch"]["id"]
        assert (await poll(board, watch)).lastError is None
        assert [(task.title, task.waitReason) for task in await board.tasks()] == [
            ("Refund", None),
            ("Invoice", "NEEDS_APPROVAL"),
        ]
        changes.append(refund | {"change": 3, "closed": True})
        await poll(board, watch)

    assert [task.externalId for task in await board.tasks(archived=True)] == ["ticket:1"]
    assert desk.requests[-1] == ("/tickets?team=billing&after_change=2", "Bearer help-desk-token")


async def test_the_example_executor_runs_as_written(scripted, servers, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, {"polite": "wipline_polite"}, examples("python")[2])
    board = await Board.new(await servers.start())
    await board.profile(scripted.command, executorProfileId=await executor_profile(board, "polite"))
    await board.steps(step("Work", auto_start=True))

    await board.create()

    turn = await scripted.next_turn()
    assert os.getpriority(os.PRIO_PROCESS, turn.pid) == min(os.getpriority(os.PRIO_PROCESS, 0) + 10, 19)


async def test_the_example_action_runs_as_written(scripted, servers, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, {"results": "wipline_results"}, examples("python")[3])
    board = await Board.new(await servers.start())
    await board.profile(scripted.command)
    work, done = await board.steps(step("Work", auto_start=True), "Done")
    await board.client.query(examples("graphql")[2], step=work)
    project = new_repository(tmp_path / "project")
    task = await board.create(repositoryId=await add_repository(board, path=str(project)))

    turn = await scripted.next_turn()
    turn.say("It works.")
    turn.finish()

    await board.until_task(task, lambda now: now.workflowStepId == done)
    assert git(project, "show", f"{(await workplace_of(board, task))['branch']}:RESULT.txt") == "It works."


async def test_the_example_listener_runs_as_written(scripted, servers, tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, {"attention": "wipline_attention"}, examples("python")[4])
    board = await Board.new(await servers.start())
    await board.profile(scripted.command)
    await board.steps(step("Work", auto_start=True))
    os.mkfifo(log := tmp_path / "log")
    input = {"workspaceId": board.id, "kind": "attention-log", "settings": {"file": str(log)}}
    await board.client.mutate("listenerCreate", input=input)
    task = await board.create()

    (await scripted.next_turn()).tell(ask={"title": "May I?", "kind": "edit"})

    assert (await asyncio.to_thread(log.read_text)).split()[1:3] == ["QUESTION", task]
