"""Keeps this process's leases, and ends those of processes that have gone."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from wipline.domain.commands.turn_ends import ExpireLease
from wipline.domain.core.actors import SERVER
from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.ids import SECOND
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.storage.database import Database
from wipline.domain.model.leases import Lease, LeaseKey
from wipline.domain.operations import leases
from wipline.domain.writer import Writer
from wipline.runtime.loops import Loop, cancel_once


class LeaseKeeper:
    """Renews the leases of all this process's sessions, jobs, deliveries and polls with one statement."""

    def __init__(self, database: Database, writer: Writer, seconds: float) -> None:
        self.length = int(seconds * SECOND)
        self.on_expiry: Callable[[], None] = lambda: None
        self._renewing, self._expiring = Loop(self._renew), Loop(self._end_expired)
        self.loops = (self._renewing, self._expiring)
        self._database = database
        self._writer = writer
        self._expired: list[Lease] = []
        self._kept: dict[LeaseKey, asyncio.Task[object] | None] = {}

    def on_notice(self, notice: Notice) -> None:
        if Topic.LEASES in notice.topics:
            self._renewing.wake()

    @contextmanager
    def keep(self, lease: LeaseKey, *, cancel_on_loss: bool = True) -> Iterator[None]:
        """Renews the lease while the block runs. If it turns out to have ended, cancels the calling task."""
        self._kept[lease] = asyncio.current_task() if cancel_on_loss else None
        try:
            yield
        finally:
            self._kept.pop(lease, None)

    async def end_left_sessions(self) -> None:
        """Ends the sessions' leases that a killed server has left, if no other server can hold them.

        Otherwise its agents' questions would look open until the leases ran out. Call it before any work.
        """
        if self._database.has_one_server:
            for lease in await self._database.write(leases.run_out_for_sessions):
                await self._writer.run(SERVER, ExpireLease(*lease))

    async def _renew(self) -> float:
        if kept := list(self._kept):
            renewed = await self._database.write(leases.renew, self._database, kept, self.length)
            for lost in (self._kept.keys() & kept) - renewed:
                if task := self._kept.pop(lost):
                    cancel_once(task)
        # Only after a renewal, so that a server which has sat out an outage does not end its own leases.
        self._expired = await self._database.read(leases.expired, self._database)
        if self._expired:
            self._expiring.wake()
        return self.length / SECOND / 3

    async def _end_expired(self) -> None:
        """Ends the leases that were found expired. A busy writer can hold this up, but never a renewal."""
        for lease in self._expired:
            with suppress(Refusal):
                await self._writer.run(SERVER, ExpireLease(lease.id, lease.fence))
            self.on_expiry()
