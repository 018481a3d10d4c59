"""Each need for a person raises one alert."""

import pytest

from support.alerts import alerts_since
from support.board import step
from support.queues import Session
from support.sessions import take_over
from support.turns import busy_session
from support.working_agents import report_tokens
from wipline.domain.model.profiles import Pause


async def test_each_question_raises_one_alert_whatever_else_changes(board, agents):
    session, turn = await busy_session(agents, board)
    task, cursor = session.task, await board.cursor()

    for command in ("make", "make install"):
        turn.tell(ask={"title": command, "kind": "execute"})
        await session.until_state("NEEDS_ANSWER")
        await board.update(task, title=f"While it asks for {command}")
        await session.answer(True)
        await turn.next_answer()
    turn.say("Done")
    turn.finish()
    await board.until_task(task, lambda now: now.result)

    assert await alerts_since(board, cursor) == [("QUESTION", "make"), ("QUESTION", "make install")]


@pytest.mark.usefixtures("servers")
@pytest.mark.parametrize(
    ("command", "auto_run", "alerts"), [("make", True, 1), ("make install", True, 2), ("make", False, 2)]
)
async def test_a_question_after_a_restart_alerts_only_if_it_is_new_or_had_to_wait_for_a_person(
    board, agents, command, auto_run, alerts
):
    session, turn = await busy_session(agents, board)
    await session.set_auto_run(auto_run)
    cursor = await board.cursor()

    async def ask(turn, id, command):
        turn.tell(ask={"toolCallId": id, "title": "bash", "rawInput": {"command": command}})
        await session.until_state("NEEDS_ANSWER")

    await ask(turn, "first", "make")
    await take_over(session)
    if not auto_run:
        await board.start(session.task)
    await ask(turn := await agents.next_turn(), "second", command)
    assert len(await alerts_since(board, cursor)) == alerts

    await session.answer(True)
    await ask(turn, "third", "make")
    assert len(await alerts_since(board, cursor)) == alerts + 1


async def test_a_failure_raises_one_alert_on_its_way_to_the_failure_step_and_another_if_it_recurs(
    board, agents
):
    work, failed = await board.steps(step("Work", auto_start=True), "Failed")
    await board.update_step(work, failureStepId=failed)
    cursor, task = await board.cursor(), await board.create()

    for error in ("Out of ideas", "Still out of ideas"):
        (await agents.next_turn()).tell(error=error)
        await board.until_task(task, lambda now: now.workflowStepId == failed)
        await board.move(task, to=work)

    (first, why), (second, why_again) = await alerts_since(board, cursor)
    assert (first, second) == ("FAILURE", "FAILURE")
    assert "Out of ideas" in why and "Still out of ideas" in why_again


async def test_a_turn_that_a_person_cancels_raises_none(board, agents):
    session, _ = await busy_session(agents, board)
    task, cursor = session.task, await board.cursor()

    await session.cancel()
    await board.until_task(task, lambda now: now.waitReason == "TURN_CANCELLED")

    assert await alerts_since(board, cursor) == []


async def test_the_loop_guard_raises_an_alert_that_names_it(board):
    await board.steps(step("Ping", on_enter=["MOVE_TO_NEXT"]), step("Pong", on_enter=["MOVE_TO_PREVIOUS"]))
    cursor = await board.cursor()

    await board.until_task(await board.create(), lambda now: now.waitReason == "LOOP_GUARD")

    ((kind, text),) = await alerts_since(board, cursor)
    assert kind == "FAILURE" and "moved by itself too many times" in text


async def test_spent_budgets_raise_an_alert_for_the_task_and_for_the_day(board, working):
    turn = await working.begin(maxTokensPerTask=10, maxTokensPerDay=10)
    task, cursor = turn.task, await board.cursor()
    await (await Session.of(board, task)).enqueue("More")

    report_tokens(turn, 10)
    turn.finish()
    await board.until_task(task, lambda now: now.waitReason == "BUDGET_SPENT")

    (day, of_the_day), (own, of_the_task) = await alerts_since(board, cursor)
    assert (day, own) == ("BUDGET_SPENT", "BUDGET_SPENT")
    assert "for the day" in of_the_day and "all the tokens" in of_the_task


async def test_a_lost_sign_in_raises_one_alert_for_all_the_turns_that_meet_it(board, agents):
    await board.steps(step("Work", auto_start=True))
    cursor, tasks = await board.cursor(), await board.create(2)

    for turn in await agents.next_turns(2):
        turn.tell(error="Authentication required", code=-32000)
    for task in tasks:
        await board.until_task(task, lambda now: now.waitReason == "PROFILE_PAUSED")

    assert [kind for kind, _ in await alerts_since(board, cursor)] == ["FAILURE"]


def test_an_outage_raises_one_alert_when_its_pauses_have_stopped_growing():
    pause = Pause(first=5, longest=900)

    assert [before for before in range(40) if pause.stops_growing(before)] == [5]


async def test_an_alert_and_the_history_say_what_a_permission_is_for(board, agents):
    session, turn = await busy_session(agents, board)
    cursor = await board.cursor()
    edit = {"type": "diff", "path": ".env", "oldText": None, "newText": "KEY=secret"}

    for call in (
        {"title": "bash", "rawInput": {"why": "w" * 500, "command": "make " + "x" * 500}},
        {"toolCallId": "another", "title": "edit", "content": [edit]},
    ):
        turn.tell(ask=call)
        await session.until_state("NEEDS_ANSWER")
        await session.answer(True)
        await turn.next_answer()

    run, write = "bash\ncommand: make " + "x" * 500, "edit\npath: .env"
    assert [text for _, text in await alerts_since(board, cursor)] == [run[:399] + "…", write]
    query = "query ($id: ID!) { task(id: $id) { history { nodes { detail } } } }"
    found = await board.client.query(query, id=session.task.id)
    assert {run[:299] + "…", write} <= {each["detail"] for each in found["task"]["history"]["nodes"]}
