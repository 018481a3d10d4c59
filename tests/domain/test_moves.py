import asyncio
import json

import pytest

from support.board import refused, step
from support.client import OWNER_TOKEN, mutation_document
from support.statements import statements


async def test_a_placed_card_stays_ahead_of_later_arrivals_of_any_priority(board):
    (column,) = await board.steps("Backlog")
    first, second, third = await board.create(3)

    await board.move(third, to=column, before=second)
    urgent = await board.create(priority="CRITICAL")

    cards = await board.column(column)
    assert cards == [first, third, urgent, second]
    assert [card.position for card in cards] == [-2, -1, 0, 0]


async def test_a_card_can_be_placed_among_cards_that_were_placed_before(board):
    backlog, other = await board.steps("Backlog", "Other")
    a, b, c = await board.create(3)
    await board.move(c, to=backlog, before=b)

    d = await board.move(await board.create(into=other), to=backlog, before=c)
    await board.move(b, to=backlog, before=a)

    assert await board.column(backlog) == [b, a, d, c]


async def test_an_order_made_by_hand_in_a_feeder_is_the_order_of_its_pulls(board):
    backlog, review, done = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"), "Done")
    occupant, first, second = await board.create(3, into=backlog)
    await board.move(second, to=backlog, before=first)

    await board.move(occupant, to=done)

    assert [(task, task.position) for task in await board.admitted(review)] == [(second, 0)]


async def test_a_move_within_a_column_with_no_place_changes_nothing(board):
    (review,) = await board.steps(step("Review", limit=1))
    admitted, first, second = await board.create(3)
    cursor = await board.cursor()

    await board.move(admitted, to=review)
    await board.move(second, to=review, before=first)

    assert await board.cursor() == cursor


async def test_a_move_from_a_board_that_has_since_changed_is_stale(board):
    one, two, three = await board.steps("One", "Two", "Three")
    task, neighbour = await board.create(2)
    await board.move(task, to=two)

    with refused("STALE", "input.expectedStepId"):
        await board.move(task, to=three, expectedStepId=one)
    with refused("STALE", "input.beforeTaskId"):
        await board.move(task, to=three, before=neighbour)

    assert await board.column(two) == [task]


async def test_a_move_back_into_the_feeder_holds_the_task_and_any_other_move_releases_it(board):
    backlog, review, done = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"), "Done")
    task = await board.create(into=review)

    sent_back = await board.move(task, to=backlog)
    assert (sent_back.workflowStepId, sent_back.held) == (backlog, True)

    assert not (await board.move(task, to=done)).held


async def test_a_move_back_into_a_feeder_that_starts_an_agent_is_pulled_when_the_agent_is_done(board, agents):
    build, review = await board.steps(
        step("Build", auto_start=True), step("Review", limit=1, pull_from="Build")
    )
    task = await board.create(into=review)

    sent_back = await board.move(task, to=build)
    assert (sent_back.workflowStepId, sent_back.held) == (build, False)
    (await agents.next_turn()).finish()

    await board.until_task(task, lambda now: now.workflowStepId == review)


async def test_a_move_to_another_workflow_obeys_its_limit_and_frees_the_old_slot(board):
    (old,) = await board.steps(step("Old", limit=1))
    task, waiter = await board.create(2)
    (new,) = await board.steps(step("New", limit=1))
    await board.create()

    moved = await board.move(task, to=new)

    assert (moved.workflowId, moved.queuedForStepId) == (board.workflow_id, new)
    assert await board.admitted(old) == [waiter]


async def test_a_bulk_move_promotes_once_at_its_end(board):
    review, done = await board.steps(step("Review", limit=1), "Done")
    *leaving, staying = await board.create(3)
    cursor = await board.cursor()

    await board.bulk_move(leaving, to=done)

    promoted = [
        event["task"]["id"] for event in await board.events_since(cursor) if event["cause"] == "WIP_PULL"
    ]
    assert promoted == await board.admitted(review) == [staying]


async def test_a_bulk_move_with_one_bad_task_moves_none(board):
    inbox, done = await board.steps("Inbox", "Done")
    good, archived = await board.create(2)
    await board.archive(archived)

    with refused("INVALID", "taskIds.1"):
        await board.bulk_move([good, archived], to=done)

    assert await board.column(inbox) == [good]


@pytest.mark.usefixtures("servers")
async def test_a_bulk_move_whose_client_disconnects_in_the_middle_moves_all(board):
    inbox, done = await board.steps("Inbox", "Done")
    tasks = await board.bulk_create([board.task_input() for _ in range(2500)], "id")
    document = mutation_document("taskBulkMove", "", ("taskIds", "stepId"))
    body = json.dumps({"query": document, "variables": {"taskIds": tasks, "stepId": done}})
    head = f"Authorization: Bearer {OWNER_TOKEN}\r\nContent-Type: application/json\r\n"
    head += f"Content-Length: {len(body)}"
    _, connection = await asyncio.open_connection(*board.client.url.removeprefix("http://").split(":"))
    loop, first_write = asyncio.get_running_loop(), asyncio.Event()

    with statements(board.client, lambda sql: "INSERT" in sql and loop.call_soon_threadsafe(first_write.set)):
        connection.write(f"POST /graphql HTTP/1.1\r\nHost: localhost\r\n{head}\r\n\r\n{body}".encode())
        await first_write.wait()
        connection.transport.abort()
    await board.create(into=inbox)

    assert (await board.load(inbox), await board.load(done)) == ((1, 0), (2500, 0))
