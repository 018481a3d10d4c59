"""Words a failure for the caller, in the same way over GraphQL and MCP."""

from starlette.exceptions import HTTPException

from wipline.domain.core.refusals import Refusal
from wipline.domain.core.storage.sqlite import DiskFull
from wipline.domain.core.transaction import OutcomeUnknown

SERVER_FAILED = "The server failed. Its log says why."
_UNCONFIRMED = "The database did not confirm the change. Look at the board before you send it again."


def code_and_message(error: Exception) -> tuple[str, str]:
    """Returns what a caller is told of an error. The text of an unexpected one may hold a secret."""
    if isinstance(error, Refusal):
        return error.code, error.message
    if isinstance(error, DiskFull):
        return "DISK_FULL", str(error)
    if isinstance(error, OutcomeUnknown):
        return "OUTCOME_UNKNOWN", _UNCONFIRMED
    return "INTERNAL", SERVER_FAILED


def unauthorized() -> HTTPException:
    """Makes the refusal of a request that has no valid token."""
    advice = "Send a valid token, as Authorization: Bearer <token>."
    return HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
