"""A task's place is the order in which its step really admits."""

from random import Random

import pytest

from support.board import step
from support.lines import admissions, random_board
from wipline.domain.queries import queue_places


async def waiter_count(board, target):
    found = await board.client.query("query($id: ID!) { step(id: $id) { waiterCount } }", id=target)
    return found["step"]["waiterCount"]


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 8))])
async def test_the_places_on_a_random_board_are_the_order_of_its_admissions(board, seed, monkeypatch):
    # So short that a place in the middle is out of reach at first.
    monkeypatch.setattr(queue_places, "FIRST_REACH", 1)
    review, done = await random_board(board, Random(seed))
    queued = await board.queued_for(review)
    one_by_one = [(await board.task(task)).queuePlace for task in queued]
    size = await waiter_count(board, review)

    order = await admissions(board, review, done)

    real = [
        {"position": order.index(task) + 1, "size": len(order)} if task in order else None for task in queued
    ]
    assert [task.queuePlace for task in queued] == one_by_one == real
    assert size == len(order)
    assert None in real
    assert set(order) - set(queued), "no untagged card was pulled"


async def test_a_parked_task_counts_the_untagged_cards_before_and_behind_it(board):
    backlog, review = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"))
    await board.bulk_create([board.task_input(backlog) for _ in range(34)], "id")

    parked = await board.create(into=review)
    await board.create(into=backlog)

    assert parked.queuePlace == {"position": 34, "size": 34}
    assert (await board.task(parked)).queuePlace == {"position": 34, "size": 35}


async def test_a_step_with_no_limit_counts_only_the_tasks_parked_for_it(board):
    build = step("Build", pull_from="Backlog", backPressureStep="Review")
    backlog, build, review = await board.steps("Backlog", build, step("Review", limit=1))
    await board.create(2, into=review)
    await board.create(2, into=backlog)

    parked = await board.create(into=build)

    assert (parked.queuePlace, await waiter_count(board, build)) == ({"position": 1, "size": 1}, 1)


async def test_a_hold_takes_a_parked_tasks_place_and_not_that_of_one_in_the_steps_own_queue(board):
    _, review, done = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"), "Done")
    _, parked = await board.create(2, into=review)
    own = await board.move(await board.create(into=done), to=review)

    parked, own = [await board.update(task, held=True) for task in (parked, own)]

    assert (parked.queuePlace, own.queuePlace) == (None, {"position": 1, "size": 1})
    assert parked.waitMessage == "It is held in Backlog. Release the hold, or move it."
    assert (own.waitReason, own.waitMessage[:44]) == ("HELD", "Queued for Review, and admitted in its turn.")
