"""PostgreSQL says that it is ending a connection before it closes it, and the close can come late."""

import asyncio
from functools import partial

import asyncpg
from faults.links import Link

from wipline.domain.core.events import EVERYTHING
from wipline.domain.core.storage import postgres as postgres_storage
from wipline.domain.core.storage.urls import database_at
from wipline.runtime.loops import stop


async def test_a_server_listens_again_if_its_ping_falls_between_the_two(postgres, monkeypatch):
    monkeypatch.setattr(postgres_storage, "PING_SECONDS", 2)
    url, notices = await postgres.new_database(), asyncio.Queue()
    async with Link(partial(asyncio.open_unix_connection, postgres.socket_path)) as link:
        link.passes_on_hang_ups = False
        database = database_at(url.replace(f":{postgres.port}/", f":{link.port}/"))
        listening = asyncio.create_task(database.listen(notices.put_nowait))
        assert await notices.get() == EVERYTHING

        other = await asyncpg.connect(url)
        await other.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid != pg_backend_pid()"
        )
        await other.close()

        again = asyncio.create_task(notices.get())
        await asyncio.wait([listening, again], return_when=asyncio.FIRST_COMPLETED)
        assert not listening.done(), listening.exception()
        assert again.result() == EVERYTHING
        await stop(listening)
