"""A real `wipline serve`, which the operating system allows little memory and few open files."""

import asyncio
import json
import sys
from collections import Counter
from contextlib import AsyncExitStack, suppress
from itertools import chain, repeat

import psutil
import pytest
from websockets import ClientProtocol, ConnectionClosed
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from support.board import EVENT, Board
from support.streams import assert_unbroken, bare_socket, events_document, receive, send_subscribe
from support.turns import ENTRIES, busy_session, say_and_store
from wipline.domain.core.limits import LONG_TEXT
from wipline.http import limits
from wipline.server.serving import allow_many_connections

pytestmark = pytest.mark.slow

MEGABYTE = 2**20
CAP = 900 * MEGABYTE
CAPPED = f"""
import resource, wipline.cli
resource.setrlimit(resource.RLIMIT_DATA, ({CAP}, {CAP}))
resource.setrlimit(resource.RLIMIT_NOFILE, (256, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
wipline.cli.main()
"""
SPACES = b" " * MEGABYTE
ACCEPTED = {
    "http": "application/json",
    "stream": "text/event-stream",
    "mcp": "application/json, text/event-stream",
}


@pytest.fixture
def cluster():
    """Runs on one database only, since these limits are applied above it."""


@pytest.fixture
async def client(servers, capfd):
    client = await servers.spawn(command=(sys.executable, "-c", CAPPED))
    yield client
    assert "MemoryError" not in capfd.readouterr().err


@pytest.fixture
async def connect(client):
    """Opens a connection, which stays open for the rest of the test."""
    allow_many_connections()
    writers = []

    async def connect():
        reader, writer = await asyncio.open_connection("127.0.0.1", int(client.url.rpartition(":")[2]))
        writers.append(writer)
        return reader, writer

    yield connect
    for writer in writers:
        writer.transport.abort()


def head(client, path, *more):
    lines = [f"POST {path} HTTP/1.1", "host: localhost", f"authorization: Bearer {client.token}", *more]
    return "\r\n".join([*lines, "content-type: application/json", "\r\n"]).encode()


async def status_after(connect, pieces):
    """Sends until there is an answer. None if the server hung up first."""
    reader, writer = await connect()
    answer = asyncio.create_task(reader.readline())
    with suppress(ConnectionError):
        for piece in pieces:
            if answer.done() or writer.is_closing():
                break
            writer.write(piece)
            await writer.drain()
            await asyncio.sleep(0)
    with suppress(ConnectionError, IndexError):
        return int((await answer).split()[1])


async def assert_it_serves(board):
    await board.steps("Todo")
    description = "x" * LONG_TEXT
    # The server may not have noticed yet that the others have gone.
    while (await board.client.post("{ __typename }", padding=description)).status_code == 429:
        await asyncio.sleep(0.01)
    assert (await board.create(description=description)).description == description


async def test_many_oversized_requests_at_once_are_refused_and_the_server_goes_on(board, client, connect):
    def endless(path):
        chunk = b"%x\r\n%s\r\n" % (len(SPACES), SPACES)
        return chain([head(client, path, "transfer-encoding: chunked")], repeat(chunk, 40))

    async def statuses_of(requests):
        return Counter(await asyncio.gather(*(status_after(connect, each) for each in requests)))

    for path in ("/graphql", "/mcp", "/webhooks/x"):
        assert (await statuses_of(endless(path) for _ in range(40))).keys() <= {413, 429}
    declared = head(client, "/graphql", f"content-length: {2**40}")
    assert await statuses_of([declared] for _ in range(40)) == {413: 40}
    long_heads = await statuses_of(chain([b"GET / HTTP/1.1\r\na: x"], repeat(SPACES, 40)) for _ in range(40))
    assert long_heads.keys() <= {431, None}
    objects = b'{"query": "{ __typename }", "variables": {"a": [' + b"{}," * 10_000_000 + b"{}]}}"
    bomb = [head(client, "/graphql", f"content-length: {len(objects)}"), objects]
    assert await statuses_of([bomb, bomb]) == {413: 2}

    await assert_it_serves(board)


async def test_sockets_cannot_fill_the_memory_before_or_after_they_sign_in(board, client):
    async def most_of_a_message(socket):
        """The head of a masked text frame of 32 MB, and all but its last megabyte."""
        socket.transport.write(b"\x81\xff" + limits.REQUEST_BYTES.to_bytes(8) + bytes(4))
        with suppress(ConnectionError):
            for _ in range(31):
                if socket.transport.is_closing():
                    return
                socket.transport.write(SPACES)
                await socket.drain()
                await asyncio.sleep(0)

    async with AsyncExitStack() as stack:
        anonymous = [await stack.enter_async_context(bare_socket(client)) for _ in range(100)]
        await asyncio.gather(*map(most_of_a_message, anonymous))
        for socket in anonymous:
            with pytest.raises(ConnectionClosed):
                await receive(socket)

        signed_in = [await stack.enter_async_context(client.socket(ping_interval=None)) for _ in range(40)]
        await asyncio.gather(*map(most_of_a_message, signed_in))
        assert await client.query("{ __typename }")
        for socket in signed_in:
            socket.transport.abort()

    await assert_it_serves(board)


async def test_queries_that_multiply_what_is_stored_are_refused_and_the_server_goes_on(board, client):
    await board.steps("Todo")
    tasks = await board.bulk_create([board.task_input() for _ in range(200)], "id")
    hub = await board.create(description="x" * LONG_TEXT)
    links = [(hub, each) for each in tasks[:100]] + [(each, hub) for each in tasks[100:]]
    adds = (
        f'a{number}: taskDependencyAdd(taskId: "{task}", dependsOnId: "{other}") {{ errors {{ code }} }}'
        for number, (task, other) in enumerate(links)
    )
    await client.query(f"mutation {{ {' '.join(adds)} }}")

    def everywhere(selection):
        nodes = f"nodes {{ dependsOn {{ {selection} }} }}"
        return client.post(f'{{ workspace(id: "{board.id}") {{ tasks(first: 300) {{ {nodes} }} }} }}')

    reads = " ".join(f"a{number}: sessions {{ id }}" for number in range(20))
    texts = " ".join(f"a{number}: description" for number in range(100))
    answers = await asyncio.gather(everywhere(texts), everywhere(f"dependsOn {{ {reads} }}"))

    assert [each.json()["errors"][0]["extensions"]["code"] for each in answers] == ["LIMIT_EXCEEDED"] * 2
    assert all("answer" in each.text for each in answers)
    await assert_it_serves(board)


@pytest.mark.parametrize("transport", ["socket", "stream"])
async def test_subscribers_take_so_little_memory_that_five_thousand_fit_in_500_mb(client, connect, transport):
    board, count = await Board.new(client), 1_000
    await board.steps("Todo")
    document, variables = events_document(EVENT), {"id": board.id, "after": await board.cursor()}
    await board.create()
    body = json.dumps({"query": document, "variables": variables}).encode()
    server = psutil.Process(client.process.pid)

    async def over_a_socket():
        socket = await stack.enter_async_context(client.socket(ping_interval=None, open_timeout=None))
        await send_subscribe(socket, "1", document, **variables)
        return socket.recv

    async def over_a_stream():
        reader, writer = await connect()
        writer.write(
            head(client, "/graphql", "accept: text/event-stream", f"content-length: {len(body)}") + body
        )
        return lambda: reader.readuntil(b"}}\n\n")

    async def subscriber():
        next_event = await (over_a_socket if transport == "socket" else over_a_stream)()
        assert "TASK_CREATED" in str(await next_event())
        return next_event

    async with AsyncExitStack() as stack:
        subscribers = [await subscriber()]
        with_one = server.memory_info().rss
        for _ in range(count // 20):
            subscribers += await asyncio.gather(*(subscriber() for _ in range(20)))
        task = await board.create()
        for next_event in subscribers:
            assert task in str(await next_event())

        assert with_one + (server.memory_info().rss - with_one) * 5_000 / count < 500 * MEGABYTE


def large_selection(field, count, prefix="a"):
    return " ".join(f"{prefix}{number}: {field}" for number in range(count))


@pytest.fixture
def stall(client, connect):
    """Sends a request, and returns the start of its answer. The rest is never read."""

    async def over_http(request):
        reader, writer = await connect()
        writer.write(request)
        # A stream's headers come before its answer is made.
        return await reader.readuntil(b"\r\n\r\n") + await reader.read(500)

    async def over_a_socket(body):
        reader, writer = await connect()
        opening = ClientProtocol(parse_uri("ws://localhost/graphql"), subprotocols=["graphql-transport-ws"])
        writer.write(opening.connect().serialize())
        await reader.readuntil(b"\r\n\r\n")
        for message in (
            {"type": "connection_init", "payload": {"authorization": f"Bearer {client.token}"}},
            {"id": "1", "type": "subscribe", "payload": body},
        ):
            writer.write(Frame(Opcode.TEXT, json.dumps(message).encode()).serialize(mask=True))
            start = await reader.read(500)
        return start

    def stall(transport, body):
        if transport == "socket":
            return over_a_socket(body)
        path, text = "/mcp" if transport == "mcp" else "/graphql", json.dumps(body).encode()
        lines = f"accept: {ACCEPTED[transport]}", f"content-length: {len(text)}"
        return over_http(head(client, path, *lines) + text)

    return stall


async def test_answers_that_nobody_reads_cannot_fill_the_memory_or_stop_another_token(board, client, stall):
    await board.steps("Todo")
    task, other = await board.create(description="x" * LONG_TEXT), await board.as_a("VIEWER")
    texts = large_selection("description", 30)
    query = f'{{ task(id: "{task}") {{ {texts} }} }}'
    change = f'mutation {{ taskUpdate(id: "{task}", input: {{title: "New"}}) {{ task {{ {texts} }} }} }}'
    # The protocol's answer repeats the request's id.
    ping = {"jsonrpc": "2.0", "id": "x" * 15 * MEGABYTE, "method": "ping"}
    server = psutil.Process(client.process.pid)
    await stall("mcp", ping | {"id": 1})
    before = server.memory_info().rss

    unread = 0
    while (start := await stall("http", {"query": query})).startswith(b"HTTP/1.1 200"):
        unread += 1
    assert unread >= 3 and start.startswith(b"HTTP/1.1 429") and b"unread answers" in start
    for transport in ("http", "stream", "socket"):
        await stall(transport, {"query": query})
        for _ in range(12):
            assert b'"taskUpdate":{"task":{"a0"' in await stall(transport, {"query": change})
    for _ in range(24):
        assert (await stall("mcp", ping)).startswith(b"HTTP/1.1 200")

    assert server.memory_info().rss - before < 350 * MEGABYTE
    assert len((await other.client.query(query))["task"]) == 30
    await assert_it_serves(board)


@pytest.mark.parametrize("transport", ["socket", "stream"])
async def test_large_events_reach_all_who_read_them_and_are_not_kept(board, client, transport):
    await board.steps("Todo")
    variables = {"id": board.id, "after": await board.cursor()}
    await board.create(description="x" * LONG_TEXT)
    server = psutil.Process(client.process.pid)
    before = server.memory_info().rss

    async def size_read_by(number):
        texts = large_selection("description", 20, f"a{number}_")
        document = events_document(f"... on TaskEvent {{ task {{ {texts} }} }}")
        if transport == "socket":
            socket = await stack.enter_async_context(client.socket(ping_interval=None))
            await send_subscribe(socket, "1", document, **variables)
            return len(await socket.recv(decode=False))
        headers = {"Authorization": f"Bearer {client.token}", "Accept": "text/event-stream"}
        body = {"query": document, "variables": variables}
        request = client.http.stream("POST", f"{client.url}/graphql", json=body, headers=headers)
        pieces, size = (await stack.enter_async_context(request)).aiter_raw(), 0
        stack.push_async_callback(pieces.aclose)
        while size < 20 * LONG_TEXT:
            size += len(await anext(pieces))
        return size

    async with AsyncExitStack() as stack:
        assert min(await asyncio.gather(*map(size_read_by, range(30)))) >= 20 * LONG_TEXT
        assert server.memory_info().rss - before < 300 * MEGABYTE


async def test_those_who_stop_reading_a_long_transcript_do_not_each_keep_it(board, client, scripted, stall):
    await board.profile(scripted.command)
    session, turn = await busy_session(scripted, board)
    for number in range(400):
        turn.tell(update={"sessionUpdate": "tool_call", "toolCallId": str(number), "title": "x" * 50_000})
    await say_and_store(session, turn, "Done.")
    server = psutil.Process(client.process.pid)
    before = server.memory_info().rss

    for _ in range(20):
        await stall("stream", {"query": ENTRIES, "variables": {"id": session.id}})

    assert server.memory_info().rss - before < 150 * MEGABYTE


async def test_those_who_stop_reading_a_replay_do_not_each_keep_it(board, client, scripted, stall):
    await board.profile(scripted.command)
    variables = {"id": board.id, "after": await board.cursor()}
    session, turn = await busy_session(scripted, board)
    for number in range(40):
        turn.tell(
            ask={
                "toolCallId": str(number),
                "title": "Write",
                "kind": "execute",
                "rawInput": {"text": "x" * 500_000},
            }
        )
        await session.answer("allow_once")
    document = events_document("... on SessionEvent { session { question { detail } } }")
    server = psutil.Process(client.process.pid)
    before = server.memory_info().rss

    for _ in range(20):
        await stall("stream", {"query": document, "variables": variables})

    assert server.memory_info().rss - before < 150 * MEGABYTE
    replay = await board.events_since(variables["after"])
    assert_unbroken(replay, variables["after"])


async def test_different_large_subscriptions_are_refused_before_they_fill_the_memory(board, client, connect):
    await board.steps("Todo")
    variables, other = {"id": board.id, "after": await board.cursor()}, await board.as_a("VIEWER")
    server = psutil.Process(client.process.pid)
    before = server.memory_info().rss

    def document(number):
        # Comments are kept as fields are, and are quicker to check.
        return events_document(large_selection("kind", 100, f"a{number}_") + "#\n" * 3_000)

    async def status_of(document):
        body = json.dumps({"query": document, "variables": variables}).encode()
        start = head(client, "/graphql", "accept: text/event-stream", f"content-length: {len(body)}")
        return await status_after(connect, [start + body])

    accepted = 0
    while await status_of(document(accepted)) == 200:
        accepted += 1
        assert server.memory_info().rss - before < 1.5 * limits.SUBSCRIPTION_BYTES

    assert accepted > 50
    assert await status_of(document(accepted - 1)) == 200, "A document that is shared is counted once"
    async with client.socket() as socket, other.client.subscribe(document(0), **variables) as theirs:
        await send_subscribe(socket, "1", document(accepted), **variables)
        assert "subscriptions can take 128 MB" in (await receive(socket))["payload"][0]["message"]
        await board.create()
        assert len(await theirs.next()) == 100
    await assert_it_serves(board)
