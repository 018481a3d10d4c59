"""Tells the other servers that this host runs agents, for as long as any process on it does."""

import fcntl
import socket
from contextlib import suppress

from wipline.domain.core.ids import Micros
from wipline.domain.operations.hosts import record_heartbeat
from wipline.runtime.context import RunnerContext
from wipline.runtime.loops import Loop, best_effort

LEASES_PER_HEARTBEAT = 3
"""How many times as long as a lease a heartbeat lasts."""


class Heartbeat:
    def __init__(self, context: RunnerContext) -> None:
        self._context = context
        self._id = context.host_id
        self._shared = (context.work_dir / ".host-present").open("a+")
        fcntl.flock(self._shared, fcntl.LOCK_SH)
        self.loop = Loop(self.renew)

    async def renew(self) -> float:
        await self._last_for(LEASES_PER_HEARTBEAT * self._context.leases.length)
        return self._context.timing.lease

    async def end(self) -> None:
        with self._shared, suppress(BlockingIOError):
            # In a rolling restart, the next process is already at work in this folder.
            fcntl.flock(self._shared, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(self._shared, fcntl.LOCK_UN)
            await best_effort(self._last_for(0))

    async def _last_for(self, length: Micros) -> None:
        database = self._context.database
        await database.write(record_heartbeat, database, self._id, socket.gethostname(), length)
