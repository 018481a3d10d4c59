"""Sets the limits on connections, requests and GraphQL documents. docs/limits.md explains each."""

from wipline.domain.core.refusals import Code, Refusal

HEAD_BYTES = 64 * 2**10
HEADERS = 100
HEAD_SECONDS = 30
PIPELINED_REQUESTS = 100
REQUEST_BYTES = 32 * 2**20
WEBHOOK_BYTES = 25 * 2**20
BODY_SECONDS = 300
JSON_VALUES = 250_000
SMALL_REQUEST_BYTES = 16 * 2**10
BYTES_AT_ONCE = 96 * 2**20
ANONYMOUS_BYTES_AT_ONCE = 50 * 2**20
SIGN_IN_SECONDS = 10
BURST_SECONDS = 10
SUBSCRIPTIONS = 10_000
SOCKET_OPERATIONS = 100


DOCUMENT = 2_000_000
DOCUMENT_TOKENS = 20_000
DOCUMENT_OPERATIONS = 100
SELECTIONS = 10_000
COMPARISONS = 100_000
DEPTH = 25
ALIASES = 1_000
COST = 1_000_000
ANSWER_COST = 1_000_000
ANSWER_COST_AT_ONCE = 1_500_000
ANSWER_CHARACTERS = 64_000_000


def exceeded(message: str) -> Refusal:
    """Makes the refusal of a request that is over one of these limits."""
    return Refusal(Code.LIMIT_EXCEEDED, message)
