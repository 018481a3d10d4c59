"""Plugins' actions: their order, their tries, and what waits for them."""

import time
from dataclasses import replace

import pytest

from support.actions import note
from support.board import Board, refused, step
from support.moves import NEXT, arrived, as_the_agent, let_agents_change_the_board, waiting_for, work
from support.queues import Session
from support.servers import QUICK
from wipline.plugins import Failed


async def test_plugin_actions_run_after_the_commit_one_at_a_time_and_hold_up_the_move(agents, board, notes):
    working, done = await board.steps(work(on_complete=[note("first"), NEXT, note("second")]), "Done")
    task = await board.create(description="All of it", url="https://example.com/1")
    turn = await agents.next_turn()
    turn.say("Finished.")

    with notes.holding("second"):
        with notes.holding("first"):
            turn.finish()
            await notes.up_to("first")
            assert (await board.task(task)).result == "Finished."
            assert notes.names == ["first"]
        await notes.up_to("second")
        held = await board.task(task)
        assert (held.workflowStepId, held.pendingStepId) == (working, done)

    await arrived(board, task, done)
    told = notes.contexts[0]
    assert (told.task_id, told.title, told.description) == (task, task.title, "All of it")
    assert (told.url, told.result, str(told.place.folder)) == (task.url, "Finished.", turn.cwd)


async def test_a_command_that_is_refused_runs_no_action(board, notes):
    await board.steps(step("Work", on_enter=[note("in")]))
    with refused("INVALID"):
        await board.bulk_create([board.task_input(), board.task_input(title=" ")])

    task = await board.create()

    await notes.up_to("in")
    assert [context.task_id for context in notes.contexts] == [task]


@pytest.mark.parametrize("when", ["on_enter", "on_start"])
async def test_a_plugin_action_holds_up_the_next_turn(agents, board, notes, when):
    await board.steps(work(**{when: [note("prepare")]}))

    with notes.holding("prepare"):
        task = await board.create()
        await notes.up_to("prepare")
        assert (await board.task(task)).sessions == []

    await agents.next_turn()
    assert notes.names == ["prepare"]


async def test_an_action_has_three_tries_and_then_three_more_at_task_start(agents, board, notes):
    working, done = await board.steps(work(on_complete=[note("push"), note("tell"), NEXT]), "Done")
    notes.failures["push"] = 5
    task = await board.create()
    (await agents.next_turn()).finish()

    stopped = await waiting_for(board, task, "ACTION_FAILED")
    assert (stopped.workflowStepId, stopped.error) == (working, "note: push did not work.")
    assert notes.names == ["push"] * 3
    await board.start(task)

    assert (await arrived(board, task, done)).error is None
    assert notes.names == ["push"] * 6 + ["tell"]
    assert len({context.run_id for context in notes.contexts}) == 2
    assert len(agents.turns) == 1


@pytest.mark.parametrize("when", ["on_enter", "on_start"])
async def test_no_agent_starts_past_an_action_that_failed(agents, board, notes, when):
    await board.steps(work(**{when: [note("prepare")]}))
    notes.failures["prepare"] = 3
    task = await board.create()

    stopped = await board.until_task(task, lambda now: now.error or now.sessions)
    assert (stopped.waitReason, stopped.sessions) == ("ACTION_FAILED", [])
    await board.start(task)

    await agents.next_turn()
    assert notes.names == ["prepare"] * 4


async def test_a_persons_message_sets_aside_an_action_that_failed(agents, board, notes):
    _, done = await board.steps(work(on_complete=[note("push"), NEXT]), "Done")
    notes.failures["push"] = 3
    task = await board.create()
    (await agents.next_turn()).finish()
    await waiting_for(board, task, "ACTION_FAILED")

    await (await Session.of(board, task)).enqueue("Resolve the conflict")
    (await agents.next_turn()).finish()

    assert (await arrived(board, task, done)).error is None
    assert notes.names == ["push"] * 4


async def test_only_a_person_sends_waiting_messages_past_an_action_that_failed(agents, board, notes):
    await let_agents_change_the_board(board, boardAccess="WORKSPACE")
    await board.steps(work(on_start=[note("prepare")]))
    await board.create()
    neighbours_turn = await agents.next_turn()
    task = await board.create()
    turn = await agents.next_turn()
    session = await Session.of(board, task)
    await session.enqueue("A")
    notes.failures["prepare"] = 3

    turn.finish()

    async def stopped():
        return (await board.task(task)).error or len((await session.now()).turns) > 1

    await board.until(stopped)
    await session.through(as_the_agent(board, neighbours_turn)).enqueue("B")
    assert ((await board.task(task)).waitReason, await session.waiting()) == ("ACTION_FAILED", ["A", "B"])
    assert await session.set_auto_run(True) is True
    assert ((await agents.next_turn()).prompt, (await board.task(task)).error) == ("A", None)


@pytest.mark.parametrize("when", ["on_enter", "on_complete"])
async def test_a_start_with_a_new_launch_sets_aside_an_action_that_failed(agents, board, notes, when):
    moves = [NEXT] if when == "on_complete" else []
    working, _ = await board.steps(work(**{when: [note("broken"), *moves]}), "Done")
    notes.failures["broken"] = 3
    task = await board.create()
    if moves:
        (await agents.next_turn()).finish()
    await waiting_for(board, task, "ACTION_FAILED")

    started = await board.start(task, {"prompt": "Do without"})

    assert ((await agents.next_turn()).prompt, started.workflowStepId) == ("Do without", working)
    assert notes.names == ["broken"] * 3


async def test_a_persons_move_gives_up_an_action_that_failed(board, notes):
    _, done = await board.steps(
        step("Work", on_enter=[note("push"), note("tell")]), step("Done", on_enter=[note("done")])
    )
    notes.failures["push"] = 3
    task = await waiting_for(board, await board.create(), "ACTION_FAILED")

    moved = await board.move(task, to=done)

    assert (moved.waitReason, moved.error) == (None, None)
    assert await notes.up_to("done") == ["push"] * 3 + ["done"]


async def test_an_action_that_a_restart_cut_off_runs_again_under_the_same_id(servers, notes):
    timing = replace(QUICK, lease=0.5)
    board = await Board.new(await servers.start(notes, timing=timing))
    await board.steps(step("Work", on_enter=[note("first"), note("second")]))
    with notes.holding("first"):
        await board.create()
        await notes.up_to("first")
        await board.client.stop()

    await servers.start(notes, timing=timing)

    assert await notes.up_to("second") == ["first", "first", "second"]
    assert notes.contexts[0].run_id == notes.contexts[1].run_id


@pytest.mark.usefixtures("notes")
async def test_an_action_whose_plugin_is_gone_fails_and_says_so(servers, board):
    await board.steps(step("Work", on_enter=[note("in")]))
    await board.client.stop()
    board = board.through(await servers.start())

    assert "No plugin" in (await waiting_for(board, await board.create(), "ACTION_FAILED")).error


async def test_an_action_that_is_told_to_wait_is_not_tried_again_sooner(board, notes):
    times, run = [], notes.run

    async def limited_once(settings, context):
        times.append(time.monotonic())
        if len(times) == 1:
            raise Failed("Slow down.", retry_after=0.5)
        await run(settings, context)

    notes.run = limited_once
    await board.steps(step("Work", on_enter=[note("post")]))
    await board.create()

    await notes.up_to("post")
    assert times[1] - times[0] >= 0.5
