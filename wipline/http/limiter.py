"""Limits the requests, bytes and subscriptions of one server's callers, across all its endpoints."""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from wipline.http import limits
from wipline.http.unread import CALLER, UnreadAnswers
from wipline.runtime.credentials import Credentials

CALLERS_TRACKED = 10_000


class TooManyRequests(HTTPException):
    """A 429 response. Nothing was done, and the same request can succeed later."""

    def __init__(self, message: str, seconds: int = 1) -> None:
        super().__init__(429, message, {"Retry-After": str(seconds)})
        self.seconds = seconds


class RateLimit:
    """Limits each caller's rate with a token bucket, kept as the time at which it will be full again."""

    def __init__(self, per_second: int, subject: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_second = per_second
        self._subject = subject
        self._clock = clock
        self._full_at: dict[str, int] = {}

    def __contains__(self, caller: str) -> bool:
        return caller in self._full_at

    def count(self, caller: str) -> None:
        # Counted in requests and not in seconds, so that a burst is exact.
        now = int(self._clock() * self._per_second)
        full_at = max(self._full_at.get(caller, 0), now) + 1
        burst = limits.BURST_SECONDS * self._per_second
        if (excess := full_at - now - burst) > 0:
            seconds = math.ceil(excess / self._per_second)
            raise TooManyRequests(
                f"{self._subject} is over the rate limit of {self._per_second:,} requests a second, "
                f"in bursts of {burst:,}. Try again in {seconds} s.",
                seconds,
            )
        # The latest caller goes last, so the first is the one that has been quiet longest.
        self._full_at.pop(caller, None)
        self._full_at[caller] = full_at
        if len(self._full_at) > CALLERS_TRACKED:
            del self._full_at[next(iter(self._full_at))]


class ByteBudget:
    """Bounds the total bytes of the large requests that are arriving or being answered."""

    def __init__(self, most: int) -> None:
        self.most = most
        self.held = 0

    def share(self) -> "Share":
        return Share(self)


class Share:
    """One request's part of a ByteBudget."""

    __slots__ = ("_budget", "_held")

    def __init__(self, budget: ByteBudget) -> None:
        self._budget = budget
        self._held = 0

    def hold(self, size: int) -> None:
        """Sets the share to `size` bytes. If there is no room it is emptied, so that others can finish."""
        budget = self._budget
        budget.held -= self._held
        self._held = 0
        if size > limits.SMALL_REQUEST_BYTES:
            if budget.held + size > budget.most:
                raise TooManyRequests(
                    f"The server takes {budget.most >> 20} MB of large requests at once. Try again in 1 s."
                )
            budget.held += size
            self._held = size

    def release_after(self, task: asyncio.Task[Any] | None) -> None:
        """Empties the share when the task ends, or now if there is none."""
        if task is None:
            self.hold(0)
        elif self._held:
            task.add_done_callback(lambda _: self.hold(0))


class Footprint(NamedTuple):
    """The memory that a subscription takes: its document's, which others may share, and its own."""

    document: Hashable
    document_bytes: int
    own_bytes: int


class _Subscriptions:
    """The number and the memory of one token's subscriptions."""

    def __init__(self) -> None:
        self.count = 0
        self.size = 0
        self._documents: Counter[Hashable] = Counter()

    def added_by(self, footprint: Footprint) -> int:
        return footprint.own_bytes + (
            0 if footprint.document in self._documents else footprint.document_bytes
        )

    def add(self, footprint: Footprint) -> None:
        self.count += 1
        self.size += self.added_by(footprint)
        self._documents[footprint.document] += 1

    def remove(self, footprint: Footprint) -> None:
        self._documents[footprint.document] -= 1
        if not self._documents[footprint.document]:
            del self._documents[footprint.document]
        self.size -= self.added_by(footprint)
        self.count -= 1


class RequestLimiter:
    """Holds one server's counts of requests, bytes and subscriptions, and refuses what is over a limit."""

    def __init__(self, credentials: Credentials, rate_limit: int) -> None:
        self.authenticated_bytes = ByteBudget(limits.BYTES_AT_ONCE)
        self.anonymous_bytes = ByteBudget(limits.ANONYMOUS_BYTES_AT_ONCE)
        self.unread = UnreadAnswers()
        self._credentials = credentials
        self._has_a_rate_limit = rate_limit > 0
        self._tokens = RateLimit(rate_limit, "This token")
        self._addresses = RateLimit(rate_limit, "This address")
        self._subscriptions: dict[str, _Subscriptions] = {}

    @property
    def subscription_count(self) -> int:
        return sum(each.count for each in self._subscriptions.values())

    def count_request(self, request: HTTPConnection, secret_hash: str | None) -> None:
        """Counts a request against its token's rate limit or its address's, or raises TooManyRequests.

        Call it before the token is looked up, so that guesses cannot flood the database. Only a token that
        has been seen to work has its own count, so someone else behind the same proxy cannot lock its holder
        out. The request's answer is also counted against that token, until it has been read.
        """
        request.scope[CALLER] = secret_hash
        if not self._has_a_rate_limit:
            return
        if secret_hash and (secret_hash in self._tokens or self._credentials.is_cached(secret_hash)):
            self._tokens.count(secret_hash)
        else:
            self._addresses.count(request.client.host if request.client else "")

    def check_room_to_answer(self, secret_hash: str, size: int) -> None:
        if not self.unread.make_room(secret_hash, size):
            raise TooManyRequests(
                f"A token can have {limits.UNREAD_BYTES >> 20} MB of unread answers, and this has no room. "
                "Read them, and try again in 1 s."
            )

    def check_room_to_subscribe(self, secret_hash: str, footprint: Footprint) -> None:
        held = self._subscriptions.get(secret_hash) or _Subscriptions()
        if held.count >= limits.SUBSCRIPTIONS:
            raise TooManyRequests(
                f"A token can have {limits.SUBSCRIPTIONS:,} subscriptions on one server. "
                "End one, or use another token."
            )
        if held.size + held.added_by(footprint) > limits.SUBSCRIPTION_BYTES:
            raise TooManyRequests(
                f"A token's subscriptions can take {limits.SUBSCRIPTION_BYTES >> 20} MB on one server. "
                "End some, or have them share one document and differ in its variables."
            )

    @contextmanager
    def subscription(self, secret_hash: str, footprint: Footprint) -> Iterator[None]:
        """Counts one of a token's subscriptions for the length of the block."""
        self.check_room_to_subscribe(secret_hash, footprint)
        held = self._subscriptions.setdefault(secret_hash, _Subscriptions())
        held.add(footprint)
        try:
            yield
        finally:
            held.remove(footprint)
            if not held.count:
                del self._subscriptions[secret_hash]


def limiter_of(request: HTTPConnection) -> RequestLimiter:
    """Returns the limiter of the server that received the request."""
    limiter: RequestLimiter = request.app.state.limiter
    return limiter
