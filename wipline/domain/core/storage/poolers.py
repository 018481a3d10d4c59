"""Finds out whether a pooler stands before PostgreSQL, and refuses one that we cannot work through.

A server keeps settings, prepared statements and a LISTEN in each session. A pooler that lends a session for
one transaction would lose them, and pass them on to its other clients. Nothing here leaves any state behind.
"""

import asyncio
from contextlib import ExitStack

import asyncpg

from wipline.domain.core.storage.database import Unavailable
from wipline.domain.core.storage.postgres_connections import Connection, Connector

ROUNDS = 6

SHARES_SESSIONS = (
    "The database URL leads to a pooler in transaction or statement mode, and Wipline needs whole sessions. "
    "Use the direct address, or a pool in session mode. On Supabase, that is port 5432 in place of 6543. "
    "On Neon, take -pooler out of the host's name. In PgBouncer, set pool_mode = session."
)
NO_ROOM = (
    "The database's pooler has no free connection. Raise its pool size, or use the database's direct address."
)


async def is_behind_a_pooler(connector: Connector) -> bool:
    """Tells whether a pooler or proxy answers for the database. Raises Unavailable if it shares sessions."""
    with ExitStack() as opened:
        first = await _open(connector, opened)
        # A pooler greets its clients with a number of its own making.
        if (session := await _session_of(connector, first)) == first.get_server_pid():
            return False
        second = await _open(connector, opened)
        firsts, seconds = {session}, set()
        # Twice each: a pool that lends the last session back gives both the same, and one that lends them
        # in turn gives each several. The rounds are for a busy pool, whose other clients shuffle it.
        for _ in range(ROUNDS):
            firsts |= {await _session_of(connector, first), await _session_of(connector, first)}
            seconds |= {await _session_of(connector, second), await _session_of(connector, second)}
            if len(firsts) > 1 or len(seconds) > 1 or firsts == seconds:
                raise Unavailable(SHARES_SESSIONS)
        return True


async def count_free_sessions(connector: Connector, wanted: int) -> int:
    """Returns how many of so many sessions can be had at once."""

    async def is_free() -> bool:
        try:
            await _session_of(connector, await _open(connector, opened))
        except (Unavailable, OSError, asyncpg.PostgresError):
            return False
        return True

    with ExitStack() as opened:
        return sum(await asyncio.gather(*(is_free() for _ in range(wanted))))


async def _open(connector: Connector, opened: ExitStack) -> Connection:
    # Without its cache, asyncpg gives a statement no name, so the session does not keep it.
    connection = await connector.connect(statement_cache_size=0)
    opened.callback(connection.terminate)
    return connection


async def _session_of(connector: Connector, connection: Connection) -> int:
    try:
        return int(await connection.fetchval("SELECT pg_backend_pid()", timeout=connector.seconds))
    except TimeoutError:
        raise Unavailable(NO_ROOM) from None
