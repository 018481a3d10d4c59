"""What Start sends after a turn has ended badly."""

import sys

import pytest

from support.actions import note
from support.board import Board, refused, step
from support.moves import work
from support.queues import Session
from support.sessions import take_over
from support.turns import (
    WORK,
    at_rest,
    busy_session,
    finish_turns,
    idle_session,
    picture,
    pictures_in,
    say_and_store,
    update_profile,
)
from wipline.domain.operations.prompts import CONTINUE, REMINDER

ENDINGS = {
    "crash": {"exit": 1},
    "error": {"error": "It broke."},
    "refusal": {"finish": "refusal"},
    "token limit": {"finish": "max_tokens"},
    "request limit": {"finish": "max_turn_requests"},
    "cancel": None,
}


async def end_badly(session, turn, how="crash"):
    await session.cancel() if ENDINGS[how] is None else turn.tell(**ENDINGS[how])
    await session.until_state("IDLE" if ENDINGS[how] is None else "FAILED")


@pytest.mark.parametrize("how", ENDINGS)
async def test_start_sends_the_message_that_was_stopped_again_with_its_attachments(agents, board, how):
    session = await idle_session(agents, board)
    await session.enqueue("Rename the module", attachments=[picture(b"before")])
    await end_badly(session, await agents.next_turn(), how)

    await board.start(session.task)

    again = await agents.next_turn()
    assert (again.prompt.rpartition("\n")[2], pictures_in(again)) == ("Rename the module", [b"before"])
    again.finish()
    assert await at_rest(session) == (True, [])
    assert (await board.task(session.task)).waitReason is None


async def test_start_sends_the_message_again_whose_agent_stopped_at_a_denial(agents, board):
    session = await idle_session(agents, board)
    await session.enqueue("Rename the module")
    (turn := await agents.next_turn()).tell(ask={"title": "mv a b", "kind": "execute"})
    await session.answer(False)
    await turn.next_answer()
    turn.tell(finish="cancelled")
    await session.until_state("IDLE")

    await board.start(session.task)

    assert (await agents.next_turn()).prompt == "Rename the module"


@pytest.mark.parametrize("auto_run", [True, False])
async def test_the_stopped_message_goes_before_those_that_wait_and_auto_run_keeps_its_value(
    agents, board, auto_run
):
    session, _ = await busy_session(agents, board)
    await session.enqueue("One", "Two")
    await session.send_now()
    turn = await agents.next_turn()
    await session.enqueue("Later")
    await session.set_auto_run(auto_run)
    await end_badly(session, turn, "refusal")

    await board.start(session.task)
    await board.start(session.task)

    assert await finish_turns(agents, 1 + auto_run) == ["One\n\nTwo", "Later"][: 1 + auto_run]
    assert await at_rest(session) == (auto_run, [] if auto_run else ["Later"])


async def test_a_retry_that_waits_for_its_profile_is_sent_once_however_often_it_is_asked_for(scripted, board):
    await board.profile(scripted.command, maxConcurrentSessions=1)
    session = await idle_session(scripted, board)
    await session.enqueue("Again")
    await end_badly(session, await scripted.next_turn(), "refusal")
    _, other = await busy_session(scripted, board)

    for _ in range(2):
        assert (await board.start(session.task)).waitReason == "PROFILE_FULL"
    other.finish()

    assert await finish_turns(scripted, 1) == ["Again"]
    assert await at_rest(session) == (True, [])
    assert len((await session.now()).turns) == 3


@pytest.mark.parametrize("is_handed_over", [True, False])
async def test_a_launch_is_sent_again_with_its_own_prompt_files_and_profile(agents, board, is_handed_over):
    await board.steps("To do")
    other = await board.profile([*agents.command, "--other"], name="Other")
    launch = {"prompt": "Mine", "instructions": "Be brief", "agentProfileId": other}
    if not is_handed_over:
        agents.may_start.clear()
    task = await board.create(launch=launch | {"attachments": [picture(b"first")]})
    session = await Session.of(board, task)
    await (agents.next_turn() if is_handed_over else agents.next_start())
    await end_badly(session, None, "cancel")
    agents.may_start.set()

    await board.start(task)

    again = await agents.next_turn()
    assert (again.prompt, again.arguments) == ("Mine\n\nBe brief", ["--other"])
    assert pictures_in(again) == [b"first"]


async def test_a_message_whose_agent_could_not_start_is_sent_in_place_of_an_earlier_failure(scripted, board):
    profile = await board.profile(scripted.command)
    session, turn = await busy_session(scripted, board)
    await end_badly(session, turn)
    await update_profile(board, profile, command=[sys.executable, "-IS", "-c", "raise SystemExit(1)"])
    await session.enqueue("Instead")
    await session.until_state("FAILED")
    await update_profile(board, profile, command=scripted.command)

    await board.start(session.task)

    (prompt,) = await finish_turns(scripted, 1)
    assert prompt.endswith("\n\nInstead")
    assert await at_rest(session) == (True, [])


async def test_start_does_not_send_a_message_that_is_being_edited(scripted, board):
    profile = await board.profile(scripted.command)
    session, turn = await busy_session(scripted, board)
    await end_badly(session, turn)
    await update_profile(board, profile, command=[sys.executable, "-IS", "-c", "raise SystemExit(1)"])
    await session.enqueue("Half a thought")
    (entry,) = (await session.until_state("FAILED")).messageQueue["entries"]
    await update_profile(board, profile, command=scripted.command)
    await session.change("messageEditBegin", entryId=entry["id"])

    with refused("INVALID", "id"):
        await board.start(session.task)

    await session.change("messageEdit", entryId=entry["id"], text="All of it")
    await board.start(session.task)
    assert (await scripted.next_turn()).prompt.endswith("All of it")


async def test_the_text_that_sent_a_task_back_is_sent_again(agents, board, notes):
    notes.send_backs["lint"] = 1
    await board.steps(work(on_complete=[note("lint")]))
    task = await board.create()
    await finish_turns(agents, 1)
    await end_badly(await Session.of(board, task), await agents.next_turn(), "refusal")

    await board.start(task)

    assert (await agents.next_turn()).prompt == "Mend lint."


async def test_a_request_for_changes_is_sent_again(agents, board):
    session = await idle_session(agents, board)
    await board.client.mutate("taskRequestChanges", id=session.task, summary="Add a test.")
    await end_badly(session, first := await agents.next_turn(), "refusal")

    await board.start(session.task)

    assert "Add a test." in first.prompt
    assert (await agents.next_turn()).prompt == first.prompt


async def test_a_missing_signal_is_asked_for_again_and_the_work_is_not(agents, board):
    await board.steps(step("Work", auto_start=True, requiresSignal=True))
    task = await board.create()
    await finish_turns(agents, 2)
    await board.until_task(task, lambda now: now.waitReason == "TURN_FAILED")

    await board.start(task)

    assert (await agents.next_turn()).prompt == REMINDER


async def test_start_sends_the_continuation_of_an_interrupted_turn_and_never_its_prompt(scripted, servers):
    board = await Board.new(await servers.start())
    await board.profile([*scripted.command, "--resumes"])
    session, turn = await busy_session(scripted, board)
    await say_and_store(session, turn, "So far")
    await session.set_auto_run(False)
    await take_over(session)

    await board.start(session.task)

    assert await finish_turns(scripted, 1) == [CONTINUE]
    assert await at_rest(session) == (False, [])


async def test_a_launch_of_the_callers_own_starts_from_the_tasks_text(agents, board):
    session = await idle_session(agents, board)
    await session.enqueue("Rename the module")
    await end_badly(session, await agents.next_turn(), "refusal")

    await board.start(session.task, {})

    assert (await agents.next_turn()).prompt == session.task.title


async def test_instructions_are_added_to_the_tasks_text_inside_the_steps_prompt(agents, board):
    await board.steps(WORK | {"prompt": "<{{task_prompt}}>"})

    await board.create(title="Fix it", description="It is broken.", launch={"instructions": "Be brief."})

    assert (await agents.next_turn()).prompt == "<Fix it\n\nIt is broken.\n\nBe brief.>"
