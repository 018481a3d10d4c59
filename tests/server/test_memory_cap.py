"""A real `wipline serve`, which the operating system allows little memory and few open files."""

import asyncio
import json
import sys
from collections import Counter
from contextlib import AsyncExitStack, suppress
from itertools import chain, repeat

import psutil
import pytest
from websockets import ConnectionClosed

from support.board import EVENT, Board
from support.streams import bare_socket, events_document, receive, send_subscribe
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
