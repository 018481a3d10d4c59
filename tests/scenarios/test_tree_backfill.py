"""The required scenarios of archiving and deleting a tree."""

import asyncio

import pytest

from support.agents import in_time
from support.board import Board, step
from support.client import mutation_document
from support.statements import statements
from support.streams import send_subscribe


@pytest.mark.parametrize("take_out", ["archive", "delete"])
async def test_the_slots_of_a_tree_are_filled_from_the_feeder_after_the_whole_tree_is_out(board, take_out):
    waiting, work = await board.steps("Waiting", step("Work", limit=2, pull_from="Waiting"))
    parent = await board.create(into=work)
    await board.create(into=work, parentId=parent)
    first, second, third = await board.create(3, into=waiting)
    cursor = await board.cursor()

    await getattr(board, take_out)(parent, cascade=True)

    assert await board.admitted(work) == [first, second]
    assert await board.column(waiting) == [third]
    events = await board.events_since(cursor)
    assert [event["cause"] for event in events] == ["USER", "USER", "WIP_PULL", "WIP_PULL"]
    assert [(event["kind"], event["fromStepId"], event["task"]["id"]) for event in events[2:]] == [
        ("TASK_MOVED", waiting, first),
        ("TASK_MOVED", waiting, second),
    ]


@pytest.mark.parametrize("take_out", ["archive", "delete"])
async def test_each_step_that_a_tree_leaves_is_served(board, take_out):
    build, review = await board.steps(step("Build", limit=1), step("Review", limit=1))
    parent, for_build = await board.create(2, into=build)
    await board.create(into=review, parentId=parent)
    for_review = await board.create(into=review)

    await getattr(board, take_out)(parent, cascade=True)

    assert (await board.admitted(build), await board.admitted(review)) == ([for_build], [for_review])


async def test_archiving_what_is_already_archived_changes_nothing(board):
    await board.steps(step("Work", limit=1))
    task, _, _ = await board.create(3)
    await board.archive(task)
    cursor = await board.cursor()

    assert await board.archive(task, cascade=True) == []
    assert await board.cursor() == cursor


@pytest.mark.parametrize("mutation", ["taskArchive", "taskDelete"])
@pytest.mark.usefixtures("servers")
async def test_a_tree_goes_whole_and_its_slots_are_filled_though_its_caller_disconnects(board, mutation):
    waiting, work = await board.steps("Waiting", step("Work", limit=2, pull_from="Waiting"))
    parent = await board.create(into=work)
    await board.bulk_create([board.task_input(work, parentId=parent) for _ in range(500)], "id")
    outsiders = await board.create(2, into=waiting)
    loop, has_begun = asyncio.get_running_loop(), asyncio.Event()
    document = mutation_document(mutation, "", ("id", "cascade"))

    async with board.client.socket() as socket:
        with statements(board.client, lambda _: loop.call_soon_threadsafe(has_begun.set)):
            await send_subscribe(socket, "1", document, id=parent, cascade=True)
            await in_time(has_begun.wait())
            socket.transport.abort()

    await board.until_task(outsiders[1], lambda now: now.workflowStepId == work)
    assert await board.tasks() == await board.admitted(work) == outsiders


async def test_descendants_says_what_a_cascade_would_take_with_the_slot_holders_first(board):
    todo, work = await board.steps("To do", step("Work", limit=1))
    root, other = await board.create(2)
    gone = await board.create(into=todo, parentId=root, title="Gone")
    await board.create(into=todo, parentId=root, title="Idle")
    holder = await board.create(into=work, parentId=gone, title="Holder")
    await board.create(into=work, parentId=holder, title="Queued")
    await board.create(parentId=other, title="Another's")
    await board.archive(gone)
    stranger = await Board.new(board.client)

    async def descendants(*tasks, of=board, archived=False, first=10):
        document = """query($id: ID!, $tasks: [ID!]!, $archived: Boolean!, $first: Int!) {
          workspace(id: $id) { descendants(taskIds: $tasks, includeArchived: $archived, first: $first) {
            totalCount slotCount nodes { holdsSlot task { title } } } } }"""
        answer = await board.client.query(document, id=of.id, tasks=tasks, archived=archived, first=first)
        found = answer["workspace"]["descendants"]
        titles = [each["task"]["title"] + "*" * each["holdsSlot"] for each in found["nodes"]]
        return found["totalCount"], found["slotCount"], titles

    assert await descendants(root) == (3, 1, ["Holder*", "Idle", "Queued"])
    assert await descendants(root, archived=True, first=2) == (4, 1, ["Holder*", "Gone"])
    assert await descendants(root, holder) == (2, 0, ["Idle", "Queued"])
    assert await descendants() == await descendants(root, "no\0such", of=stranger) == (0, 0, [])
