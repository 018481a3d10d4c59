"""Servers that are killed, paused or stopped while they hold agents."""

import asyncio
import os
import signal
from pathlib import Path

import pytest
from msgspec.structs import replace

from support.board import Board, step
from support.queues import Session
from support.sessions import let_leases_run_out, take_over, transcript
from support.turns import (
    WORK,
    at_rest,
    board_with,
    busy_session,
    finish_turns,
    idle_session,
    limit_queues,
    picture,
    pictures_in,
    say_and_store,
    turn_states,
)
from support.workplaces import executor_profile
from wipline.domain.commands.questions import RecordStall
from wipline.domain.commands.turn_ends import EndTurn, ExpireLease, FailTurn, Outcome, ReleaseSession
from wipline.domain.commands.turn_starts import ClaimTurn, HandOver
from wipline.domain.core.actors import SERVER
from wipline.domain.core.ids import SECOND
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.rows import fetch_by_id, fetch_where
from wipline.domain.model.sessions import Session as SessionRow, Turn
from wipline.domain.model.transcripts import EntryKind
from wipline.domain.operations.prompts import CONTINUE
from wipline.runtime.agents.runner import STARTING_AT_ONCE
from wipline.runtime.agents.transcripts import Transcripts

pytestmark = pytest.mark.usefixtures("servers")


@pytest.fixture
async def doomed(scripted, servers):
    """A board on a server in a process of its own."""
    board = await Board.new(await servers.spawn())
    await board.profile(scripted.command)
    return board


async def prompts_to(board, task):
    return [text for kind, text in await transcript(board, task) if kind == "PROMPT"]


async def test_a_kill_between_a_promotion_and_its_launch_gives_one_session(scripted, servers, doomed):
    _, done = await doomed.steps(step("Work", limit=1), "Done")
    first = await doomed.create()
    promoted = await doomed.create(launch={})
    # A runner that has this many agents starting claims no more.
    scripted.may_start.clear()
    others = await doomed.create(STARTING_AT_ONCE, ephemeral=True)
    for _ in others:
        await scripted.next_start()
    await doomed.move(first, to=done)
    assert (await doomed.task(promoted)).launch == {"state": "READY", "attempts": 0, "error": None}

    await doomed.client.kill()
    await let_leases_run_out(servers)
    scripted.may_start.set()
    board = doomed.through(await servers.start())

    for turn in await scripted.next_turns(STARTING_AT_ONCE + 1):
        turn.finish()
    for task in (promoted, *others):
        await board.until_sessions(task, "IDLE")
    assert sorted(scripted.prompts) == [task.title for task in (promoted, *others)]


@pytest.mark.slow
async def test_after_a_kill_old_agents_end_first_and_no_prompt_is_sent_twice(scripted, servers, doomed):
    prompted, turn = await busy_session(scripted, doomed)
    await scripted.next_start()
    await prompted.enqueue("Waiting")
    await say_and_store(prompted, turn, "So far")
    await turn.answer_to(shell="sleep 60 &")
    scripted.may_start.clear()
    starting = await doomed.create()
    old_process_id = await scripted.next_start()

    await doomed.client.kill()
    await let_leases_run_out(servers)
    board = doomed.through(await servers.start())

    await turn.process_ended()
    await scripted.start_ended(old_process_id)
    scripted.may_start.set()
    await finish_turns(scripted, 3)
    await board.until_sessions(starting, "IDLE")
    assert await at_rest(prompted.through(board)) == (True, [])
    assert await turn_states(prompted.through(board)) == ["INTERRUPTED", "DONE", "DONE"]
    assert await prompts_to(board, prompted.task) == [prompted.task.title, CONTINUE, "Waiting"]
    assert scripted.prompts.count(starting.title) == scripted.prompts.count(prompted.task.title) == 1


@pytest.mark.slow
async def test_a_continuation_quotes_a_prompt_that_the_agent_may_not_have_had(scripted, servers, doomed):
    session = await idle_session(scripted, doomed)
    await session.enqueue("Rename the module", attachments=[picture(b"before")])
    await scripted.next_turn()
    await session.enqueue("Later")
    await session.set_auto_run(False)

    await doomed.client.kill()
    await let_leases_run_out(servers)
    session = session.through(doomed.through(await servers.start()))

    continuation, later = (await session.until_state("IDLE")).messageQueue["entries"]
    assert (continuation["origin"], later["text"]) == ("SERVER", "Later")
    assert continuation["text"].startswith(CONTINUE) and continuation["text"].endswith("Rename the module")
    await session.set_auto_run(True)
    assert pictures_in(await scripted.next_turn()) == [b"before"]


async def test_a_quoted_first_prompt_keeps_the_result_that_it_passed_on(scripted, board):
    await board.profile(scripted.command)
    reviewer = await board.profile([*scripted.command, "--resumes"])
    await board.steps(
        step("Work", auto_start=True, on_complete=["MOVE_TO_NEXT"]),
        step("Review", auto_start=True, agentProfileId=reviewer),
    )
    first, turn = await busy_session(scripted, board)
    turn.say("The parser is rewritten.")
    turn.finish()
    unreceived = await scripted.next_turn()

    await take_over(await Session.of(board, first.task))

    assert "The parser is rewritten." in unreceived.prompt
    assert (await scripted.next_turn()).prompt.endswith(unreceived.prompt)


async def test_a_session_is_continued_three_times_in_a_row_and_then_fails(agents, board):
    session, _ = await busy_session(agents, board)
    await session.enqueue("Waiting")

    for _ in range(3):
        await take_over(session)
        assert CONTINUE in (await agents.next_turn()).prompt
    await take_over(session)

    assert await at_rest(session, "FAILED") == (True, ["Waiting"])
    assert await turn_states(session) == [*["INTERRUPTED"] * 3, "FAILED"]
    task = await board.task(session.task)
    assert (task.waitReason, task.error) == ("TURN_FAILED", "Its server stopped during 4 turns in a row.")


async def test_a_turn_that_ends_starts_the_count_of_continuations_again(agents, board):
    session, _ = await busy_session(agents, board)
    await session.enqueue("Next")
    for _ in range(3):
        await take_over(session)
        continued = await agents.next_turn()
    continued.finish()
    await agents.next_turn()

    await take_over(session)

    assert CONTINUE in (await agents.next_turn()).prompt


async def test_a_continuation_is_not_refused_by_a_full_queue(agents, board):
    await limit_queues(board, 1)
    session, turn = await busy_session(agents, board)
    await say_and_store(session, turn, "So far")
    await session.enqueue("Waiting")
    await session.set_auto_run(False)

    await take_over(session)

    assert await at_rest(session) == (False, [CONTINUE, "Waiting"])


async def test_a_turn_that_was_being_cancelled_is_not_continued(scripted, board):
    await board.profile([*scripted.command, "--ignores-cancel"])
    session, _ = await busy_session(scripted, board)
    await session.cancel()

    await take_over(session)

    assert await at_rest(session) == (True, [])
    assert await turn_states(session) == ["CANCELLED"]


async def test_a_message_that_was_taken_but_not_handed_over_is_sent_once(scripted, servers):
    board = await board_with(servers, scripted.command, idle=0)
    session = await idle_session(scripted, board)
    await scripted.next_start()
    scripted.may_start.clear()
    await session.enqueue("Once")
    await scripted.next_start()

    await take_over(session)
    scripted.may_start.set()

    await finish_turns(scripted, 1)
    assert await at_rest(session) == (True, [])
    assert await prompts_to(board, session.task) == [session.task.title, "Once"]


@pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
async def test_a_runner_paused_past_its_lease_writes_nothing_and_ends_its_agent(
    scripted, servers, doomed, tmp_path
):
    session, turn = await busy_session(scripted, doomed)
    await say_and_store(session, turn, "So far")
    doomed.client.process.send_signal(signal.SIGSTOP)
    await let_leases_run_out(servers)
    # With a work folder of its own it is another host, which cannot end the first one's agent.
    board = doomed.through(await servers.start(work_dir=tmp_path / "another-host"))
    successor = await scripted.next_turn()
    turn.say("Too late")
    turn.finish()
    assert await turn.answer_to(shell="true") == {"status": 0}
    cursor = await board.cursor()

    doomed.client.process.send_signal(signal.SIGCONT)

    await turn.process_ended()
    doomed.client.process.terminate()
    assert await doomed.client.process.wait() == 0
    assert await board.cursor() == cursor
    successor.finish()
    await session.through(board).until_state("IDLE")
    assert await turn_states(session.through(board)) == ["INTERRUPTED", "DONE"]
    assert ("MESSAGE", "Too late") not in await transcript(board, session.task)


async def test_what_an_agent_says_after_its_lease_is_lost_is_not_stored(agents, board):
    session, turn = await busy_session(agents, board)
    await take_over(session)

    turn.say("Too late")
    turn.finish()

    await turn.process_ended()
    # Transcripts are stored in the order that they were heard, so this turn comes after the late words.
    await finish_turns(agents, 1)
    await session.until_state("IDLE")
    assert await turn_states(session) == ["INTERRUPTED", "DONE"]
    assert ("MESSAGE", "Too late") not in await transcript(board, session.task)


async def test_a_runner_with_an_old_fence_can_neither_prompt_nor_report(agents, board):
    await board.steps(WORK)
    agents.may_start.clear()
    task = await board.create()
    await agents.next_start()
    session = await Session.of(board, task)
    old = await take_over(session)
    new_process_id = await agents.next_start()
    installation = board.client.installation
    (turn,) = await installation.database.read(fetch_where, Turn, "session_id", [session.id])

    for report in (
        ClaimTurn(*old),
        HandOver(*old, turn.id, "theirs", "Late"),
        RecordStall(*old, 1),
        EndTurn(*old, turn.id, Outcome()),
        FailTurn(*old, turn.id, Outcome("Late"), 0),
        ReleaseSession(*old),
        ExpireLease(*old),
    ):
        with pytest.raises(Refusal) as refusal:
            await installation.writer.run(SERVER, report)
        assert refusal.value.code is Code.STALE
    transcripts = Transcripts(installation.database, SECOND, lambda notice: None)
    (row,) = await installation.database.read(fetch_by_id, SessionRow, [session.id])
    transcripts.of(replace(row, fence=old[1]))(turn.id, EntryKind.MESSAGE, "Late", None)
    await transcripts.flush()
    agents.may_start.set()

    (await agents.next_turn()).finish()
    await board.until_sessions(task, "IDLE")
    assert [turn.pid for turn in agents.turns] == [new_process_id]
    assert await transcript(board, task) == [("PROMPT", task.title)]


async def test_a_lease_that_is_still_good_is_not_taken(agents, board, servers):
    await board.steps(WORK)
    task = await board.create()
    turn = await agents.next_turn()
    other = await servers.beside(board.client)

    session_id = (await board.task(task)).sessions[0]["id"]
    assert await other.installation.writer.run(SERVER, ExpireLease(session_id, 1)) is False

    turn.finish()
    await board.until_sessions(task, "IDLE")


@pytest.mark.slow
async def test_a_server_that_is_told_to_stop_ends_its_agents_and_gives_up_their_sessions(
    scripted, servers, doomed
):
    prompted, turn = await busy_session(scripted, doomed)
    await scripted.next_start()
    turn.say("So far")
    await turn.answer_to(ask={"title": "Heard", "kind": "read", "locations": [{"path": "notes.md"}]})
    scripted.may_start.clear()
    starting = await doomed.create()
    old_process_id = await scripted.next_start()

    doomed.client.process.terminate()

    assert await doomed.client.process.wait() == 0
    await turn.process_ended()
    await scripted.start_ended(old_process_id)
    board = doomed.through(await servers.start())
    assert (await turn_states(prompted.through(board)))[0] == "INTERRUPTED"
    assert ("MESSAGE", "So far") in await transcript(board, prompted.task)
    for _ in range(2):
        await scripted.next_start()
    assert (await board.task(starting)).launch == {"state": "STARTING", "attempts": 1, "error": None}
    scripted.may_start.set()
    launched, continued = await scripted.next_turns(2)
    assert launched.prompt == starting.title and continued.prompt.endswith(CONTINUE)


@pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
@pytest.mark.parametrize("host", ["the same", "another"])
async def test_a_runner_paused_in_the_setup_script_leaves_one_folder_and_fails_no_launch(
    scripted, servers, doomed, tmp_path, host
):
    os.mkfifo(pipe := tmp_path / "pipe")
    script = f"mkdir {tmp_path}/first || exit 0; touch half-built; cat {pipe}"
    executor = await executor_profile(doomed, setup_script=script)
    await doomed.steps("Work")
    task = await doomed.create(launch={"executorProfileId": executor})
    paused = servers.settings.agents_folder() / task
    with await asyncio.to_thread(pipe.open, "w"):
        doomed.client.process.send_signal(signal.SIGSTOP)
    await let_leases_run_out(servers)
    board = doomed.through(await servers.start(**{"work_dir": tmp_path / host} if host == "another" else {}))
    folder = Path((await scripted.next_turn()).cwd)

    doomed.client.process.send_signal(signal.SIGCONT)

    doomed.client.process.terminate()
    assert await doomed.client.process.wait() == 0
    assert (list(folder.iterdir()), paused.exists()) == ([], host == "the same")
    assert (await board.task(task)).error is None
