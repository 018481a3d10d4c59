"""What a launched agent can do with the server that it is given."""

import asyncio
from dataclasses import replace

import pytest

from support.board import refused, step
from support.queues import Session
from support.servers import QUICK
from support.sessions import transcript

on_sqlite = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)

SIGNAL = "mcp__wipline__signal_step_complete"
COLOUR = {"question": "Which colour?", "choices": ["red", "green"]}


@pytest.fixture
def running(scripted, board):
    """A turn in progress, with its `task` and the board's `steps`, and its session."""

    async def running(*options, **settings):
        await board.profile([*scripted.command, *options], **settings)
        work = step("Work", auto_start=True, requiresSignal=True, on_complete=["MOVE_TO_NEXT"])
        steps = await board.steps(work, "Done", "Later")
        task = await board.create()
        turn = await scripted.next_turn()
        turn.task, turn.steps = task, steps
        return turn, await Session.of(board, task)

    return running


def token_of(turn):
    return turn.environment["WIPLINE_AGENT_TOKEN"]


def ask(turn, **arguments):
    turn.tell(tool="ask_question", arguments=arguments or COLOUR)


async def open_question(session):
    return (await session.until_state("NEEDS_ANSWER")).question


async def test_an_agent_creates_a_subtask_and_moves_its_own_task_when_its_turn_ends(board, running):
    turn, _ = await running(allowedTools=["OTHER"])
    work, _, later = turn.steps

    subtask = await turn.call("create_task", title="The rest", step_id=later)
    root = await turn.call("create_task", title="Another matter", step_id=later, parent_id=None)
    moved = await turn.call("move_task", step_id=later)

    assert (subtask["parent_id"], subtask["workflow_id"]) == (turn.task, board.workflow_id)
    assert root["parent_id"] is None
    assert (moved["id"], moved["workflow_step_id"], moved["pending_step_id"]) == (turn.task, work, later)
    assert (await turn.call("get_board"))["id"] == board.workflow_id
    turn.finish()
    await board.until_task(turn.task, lambda now: now.workflowStepId == later)


@on_sqlite
async def test_an_agents_token_keeps_its_limits(board, running):
    turn, session = await running(allowedTools=["OTHER"])
    other, profile = await board.create(into=turn.steps[2]), (await session.now()).agentProfileId

    for tool, arguments in (
        ("set_auto_run", {"enabled": True}),
        ("create_task", {"title": "T", "launch": {"agent_profile_id": profile}}),
        ("signal_step_complete", {"task_id": other}),
        ("update_step", {"step_id": turn.steps[0], "wip_limit": 9}),
    ):
        assert (await turn.call(tool, **arguments))["code"] == "FORBIDDEN", tool
    assert (await turn.call("set_auto_run", enabled=False))["session_id"] == session.id


@on_sqlite
async def test_an_agent_without_http_signals_through_the_bridge(board, running, tools_over_stdio, tmp_path):
    turn, _ = await running("--no-http")
    (server,) = turn.mcp_servers
    variables = {each["name"]: each["value"] for each in server["env"]}
    (tmp_path / "wipline.py").write_text("raise SystemExit('The checkout was run.')")

    async with tools_over_stdio(server["command"], *server["args"], env=variables, cwd=tmp_path) as tools:
        assert {"signal_step_complete", "ask_question"} <= set(await tools.names())
        await tools.call("signal_step_complete")
    turn.say("All of it.")
    turn.finish()

    assert token_of(turn) not in " ".join(server["args"])
    assert (
        await board.until_task(turn.task, lambda now: now.workflowStepId == turn.steps[1])
    ).result == "All of it."


@on_sqlite
async def test_a_resumed_agent_is_given_the_server_with_its_new_token(scripted, running):
    first, session = await running("--resumes")
    first.tell(exit=1)
    await session.until_state("FAILED")
    await session.enqueue("Go on")
    second = await scripted.next_turn()

    assert second.resumed == first.session and token_of(second) != token_of(first)
    assert (await second.call("get_task"))["id"] == first.task


@on_sqlite
async def test_signalling_asking_and_reading_need_no_permission_but_their_imitations_do(running):
    turn, _ = await running(otherTools="DENY")
    genuine = (
        {"title": SIGNAL, "kind": "other", "rawInput": {}},
        {"title": "mcp__wipline__get_task", "kind": "other", "rawInput": {}},
        {"title": "wipline_ask_question", "rawInput": COLOUR},
        {"title": "ask_question (wipline MCP Server)", "kind": "other"},
    )
    others = (
        {"title": SIGNAL, "kind": "execute", "rawInput": {}},
        {"title": SIGNAL, "kind": "other", "rawInput": {"command": "make"}},
        {"title": SIGNAL, "rawInput": "make"},
        {"title": SIGNAL},
        {"title": f"{SIGNAL}; make", "kind": "other"},
        {"title": SIGNAL, "kind": "other", "locations": [{"path": "notes.txt"}]},
        {"title": "mcp__other__signal_step_complete", "kind": "other"},
        {"title": "mcp__wipline__archive_task", "kind": "other"},
    )
    for number, call in enumerate((*genuine, *others)):
        answer = await turn.answer_to(ask=call | {"toolCallId": str(number)})
        assert answer["optionId"] == ("allow_once" if call in genuine else "reject_once"), call

    turn.tell(update={"sessionUpdate": "tool_call", "toolCallId": "c", "title": "make", "kind": "execute"})
    assert (await turn.answer_to(ask=genuine[0]))["optionId"] == "reject_once"


async def test_a_question_waits_for_a_person_through_any_server(servers, board, running, tools_of):
    turn, session = await running()
    other = await servers.beside(board.client)
    async with tools_of(other.with_token(token_of(turn))) as tools:
        asking = asyncio.create_task(tools.call("ask_question", **COLOUR))
        question = await open_question(session)
        await session.enqueue("Never mind")

        assert (question["kind"], question["text"]) == ("CLARIFICATION", "Which colour?")
        assert (await board.task(turn.task)).waitReason == "NEEDS_ANSWER"
        with refused("SESSION_NOT_PROMPTABLE"):
            await session.send_now()
        with refused("INVALID"):
            await session.answer("blue")
        with refused("FORBIDDEN"):
            await session.through(board.through(other.with_token(token_of(turn)))).answer("red")
        await session.answer("green")

        assert await asking == {"answer": "green", "declined": False}
    assert await session.waiting() == ["Never mind"]
    await session.set_auto_run(False)
    turn.finish()
    await session.until_state("IDLE")
    said = await transcript(board, turn.task)
    assert said[-2:] == [("QUESTION", "Which colour?"), ("ANSWER", "green")]


@on_sqlite
async def test_the_board_shows_a_question_with_its_choices(board, running):
    turn, session = await running()
    ask(turn)
    await open_question(session)

    client = board.client
    page = await client.http.get(
        f"{client.url}/tasks/{turn.task}", headers={"Authorization": f"Bearer {client.token}"}
    )

    assert all(text in page.text for text in ("Which colour?", "green", "questionAnswer"))


async def test_a_question_is_declined_by_a_person_or_at_once_by_the_profile(board, running):
    turn, session = await running()
    ask(turn, question="Why?")
    await session.answer(False)
    assert (await turn.next_answer())["declined"]

    profile = (await session.now()).agentProfileId
    await board.client.mutate("agentProfileUpdate", id=profile, input={"otherTools": "DENY"})
    cursor = await board.cursor()

    assert (await turn.call("ask_question", question="Why?"))["declined"]
    assert await board.cursor() == cursor


@pytest.mark.parametrize("end", ["finish", "cancel", "archive", "delete"])
async def test_a_question_ends_with_its_turn(board, running, tools_of, end):
    turn, session = await running()
    await turn.call("signal_step_complete")
    async with tools_of(board.client.with_token(token_of(turn))) as tools:
        asking = asyncio.create_task(tools.refusal("ask_question", **COLOUR))
        await open_question(session)

        if end == "finish":
            turn.finish()
        else:
            await (session.cancel() if end == "cancel" else getattr(board, end)(turn.task))

        assert (await asking).startswith("STALE: Your turn has ended")
    assert end == "delete" or (await session.now()).question is None


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_client_that_gave_up_waiting_gets_the_answer_by_asking_again(board, running, tools_of, mode):
    turn, session = await running()
    async with tools_of(board.client.with_token(token_of(turn)), mode) as tools:
        asking = asyncio.create_task(tools.call("ask_question", **COLOUR))
        question = await open_question(session)
        asking.cancel()
    assert (await session.now()).question == question
    await session.answer("red")

    assert (await turn.call("ask_question", **COLOUR))["answer"] == "red"

    ask(turn)
    assert (await open_question(session))["id"] != question["id"]


@on_sqlite
async def test_a_call_that_was_cancelled_on_an_open_connection_leaves_the_answer(board, running):
    turn, session = await running()
    client, headers = board.client, {"Authorization": f"Bearer {token_of(turn)}"}

    def send(**message):
        return client.http.post(f"{client.url}/mcp", json={"jsonrpc": "2.0", **message}, headers=headers)

    call = {"name": "ask_question", "arguments": COLOUR}
    asking = asyncio.create_task(send(id=7, method="tools/call", params=call))
    await open_question(session)
    await send(method="notifications/cancelled", params={"requestId": 7})
    assert (await asking).json()["result"]["isError"]
    await session.answer("red")

    assert (await turn.call("ask_question", **COLOUR))["answer"] == "red"


async def test_a_question_comes_back_after_a_permission_request(running):
    turn, session = await running()
    ask(turn)
    await open_question(session)

    turn.tell(ask={"kind": "execute", "title": "make"})
    await session.until(lambda now: now.question["kind"] == "PERMISSION")
    await session.answer(True)
    assert (await turn.next_answer())["optionId"] == "allow_once"

    await session.answer("red")
    assert (await turn.next_answer())["answer"] == "red"


@on_sqlite
async def test_bad_questions_are_refused(running):
    turn, _ = await running()

    for arguments in ({"question": " "}, {"question": "a" * 10_001}, {"question": "?", "choices": ["\0"]}):
        assert (await turn.call("ask_question", **arguments))["code"] in ("INVALID", "LIMIT_EXCEEDED")


class TestWithLittlePatience:
    @pytest.fixture
    async def client(self, servers):
        return await servers.start(timing=replace(QUICK, stall=1, hang=1.5))

    @on_sqlite
    async def test_waiting_for_an_answer_is_not_silence(self, board, scripted, running):
        turn, session = await running()
        ask(turn)
        await open_question(session)

        # It began later, so it has been silent for less long.
        await board.until_task(await board.create(), lambda now: now.waitReason == "TURN_FAILED")

        await session.answer("red")
        assert (await turn.next_answer())["answer"] == "red"
