"""Runs GraphQL operations, the same way for every transport."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from inspect import isawaitable
from typing import Any, cast

import msgspec
from graphql import ExecutionResult, GraphQLError, OperationType, create_source_event_stream, located_error
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from wipline.domain.queries.log import last_events
from wipline.http.bodies import memory_to_decode
from wipline.http.keys import Keys
from wipline.http.limiter import Footprint, RequestLimiter
from wipline.internals.graphql_core import MeteredExecutor
from wipline.internals.graphql_plans import PlannedExecutor
from wipline.internals.strawberry import optimized_is_awaitable
from wipline.runtime.credentials import TokenPaused
from wipline.schema.context import Context, Contexts
from wipline.server.answers import Meter, Meters
from wipline.server.documents import SCHEMA, Document, Rejected, document_of
from wipline.server.renderings import Renderings, Root
from wipline.server.results import encoded

LARGE_DOCUMENT_TOKENS = 1_000


class Request(msgspec.Struct, rename="camel"):
    """A GraphQL request as the client sent it."""

    query: str
    operation_name: str | None = None
    variables: dict[str, Any] | None = None
    extensions: dict[str, Any] | None = None


class Operation:
    """One request, checked and ready to run for one caller. Making it raises Rejected if it cannot run."""

    def __init__(self, request: Request, context: Context) -> None:
        self.context = context
        self.document: Document = document_of(request.query)
        self._request = request
        self.document.check_variables(request.variables or {})
        self.executor = self.new_executor()
        self.type = self.executor.operation.operation
        self.document.check_cost(self.executor.operation, self.executor.variable_values.coerced)

    def footprint(self) -> Footprint:
        given = msgspec.json.encode((self._request.variables, self._request.extensions))
        return Footprint(self.document, self.document.memory, memory_to_decode(given))

    def new_executor(self) -> MeteredExecutor[Meter]:
        executor: Any = PlannedExecutor.build(
            SCHEMA,
            self.document.node,
            context_value=self.context,
            raw_variable_values=self._request.variables,
            operation_name=self._request.operation_name,
            is_awaitable=cast(Any, optimized_is_awaitable),
        )
        if isinstance(executor, list):
            raise Rejected(*(GraphQLError(error.message, error.nodes) for error in executor))
        executor.meter = Meter()
        executor.plans = self.document.plans_for(executor.operation, executor.variable_values.coerced)
        return cast("MeteredExecutor[Meter]", executor)


class Operations:
    """Signs callers in and runs their operations, for all the transports of one server."""

    def __init__(self, contexts: Contexts, keys: Keys, limiter: RequestLimiter) -> None:
        self._installation = contexts.installation
        self._contexts = contexts
        self._keys = keys
        self._limiter = limiter
        self._meters = Meters()
        self._renderings = Renderings(self._installation.database, lambda: self._installation.feeds.erasures)

    async def sign_in(self, request: HTTPConnection, authorization: str) -> Context | None:
        with _rejecting_failures():
            caller = self._keys.in_authorization(request, authorization)
            self._limiter.count_request(request, caller.secret_hash)
            try:
                return await self._contexts.of(*caller)
            except TokenPaused as paused:
                raise HTTPException(403, paused.message) from None

    def check_room_for(self, operation: Operation) -> None:
        """Refuses a subscription that is over the limit, while an HTTP status can still say so."""
        if operation.type is OperationType.SUBSCRIPTION:
            self._limiter.check_room_to_subscribe(operation.context.secret_hash, operation.footprint())

    async def execute(self, operation: Operation) -> bytes:
        with _rejecting_failures():
            await self._read_cursors(operation)
            with self._meters.running(operation.executor):
                result = operation.executor.execute_operation()
                result = await result if isawaitable(result) else result
            answer = encoded(cast(ExecutionResult, result))
        if operation.type is OperationType.QUERY:
            self._limiter.check_room_to_answer(operation.context.secret_hash, len(answer))
        return answer

    async def stream(self, operation: Operation) -> AsyncGenerator[list[str], None]:
        """Yields the JSON results of an operation of any type, several at a time if they are ready."""
        if operation.type is not OperationType.SUBSCRIPTION:
            yield [(await self.execute(operation)).decode()]
            return
        secret_hash, unread = operation.context.secret_hash, self._limiter.unread
        with _rejecting_failures(), self._limiter.subscription(secret_hash, operation.footprint()):
            await self._read_cursors(operation)
            source = create_source_event_stream(operation.executor)
            source = await source if isawaitable(source) else source
            if isinstance(source, ExecutionResult):
                raise Rejected(*source.errors or ())
            is_large = operation.document.node.token_count > LARGE_DOCUMENT_TOKENS
            rendering = self._renderings.shared(_sharing_key(operation), operation.new_executor, is_large)
            async with aclosing(cast(AsyncGenerator[list[Root], None], source)) as pages:
                async for page in pages:
                    while page:
                        payloads = await rendering.of(page)
                        if unread.make_room(secret_hash, size := sum(map(len, payloads))):
                            page = page[len(payloads) :]
                            yield payloads
                            # The transport's variable would keep them until the next event.
                            payloads.clear()
                        else:
                            payloads.clear()
                            await unread.wait_for_room(secret_hash, size)

    async def _read_cursors(self, operation: Operation) -> None:
        # Fields are read side by side, and the cursor must not be newer than any of the others.
        if operation.document.asks_for_a_cursor:
            context = operation.context
            context.last_events = await self._installation.database.read(
                last_events, context.actor.workspace_id
            )


@contextmanager
def _rejecting_failures() -> Iterator[None]:
    try:
        yield
    except (Rejected, HTTPException):
        raise
    except Exception as error:
        raise Rejected(located_error(error)) from error


def _sharing_key(operation: Operation) -> object:
    """Returns a key that is equal for subscriptions to which any event would look the same."""
    shape, variables = operation.document.event_shape
    values = operation.executor.variable_values.coerced
    name, actor = operation.executor.operation.name, operation.context.actor
    return (
        shape,
        name and name.value,
        repr([values.get(each, ...) for each in variables]),
        actor.role,
        actor.workspace_id,
    )
