"""Rates, subscriptions, and what one connection can make the server hold."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from functools import partial

import pytest
from hypothesis import given, settings, strategies as st
from websockets import ConnectionClosed

from support.board import Board
from support.client import PATIENCE_SECONDS
from support.streams import bare_socket, events_document, over_sse, receive, send_subscribe
from wipline.http import limiter, limits
from wipline.http.bodies import has_too_many_values
from wipline.internals import uvicorn

QUERY = "{ __typename }"
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.fixture
def cluster():
    """Runs on one database only, since these limits are applied above it."""


@pytest.fixture
def clock(monkeypatch):
    """Gives the rate limits a clock that stands still until a test moves it."""
    now = [0.0]
    monkeypatch.setattr(limiter, "RateLimit", partial(limiter.RateLimit, clock=lambda: now[0]))
    return now


def request(client, method, path, **options):
    headers = {"Authorization": f"Bearer {client.token}", "Accept": "application/json, text/event-stream"}
    return client.http.request(method, f"{client.url}{path}", headers=headers, **options)


async def eventually(check):
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not (outcome := await check()):
            await asyncio.sleep(0.01)
        return outcome


async def close_of(socket):
    with pytest.raises(ConnectionClosed) as raised:
        await receive(socket)
    return raised.value.rcvd


@asynccontextmanager
async def connection(client):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(client.url.rpartition(":")[2]))
    try:
        yield reader, writer
    finally:
        writer.transport.abort()


async def test_every_endpoint_draws_on_one_rate_for_each_token(clock, servers):
    board = await Board.new(await servers.start(rate_limit=1))
    viewer = (await board.as_a("VIEWER")).client
    endpoints = [
        partial(viewer.post, QUERY),
        partial(request, viewer, "POST", "/mcp", json=PING),
        partial(request, viewer, "GET", f"/workspaces/{board.id}/needs-you"),
    ]

    async with viewer.socket() as socket:
        await send_subscribe(socket, "1", QUERY)
        assert [(await receive(socket))["type"] for _ in range(2)] == ["next", "complete"]
        assert [(await endpoint()).status_code for endpoint in endpoints * 3] == [200] * 9

        for endpoint in [
            *endpoints,
            partial(request, viewer, "POST", "/graphql", json={"query": events_document()}),
        ]:
            refused = await endpoint()
            assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
            assert "rate limit of 1 requests a second, in bursts of 10" in refused.text
        await send_subscribe(socket, "1", QUERY)
        (error,) = (await receive(socket))["payload"]
        assert error["extensions"] == {"code": "LIMIT_EXCEEDED", "retryAfter": 1}
        assert await board.client.query(QUERY)

        clock[0] += 1
        await send_subscribe(socket, "1", QUERY)
        assert (await receive(socket))["type"] == "next"
        assert (await viewer.post(QUERY)).status_code == 429


async def test_callers_without_a_token_share_their_addresss_rate_and_lock_out_no_token(clock, servers):
    client = await servers.start(rate_limit=1)
    origin = {"Origin": client.url}
    endpoints = [
        lambda guess: client.with_token(guess).post(QUERY),
        lambda guess: request(client.with_token(guess), "POST", "/mcp", json=PING),
        lambda guess: request(client.with_token(guess), "GET", "/"),
        lambda guess: client.http.post(f"{client.url}/sign-in", data={"token": guess}, headers=origin),
        lambda guess: client.http.post(f"{client.url}/webhooks/{guess}"),
    ]

    statuses = [(await endpoint(f"guess-{n}")).status_code for n, endpoint in enumerate(endpoints * 3)]

    assert statuses == [401, 401, 401, 401, 404] * 2 + [429] * 5
    async with bare_socket(client) as socket:
        await socket.send(json.dumps({"type": "connection_init", "payload": {"authorization": "Bearer x"}}))
        close = await close_of(socket)
        assert close.code == 1013 and "rate limit" in close.reason
    assert await client.query(QUERY)
    assert (await client.http.get(f"{client.url}/health")).status_code == 200


async def test_a_rate_limit_of_0_is_none(clock, servers):
    client = await servers.start(rate_limit=0)

    assert {(await client.post(QUERY)).status_code for _ in range(30)} == {200}


async def test_a_tokens_subscriptions_are_counted_over_all_its_connections_until_they_end(board, monkeypatch):
    monkeypatch.setattr(limits, "SUBSCRIPTIONS", 2)
    viewer, document = (await board.as_a("VIEWER")).client, events_document()
    variables = {"id": board.id, "after": await board.cursor()}
    await board.steps("Todo")

    async def is_taken(client):
        async with client.socket() as socket:
            await send_subscribe(socket, "1", document, **variables)
            return (await receive(socket))["type"] == "next"

    async with viewer.subscribe(document, **variables) as first:
        async with over_sse(viewer, document, **variables) as second:
            assert await first.next() == await second.next()

            refused = await request(
                viewer, "POST", "/graphql", json={"query": document, "variables": variables}
            )
            assert refused.status_code == 429 and "2 subscriptions" in refused.text
            assert not await is_taken(viewer)
            assert await is_taken(board.client)
            assert await viewer.query(QUERY)
        await eventually(partial(is_taken, viewer))


async def test_a_socket_has_only_so_many_operations_at_once(board):
    async with board.client.socket() as socket:
        for number in range(limits.SOCKET_OPERATIONS + 1):
            await send_subscribe(socket, str(number), events_document(), id=board.id)

        refused = await receive(socket)
        assert refused["id"] == str(limits.SOCKET_OPERATIONS)
        assert f"{limits.SOCKET_OPERATIONS} operations" in refused["payload"][0]["message"]
        await socket.send(json.dumps({"id": "0", "type": "complete"}))
        await send_subscribe(socket, "next", QUERY)
        assert (await receive(socket))["type"] == "next"


async def test_a_socket_takes_large_messages_only_once_it_has_signed_in(client):
    large = json.dumps({"type": "ping"}).ljust(limits.SMALL_REQUEST_BYTES + 1)

    async with bare_socket(client) as anonymous, client.socket() as signed_in:
        await anonymous.send(large)
        close = await close_of(anonymous)
        assert close.code == 1009 and str(limits.SMALL_REQUEST_BYTES) in close.reason
        await signed_in.send(large)
        assert await receive(signed_in) == {"type": "pong"}


async def test_json_with_too_many_values_is_refused_at_every_endpoint(client):
    values = [0] * limits.JSON_VALUES

    for refused in (await client.post(QUERY, x=values), await request(client, "POST", "/mcp", json=[values])):
        assert refused.status_code == 413 and "250,000 JSON values" in refused.text
    async with client.socket() as socket:
        await send_subscribe(socket, "1", QUERY, x=values)
        assert "250,000 JSON values" in (await close_of(socket)).reason


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text(',[{"\\a', max_size=8), min_size=1, max_size=20))
def test_marks_inside_a_text_are_not_counted_as_values(texts):
    written = json.dumps({"texts": texts}).encode()

    assert not has_too_many_values(written, copies=limits.JSON_VALUES // (len(texts) + 1))
    assert has_too_many_values(written, copies=limits.JSON_VALUES // len(texts))


async def test_large_requests_share_one_allowance_and_give_it_back(servers, monkeypatch):
    monkeypatch.setattr(limits, "BYTES_AT_ONCE", 2**20)
    board = await Board.new(client := await servers.start())
    padding = "x" * 600_000

    async def is_answered(status):
        return (await client.post(QUERY, padding=padding)).status_code == status

    async with client.socket() as holder, client.socket() as second:
        await send_subscribe(holder, "1", events_document(), id=board.id, padding=padding)
        await holder.send(json.dumps({"type": "ping"}))
        assert await receive(holder) == {"type": "pong"}

        assert await is_answered(429)
        assert await client.query(QUERY)
        with suppress(ConnectionClosed):
            await send_subscribe(second, "1", QUERY, padding=padding * 2)
        with pytest.raises(ConnectionClosed):
            await receive(second)
    for _ in range(2):
        await eventually(partial(is_answered, 200))


async def test_a_body_that_says_it_is_too_large_is_refused_before_it_is_sent(client):
    async with connection(client) as (reader, writer):
        length = limits.WEBHOOK_BYTES + 1
        writer.write(
            f"POST /webhooks/x HTTP/1.1\r\nhost: localhost\r\ncontent-length: {length}\r\n\r\n".encode()
        )

        assert b"over 25 MB" in await asyncio.wait_for(reader.readuntil(b"}"), PATIENCE_SECONDS)


async def test_a_head_that_is_too_long_is_refused(client):
    start = "GET /health HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n"
    chunked = "POST /webhooks/x HTTP/1.1\r\nhost: localhost\r\ntransfer-encoding: chunked\r\n\r\n"
    answers = {
        f"{start}a: ".ljust(limits.HEAD_BYTES - 4, "x") + "\r\n\r\n": b"200",
        f"{start}a: ".ljust(limits.HEAD_BYTES, "x"): b"431",
        "GET /".ljust(limits.HEAD_BYTES, "x"): b"431",
        start + "a: b\r\n" * limits.HEADERS + "\r\n": b"431",
        f"{chunked}0\r\n" + "a: b\r\n" * limits.HEADERS: b"431",
    }
    for head, status in answers.items():
        async with connection(client) as (reader, writer):
            writer.write(head.encode())
            assert (await asyncio.wait_for(reader.readline(), PATIENCE_SECONDS)).split()[1] == status


async def test_a_client_that_sends_requests_and_reads_no_answers_is_cut_off(client):
    async with connection(client) as (reader, writer):
        writer.write(b"GET /health HTTP/1.1\r\nhost: localhost\r\n\r\n" * 1_000)

        answers = b""
        with suppress(ConnectionResetError):
            answers = await asyncio.wait_for(reader.read(), PATIENCE_SECONDS)
        assert answers.count(b"200 OK") < 1_000


async def test_a_request_that_never_ends_is_given_up_on(client, monkeypatch):
    for name in ("HEAD_SECONDS", "BODY_SECONDS"):
        monkeypatch.setattr(limits, name, 0.2)

    async def answer_to(start):
        async with connection(client) as (reader, writer):
            writer.write(start)
            # On a slow machine the time can be up before the server has read the start.
            with suppress(ConnectionError):
                return await reader.read()

    for start in (
        b"",
        b"GET /health HTTP/1.1\r\n",
        b"POST /webhooks/x HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2\r\n\r\n{",
    ):
        assert b"did not arrive within 0.2 s" in await eventually(partial(answer_to, start))


async def test_a_quiet_subscriber_has_no_deadline(board, monkeypatch):
    waiting = set()
    monkeypatch.setattr(uvicorn._Http, "_set_deadline", lambda self, _: waiting.add(self))
    monkeypatch.setattr(uvicorn._Http, "_clear_deadline", lambda self: waiting.discard(self))
    variables = {"id": board.id, "after": await board.cursor()}
    await board.steps("Todo")

    async with (
        board.client.subscribe(events_document(), **variables) as socket,
        over_sse(board.client, events_document(), **variables) as stream,
    ):
        assert await socket.next() == await stream.next()
        assert not waiting
