"""What every watcher that polls a service for items must do. Each runs against its service's stand-in."""

import importlib
import pkgutil
import re
from datetime import UTC, datetime

import pytest
from httpx2 import Response

from support import sources
from support.board import step
from support.watches import connect, create_watch, poll, titles, update_watch
from wipline.plugins.registry import Plugins
from wipline.plugins.testing import local_service

STAND_INS = {
    module.StandIn.kind: module.StandIn
    for found in pkgutil.iter_modules(sources.__path__, f"{sources.__name__}.")
    if hasattr(module := importlib.import_module(found.name), "StandIn")
}


@pytest.fixture
def cluster():
    """What the server does with items is tested on both databases, in `runtime`."""


@pytest.fixture(params=STAND_INS)
def source(request, node_modules, monkeypatch):
    with STAND_INS[request.param](node_modules) as source:
        monkeypatch.setenv("SOURCE_SECRET", source.secret)
        yield source


@pytest.fixture
async def watch(source, board):
    """It has been polled once, while its source was empty."""
    await board.steps(step("Work", limit=2), step("Done", completesTask=True))
    service = {"name": "Source", "url": source.url, "secretVariable": "SOURCE_SECRET", **dict(source.sign_in)}
    made = await board.client.mutate(
        "connectionCreate", "connection { id }", input={"workspaceId": board.id, **service}
    )
    fields = {"settings": source.settings, "connectionId": made["connection"]["id"], "intervalSeconds": 100}
    return await poll(board, await create_watch(board, kind=source.kind, **fields))


def each_has_one_task(items, tasks):
    return len(tasks) == len(items) and all(
        any(item.title in title for title in titles(tasks)) for item in items
    )


def test_every_built_in_watcher_of_a_service_has_a_stand_in():
    watchers = [
        each.plugin
        for each in Plugins().watchers.values()
        if type(each.plugin).__module__.startswith("wipline.")
    ]
    of_a_service = [each for each in watchers if each.default_service or each.needs_connection]

    assert {each.kind for each in of_a_service if not each.follows_pull_requests} == STAND_INS.keys()


async def test_an_empty_list_is_no_error(board, watch):
    assert (watch.lastError, await board.tasks()) == (None, [])


async def test_every_item_of_several_pages_becomes_a_task_with_a_link(source, board, watch):
    items = source.add(2 * source.page_size + 3)

    assert (await poll(board, watch)).lastError is None

    tasks = await board.tasks()
    assert each_has_one_task(items, tasks)
    assert all(task.url and task.description for task in tasks)


async def test_an_empty_page_neither_ends_the_list_early_nor_fails(source, board, watch):
    items = source.add(source.page_size)
    source.put_an_empty_page_first()

    assert (await poll(board, watch)).lastError is None

    assert each_has_one_task(items, await board.tasks())


async def test_a_repeat_changes_nothing(source, board, watch):
    source.add(3)
    await poll(board, watch)
    cursor = await board.cursor()

    assert (await poll(board, watch)).lastError is None

    assert await board.cursor() == cursor


async def test_open_items_come_back_to_a_workflow_that_is_deleted_and_made_again(source, board, watch):
    closed, *items = source.add(3)
    await poll(board, watch)
    source.close(closed)

    await board.client.mutate("workflowDelete", id=board.workflow_id, deleteTasks=True)
    await board.steps("Work")
    again = await create_watch(
        board, kind=source.kind, settings=source.settings, connectionId=watch.connectionId
    )

    assert (await poll(board, again)).lastError is None
    assert each_has_one_task(items, await board.tasks(archived=None))


async def test_a_rate_limit_is_shown_and_waited_out(source, board, watch):
    items = source.add(3)
    source.limit_rate()

    limited = await poll(board, watch)

    assert "rate limit" in limited.lastError
    wait = (datetime.fromisoformat(limited.nextPollAt) - datetime.now(UTC)).total_seconds()
    assert sources.WAIT_SECONDS - 60 < wait <= sources.WAIT_SECONDS + 1
    source.recover()
    assert (await poll(board, watch)).lastError is None
    assert each_has_one_task(items, await board.tasks())


async def test_a_500_half_way_keeps_what_came_closes_nothing_and_is_made_up_for(source, board, watch):
    items = source.add(2)
    await poll(board, watch)
    items += source.add(2 * source.page_size)
    source.fail_after_pages(1)

    assert "500" in (await poll(board, watch)).lastError

    assert 2 < len(await board.tasks()) < len(items)
    assert await board.tasks(archived=True) == []
    source.recover()
    assert (await poll(board, watch)).lastError is None
    assert each_has_one_task(items, await board.tasks())


async def test_a_closed_item_is_archived_and_one_that_is_only_unlisted_is_not(source, board, watch):
    closed, *others = source.add(3)
    await poll(board, watch)
    source.close(closed)
    source.hide(others[0])

    assert (await poll(board, watch)).lastError is None

    assert each_has_one_task([closed], await board.tasks(archived=True))
    assert each_has_one_task(others, await board.tasks())


async def test_an_item_that_the_service_withholds_is_a_note_and_holds_up_no_other(source, board, watch):
    items = source.add(2)
    await poll(board, watch)
    source.withhold(items[0])
    source.close(items[1])
    later = source.add(2)

    polled = await poll(board, watch)

    assert (polled.lastError, polled.failures, len(polled.notes)) == (None, 0, 1)
    assert each_has_one_task([items[0], *later], await board.tasks())


async def test_an_answer_of_another_form_is_said_to_be_that(source, board, watch):
    entry = {"id": 1, "baseUrl": "https://site.example", "slug": "app", "issues": [3]}
    garbage = [7, [7], [entry], entry, {"errors": "no"}, {"errors": [7]}, {"data": [7]}, {"data": entry}]
    body = None
    with local_service(lambda _: Response(200, json=body)) as url:
        await update_watch(board, watch, connectionId=await connect(board, url))
        for body in garbage:
            error = (await poll(board, watch)).lastError
            assert re.match(r"The answer from 127\.0\.0\.1 .*Check", error or ""), (body, error)


async def test_a_wrong_secret_is_shown_without_the_secret(source, board, watch, monkeypatch):
    source.add(1)
    monkeypatch.setenv("SOURCE_SECRET", "a-wrong-secret")

    error = (await poll(board, watch)).lastError

    assert error and "a-wrong-secret" not in error
    assert await board.tasks() == []
