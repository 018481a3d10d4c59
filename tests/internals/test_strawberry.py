"""What wipline.internals.strawberry relies on."""

import asyncio
import json
from enum import Enum

import graphql
import pytest
import strawberry
from starlette.exceptions import WebSocketException
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed

from support.streams import receive, send_subscribe
from wipline.internals.strawberry import (
    LONGEST_CLOSE_REASON,
    OperationFailed,
    SocketView,
    fast_input,
    get_graphql_ide_html,
    graphql_schema_of,
    optimized_is_awaitable,
    publish_enum,
    to_camel_case,
)


class Size(Enum):
    SMALL = "SMALL"


publish_enum(Size, "Bulk", "How large.", SMALL="Not large.")


@strawberry.input
class Part:
    part_name: str


@fast_input
@strawberry.input
class Order:
    size: Size
    all_parts: list[Part]
    left_out: str | None = strawberry.UNSET


@strawberry.type
class Query:
    p85_seconds: int

    @strawberry.field
    def is_as_sent(self, order: Order) -> bool:
        return order == Order(size=Size.SMALL, all_parts=[Part(part_name="a")])


SCHEMA = strawberry.Schema(Query)


def test_graphql_cores_schema_has_our_names_and_the_enums_descriptions():
    schema = graphql_schema_of(SCHEMA)

    assert list(schema.query_type.fields) == [to_camel_case("p85_seconds"), to_camel_case("is_as_sent")]
    assert schema.get_type("Bulk").values["SMALL"].description == "Not large."


def test_an_input_is_built_by_our_function_on_graphql_cores_own_executor(monkeypatch):
    definition, calls = Order.__strawberry_definition__, []
    ours = definition.from_input
    monkeypatch.setattr(definition, "from_input", lambda *given: calls.append(given) or ours(*given))
    text = '{ isAsSent(order: {size: SMALL, allParts: [{partName: "a"}]}) }'

    assert graphql.graphql_sync(graphql_schema_of(SCHEMA), text).formatted == {"data": {"isAsSent": True}}
    assert len(calls) == 1


async def test_futures_and_coroutines_are_awaitable_and_values_are_not():
    sleep = asyncio.sleep(0)

    assert all(map(optimized_is_awaitable, (sleep, asyncio.Future())))
    assert not any(map(optimized_is_awaitable, ("", None, [], Size.SMALL)))
    await sleep


def test_graphiql_is_a_whole_page():
    assert "GraphiQL" in get_graphql_ide_html("graphiql") and "</html>" in get_graphql_ide_html("graphiql")


class View(SocketView):
    """Does what an operation's query says, and notes how its hooks were called."""

    def __init__(self):
        super().__init__(SCHEMA)
        self.messages, self.reservations, self.tasks = [], [], []

    def decode_message(self, data):
        if data == b"close":
            raise WebSocketException(4001, "é" * 100)
        self.messages.append(json.loads(data))
        return self.messages[-1]

    def reserve(self, connection, running, size):
        self.reservations.append((running, size))
        if running:
            raise OperationFailed([{"message": "One at a time."}])
        return self.tasks.append

    async def send_results(self, connection, id, fields):
        match fields["query"]:
            case "wait":
                await asyncio.Future()
            case "fail":
                raise OperationFailed([{"message": "Failed."}])
            case "close":
                raise WebSocketException(4002)
        payload = [connection["connection_params"], fields]
        await connection["request"].send_json({"id": id, "type": "next", "payload": payload})


@pytest.fixture
def view():
    return View()


@pytest.fixture
async def socket(serve, view):
    async with (
        serve(view) as server,
        connect(f"ws://127.0.0.1:{server.port}", subprotocols=["graphql-transport-ws"], proxy=None) as socket,
    ):
        await socket.send(json.dumps({"type": "connection_init", "payload": {"token": "t"}}))
        assert await receive(socket) == {"type": "connection_ack"}
        yield socket


async def test_the_view_runs_an_operation_that_strawberry_has_not_parsed(socket, view):
    await send_subscribe(socket, "1", "not GraphQL", a=1)

    fields = {"query": "not GraphQL", "operationName": None, "variables": {"a": 1}}
    assert (await receive(socket))["payload"] == [{"token": "t"}, fields]
    assert await receive(socket) == {"id": "1", "type": "complete"}
    assert view.messages == [{}, {}]


async def test_a_failed_operation_frees_its_id(socket):
    for _ in range(2):
        await send_subscribe(socket, "1", "fail")
        assert await receive(socket) == {"id": "1", "type": "error", "payload": [{"message": "Failed."}]}


async def test_the_view_is_told_of_running_operations_sizes_and_tasks(socket, view):
    await send_subscribe(socket, "1", "wait")
    await send_subscribe(socket, "2", "wait longer")

    assert await receive(socket) == {"id": "2", "type": "error", "payload": [{"message": "One at a time."}]}
    (none, size), (one, longer) = view.reservations
    assert (none, one, longer - size) == (0, 1, len(" longer"))
    (task,) = view.tasks
    await socket.send(json.dumps({"id": "1", "type": "complete"}))
    await asyncio.wait([task])


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("close", 4001),
        (json.dumps({"id": "1", "type": "subscribe", "payload": {"query": "close"}}), 4002),
        ("not JSON", 4400),
        (b"not text", 4400),
        ("[]", 4400),
    ],
)
async def test_a_hook_or_a_bad_message_closes_the_socket(socket, message, code):
    await socket.send(message)

    with pytest.raises(ConnectionClosed) as closed:
        await receive(socket)
    assert closed.value.rcvd.code == code
    assert len(closed.value.rcvd.reason.encode()) <= LONGEST_CLOSE_REASON
