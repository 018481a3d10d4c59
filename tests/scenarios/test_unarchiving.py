"""What comes back from the archive, and where: by Undo, and by a plain unarchive."""

import pytest

from support.actions import note
from support.alerts import alerts_since, history_of
from support.board import refused, step
from support.moves import NEXT, arrived, ended, waiting_for, work
from support.queues import Session
from support.turns import at_rest, busy_session, finish_turns
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.history import Visit
from wipline.domain.model.jobs import Job


def requests(agents):
    """The prompts, less the earlier conversation that a new process is told of first."""
    return [prompt.rpartition("\n\n")[2] for prompt in agents.prompts]


@pytest.fixture(params=["undo", "unarchive"])
def bring_back(request, board):
    async def either_way(task):
        (back,) = await (board.undo_archive(task) if request.param == "undo" else board.unarchive(task))
        return back

    return either_way


async def test_undo_gives_a_queued_card_its_place_back_and_unarchive_makes_it_the_last(board):
    (review,) = await board.steps(step("Review", limit=1))
    _, first, *others = await board.create(5)

    await board.archive(first)
    (back,) = await board.undo_archive(first)
    assert (back.queuedAt, await board.queued_for(review)) == (first.queuedAt, [first, *others])

    await board.archive(first)
    await board.unarchive(first)
    assert await board.queued_for(review) == [*others, first]


@pytest.mark.usefixtures("servers")
async def test_after_undo_the_time_that_a_card_had_waited_is_counted_once(board):
    (review,) = await board.steps(step("Review", limit=1))
    _, waiter = await board.create(2)
    await board.archive(waiter)

    await board.undo_archive(waiter)

    assert await board.client.installation.database.read(fetch_where, Visit, "step_id", [review]) == []


async def test_undo_has_a_card_whose_slot_was_taken_wait_at_the_front(board):
    (review,) = await board.steps(step("Review", limit=1))
    task = await board.create()
    heir, urgent = await board.create(2, priority="CRITICAL", position=-5)
    await board.archive(task)

    await board.undo_archive(task)

    assert (await board.admitted(review), await board.queued_for(review)) == ([heir], [task, urgent])


async def test_undo_parks_a_card_again_between_its_neighbours(board):
    backlog, review = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"))
    _, *parked = await board.create(4, into=review)
    await board.archive(parked[1])

    await board.undo_archive(parked[1])

    assert await board.column(backlog) == await board.queued_for(review) == parked


async def test_undo_keeps_an_order_made_by_hand(board):
    (todo,) = await board.steps("To do")
    first, second, third = await board.create(3)
    await board.move(third, to=todo, before=first)
    await board.bulk_archive([third, first])

    await board.undo_archive(first, third)

    assert await board.column(todo) == [third, first, second]


async def test_cards_that_are_archived_together_start_nothing_and_come_back_in_their_order(board):
    (review,) = await board.steps(step("Review", limit=2))
    a, b, c, d, e, f, g, h = await board.create(8)
    cursor = await board.cursor()

    await board.bulk_archive([g, b, c, a])
    promoted = [
        each["task"]["id"] for each in await board.events_since(cursor) if each["cause"] == "WIP_PULL"
    ]
    await board.undo_archive(g, c, b, a)

    assert promoted == await board.admitted(review) == [d, e]
    assert await board.queued_for(review) == [a, b, c, f, g, h]


async def test_a_card_gets_its_slot_back_before_its_parent_in_the_feeder_can_take_it(board):
    backlog, review = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"))
    first = await board.create(into=review)
    parent = await board.create(into=backlog)
    child = await board.move(await board.create(into=backlog, parentId=parent), to=review)
    await board.delete(first)
    await board.archive(parent, cascade=True)

    await board.unarchive(parent)

    assert (await board.column(backlog), await board.column(review)) == ([parent], [child])


async def test_a_bulk_archive_with_a_missing_task_takes_none(board):
    await board.steps("To do")
    task, gone = await board.create(2)
    await board.delete(gone)

    with refused("NOT_FOUND", "taskIds.1"):
        await board.bulk_archive([task, gone])

    assert await board.tasks() == [task]
    assert await board.bulk_archive([]) == await board.undo_archive() == await board.undo_archive(task) == []


async def test_a_cancelled_launch_starts_again_and_its_other_actions_do_not(board, agents, notes, bring_back):
    _, done = await board.steps(work(limit=1, on_enter=[note("enter")], on_start=[note("start")]), "Done")
    task = await board.create(launch={"prompt": "Mind the cache."})
    first = await agents.next_turn()
    await board.archive(task)

    await bring_back(task)

    again = await agents.next_turn()
    again.finish()
    await arrived(board, task, done)
    assert (requests(agents), notes.names) == ([first.prompt] * 2, ["enter", "start"])


async def test_a_cancelled_turn_starts_again_only_once_it_has_a_slot(board, agents, bring_back):
    await board.steps(work(limit=1), "Done")
    task, heir = await board.create(2)
    await agents.next_turn()
    await board.archive(task)
    other = await agents.next_turn()

    back = await bring_back(task)

    assert (back.waitReason, back.launch["state"]) == ("STEP_FULL", "DEFERRED")
    other.finish()
    await agents.next_turn()
    assert requests(agents) == [task.title, heir.title, task.title]


@pytest.mark.parametrize("auto_run", [True, False])
async def test_a_cancelled_message_is_sent_again_and_auto_run_is_as_it_was(board, agents, auto_run):
    await board.steps(step("Work", limit=1, auto_start=True))
    task = await board.create()
    await ended(board, task, await agents.next_turn())
    session = await Session.of(board, task)
    await session.enqueue("Add a test", "Then push")
    await agents.next_turn()
    await session.set_auto_run(auto_run)
    await board.archive(task)

    await board.unarchive(task)

    assert (await agents.next_turn()).prompt.endswith("Add a test")
    assert (await session.auto_run(), await session.waiting()) == (auto_run, ["Then push"])


async def test_auto_run_stays_on_for_a_task_that_was_waiting_for_an_edit(board, agents, bring_back):
    session, turn = await busy_session(agents, board)
    entry = (await session.enqueue("A"))["A"]
    await session.change("messageEditBegin", entryId=entry)
    turn.finish()
    await waiting_for(board, session.task, "MESSAGE_BEING_EDITED")
    await board.archive(session.task)

    assert (await bring_back(session.task)).waitReason == "MESSAGE_BEING_EDITED"

    await session.change("messageEdit", entryId=entry, text="Edited")
    assert (await agents.next_turn()).prompt.endswith("Edited")


async def test_what_send_now_had_chosen_still_goes_first(board, scripted, bring_back):
    await board.profile(scripted.command)
    session, _ = await busy_session(scripted, board)
    await session.send_now((await session.enqueue("A", "B"))["B"])
    await board.archive(session.task)

    await bring_back(session.task)

    assert [prompt[-1] for prompt in await finish_turns(scripted, 2)] == ["B", "A"]


@pytest.mark.parametrize("is_reserved", [False, True], ids=["profile full", "agent starting"])
async def test_a_retry_that_had_not_begun_is_sent_and_leaves_auto_run_off(board, agents, is_reserved):
    await board.profile(agents.command, maxConcurrentSessions=1)
    session, turn = await busy_session(agents, board)
    await session.enqueue("Again", "Not yet")
    turn.finish()
    (await agents.next_turn()).tell(exit=1)
    await session.until_state("FAILED")
    await session.set_auto_run(False)
    if is_reserved:
        agents.may_start.clear()
    else:
        _, other = await busy_session(agents, board)
    await board.start(session.task)
    await board.archive(session.task)

    await board.undo_archive(session.task)

    agents.may_start.set() if is_reserved else other.finish()
    (prompt,) = await finish_turns(agents, 1)
    assert prompt.endswith("Again")
    assert await at_rest(session) == (False, ["Not yet"])


async def test_a_turn_that_a_person_had_cancelled_stays_cancelled(board, agents):
    await board.steps(work(limit=1), "Done")
    task = await board.create(launch={"prompt": "Mind the cache."})
    turn = await agents.next_turn()
    await (await Session.of(board, task)).cancel()
    turn.finish("cancelled")
    await waiting_for(board, task, "TURN_CANCELLED")
    await board.archive(task)

    (back,) = await board.undo_archive(task)

    assert (back.waitReason, back.attention, back.launch) == ("TURN_CANCELLED", "STALLED", None)
    await board.start(task)
    assert (await agents.next_turn()).prompt.endswith("Mind the cache.")


async def test_a_failed_task_comes_back_with_its_history_and_no_second_alert(board, agents, bring_back):
    await board.steps(work(limit=1), "Done")
    cursor, task = await board.cursor(), await board.create()
    (await agents.next_turn()).tell(error="Out of ideas")
    await waiting_for(board, task, "TURN_FAILED")
    await board.bulk_archive([task])

    assert (await bring_back(task)).attention == "FAILURE"

    assert [kind for kind, _ in await alerts_since(board, cursor)] == ["FAILURE"]
    assert [kind for _, kind, _ in await history_of(board, task)] == ["ARCHIVED", "UNARCHIVED"]


async def test_a_cancelled_action_runs_again_once_it_has_a_slot(board, notes, bring_back):
    landing, done = await board.steps(step("Land", 1, on_enter=[note("first"), note("second"), NEXT]), "Done")
    with notes.holding("second"):
        task, heir = await board.create(2)
        await notes.up_to("second")
        await board.archive(task)
        await notes.up_to("second", times=2)

        back = await bring_back(task)

        assert (back.queuedForStepId, back.pendingStepId) == (landing, None)
    await arrived(board, task, done)
    runs = [(context.task_id, name) for context, name in zip(notes.contexts, notes.names, strict=True)]
    assert runs == [(task, "first"), (task, "second"), (heir, "first"), (heir, "second"), (task, "second")]


@pytest.mark.usefixtures("servers")
async def test_an_action_of_a_step_that_has_been_deleted_does_not_run_elsewhere(board, notes):
    landing, done = await board.steps(step("Land", 1, on_enter=[note("land")]), "Done")
    with notes.holding("land"):
        task = await board.create()
        await notes.up_to("land")
        await board.archive(task)
        await board.delete_step(landing, move_tasks_to=done)

        await board.undo_archive(task)

        assert (await board.task(task)).workflowStepId == done
        assert not (await board.client.installation.database.read(fetch_where, Job, "subject_id", [task]))


async def test_the_move_after_a_cancelled_action_leads_to_the_heir_of_a_deleted_step(board, notes):
    _, gone, _, heir = await board.steps(step("Land", on_enter=[note("land"), NEXT]), "Gone", "Other", "Heir")
    with notes.holding("land"):
        task = await board.create()
        await notes.up_to("land")
        await board.archive(task)
        await board.delete_step(gone, move_tasks_to=heir)

    await board.undo_archive(task)

    await arrived(board, task, heir)


async def test_an_ephemeral_task_starts_again(board, agents):
    await board.steps("To do")
    task = await board.create(ephemeral=True)
    await agents.next_turn()
    await board.archive(task)

    await board.undo_archive(task)

    await agents.next_turn()
    assert requests(agents) == [task.title] * 2
