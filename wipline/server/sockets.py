"""GraphQL over graphql-transport-ws. Strawberry keeps the protocol, and checks Origin."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from datetime import timedelta
from typing import Any, cast

import msgspec
import structlog
from starlette.exceptions import HTTPException
from starlette.websockets import WebSocketDisconnect, WebSocketState
from strawberry.asgi import ASGIWebSocketAdapter, GraphQL
from strawberry.exceptions import ConnectionRejectionError
from strawberry.http.exceptions import NonJsonMessageReceived, NonTextMessageReceived, WebSocketDisconnected
from strawberry.subscriptions import GRAPHQL_TRANSPORT_WS_PROTOCOL
from strawberry.subscriptions.protocols.graphql_transport_ws import handlers

from wipline.http import limits
from wipline.http.bodies import TOO_MANY_VALUES, has_too_many_values
from wipline.http.limiter import limiter_of
from wipline.resolvers import schema
from wipline.schema.context import Context
from wipline.server.documents import Rejected
from wipline.server.frames import TRY_AGAIN_LATER, as_one_write, take_large_messages
from wipline.server.operations import Operation, Operations, Request
from wipline.server.results import errors_of

log = structlog.get_logger()

Connection = dict[str, Any]

LONGEST_CLOSE_REASON = 123
MESSAGE_TOO_BIG = 1009

_TOO_MANY_OPERATIONS = f"A socket can have {limits.SOCKET_OPERATIONS} operations at once. Complete one first."


class _Socket(ASGIWebSocketAdapter):
    size_of_last_message = 0

    async def iter_json(self, *, ignore_parsing_errors: bool = False) -> AsyncGenerator[object, None]:
        with suppress(WebSocketDisconnect):
            while self.ws.application_state is not WebSocketState.DISCONNECTED:
                yield await self._next_message()

    async def _next_message(self) -> object:
        try:
            data = (await self.ws.receive_text()).encode()
            if has_too_many_values(data):
                await self.close(MESSAGE_TOO_BIG, TOO_MANY_VALUES)
                raise WebSocketDisconnect
            self.size_of_last_message = len(data)
            return msgspec.json.decode(data)
        except KeyError as error:
            raise NonTextMessageReceived from error
        except (msgspec.DecodeError, RecursionError) as error:
            raise NonJsonMessageReceived from error

    async def close(self, code: int, reason: str) -> None:
        # Reasons quote the client, and a close frame has room for only so many bytes.
        await super().close(code, reason.encode()[:LONGEST_CLOSE_REASON].decode(errors="ignore"))


class _Handler(handlers.BaseGraphQLTransportWSHandler[Connection, None]):
    async def handle_message(self, message: Any) -> None:
        try:
            await super().handle_message(message)
        except (TypeError, AttributeError):
            await self.handle_invalid_message("Failed to parse message")
        except Rejected as rejected:
            log.error("A token could not be checked", exc_info=rejected.__cause__)
            await self.websocket.close(TRY_AGAIN_LATER, "The server failed. Its log says why.")
        except HTTPException as refused:
            await self.websocket.close(TRY_AGAIN_LATER, refused.detail)
        if isinstance(message, dict):
            # Strawberry holds on to a message until the next, however large it is.
            message.clear()

    async def handle_subscribe(self, message: Any) -> None:
        socket = cast(_Socket, self.websocket)
        if not self.connection_acknowledged or message["id"] in self.operations:
            await super().handle_subscribe(message)
            return
        share = limiter_of(socket.ws).bytes_of_callers.share()
        try:
            if len(self.operations) >= limits.SOCKET_OPERATIONS:
                raise HTTPException(413, _TOO_MANY_OPERATIONS)
            share.hold(socket.size_of_last_message)
        except HTTPException as refused:
            errors: Any = errors_of(refused)
            await self.send_message({"id": message["id"], "type": "error", "payload": errors})
            return
        try:
            await super().handle_subscribe(message)
        finally:
            started = self.operations.get(message["id"])
            share.release_after(started.task if started else None)

    async def run_operation(self, operation: handlers.Operation[Connection, None]) -> None:
        # A socket that is closed while we write to it raises any of these.
        with suppress(WebSocketDisconnect, WebSocketDisconnected, RuntimeError):
            try:
                await self._send_results(operation)
            except (Rejected, HTTPException) as refused:
                await _fail(operation, errors_of(refused))

    async def _send_results(self, asked: handlers.Operation[Connection, None]) -> None:
        view = cast(GraphQLOverSockets, self.view)
        fields = {"query": asked.query, "operationName": asked.operation_name, "variables": asked.variables}
        try:
            request = msgspec.convert(fields, Request)
        except msgspec.ValidationError as error:
            await self.handle_invalid_message(str(error))
            return
        context = await view.sign_in(self.context)
        if context is None:
            await self.websocket.close(4403, "Forbidden")
            return
        send = cast(ASGIWebSocketAdapter, self.websocket).ws.send
        opening = f'{{"id":{json.dumps(asked.id)},"type":"next","payload":'
        async with aclosing(view.operations.stream(Operation(request, context))) as results:
            async for payloads in results:
                await send(as_one_write([f"{opening}{payload}}}" for payload in payloads]))
        await asked.send_operation_message({"id": asked.id, "type": "complete"})


async def _fail(operation: handlers.Operation[Connection, None], errors: Any) -> None:
    await operation.send_operation_message({"id": operation.id, "type": "error", "payload": errors})


class GraphQLOverSockets(GraphQL[Connection, None]):
    graphql_transport_ws_handler_class = _Handler
    websocket_adapter_class = _Socket

    def __init__(self, operations: Operations, allowed_origins: Sequence[str]) -> None:
        super().__init__(
            schema,
            subscription_protocols=[GRAPHQL_TRANSPORT_WS_PROTOCOL],
            connection_init_wait_timeout=timedelta(seconds=limits.SIGN_IN_SECONDS),
            # The handler has this limit itself, to name it in the refusal.
            max_subscriptions_per_connection=None,
            allowed_origins=allowed_origins,
        )
        self.operations = operations

    async def on_ws_connect(self, context: Connection) -> Any:
        if await self.sign_in(context) is None:
            raise ConnectionRejectionError
        take_large_messages(context["request"].scope, limiter_of(context["request"]).bytes_of_callers.share())
        return await super().on_ws_connect(context)

    async def sign_in(self, connection: Connection) -> Context | None:
        # GraphiQL passes its headers on as they were typed.
        parameters = {name.lower(): value for name, value in connection["connection_params"].items()}
        return await self.operations.sign_in(connection["request"], str(parameters.get("authorization", "")))
