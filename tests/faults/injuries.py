"""Does each kind of fault to a running stage, and mends it."""

import asyncio
import signal

import asyncpg
from faults.fleet import LEASE_SECONDS
from faults.waiting import until

DAY = 24 * 60 * 60


class Injuries:
    def __init__(self, stage, cluster, full_disk):
        self._stage = stage
        self._cluster = cluster
        self._full_disk = full_disk
        self._database_is_up = asyncio.Lock()

    async def inflict(self, fault):
        await getattr(self, f"_{fault.kind}")(self._stage.servers[fault.server], fault.length)

    async def _kill(self, server, length):
        await server.kill()
        await asyncio.sleep(length / 2)
        await server.start()

    async def _freeze(self, server, length):
        server.send_signal(signal.SIGSTOP)
        await self._outlast_the_lease(server, length)
        server.send_signal(signal.SIGCONT)

    async def _cut_database(self, server, _length):
        server.database_link.cut()

    async def _lose_answers(self, server, length):
        """The database commits, and the server never hears of it."""
        await _swallow(server.database_link, _confirms_a_commit, 1 + int(length * 5))

    async def _partition(self, server, length):
        link = server.database_link
        connect, link.connect = link.connect, None
        link.cut()
        await self._outlast_the_lease(server, length)
        link.connect = connect

    async def _stall_database(self, server, length):
        """Its agents go on, and what it sent before its leases ran out arrives after."""
        server.database_link.flowing.clear()
        await self._outlast_the_lease(server, length)
        server.database_link.flowing.set()

    async def _end_backends(self, server, _length):
        async with self._database_is_up:
            connection = await asyncpg.connect(self._cluster.url())
            await connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = $1",
                server.name,
            )
            await connection.close()

    async def _cut_clients(self, server, length):
        """Answers and events that are on their way are lost."""
        await _swallow(server.clients_link, lambda _: True, 1 + int(length * 5))
        server.clients_link.cut()

    async def _restart_database(self, _server, length):
        """It stops without a checkpoint, and so starts with crash recovery."""
        async with self._database_is_up:
            await asyncio.to_thread(self._cluster.stop)
            await asyncio.sleep(length)
            await asyncio.to_thread(self._cluster.start)

    async def _fill_disk(self, server, length):
        with self._full_disk(server):
            await self._stage.calls.until_one_is("DISK_FULL", "a write to be refused for want of room")
            await asyncio.sleep(length * LEASE_SECONDS * 1.5)
            await self._stage.servers[0].client.query("{ workspaces { tasks(first: 1) { nodes { id } } } }")

    async def _kill_on_full_disk(self, server, _length):
        with self._full_disk(server):
            await self._stage.calls.until_one_is("DISK_FULL", "a write to be refused for want of room")
            await server.kill()
        await server.start()

    async def _fast_clock(self, server, length):
        await self._wrong_clock(server, length, DAY)
        server.clock_error.value = 0

    async def _slow_clock(self, server, length):
        await self._wrong_clock(server, length, -DAY)
        server.clock_error.value = 0

    async def _kill_on_fast_clock(self, server, length):
        await self._kill_on_wrong_clock(server, length, DAY)

    async def _kill_on_slow_clock(self, server, length):
        await self._kill_on_wrong_clock(server, length, -DAY)

    async def _kill_on_wrong_clock(self, server, length, error):
        """The clock is corrected while the server is dead, or after the next one has started by it."""
        await self._wrong_clock(server, 0, error)
        await server.kill()
        if starts_wrong := length > 0.5:
            await server.start()
            await self._wrong_clock(server, 0, error)
        server.clock_error.value = 0
        if not starts_wrong:
            await server.start()

    async def _wrong_clock(self, server, length, error):
        """Lasts until the server has had time to look for a wrong clock, and has dated a task by its own."""
        server.clock_error.value = error
        await asyncio.gather(
            asyncio.sleep(LEASE_SECONDS * (1.1 + length / 2)), self._stage.load.create_for_certain([server])
        )

    async def _outlast_the_lease(self, server, length):
        await asyncio.sleep(LEASE_SECONDS * (1.5 + length / 2))
        await self._stage.calls.until_one_is("DONE", f"the others to go on without {server.name}")


async def _swallow(link, which, count):
    link.swallows, enough = which, link.swallowed + count
    await until(lambda: link.swallowed >= enough, "answers to lose")
    link.swallows = None


def _confirms_a_commit(data):
    """The tag of COMMIT, or the row with no columns that answers a commit in one statement."""
    return b"COMMIT\0" in data or b"D\0\0\0\x06\0\0C" in data
