"""Serves GraphQL over graphql-transport-ws. Strawberry keeps the protocol's state, and checks Origin."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from datetime import timedelta
from typing import Any

import msgspec
import structlog
from starlette.exceptions import HTTPException, WebSocketException
from starlette.status import WS_1009_MESSAGE_TOO_BIG, WS_1013_TRY_AGAIN_LATER
from strawberry.subscriptions import GRAPHQL_TRANSPORT_WS_PROTOCOL

from wipline.http import limits
from wipline.http.bodies import TOO_MANY_VALUES, has_too_many_values
from wipline.http.failures import SERVER_FAILED
from wipline.http.limiter import limiter_of
from wipline.internals.strawberry import Connection, OperationFailed, SocketView
from wipline.internals.uvicorn import allow_large_messages, as_one_write
from wipline.resolvers import schema
from wipline.schema.context import Context
from wipline.server.documents import Rejected
from wipline.server.operations import Operation, Operations, Request
from wipline.server.results import errors_of

log = structlog.get_logger()

_TOO_MANY_OPERATIONS = f"A socket can have {limits.SOCKET_OPERATIONS} operations at once. Complete one first."


class GraphQLOverSockets(SocketView):
    """The ASGI app for a WebSocket to `/graphql`. It checks the token again for each operation."""

    def __init__(self, operations: Operations, allowed_origins: Sequence[str]) -> None:
        super().__init__(
            schema,
            subscription_protocols=[GRAPHQL_TRANSPORT_WS_PROTOCOL],
            connection_init_wait_timeout=timedelta(seconds=limits.SIGN_IN_SECONDS),
            # `reserve` has this limit itself, to name it in the refusal.
            max_subscriptions_per_connection=None,
            allowed_origins=allowed_origins,
        )
        self._operations = operations

    def decode_message(self, data: bytes) -> object:
        if has_too_many_values(data):
            raise WebSocketException(WS_1009_MESSAGE_TOO_BIG, TOO_MANY_VALUES)
        return msgspec.json.decode(data)

    async def on_ws_connect(self, context: Connection) -> Any:
        try:
            await self._sign_in(context)
        except Rejected as rejected:
            log.error("A token could not be checked", exc_info=rejected.__cause__)
            raise WebSocketException(WS_1013_TRY_AGAIN_LATER, SERVER_FAILED) from None
        except HTTPException as refused:
            code = 4403 if refused.status_code == 403 else WS_1013_TRY_AGAIN_LATER
            raise WebSocketException(code, refused.detail) from None
        share = limiter_of(context["request"]).authenticated_bytes.share()
        allow_large_messages(context["request"].scope, limits.REQUEST_BYTES, share.hold)
        return await super().on_ws_connect(context)

    def reserve(self, connection: Connection, running: int, size: int) -> Callable[[Any], None]:
        share = limiter_of(connection["request"]).authenticated_bytes.share()
        try:
            if running >= limits.SOCKET_OPERATIONS:
                raise HTTPException(413, _TOO_MANY_OPERATIONS)
            share.hold(size)
        except HTTPException as refused:
            raise OperationFailed(errors_of(refused)) from None
        return share.release_after

    async def send_results(self, connection: Connection, id: str, fields: Mapping[str, object]) -> None:
        try:
            request = msgspec.convert(fields, Request)
        except msgspec.ValidationError as error:
            raise WebSocketException(4400, str(error)) from None
        send, opening = connection["request"].send, f'{{"id":{json.dumps(id)},"type":"next","payload":'
        try:
            operation = Operation(request, await self._sign_in(connection))
            async with aclosing(self._operations.stream(operation)) as results:
                async for payloads in results:
                    await send(as_one_write([f"{opening}{payload}}}" for payload in payloads]))
        except (Rejected, HTTPException) as refused:
            raise OperationFailed(errors_of(refused)) from None

    async def _sign_in(self, connection: Connection) -> Context:
        # GraphiQL passes its headers on as they were typed.
        parameters = {name.lower(): value for name, value in connection["connection_params"].items()}
        authorization = str(parameters.get("authorization", ""))
        if context := await self._operations.sign_in(connection["request"], authorization):
            return context
        raise WebSocketException(4403, "Forbidden")
