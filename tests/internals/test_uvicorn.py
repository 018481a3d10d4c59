"""What wipline.internals.uvicorn relies on."""

import asyncio
import inspect
import signal
from contextlib import asynccontextmanager, closing, suppress
from unittest.mock import Mock

import pytest
from starlette.exceptions import HTTPException
from starlette.responses import PlainTextResponse
from starlette.websockets import WebSocket
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from wipline.internals import uvicorn

GET = b"GET / HTTP/1.1\r\nhost: x\r\n"
POST = b"POST / HTTP/1.1\r\nhost: x\r\n"
OK = PlainTextResponse("ok")


async def eventually(check):
    while True:
        outcome = check()
        if outcome := await outcome if inspect.isawaitable(outcome) else outcome:
            return outcome
        await asyncio.sleep(0.01)


async def never_answer(scope, receive, send):
    while (await receive())["type"] != "http.disconnect":
        pass


async def answer_to(server, request):
    """Everything that the server sends until it closes the connection."""
    reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
    with closing(writer):
        writer.write(request)
        return await reader.read()


async def test_the_server_leaves_signals_alone(serve):
    before = signal.getsignal(signal.SIGTERM)

    async with serve(OK):
        assert signal.getsignal(signal.SIGTERM) is before


async def test_shutting_down_cuts_a_connection_that_stays_open(serve, monkeypatch, caplog):
    monkeypatch.setattr(uvicorn, "GRACE_SECONDS", 0)
    async with serve(never_answer) as server:
        answer = asyncio.create_task(answer_to(server, GET + b"\r\n"))
        await eventually(lambda: server.server_state.tasks)

    assert await answer == b""
    assert "timeout graceful shutdown exceeded" not in caplog.text


@pytest.mark.parametrize("headers", [b"a: " + b"x" * 1_100, b"a: b\r\n" * 11], ids=["bytes", "headers"])
async def test_a_long_head_is_refused_before_it_ends(serve, headers):
    async with serve(OK) as server:
        assert (await answer_to(server, GET + headers + b"a")).startswith(b"HTTP/1.1 431")


@pytest.mark.parametrize(
    ("limit", "start"), [("HEAD_SECONDS", GET), ("BODY_SECONDS", POST + b"content-length: 2\r\n\r\n{")]
)
async def test_a_request_that_stops_arriving_times_out(serve, limit, start):
    async def answer():
        # On a slow machine the time can be up before the server has read the start.
        with suppress(ConnectionError):
            return await answer_to(server, start)

    async with serve(never_answer, **{limit: 0.05}) as server:
        assert (await eventually(answer)).startswith(b"HTTP/1.1 408")


async def test_too_many_pipelined_requests_close_the_connection(serve):
    async with serve(OK) as server:
        assert (await answer_to(server, (GET + b"\r\n") * 2 + GET + b"connection: close\r\n\r\n")).count(
            b"200"
        ) >= 3
        assert await answer_to(server, (GET + b"\r\n") * 10) == b""


async def test_a_body_that_was_not_read_is_dropped(serve):
    async with serve(OK) as server:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        with closing(writer):
            writer.write(POST + b"content-length: 2\r\n\r\n{}")
            await reader.readuntil(b"ok")
            (protocol,) = server.server_state.connections

            assert protocol.cycle.body == b""


@pytest.fixture
def socket_pair(serve):
    """Gives a client's socket, the app's end of it, and uvicorn's protocol object between them."""

    @asynccontextmanager
    async def opened():
        accepted, done = asyncio.Future(), asyncio.Event()

        async def app(scope, receive, send):
            socket = WebSocket(scope, receive, send)
            await socket.accept()
            accepted.set_result(socket)
            await done.wait()

        async with (
            serve(app) as server,
            connect(f"ws://127.0.0.1:{server.port}", proxy=None, compression=None) as client,
        ):
            (protocol,) = server.server_state.connections
            try:
                yield client, await accepted, protocol
            finally:
                done.set()

    return opened


def most_of_a_frame(size):
    return b"\x81\xfe" + (size + 1).to_bytes(2) + bytes(4) + b"x" * size


async def close_code(client):
    with pytest.raises(ConnectionClosed) as closed:
        await client.recv()
    return closed.value.rcvd.code


async def test_one_sockets_limit_on_a_message_can_be_raised(socket_pair):
    async with socket_pair() as (client, _, _):
        await client.send("x" * 2_000)
        assert await close_code(client) == 1009

    async with socket_pair() as (client, socket, _):
        uvicorn.allow_large_messages(socket.scope, 5_000, lambda _: None)
        await client.send("x" * 2_000)
        assert len(await socket.receive_text()) == 2_000


async def test_the_parsers_last_frame_is_emptied(socket_pair):
    async with socket_pair() as (client, socket, protocol):
        await client.send("text")

        assert await socket.receive_text() == "text"
        assert protocol.conn.parser.gi_yieldfrom.gi_frame.f_locals["frame"].data == b""


async def test_an_unfinished_message_is_measured_and_then_freed(socket_pair):
    held = []
    async with socket_pair() as (client, socket, protocol):
        uvicorn.allow_large_messages(socket.scope, 5_000, held.append)
        first_fragment = b"\x01\xe4" + bytes(4) + b"x" * 100
        client.transport.write(first_fragment + b"\x80" + most_of_a_frame(2_000)[1:])
        await eventually(lambda: 2_100 in held)

        client.transport.abort()

        await eventually(lambda: held[-1] == 0)
        assert not protocol.conn.reader.buffer and not protocol.frames


async def test_a_message_that_cannot_be_held_closes_the_socket(socket_pair):
    def hold(size):
        if size:
            raise HTTPException(429, "No room.")

    async with socket_pair() as (client, socket, _):
        uvicorn.allow_large_messages(socket.scope, 5_000, hold)
        client.transport.write(most_of_a_frame(2_000))

        assert await close_code(client) == 1013


async def test_several_messages_go_out_in_one_write(socket_pair):
    async with socket_pair() as (client, socket, protocol):
        protocol.transport = Mock(wraps=protocol.transport)

        await socket.send(uvicorn.as_one_write(["a", "b", "c"]))

        assert [await client.recv() for _ in range(3)] == ["a", "b", "c"]
        assert protocol.transport.write.call_count == 1


async def test_the_head_and_the_body_of_an_answer_go_out_in_one_write(serve):
    async with serve(OK) as server:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        (protocol,) = await eventually(lambda: server.server_state.connections)
        protocol.transport = transport = Mock(wraps=protocol.transport)
        with closing(writer):
            writer.write(POST + b"content-length: 0\r\n\r\n")

            assert (await reader.readuntil(b"\r\n\r\nok")).startswith(b"HTTP/1.1 200")
            assert transport.write.call_count == 1


async def test_a_ping_is_not_answered_while_writing_is_paused(socket_pair):
    async with socket_pair() as (client, socket, protocol):
        await (await client.ping())
        protocol.pause_writing()
        pong = await client.ping()
        await client.send("after the ping")
        await socket.receive_text()
        protocol.resume_writing()
        await socket.send_text("after any pong")
        await client.recv()

        assert not pong.done()


async def test_an_outlet_says_when_its_client_is_behind_and_can_be_cut(serve):
    outlets, drained = asyncio.Queue(), asyncio.Event()

    async def app(scope, receive, send):
        await PlainTextResponse(bytes(30 * 2**20))(scope, receive, send)
        outlets.put_nowait(uvicorn.outlet_of(scope))

    async with serve(app) as server:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        with closing(writer):
            writer.write(GET + b"\r\n")
            outlet = await outlets.get()
            assert outlet.is_full
            outlet.when_drained(drained.set)
            await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(30 * 2**20)
            await drained.wait()

            writer.write(GET + b"\r\n")
            (await outlets.get()).cut()
            with pytest.raises((asyncio.IncompleteReadError, ConnectionError)):
                await reader.readexactly(30 * 2**20)
