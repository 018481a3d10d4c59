"""Stores the board in PostgreSQL, for any number of servers that share nothing else."""

import asyncio
import secrets
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

import asyncpg
import msgspec
import sqlalchemy as sa
import structlog
from sqlalchemy.ext.asyncio import create_async_engine

from wipline.domain.core.events import EVERYTHING, Notice, Topic
from wipline.domain.core.ids import workspace_of
from wipline.domain.core.storage import poolers
from wipline.domain.core.storage.database import (
    Database,
    P,
    T,
    Unavailable,
    Work,
    Writes,
    as_json,
)
from wipline.domain.core.storage.postgres_connections import Connection, Connector
from wipline.domain.core.storage.postgres_writes import CHANNEL, store_statement, upsert_statement
from wipline.internals.sqlalchemy import greenlet_spawn

log = structlog.get_logger()

CONNECTIONS = 10
"""The most that read and write. One more listens."""
FEWEST_CONNECTIONS = 2
PING_SECONDS = 5
RECONNECT_SECONDS = 0.5

_SESSION_SETTINGS = {
    # Shorter than a lease, so that a frozen server cannot keep a workspace's lock.
    "idle_in_transaction_session_timeout": "5s",
    "jit": "off",
}
FORCED_PLANS = ("enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin")
"""The ways of reading that are turned off for the board's statements.

Each of those is written to walk an index, as it must on SQLite. A board can grow a thousandfold in one
command, and any other plan, chosen while it was small, would stay until the next ANALYZE.
"""
# The idle time-out does not run between a statement's preparation and its execution, or while a long result
# is being sent. A server that froze there is ended by one that waits for its lock. Other programs may share
# the database and the user, but they lock no workspace.
_TERMINATE_FROZEN = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND usename = current_user"
    " AND state = 'active' AND wait_event_type = 'Client' AND state_change < now() - interval '5s'"
    " AND backend_xid IN (SELECT transactionid FROM pg_locks WHERE NOT granted)"
    " AND pid IN (SELECT pid FROM pg_locks"
    " WHERE relation = to_regclass('workspace_heads') AND mode IN ('RowShareLock', 'RowExclusiveLock'))"
)
_TRANSCRIPT = "transcript"
_SCHEMA_LOCK = int.from_bytes(b"wipline")
# The classes of SQLSTATE for a broken connection, a shutdown, and a fault of the system or the server.
_OUTCOME_UNKNOWN = ("08", "57", "58", "XX")
# Rows are turned into JSON before anything is sent.
_CANNOT_ENCODE = (UnicodeEncodeError, RecursionError, msgspec.EncodeError)


class Postgres(Database):
    """A PostgreSQL database. Work runs on the event loop, which is free whenever a statement waits."""

    now = sa.literal_column("CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)", sa.BigInteger)
    stores_in_one_statement = True
    begin_statement = "BEGIN"

    def __init__(self, parameters: Mapping[str, str]) -> None:
        others = dict(parameters)
        limit = int(others.pop("connection_limit", 0)) or CONNECTIONS + 1
        self._pool_size = min(max(limit - 1, FEWEST_CONNECTIONS), CONNECTIONS)
        self._connector = Connector(others)
        self._has_a_pooler: bool | None = None
        self._origin = secrets.token_hex(6)
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            isolation_level="AUTOCOMMIT",
            pool_size=self._pool_size,
            max_overflow=0,
            pool_use_lifo=True,
            pool_reset_on_return=None,
            json_deserializer=msgspec.json.decode,
            hide_parameters=True,
        )
        self.engine = self._engine.sync_engine
        sa.event.listen(self.engine, "checkout", _replace_if_closed)
        self._spare: list[sa.Connection] = []
        """At most one connection, kept out of the pool since a checkout costs as much as a small command."""

    async def check_room(self) -> None:
        if not await self._is_behind_a_pooler():
            return
        wanted = self._pool_size + 1
        if (free := await poolers.count_free_sessions(self._connector, wanted)) < wanted:
            or_fewer = f", add connection_limit={free} to the URL" if free > FEWEST_CONNECTIONS else ""
            raise Unavailable(
                f"The database's pooler has room for {free} of the {wanted} connections that this process "
                f"can need. Raise its pool size{or_fewer}, or use the database's direct address."
            )

    async def _is_behind_a_pooler(self) -> bool:
        if self._has_a_pooler is None:
            self._has_a_pooler = await poolers.is_behind_a_pooler(self._connector)
        return self._has_a_pooler

    async def _connect(self) -> Connection:
        """Opens a connection for the board's statements."""
        return await self._open_session(_SESSION_SETTINGS | dict.fromkeys(FORCED_PLANS, "off"))

    async def _open_session(self, settings: Mapping[str, str]) -> Connection:
        # Before anything is set, since this refuses a pooler that would pass the settings on.
        has_a_pooler = await self._is_behind_a_pooler()
        connection = await self._connector.connect()
        statements = "; ".join(f"SET {name} = '{value}'" for name, value in settings.items())
        try:
            await connection.execute(statements, timeout=self._connector.seconds)
        except BaseException as error:
            connection.terminate()
            if has_a_pooler and isinstance(error, TimeoutError):
                raise Unavailable(poolers.NO_ROOM) from None
            raise
        return connection

    async def read(self, work: Work[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        # Cancelling a statement costs its connection, and clients disconnect all the time.
        return await asyncio.shield(self.write(work, *args, **kwargs))

    async def write(self, work: Work[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await greenlet_spawn(self._run, lambda connection: work(connection, *args, **kwargs))

    def _run(self, work: Work[[], T]) -> T:
        connection = self._take_connection()
        try:
            answer = work(connection)
        except BaseException:
            connection.close()
            raise
        others_may_wait = cast(sa.QueuePool, self.engine.pool).checkedout() == self._pool_size
        if self._spare or others_may_wait or connection.invalidated:
            connection.close()
        else:
            self._spare.append(connection)
        return answer

    def _take_connection(self) -> sa.Connection:
        if self._spare:
            connection = self._spare.pop()
            if not _is_closed(connection.connection):
                return connection
            connection.close()
        return self.engine.connect()

    def store(self, connection: sa.Connection, writes: Writes) -> bool:
        notice = " ".join((self._origin, writes.head.id, *writes.topics))
        statement, parameters = store_statement(writes, notice)
        return connection.exec_driver_sql(statement, parameters).rowcount == 1

    def upsert(self, connection: sa.Connection, table: sa.Table, rows: Sequence[object]) -> None:
        connection.exec_driver_sql(upsert_statement(table), (as_json(rows),))

    def notify_of_transcripts(self, connection: sa.Connection, session_ids: Collection[str]) -> None:
        notices = [f"{self._origin} {session_id} {_TRANSCRIPT}" for session_id in session_ids]
        connection.exec_driver_sql(f"SELECT pg_notify('{CHANNEL}', unnest($1::text[]))", (notices,))

    def yield_to_others(self, connection: sa.Connection) -> None:
        # A round trip and not a sleep, so that the transaction is not taken for a frozen server's.
        connection.exec_driver_sql("SELECT")

    def certainly_failed(self, error: Exception) -> bool:
        if isinstance(error, _CANNOT_ENCODE):
            return True
        sqlstate = getattr(getattr(error, "orig", None), "sqlstate", None)
        return isinstance(sqlstate, str) and not sqlstate.startswith(_OUTCOME_UNKNOWN)

    def lock_schema(self, connection: sa.Connection) -> None:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.literal(_SCHEMA_LOCK, sa.BigInteger))))

    async def listen(self, deliver: Callable[[Notice], None]) -> None:
        while True:
            try:
                await self._listen_until_disconnected(deliver)
            except Exception as error:
                log.warning("Not receiving other servers' notices; reconnecting", reason=repr(error))
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _listen_until_disconnected(self, deliver: Callable[[Notice], None]) -> None:
        def on_notify(_connection: object, _pid: int, _channel: str, payload: object) -> None:
            origin, subject_id, *topics = str(payload).split()
            if origin != self._origin:
                known = frozenset(topic for topic in Topic if topic in topics)
                transcript_of = subject_id if _TRANSCRIPT in topics else None
                deliver(Notice(workspace_of(subject_id), known, transcript_of=transcript_of))

        connection = await self._open_session(_SESSION_SETTINGS)
        disconnected, ping = asyncio.Event(), _TERMINATE_FROZEN
        try:
            connection.add_termination_listener(lambda _: disconnected.set())
            await connection.add_listener(CHANNEL, on_notify)
            deliver(EVERYTHING)
            while not disconnected.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(disconnected.wait(), PING_SECONDS)
                try:
                    # A connection that only listens can die without a sign.
                    await connection.execute(ping, timeout=PING_SECONDS)
                except asyncpg.InsufficientPrivilegeError as error:
                    log.warning("Cannot end the session of a server that freezes", reason=str(error))
                    ping = "SELECT"
        finally:
            connection.terminate()

    async def close(self) -> None:
        if self._spare:
            await greenlet_spawn(self._spare.pop().close)
        await self._engine.dispose()


def _replace_if_closed(connection: Any, _record: object, _proxy: object) -> None:
    if _is_closed(connection):
        raise sa.exc.DisconnectionError


def _is_closed(connection: Any) -> bool:
    """Tells whether a connection died while idle. A write on it would seem a commit of unknown outcome."""
    return bool(connection.driver_connection.is_closed())
