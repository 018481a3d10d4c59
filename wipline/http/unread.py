"""Bounds, for each token, the answers that the server holds because their clients have not read them."""

import asyncio
import time
from dataclasses import dataclass, field
from functools import partial

import structlog
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wipline.http import limits
from wipline.internals.uvicorn import Outlet, outlet_of, size_of

log = structlog.get_logger()

CALLER = "wipline.caller"
"""The key in a request's scope for the hash of its token."""
SMALL_BYTES = 64 * 2**10
POLL_SECONDS = 0.1

# The rest is kept for what cannot wait or be refused, so that it seldom costs anyone a connection.
_FOR_WHAT_CAN_WAIT = limits.UNREAD_BYTES * 3 // 4


@dataclass(slots=True)
class _Backlog:
    """What one connection has not read."""

    size: int = 0
    since: float = field(default_factory=time.monotonic)


@dataclass(slots=True)
class _Account:
    """What one token's connections have not read, the oldest first."""

    size: int = 0
    backlogs: dict[Outlet, _Backlog] = field(default_factory=dict)


class UnreadAnswers:
    """Counts each token's unread bytes, and closes its oldest connections when they are over the limit."""

    def __init__(self) -> None:
        self._accounts: dict[str | None, _Account] = {}

    def make_room(self, secret_hash: str, size: int) -> bool:
        """Tells whether an answer fits, after closing any stalled connections that are in its way."""
        while size > SMALL_BYTES and (account := self._accounts.get(secret_hash)):
            if account.size + size <= _FOR_WHAT_CAN_WAIT:
                break
            if time.monotonic() - next(iter(account.backlogs.values())).since < limits.UNREAD_SECONDS:
                return False
            _close_the_oldest(account)
        return True

    async def wait_for_room(self, secret_hash: str, size: int) -> None:
        # Nothing signals the moment at which a connection has stalled for long enough.
        while not self.make_room(secret_hash, size):
            await asyncio.sleep(POLL_SECONDS)

    def hold(self, secret_hash: str | None, outlet: Outlet, size: int) -> None:
        """Counts bytes until their connection has drained. One answer alone is never over the limit."""
        account = self._accounts.setdefault(secret_hash, _Account())
        if outlet not in account.backlogs:
            account.backlogs[outlet] = _Backlog()
            outlet.when_drained(partial(self._release, secret_hash, outlet))
        account.backlogs[outlet].size += size
        account.size += size
        while account.size > max(limits.UNREAD_BYTES, size):
            _close_the_oldest(account)

    def _release(self, secret_hash: str | None, outlet: Outlet) -> None:
        account = self._accounts[secret_hash]
        account.size -= account.backlogs.pop(outlet).size
        if not account.backlogs:
            del self._accounts[secret_hash]


def _close_the_oldest(account: _Account) -> None:
    outlet, backlog = next(iter(account.backlogs.items()))
    log.warning("Closed a connection whose token has too many unread answers", unread_bytes=backlog.size)
    outlet.cut()


class CountUnread:
    """ASGI middleware that counts whatever any endpoint sends to a client that is not keeping up."""

    def __init__(self, app: ASGIApp, unread: UnreadAnswers) -> None:
        self._app = app
        self._unread = unread

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        outlet = outlet_of(scope)

        async def counted(message: Message) -> None:
            # It is held first while it waits for its turn, and then in the connection's buffer.
            if outlet.is_full:
                self._unread.hold(scope.get(CALLER), outlet, size_of(message))
            await send(message)
            if outlet.is_full:
                self._unread.hold(scope.get(CALLER), outlet, size_of(message))

        if outlet.is_full:
            # A pipelined request's answer would wait behind its own headers, uncounted.
            drained = asyncio.Event()
            outlet.when_drained(drained.set)
            await drained.wait()
        await self._app(scope, receive, counted)
