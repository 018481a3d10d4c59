"""Each tool, through the official client."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from support.board import Board, step
from support.queues import Session
from wipline.domain.commands.tasks import CreateTask

on_sqlite = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
GUIDE = (Path(__file__).parents[2] / "docs" / "mcp.md").read_text()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_seven_creates_leave_two_admitted_and_five_queued(board, tools_of, mode):
    review, done = await board.steps(step("Review", limit=2), "Done")
    async with tools_of(board.client, mode) as tools:
        made = [
            await tools.call("create_task", workflow_id=board.workflow_id, title=f"{n}") for n in range(7)
        ]

        admissions = [(each["wip_admitted"], each["queued_for_step_id"]) for each in made]
        assert admissions == [(True, None)] * 2 + [(False, review)] * 5
        assert [each["queued_at"] for each in made] == [each.queuedAt for each in await board.tasks()]

        await tools.call("move_task", task_id=made[0]["id"], step_id=done)
        assert await tools.call("archive_task", task_id=made[1]["id"]) == {
            "archived_task_ids": [made[1]["id"]]
        }
        last = await tools.call("get_task", task_id=made[6]["id"])

    assert await board.admitted(review) == [made[2]["id"], made[3]["id"]]
    assert (last["queue_place"], last["wait_reason"]) == ({"position": 3, "size": 3}, "STEP_FULL")


async def test_a_full_feeder_is_a_refusal_but_a_repeat_is_not(board, tools_of):
    await board.steps(step("Backlog", limit=1), step("Review", limit=1, pull_from="Backlog", isStart=True))
    task = {"workflow_id": board.workflow_id, "title": "One"}
    async with tools_of(board.client) as tools:
        first = await tools.call("create_task", **task, external_id="a")
        await tools.call("create_task", **task)

        assert (await tools.refusal("create_task", **task)).startswith("CAPACITY_CONFLICT: Review")
        assert await tools.call("create_task", **task, external_id="a") == first | {"created": False}


async def test_an_update_keeps_what_it_leaves_out(board, tools_of):
    await board.steps("Work")
    task = await board.create(description="ü" * 50_000, priority="HIGH")
    async with tools_of(board.client) as tools:
        await tools.call("update_task", task_id=task, title="Renamed")
        now = await tools.call("get_task", task_id=task)

    assert (now["title"], now["description"], now["priority"]) == ("Renamed", "ü" * 50_000, "HIGH")


async def test_the_board_is_read_in_bounded_pages(board, tools_of):
    work, _ = await board.steps(step("Work", limit=22), "Done")
    tasks = await board.bulk_create([board.task_input() for _ in range(45)], "id")
    async with tools_of(board.client) as tools:
        (workspace,) = (await tools.call("list_workflows"))["workspaces"]
        pages = (await tools.call("get_board", workflow_id=workspace["workflows"][0]["id"]))["steps"][:1]
        while after := pages[-1]["next_cursor"]:
            more = await tools.call("get_board", workflow_id=board.workflow_id, step_id=work, after=after)
            pages += more["steps"]

    assert [len(page["tasks"]) for page in pages] == [20, 20, 5]
    assert [card["id"] for page in pages for card in page["tasks"]] == tasks
    assert (pages[0]["admitted_count"], pages[0]["queued_count"], pages[0]["waiter_count"]) == (22, 23, 23)


async def test_steps_keep_their_limits_and_feeders_until_they_are_named(board, tools_of):
    def limit_and_feeder(of):
        return of["wip_limit"], of["pull_from_step_id"]

    start = [{"kind": "AUTO_START_AGENT"}]
    plans = [{"name": "Backlog"}, {"name": "Work", "wip_limit": 2, "pull_from": "Backlog", "on_enter": start}]
    async with tools_of(board.client) as tools:
        workflow = await tools.call("create_workflow", workspace_id=board.id, name="Flow", steps=plans)
        backlog, work = workflow["steps"]
        assert limit_and_feeder(work) == (2, backlog["id"])

        renamed = await tools.call("update_step", step_id=work["id"], name="Build")
        assert renamed == work | {"name": "Build"} and renamed["on_enter"] == start

        review = await tools.call(
            "create_step",
            workflow_id=workflow["id"],
            name="Review",
            wip_limit=1,
            pull_from_step_id=work["id"],
        )
        assert limit_and_feeder(review) == (1, work["id"])
        assert "cycle" in await tools.refusal(
            "update_step", step_id=backlog["id"], pull_from_step_id=review["id"]
        )
        cleared = await tools.call("update_step", step_id=review["id"], pull_from_step_id=None)
        assert limit_and_feeder(cleared) == (1, None)

        await board.create(workflowId=workflow["id"], into=review["id"])
        assert (await tools.refusal("delete_step", step_id=review["id"])).startswith("STEP_NOT_EMPTY")
        elsewhere, *_ = await board.steps("Backlog")
        assert "not a step of this workflow" in await tools.refusal(
            "create_step", workflow_id=workflow["id"], name="More", pull_from_step_id=elsewhere
        )
        assert "dependents" in await tools.call("delete_step", step_id=review["id"], dry_run=True)
        await tools.call("delete_step", step_id=review["id"], move_tasks_to_step_id=elsewhere)

    assert (await board.step(review["id"]), await board.load(elsewhere)) == (None, (1, 0))


async def test_a_message_waits_for_auto_run(board, agents, tools_of):
    await board.steps("Work")
    async with tools_of(board.client) as tools:
        task = await tools.call(
            "create_task", workflow_id=board.workflow_id, title="T", launch={"prompt": "Go"}
        )
        (await agents.next_turn()).finish()
        session = await Session.of(board, task["id"])
        await session.until_state("IDLE")

        await tools.call("set_auto_run", session_id=session.id, enabled=False)
        assert (await tools.call("message_session", session_id=session.id, text="More"))["waiting"] == 1
        assert (await tools.call("set_auto_run", session_id=session.id, enabled=True))["dispatched"]

    await agents.next_turn()
    assert agents.prompts == ["Go", "More"]


@on_sqlite
async def test_a_token_is_shown_and_allowed_only_its_roles_tools(board, tools_of):
    (work,) = await board.steps("Work")
    async with tools_of((await board.as_a("VIEWER")).client) as tools:
        assert await tools.names() == ["list_workflows", "get_board", "get_task", "get_changes", "get_flow"]
        assert "FORBIDDEN" in await tools.refusal("create_task", workflow_id=board.workflow_id, title="T")
    async with tools_of((await board.as_a("MEMBER")).client) as tools:
        assert not {"update_step", "ask_question"} & set(await tools.names())
        assert "FORBIDDEN" in await tools.refusal("update_step", step_id=work, wip_limit=1)
        assert "FORBIDDEN" in await tools.refusal("ask_question", question="Why?")


@on_sqlite
async def test_another_workspaces_things_are_as_if_they_did_not_exist(board, tools_of):
    await board.steps("Work")
    task = await board.create()
    outsider = await (await Board.new(board.client)).as_a("ADMIN")
    async with tools_of(outsider.client) as tools:
        for tool, field, hidden, more in (
            ("get_task", "task_id", task, {}),
            ("archive_task", "task_id", task, {}),
            ("get_board", "workflow_id", board.workflow_id, {}),
            ("create_step", "workflow_id", board.workflow_id, {"name": "More"}),
        ):
            refusal = await tools.refusal(tool, **{field: hidden}, **more)
            assert refusal.startswith("NOT_FOUND")
            assert refusal == await tools.refusal(tool, **{field: "nothing"}, **more)
        assert [each["id"] for each in (await tools.call("list_workflows"))["workspaces"]] == [outsider.id]


async def test_bad_arguments_are_refused_and_change_nothing(board, tools_of):
    (work,) = await board.steps("Work")
    task, cursor = {"workflow_id": board.workflow_id, "title": "T"}, await board.cursor()
    cases = (
        ("create_task", task | {"titel": "T"}, "INVALID.*unknown field `titel`.*takes title"),
        ("create_task", task | {"launch": {"promt": ""}}, "INVALID.*`promt`"),
        ("create_task", {"title": "T"}, "INVALID: Give a workflow_id"),
        ("create_task", {"workflow_id": board.workflow_id}, "INVALID.*missing.*`title`"),
        ("create_task", task | {"title": 7}, r"INVALID.*\$.title"),
        ("create_task", task | {"title": " "}, "INVALID.*blank"),
        ("create_task", task | {"title": "a\0b"}, r"INVALID.*U\+0000"),
        ("create_task", task | {"title": "a" * 501}, "LIMIT_EXCEEDED"),
        ("create_task", task | {"priority": "urgent"}, "INVALID.*priority"),
        ("create_task", task | {"step_id": "\0"}, "NOT_FOUND|INVALID"),
        ("get_task", {"task_id": "\0"}, "NOT_FOUND"),
        ("get_board", {"workflow_id": board.workflow_id, "first": 101}, "INVALID.*first"),
        ("get_board", {"workflow_id": board.workflow_id, "step_id": work, "after": "x"}, "INVALID.*cursor"),
        ("update_step", {"step_id": work, "wip_limit": -1}, "INVALID.*negative"),
        ("update_step", {"step_id": work, "wip_limit": 2**63}, "INVALID.*wip_limit"),
        ("update_step", {"step_id": work, "wip_limit": None}, "INVALID.*wip_limit"),
        ("create_tasks", {}, "INVALID: There is no tool"),
    )
    async with tools_of(board.client) as tools:
        for tool, arguments, expected in cases:
            assert re.match(expected, await tools.refusal(tool, **arguments)), arguments

    assert await board.cursor() == cursor


@on_sqlite
async def test_an_unexpected_error_is_logged_and_not_shown(board, tools_of, monkeypatch, capsys):
    def fail(*_):
        raise RuntimeError("the password is swordfish")

    await board.steps("Work")
    monkeypatch.setattr(CreateTask, "run", fail)
    async with tools_of(board.client) as tools:
        refusal = await tools.refusal("create_task", workflow_id=board.workflow_id, title="T")

    assert refusal == "INTERNAL: The server failed. Its log says why."
    assert "swordfish" in capsys.readouterr().err


@on_sqlite
async def test_every_tool_is_in_the_guide_and_has_a_plain_closed_schema(client, tools_of):
    async with tools_of(client) as tools:
        listed = (await tools.client.list_tools()).tools

    in_the_guide = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| `.*?\|", GUIDE, re.MULTILINE)))
    assert sorted(in_the_guide) == sorted([*(tool.name for tool in listed), "ask_question"])
    for tool in listed:
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert tool.description and tool.input_schema["additionalProperties"] is False
        assert "$ref" not in json.dumps(tool.input_schema)
