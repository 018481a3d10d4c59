"""Stores the board in PostgreSQL, for any number of servers that share nothing else."""

import asyncio
import secrets
import socket
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, cast

import asyncpg
import msgspec
import sqlalchemy as sa
import structlog
from sqlalchemy.ext.asyncio import create_async_engine

from wipline.domain.core.events import EVERYTHING, Notice, Topic
from wipline.domain.core.ids import workspace_of
from wipline.domain.core.storage.database import Database, P, T, Work, Writes, as_json, head_sql, upsert_sql
from wipline.internals.asyncpg import socket_of
from wipline.internals.sqlalchemy import greenlet_spawn

log = structlog.get_logger()

CONNECTIONS = 10
CONNECT_SECONDS = 10
PING_SECONDS = 5
RECONNECT_SECONDS = 0.5
SILENCE_SECONDS = 30

_SESSION_SETTINGS = (
    # Shorter than a lease, so that a frozen server cannot keep a workspace's lock.
    "SET idle_in_transaction_session_timeout = '5s'; SET jit = off;"
    # Every statement is written to walk an index, as it must on SQLite. A board can grow a thousandfold
    # in one command, and any other plan, chosen while it was small, would stay until the next ANALYZE.
    "SET enable_seqscan = off; SET enable_bitmapscan = off;"
    "SET enable_hashjoin = off; SET enable_mergejoin = off"
)
# The time-out above does not run between a statement's preparation and its execution, or while a long
# result is being sent. A server that froze there is ended by one that waits for its lock.
_TERMINATE_FROZEN = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND usename = current_user"
    " AND state = 'active' AND wait_event_type = 'Client' AND state_change < now() - interval '5s'"
    " AND backend_xid IN (SELECT transactionid FROM pg_locks WHERE NOT granted)"
)
_CHANNEL = "wipline"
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

    def __init__(self, dsn: str) -> None:
        self._dsn = dsn
        self._origin = secrets.token_hex(6)
        # asyncpg reads libpq's URLs itself, sslmode included, which SQLAlchemy's dialect does not.
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self._connect,
            isolation_level="AUTOCOMMIT",
            pool_size=CONNECTIONS,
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

    async def _connect(self) -> "asyncpg.Connection[Any]":
        connection = await asyncpg.connect(self._dsn, timeout=CONNECT_SECONDS)
        _enable_keepalive(socket_of(connection))
        await connection.execute(_SESSION_SETTINGS)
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
        others_may_wait = cast(sa.QueuePool, self.engine.pool).checkedout() == CONNECTIONS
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
        parameters = (
            *msgspec.structs.astuple(writes.head),
            notice,
            *writes.deletes.values(),
            *map(as_json, writes.upserts.values()),
        )
        statement = _store_sql(tuple(writes.deletes), tuple(writes.upserts))
        return connection.exec_driver_sql(statement, parameters).rowcount == 1

    def upsert(self, connection: sa.Connection, table: sa.Table, rows: Sequence[object]) -> None:
        connection.exec_driver_sql(_upsert_sql(table, 1, "true"), (as_json(rows),))

    def notify_of_transcripts(self, connection: sa.Connection, session_ids: Collection[str]) -> None:
        notices = [f"{self._origin} {session_id} {_TRANSCRIPT}" for session_id in session_ids]
        connection.exec_driver_sql(f"SELECT pg_notify('{_CHANNEL}', unnest($1::text[]))", (notices,))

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

        connection = await self._connect()
        disconnected = asyncio.Event()
        try:
            connection.add_termination_listener(lambda _: disconnected.set())
            await connection.add_listener(_CHANNEL, on_notify)
            deliver(EVERYTHING)
            while not disconnected.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(disconnected.wait(), PING_SECONDS)
                # Also a ping: a connection that only listens can die without a sign.
                await connection.execute(_TERMINATE_FROZEN, timeout=PING_SECONDS)
        finally:
            connection.terminate()

    async def close(self) -> None:
        if self._spare:
            await greenlet_spawn(self._spare.pop().close)
        await self._engine.dispose()


@lru_cache(maxsize=256)
def _store_sql(deleted: tuple[sa.Table, ...], upserted: tuple[sa.Table, ...]) -> str:
    """Returns one statement for the lock, every table's changes and the notice: a batch is one round trip."""
    locked = "EXISTS (SELECT FROM head)"
    parts = [f"head AS ({head_sql('$1', '$2', '$3', '$4')} RETURNING 1)"]
    for number, table in enumerate(deleted, 6):
        parts.append(f"d{number} AS (DELETE FROM {table.name} WHERE id = ANY(${number}) AND {locked})")
    for number, table in enumerate(upserted, 6 + len(deleted)):
        parts.append(f"u{number} AS ({_upsert_sql(table, number, locked)})")
    # It has no column, so that no result has to be built.
    return f"WITH {', '.join(parts)} SELECT FROM head WHERE pg_notify('{_CHANNEL}', $5) IS NOT NULL"


@cache
def _upsert_sql(table: sa.Table, parameter: int, condition: str) -> str:
    source = f"json_populate_recordset(NULL::{table.name}, ${parameter}) AS given"
    return upsert_sql(table, source, lambda column: f'given."{column}"', condition)


def _enable_keepalive(link: socket.socket) -> None:
    """Turns TCP keep-alives on, or a writer would wait for ever on a machine that vanished in a fail-over."""
    if link.family != socket.AF_UNIX:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        options = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_USER_TIMEOUT": SILENCE_SECONDS * 1000}
        # Only Linux has them all.
        for name in options.keys() & vars(socket):
            link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), options[name])


def _replace_if_closed(connection: Any, _record: object, _proxy: object) -> None:
    if _is_closed(connection):
        raise sa.exc.DisconnectionError


def _is_closed(connection: Any) -> bool:
    """Tells whether a connection died while idle. A write on it would seem a commit of unknown outcome."""
    return bool(connection.driver_connection.is_closed())
