"""Writes results as JSON. An error that we did not expect is logged, and the caller is told no more."""

from collections.abc import Iterable
from typing import Any

import msgspec
import structlog
from graphql import ExecutionResult, GraphQLError
from starlette.exceptions import HTTPException

from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.storage.sqlite import DiskFull
from wipline.http.failures import code_and_message
from wipline.http.limiter import TooManyRequests
from wipline.server.documents import Rejected

log = structlog.get_logger()


def encoded(result: ExecutionResult) -> bytes:
    if result.errors:
        return msgspec.json.encode({"data": result.data, "errors": formatted(result.errors)})
    return msgspec.json.encode({"data": result.data})


def formatted(errors: Iterable[GraphQLError]) -> list[dict[str, Any]]:
    return [{**error.formatted, **_explanation(error)} for error in errors]


def errors_of(refused: Rejected | HTTPException) -> list[dict[str, Any]]:
    """Returns the `errors` of a GraphQL response to a request that was not run, or was cut short."""
    if isinstance(refused, Rejected):
        return formatted(refused.errors)
    if isinstance(refused, TooManyRequests):
        extensions = {"code": Code.LIMIT_EXCEEDED, "retryAfter": refused.seconds}
        return [{"message": refused.detail, "extensions": extensions}]
    if refused.status_code in (408, 413):
        return [{"message": refused.detail, "extensions": {"code": Code.LIMIT_EXCEEDED}}]
    if refused.status_code == 403:
        return [{"message": refused.detail, "extensions": {"code": Code.FORBIDDEN}}]
    return [{"message": refused.detail}]


def is_unexpected(error: GraphQLError) -> bool:
    return not isinstance(error.original_error, GraphQLError | Refusal | None)


def _explanation(error: GraphQLError) -> dict[str, Any]:
    cause = error.original_error
    if cause is None or isinstance(cause, GraphQLError):
        return {}
    if isinstance(cause, DiskFull):
        log.error("A write found no room on the disk", path=error.path)
    elif is_unexpected(error):
        log.error("A request failed", path=error.path, exc_info=cause)
    code, message = code_and_message(cause)
    return {"message": message, "extensions": {"code": code}}
