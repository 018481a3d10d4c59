"""Uses Strawberry's schema and WebSocket protocol without its executor, which has no hook for ours.

Three functions of its undocumented modules are passed on as they are: `optimized_is_awaitable`, which is
quicker than graphql-core's and runs for every field; `get_graphql_ide_html`, the GraphiQL page; and
`to_camel_case`, which gives the very names that the schema has.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from typing import Any, TypeVar, cast

import strawberry
from graphql import GraphQLField, GraphQLSchema
from starlette.exceptions import WebSocketException
from starlette.websockets import WebSocketDisconnect, WebSocketState
from strawberry.asgi import ASGIWebSocketAdapter, GraphQL
from strawberry.execution.is_awaitable import optimized_is_awaitable as optimized_is_awaitable
from strawberry.http.exceptions import NonJsonMessageReceived, NonTextMessageReceived, WebSocketDisconnected
from strawberry.http.ides import get_graphql_ide_html as get_graphql_ide_html
from strawberry.schema.schema_converter import GraphQLCoreConverter
from strawberry.subscriptions.protocols.graphql_transport_ws import handlers
from strawberry.types import get_object_definition
from strawberry.types.arguments import InputContext, convert_argument
from strawberry.utils.str_converters import to_camel_case as to_camel_case

T = TypeVar("T")

Connection = dict[str, Any]
"""Strawberry's context for one socket, with its `request` and its `connection_params`."""

LONGEST_CLOSE_REASON = 123

_DECLARATION = GraphQLCoreConverter.DEFINITION_BACKREF


def graphql_schema_of(schema: strawberry.Schema) -> GraphQLSchema:
    """Returns graphql-core's schema, on which Wipline runs operations itself. It has no public accessor."""
    return schema._schema


def publish_enum(enum: type[Enum], name: str, description: str, **meanings: str) -> None:
    """Registers an enum with a description for each value.

    The public way, `strawberry.enum_value`, goes in the enum's body, and the domain imports no Strawberry.
    """
    published: Any = strawberry.enum(enum, name=name, description=description)
    for value in published.__strawberry_definition__.values:
        value.description = meanings[value.name]


def fast_input(input_type: type[T]) -> type[T]:
    """Decorates an input type that comes by the thousand, so that its fields are looked up only once.

    Strawberry works out each field's name and type for every value. `from_input` is meant for integrations
    that make their own type definitions, and `strawberry.input` cannot set it.
    """
    definition = get_object_definition(input_type, strict=True)
    fields = {to_camel_case(each.python_name): each for each in definition.fields}

    def from_input(_type: type, values: Mapping[str, Any], context: InputContext) -> T:
        return input_type(
            **{
                fields[name].python_name: (
                    context.convert(value, fields[name].type, name) if _has_inputs(value) else value
                )
                for name, value in values.items()
            }
        )

    definition.from_input = from_input
    return input_type


def _has_inputs(value: object) -> bool:
    return any(map(_has_inputs, value)) if isinstance(value, list) else isinstance(value, dict)


def attribute_of(field: GraphQLField) -> str | None:
    """Returns the attribute that a field is read from, or None if it has a resolver."""
    declared = field.extensions.get(_DECLARATION)
    return declared.python_name if declared and declared.is_basic_field else None


class _InfoWithAttributes(strawberry.Info[Any, Any]):
    attributes_at: Callable[..., frozenset[str] | None]


def attributes_read(info: strawberry.Info[Any, Any], *path: str) -> frozenset[str] | None:
    """Returns the attributes that the selection reads from a resolver's result, or from a field of that.

    None means that it may read any.
    """
    return info.attributes_at(*path) if isinstance(info, _InfoWithAttributes) else None


def resolver_of(field: GraphQLField) -> Callable[..., Callable[[Any], Any]]:
    """Returns a function that binds a field's resolver to its arguments, to be called for many objects.

    Strawberry's own wrapper makes an Info and converts every argument again for each object.
    """
    declared, wrapper = field.extensions.get(_DECLARATION), cast(Any, field.resolve)
    if declared is None or field.subscribe or declared.extensions or declared.base_resolver.self_parameter:
        return lambda raw_info, given, _: lambda source: wrapper(source, raw_info, **given)
    resolver = declared.base_resolver
    function, root, takes_info = resolver.wrapped_func, resolver.root_parameter, resolver.info_parameter
    arguments = {name: each.extensions[_DECLARATION] for name, each in field.args.items()}

    def bind(raw_info: Any, given: Mapping[str, Any], attributes_at: Any) -> Callable[[Any], Any]:
        info = _InfoWithAttributes(raw_info, declared)
        info.attributes_at = attributes_at
        bound = {takes_info.name: info} if takes_info else {}
        for name, value in given.items():
            if isinstance(value, dict | list):
                scalars, config = info.schema.schema_converter.scalar_registry, info.schema.config
                value = convert_argument(value, arguments[name].type, scalars, config, info, path=(name,))
            bound[arguments[name].python_name] = value
        return partial(function, **bound) if root else lambda _: function(**bound)

    if root and next(iter(resolver.signature.parameters)) != root.name:
        raise TypeError(f"Make `root` the first parameter of {function.__name__}.")
    return bind


class OperationFailed(Exception):
    """Ends one operation of a socket. Its argument is the list of errors for the client."""


class _Socket(ASGIWebSocketAdapter):
    """Has the view decode each message, and notes its size, which Strawberry's own adapter discards."""

    size_of_last_message = 0

    async def iter_json(self, *, ignore_parsing_errors: bool = False) -> AsyncGenerator[object, None]:
        with suppress(WebSocketDisconnect):
            while self.ws.application_state is not WebSocketState.DISCONNECTED:
                yield await self._next_message()

    async def _next_message(self) -> object:
        try:
            data = (await self.ws.receive_text()).encode()
            self.size_of_last_message = len(data)
            return cast(SocketView, self.view).decode_message(data)
        except KeyError as error:
            raise NonTextMessageReceived from error
        except (ValueError, RecursionError) as error:
            raise NonJsonMessageReceived from error
        except WebSocketException as closing:
            await self.close(closing.code, closing.reason)
            raise WebSocketDisconnect from None

    async def close(self, code: int, reason: str) -> None:
        # Reasons quote the client, and a close frame has room for only so many bytes.
        await super().close(code, reason.encode()[:LONGEST_CLOSE_REASON].decode(errors="ignore"))


class _Handler(handlers.BaseGraphQLTransportWSHandler[Connection, None]):
    """Keeps Strawberry's state machine for graphql-transport-ws, and has the view run the operations."""

    view: "SocketView"
    websocket: _Socket

    async def handle_message(self, message: Any) -> None:
        try:
            await super().handle_message(message)
        except (TypeError, AttributeError):
            await self.handle_invalid_message("Failed to parse message")
        except WebSocketException as closing:
            await self.websocket.close(closing.code, closing.reason)
        if isinstance(message, dict):
            # Strawberry holds on to a message until the next, however large it is.
            message.clear()

    async def handle_subscribe(self, message: Any) -> None:
        if not self.connection_acknowledged or message["id"] in self.operations:
            return await super().handle_subscribe(message)
        size = self.websocket.size_of_last_message
        try:
            release_after = self.view.reserve(self.context, len(self.operations), size)
        except OperationFailed as failed:
            return await self.send_message({"id": message["id"], "type": "error", "payload": failed.args[0]})
        try:
            await super().handle_subscribe(message)
        finally:
            started = self.operations.get(message["id"])
            release_after(started.task if started else None)

    async def run_operation(self, asked: handlers.Operation[Connection, None]) -> None:
        fields = {"query": asked.query, "operationName": asked.operation_name, "variables": asked.variables}
        # A socket that is closed while we write to it raises any of these.
        with suppress(WebSocketDisconnect, WebSocketDisconnected, RuntimeError):
            try:
                await self.view.send_results(self.context, asked.id, fields)
                await asked.send_operation_message({"id": asked.id, "type": "complete"})
            except OperationFailed as failed:
                errors = failed.args[0]
                await asked.send_operation_message({"id": asked.id, "type": "error", "payload": errors})
            except WebSocketException as closing:
                await self.websocket.close(closing.code, closing.reason)


class SocketView(GraphQL[Connection, None], ABC):
    """Strawberry's view for WebSockets, with hooks for limits and for running operations.

    Its own handler parses and executes for each subscriber, so none could share a result. Any hook, and
    `on_ws_connect`, may raise Starlette's WebSocketException to close the socket.
    """

    graphql_transport_ws_handler_class = _Handler
    websocket_adapter_class: Any = _Socket

    @abstractmethod
    def decode_message(self, data: bytes) -> object:
        """Decodes a message, or raises ValueError if it is not JSON."""

    @abstractmethod
    def reserve(self, connection: Connection, running: int, size: int) -> Callable[[Any], None]:
        """Makes room for an operation of `size` bytes beside those `running`, or raises OperationFailed.

        The function that it returns is given the operation's task, or None if it did not start.
        """

    @abstractmethod
    async def send_results(self, connection: Connection, id: str, fields: Mapping[str, object]) -> None:
        """Runs an operation and sends its `next` messages, or raises OperationFailed."""
