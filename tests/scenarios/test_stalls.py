"""A task that holds a slot while nothing will happen to it is listed as stalled, and no other is."""

import pytest

from support.alerts import alerts_since
from support.board import step
from support.moves import arrived, ended, waiting_for, work
from support.queues import Session
from wipline.domain.commands.workflows import Reconcile
from wipline.domain.core.actors import SERVER
from wipline.domain.core.command import Command
from wipline.domain.core.rows import replace
from wipline.domain.model.tasks import Task

AGENTS = step("Work", limit=1, auto_start=True)


async def cancelled(board, agents, task):
    turn = await agents.next_turn()
    await (await Session.of(board, task)).cancel()
    turn.finish("cancelled")
    return await waiting_for(board, task, "TURN_CANCELLED")


@pytest.mark.parametrize(("limit", "attention"), [(1, "STALLED"), (0, None)])
async def test_a_cancelled_task_is_stalled_if_it_holds_a_slot(board, agents, limit, attention):
    await board.steps(work(limit=limit), "Done")
    cursor, task = await board.cursor(), await board.create()

    assert (await cancelled(board, agents, task)).attention == attention
    assert (await board.start(task)).attention is None
    assert await alerts_since(board, cursor) == []


async def test_an_agent_that_gives_up_when_it_is_refused_raises_an_alert(board, agents):
    await board.steps(work(limit=1), "Done")
    cursor, task = await board.cursor(), await board.create()
    turn = await agents.next_turn()
    session = await Session.of(board, task)
    turn.tell(ask={"title": "make", "kind": "execute"})
    await session.until_state("NEEDS_ANSWER")
    await session.answer(False)
    await turn.next_answer()

    turn.finish("cancelled")

    await waiting_for(board, task, "TURN_CANCELLED")
    assert await alerts_since(board, cursor) == [
        ("QUESTION", "make"),
        ("STALLED", "Its agent stopped when it was refused a permission, and it keeps its slot in Work."),
    ]


async def test_messages_that_wait_for_auto_run_stall_their_task(board, agents):
    await board.steps(work(limit=1), "Done")
    task = await board.create()
    turn = await agents.next_turn()
    session = await Session.of(board, task)
    await session.set_auto_run(False)
    await session.enqueue("Later")
    cursor = await board.cursor()

    await ended(board, task, turn)

    assert await board.tasks(attention="STALLED") == [task]
    assert await alerts_since(board, cursor) == [
        ("STALLED", "Its messages wait for Auto-run, and it keeps its slot in Work.")
    ]
    await session.set_auto_run(True)
    assert await board.tasks(attention="STALLED") == []


async def test_a_signal_that_no_agent_is_there_to_give_stalls_its_task(board):
    await board.steps(step("Verify", limit=1, requiresSignal=True))
    cursor = await board.cursor()

    assert (await board.create()).attention == "STALLED"
    assert await alerts_since(board, cursor) == [
        ("STALLED", "It waits for a signal that no agent will give, and it keeps its slot in Verify.")
    ]


async def test_a_finished_task_that_nothing_moves_on_is_stalled_once_its_result_is_read(board, agents):
    _, done = await board.steps(AGENTS, "Done")
    cursor, task = await board.cursor(), await board.create()
    turn = await agents.next_turn()
    turn.say("Finished.")
    assert (await ended(board, task, turn)).attention == "RESULT"
    alerts = await alerts_since(board, cursor)
    assert alerts == [("STALLED", "Nothing will move it on, and it keeps its slot in Work.")]

    await board.client.mutate("taskMarkRead", id=task)

    assert (await board.task(task)).attention == "STALLED"
    assert (await board.move(task, to=done)).attention is None
    assert await alerts_since(board, cursor) == alerts


async def test_a_card_in_a_persons_hands_is_not_stalled_until_its_step_is_an_agents(board):
    (review,) = await board.steps(step("Review", limit=1))
    cursor, task = await board.cursor(), await board.create()
    assert task.attention is None

    await board.update_step(review, onEnter=[{"kind": "AUTO_START_AGENT"}])
    assert (await board.task(task)).attention == "STALLED"

    await board.update_step(review, wipLimit=0)
    assert (await board.task(task)).attention is None
    assert await alerts_since(board, cursor) == []


async def test_a_task_that_waits_to_be_pulled_is_stalled_only_when_its_puller_has_gone(board, agents):
    _, review, done = await board.steps(AGENTS, step("Review", 1, "Work"), "Done")
    await board.create(into=review)
    task = await board.create()
    assert (await ended(board, task, await agents.next_turn())).attention is None

    await board.delete_step(review, move_tasks_to=done)

    assert (await board.task(task)).attention == "STALLED"


async def test_no_event_calls_a_task_stalled_between_its_turn_and_its_move(board, agents):
    _, done = await board.steps(work(limit=1), "Done")
    cursor, task = await board.cursor(), await board.create()

    (await agents.next_turn()).finish()

    await arrived(board, task, done)
    events = await board.events_since(cursor, "cursor ... on TaskEvent { task { attention } }")
    assert {event["task"]["attention"] for event in events if "task" in event} == {None}


@pytest.mark.usefixtures("servers")
async def test_start_up_marks_a_task_that_stalled_before_there_were_marks(board, agents):
    class Unmark(Command, frozen=True):
        about = Task
        id: str

        def run(self, tx):
            tx.put(replace(tx.get(Task, self.id), stalled=False, attention=None))

    await board.steps(AGENTS)
    task, _ = await board.create(2)
    await cancelled(board, agents, task)
    writer = board.client.installation.writer
    await writer.run(SERVER, Unmark(str(task)))

    await writer.run(SERVER, Reconcile(board.workflow_id))

    assert await board.tasks(attention="STALLED") == [task]
