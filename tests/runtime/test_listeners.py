"""Webhooks that go out, and other listeners."""

import asyncio
import json
import threading
import time
from dataclasses import replace
from queue import Queue

import pytest
from httpx2 import Response

from support.board import Board, Thing, refused, step
from support.servers import QUICK
from support.watches import SourceSettings, listed
from support.webhooks import SECRET, signature
from wipline.domain.commands.deliveries import BeginDelivery
from wipline.domain.commands.listeners import UpdateListener
from wipline.domain.core.actors import OWNER
from wipline.domain.core.events import events
from wipline.plugins import Listener, hookimpl
from wipline.plugins.testing import local_service
from wipline.schema.events import EVENT_TYPES
from wipline.server.event_data import _EVENTS

LISTENER = "id cursor failures lastError nextTryAt settings"


class Receiver:
    """Accepts a request unless `refusals` has an answer left. While `is_open` is clear, it hangs."""

    def __init__(self):
        self.refusals, self.requests, self.is_open = [], Queue(), threading.Event()
        self.is_open.set()

    def __call__(self, request):
        answer = self.refusals.pop(0) if self.refusals else Response(204)
        self.requests.put(request)
        self.is_open.wait()
        return answer

    async def next(self, count):
        return [await asyncio.to_thread(self.requests.get, timeout=30) for _ in range(count)]

    async def titles(self, count):
        return [json.loads(each.content)["data"]["task"]["title"] for each in await self.next(count)]


@pytest.fixture
def receiver(monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    with local_service(receiver := Receiver()) as receiver.url:
        yield receiver
        receiver.is_open.set()


async def listen(board, url=None, **fields):
    input = {"workspaceId": board.id, "settings": {"url": url}, "secretVariable": "HOOK_SECRET", **fields}
    return Thing(
        (await board.client.mutate("listenerCreate", f"listener {{ {LISTENER} }}", input=input))["listener"]
    )


async def until_error(board, is_failing=True):
    async def check():
        listener = (await listed(board, "listeners", LISTENER))[0]
        return bool(listener.lastError) == is_failing and listener

    return await board.until(check)


async def test_every_event_is_posted_in_order_and_signed(board, receiver):
    cursor = await board.cursor()
    await listen(board, receiver.url)
    _, done = await board.steps(step("Work", limit=1), "Done")
    await board.move((await board.create(2))[0], to=done)
    expected = [
        each for each in await board.events_since(cursor, "cursor kind") if each["kind"] != "LISTENER_CHANGED"
    ]

    requests = await receiver.next(len(expected))

    bodies = [json.loads(request.content) for request in requests]
    assert [body["data"]["cursor"] for body in bodies] == [each["cursor"] for each in expected]
    assert [body["type"] for body in bodies[-3:]] == ["task.created", "task.moved", "task.updated"]
    assert (bodies[-1]["data"]["workspaceId"], bodies[-1]["data"]["task"]["wipAdmitted"]) == (board.id, True)
    for request in requests:
        id, timestamp = request.headers["webhook-id"], request.headers["webhook-timestamp"]
        assert request.headers["webhook-signature"] == signature(id, timestamp, request.content)
        assert "." not in id and SECRET not in str(request.headers.raw)


async def test_a_listener_that_is_far_behind_is_given_every_event(board, receiver):
    await board.steps("Work")
    cursor, titles = await board.cursor(), [f"{number} {'long ' * 90}title" for number in range(210)]
    await board.bulk_create([{"workflowId": board.workflow_id, "title": title} for title in titles], "id")

    await listen(board, receiver.url, after=cursor, eventKinds=["TASK_CREATED"])

    assert await receiver.titles(len(titles)) == titles
    assert not [
        event
        for event in await board.events_since(
            cursor, "cursor ... on ListenerEvent { listener { lastError } }"
        )
        if event.get("listener", {}).get("lastError")
    ]


def test_each_type_of_event_has_its_data():
    assert [each.__name__ for each in EVENT_TYPES.values() if f"on {each.__name__} " not in _EVENTS] == [
        "ListenerEvent"
    ]


async def test_a_refused_event_comes_again_with_the_same_id_before_any_later_one(board, receiver):
    await board.steps("Work")
    receiver.refusals = [
        Response(204),
        Response(500),
        Response(400),
        Response(302, headers={"location": "/other"}),
    ]
    await listen(board, receiver.url, eventKinds=["TASK_CREATED"])

    await board.create(3)

    requests = await receiver.next(6)
    ids = [request.headers["webhook-id"] for request in requests]
    assert [sorted(set(ids)).index(each) for each in ids] == [0, 1, 1, 1, 1, 2]
    assert {request.url.path for request in requests} == {"/"}
    assert (await until_error(board, is_failing=False)).failures == 0


async def test_a_receiver_that_says_to_wait_is_left_alone_until_someone_says_otherwise(board, receiver):
    await board.steps("Work")
    receiver.refusals = [Response(429, headers={"retry-after": "600"})]
    listener = await listen(board, receiver.url)
    await board.create()

    failing = await until_error(board)
    await board.create()
    assert (failing.failures, bool(failing.nextTryAt), await receiver.titles(1)) == (1, True, ["Task 01"])
    assert receiver.requests.empty()
    await board.client.mutate("listenerUpdate", id=listener, input={})

    assert await receiver.titles(2) == ["Task 01", "Task 02"]


async def test_a_dead_receiver_slows_neither_the_board_nor_another_listener(board, receiver):
    await board.steps("Work")
    receiver.is_open.clear()
    await listen(board, receiver.url)
    with local_service(other := Receiver()) as url:
        await listen(board, url)

        tasks = await board.create(5)

        assert await other.titles(5) == [task.title for task in tasks]
    assert await receiver.titles(1) == ["Task 01"]
    assert receiver.requests.empty()


@pytest.mark.parametrize(
    ("mutation", "arguments"), [("listenerUpdate", {"input": {"paused": True}}), ("listenerDelete", {})]
)
async def test_a_pause_or_a_delete_stops_a_page_that_is_under_way(servers, receiver, mutation, arguments):
    board = await Board.new(await servers.start(timing=replace(QUICK, lease=600)))
    await board.steps("Work")
    cursor = await board.cursor()
    await board.create(3)
    receiver.is_open.clear()
    listener = await listen(board, receiver.url, after=cursor)
    assert await receiver.titles(1) == ["Task 01"]
    (delivery,) = (each for each in threading.enumerate() if each.name == f"delivery-{listener}")

    await board.client.mutate(mutation, id=listener, **arguments)
    # A listener that is made later is served only after the server has seen the change.
    with local_service(other := Receiver()) as url:
        await listen(board, url, after=cursor)
        await other.next(3)
    receiver.is_open.set()
    await asyncio.to_thread(delivery.join, 30)

    assert receiver.requests.empty()


@pytest.mark.slow
async def test_a_slow_receiver_that_accepts_a_long_backlog_gets_no_repeat(servers, receiver):
    def slowly(request):
        answer = receiver(request)
        time.sleep(0.3)
        return answer

    board = await Board.new(await servers.start(timing=replace(QUICK, poll=3)))
    await board.steps("Work")
    cursor = await board.cursor()
    tasks = await board.create(12)

    with local_service(slowly) as url:
        await listen(board, url, after=cursor)

        assert await receiver.titles(12) == [task.title for task in tasks]


async def test_after_a_restart_it_goes_on_from_its_saved_cursor(servers, receiver):
    timing = replace(QUICK, lease=0.5)
    board = await Board.new(await servers.start(timing=timing))
    await board.steps("Work")
    receiver.refusals = [Response(204), Response(500)]
    await listen(board, receiver.url, paused=True)
    await board.create(3)
    receiver.refusals.append(Response(503, headers={"retry-after": "1"}))
    await board.client.mutate(
        "listenerUpdate", id=(await listed(board, "listeners"))[0], input={"paused": False}
    )
    assert await receiver.titles(3) == ["Task 01", "Task 02", "Task 02"]

    await board.client.stop()
    await servers.start(timing=timing)

    assert await receiver.titles(2) == ["Task 02", "Task 03"]


@pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
async def test_two_servers_post_each_event_once(board, servers, receiver):
    await board.steps("Work")
    other = board.through(await servers.start())
    await listen(board, receiver.url)

    tasks = [await each.create() for each in (board, other) * 15]

    assert await receiver.titles(30) == [task.title for task in tasks]


async def test_it_can_begin_in_the_past_and_never_skips_a_gap_in_silence(board, receiver):
    await board.steps("Work")
    cursor = await board.cursor()
    await board.create(2)
    listener = await listen(board, receiver.url, after=cursor)
    assert await receiver.titles(2) == ["Task 01", "Task 02"]

    forget = events.delete().where(events.c.number == 1)
    await board.client.installation.database.write(lambda connection: connection.execute(forget))
    await board.client.mutate("listenerUpdate", id=listener, input={"after": f"{board.id}.0"})

    assert "no longer goes back" in (await until_error(board)).lastError


async def test_a_server_that_comes_too_late_begins_no_delivery_of_nothing(board, receiver):
    listener = await listen(board, receiver.url)
    await board.steps("Work")
    while (await listed(board, "listeners", LISTENER))[0].cursor != await board.cursor():
        await asyncio.sleep(0.01)

    assert await board.client.installation.writer.run(OWNER, BeginDelivery(listener.id, 10**6)) is None


async def test_only_the_owner_says_where_events_go_and_only_admins_see_it(board, receiver):
    admin, member = await board.as_a("ADMIN"), await board.as_a("MEMBER")
    listener = await listen(board, receiver.url)

    with refused("FORBIDDEN"):
        await listen(admin, receiver.url)
    with refused("FORBIDDEN"):
        await admin.client.mutate("listenerDelete", id=listener)
    for fields, field in (
        ({"url": "ftp://example.com"}, "settings.url"),
        ({"url": receiver.url.replace("//", "//me:password@")}, "settings.url"),
        ({"url": receiver.url, "secretVariable": None}, "secretVariable"),
    ):
        with refused("INVALID", f"input.{field}"):
            await listen(board, **fields)
    assert [(await listed(each, "listeners", LISTENER))[0].settings for each in (admin, member)] == [
        listener.settings,
        None,
    ]
    await board.client.mutate("listenerDelete", id=listener)
    assert await listed(board, "listeners") == []


async def test_a_weak_secret_is_an_error_that_says_how_to_make_one(board, receiver, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "password")
    await listen(board, receiver.url)

    await board.steps("Work")

    assert "openssl rand" in (await until_error(board)).lastError
    assert receiver.requests.empty()


async def test_a_plugins_listener_that_blocks_its_thread_stops_nothing_else(servers, receiver):
    class Blocking(Listener[SourceSettings]):
        kind, settings_type = "blocking", SourceSettings

        @hookimpl
        def wipline_listeners(self):
            return [self]

        async def hear(self, settings, event, context):
            receiver.requests.put((settings.team, event.data["kind"], context.secret))
            receiver.is_open.wait()

    board = await Board.new(await servers.start(Blocking()))
    await board.steps("Work")
    receiver.is_open.clear()
    await listen(board, kind="blocking", settings={"team": "core"})
    await board.create()
    assert await receiver.next(1) == [("core", "TASK_CREATED", SECRET)]

    await board.archive(await board.create())
    receiver.is_open.set()

    assert [kind for _, kind, _ in await receiver.next(2)] == ["TASK_CREATED", "TASK_ARCHIVED"]


TOKEN_IN_A_PATH = "/services/T01/x8Kq2LmZp0Vw7RtY5nBc3DfG"


async def test_an_address_that_may_hold_a_token_is_not_stored(board, receiver):
    for ending in (TOKEN_IN_A_PATH, "/0b6f6c1e-5d0a-4c3b-9a51-7e2d8f4a6c90", "/events?key=abc"):
        with refused("INVALID", "input.settings.url") as refusal:
            await listen(board, receiver.url + ending)
        assert "name that variable" in refusal.value.message and ending not in refusal.value.message
    for settings in ({}, {"url": receiver.url, "url_variable": "HOOK_URL"}, {"url_variable": receiver.url}):
        with refused("INVALID"):
            await listen(board, settings=settings)

    assert await listed(board, "listeners") == []
    assert await listen(board, f"{receiver.url}/api/v2/events-from-the-work-board")


async def test_an_address_in_a_variable_is_posted_to_and_never_shown(board, receiver, monkeypatch, capfd):
    monkeypatch.setenv("HOOK_URL", TOKEN_IN_A_PATH)
    await listen(board, settings={"url_variable": "HOOK_URL"}, eventKinds=["TASK_CREATED"])
    await board.steps("Work")
    await board.create()
    failing = await until_error(board)
    assert "HOOK_URL is not set to an http(s) address" in failing.lastError

    receiver.refusals = [Response(404)]
    monkeypatch.setenv("HOOK_URL", receiver.url + TOKEN_IN_A_PATH)

    assert [request.url.path for request in await receiver.next(2)] == [TOKEN_IN_A_PATH] * 2
    shown = [vars(failing), vars(await until_error(board, is_failing=False)), capfd.readouterr().err]
    assert "HTTP 404" in str(shown) and TOKEN_IN_A_PATH not in str(shown)


async def test_a_listener_that_is_paused_as_its_delivery_begins_is_told_at_once(
    servers, receiver, monkeypatch
):
    board = await Board.new(await servers.start(timing=replace(QUICK, lease=3600)))
    await board.steps("Work")
    cursor, writer = await board.cursor(), board.client.installation.writer
    await board.create(10)
    run, ended = writer.run, asyncio.Event()

    async def pausing_in_the_same_batch(actor, command):
        if isinstance(command, BeginDelivery):
            asyncio.current_task().add_done_callback(lambda _: ended.set())
            pauses.append(asyncio.create_task(run(OWNER, UpdateListener(command.id, paused=True))))
        return await run(actor, command)

    pauses = []
    monkeypatch.setattr(writer, "run", pausing_in_the_same_batch)
    receiver.is_open.clear()
    await listen(board, receiver.url, after=cursor, eventKinds=["TASK_CREATED"])

    # The receiver hangs, so only the loss of its lease can end the delivery.
    await asyncio.wait_for(ended.wait(), 20)
    assert (await pauses[0]).paused
    assert receiver.requests.qsize() <= 1


async def test_the_cursor_is_saved_while_one_event_is_slow(servers, receiver):
    board = await Board.new(await servers.start(timing=replace(QUICK, lease=3)))
    await board.steps("Work")
    start = await board.cursor()
    await board.create(2)
    after_two = await board.cursor()
    slow = await board.create()

    def hang_on_the_last(request):
        if json.loads(request.content)["data"]["task"]["id"] == slow:
            receiver.is_open.clear()
        return receiver(request)

    with local_service(hang_on_the_last) as url:
        try:
            await listen(board, url, after=start, eventKinds=["TASK_CREATED"])
            await receiver.next(3)
            async with asyncio.timeout(20):
                while (await listed(board, "listeners", LISTENER))[0].cursor != after_two:
                    await asyncio.sleep(0.05)
        finally:
            receiver.is_open.set()
