"""Stores the board in SQLite, for one server, whose writes take turns on one connection in one thread."""

import asyncio
import sqlite3
import sys
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache, partial
from pathlib import Path

import filelock
import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Notice, events
from wipline.domain.core.storage.database import (
    Database,
    P,
    T,
    Unavailable,
    Work,
    Writes,
    as_json,
    head_sql,
    upsert_sql,
)

READERS = 4
GIL_WAIT_SECONDS = 0.0002
OLDEST_VERSION = (3, 25)
"""The first with window functions, which count the places in a queue."""

_HEAD = head_sql("?", "?", "?", "?", "?")
# A quota shows as a failed write. Both come before a commit's last page is whole in the log, whereas after
# a failure to sync the log or to grow its index, a restart could still find the commit there.
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)


class DiskFull(Unavailable):
    """Raised when a write finds no room on the disk. Nothing was changed."""

    def __init__(self) -> None:
        super().__init__(
            "The server's disk is full or takes no writes, so nothing was changed."
            " Free some space there, and try again."
        )


class SQLite(Database):
    """A SQLite file, locked against other servers. Work runs in threads."""

    now = sa.literal_column("CAST((julianday('now') - 2440587.5) * 86400000000 AS INTEGER)", sa.BigInteger)
    stores_in_one_statement = False
    begin_statement = "BEGIN IMMEDIATE"
    has_one_server = True

    def __init__(self, path: Path) -> None:
        check_library()
        self._only_server = filelock.FileLock(f"{path.resolve()}.lock", blocking=False, thread_local=False)
        try:
            self._only_server.acquire()
        except filelock.Timeout:
            message = f"Another server is using {path}. Stop it, or give several servers one PostgreSQL."
            raise Unavailable(message) from None
        path.touch(mode=0o600)
        # The writer's thread waits this long for the GIL after each statement, while the event loop is busy.
        sys.setswitchinterval(GIL_WAIT_SECONDS)
        self.engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(path)),
            isolation_level="AUTOCOMMIT",
            pool_size=READERS + 2,
            json_deserializer=msgspec.json.decode,
            hide_parameters=True,
        )
        sa.event.listen(self.engine, "connect", _configure)
        self._write_thread = ThreadPoolExecutor(1, "sqlite-write")
        self._read_threads = ThreadPoolExecutor(READERS, "sqlite-read")
        self._write_connection: sa.Connection | None = None
        self._idle_connection: sa.Connection | None = None

    async def read(self, work: Work[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        def run() -> T:
            with self.engine.connect() as connection:
                return work(connection, *args, **kwargs)

        return await asyncio.get_running_loop().run_in_executor(self._read_threads, run)

    async def write(self, work: Work[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        def run() -> T:
            try:
                return work(self._connection_for_writes(), *args, **kwargs)
            except sa.exc.OperationalError as error:
                if _found_no_room(error):
                    raise DiskFull from error
                raise

        return await asyncio.get_running_loop().run_in_executor(self._write_thread, run)

    def _connection_for_writes(self) -> sa.Connection:
        if self._idle_connection is None:
            # A failed commit costs its connection. The log's index would go with the last one, and on a full
            # disk could not be made again, so that reads would fail too.
            self._idle_connection = self.engine.connect()
            self._idle_connection.exec_driver_sql("PRAGMA schema_version").all()
        if self._write_connection is None or self._write_connection.invalidated:
            self._write_connection = self.engine.connect()
        return self._write_connection

    def store(self, connection: sa.Connection, writes: Writes) -> bool:
        if not connection.exec_driver_sql(_HEAD, msgspec.structs.astuple(writes.head)).rowcount:
            return False
        for table, ids in writes.deletes.items():
            statement = f"DELETE FROM {table.name} WHERE id IN (SELECT value FROM json_each(?))"
            connection.exec_driver_sql(statement, (as_json(ids),))
        for table, rows in writes.upserts.items():
            self.upsert(connection, table, rows)
        if writes.events:
            self.upsert(connection, events, writes.events)
        return True

    def upsert(self, connection: sa.Connection, table: sa.Table, rows: Sequence[object]) -> None:
        connection.exec_driver_sql(_upsert_sql(table), (as_json(rows),))

    def notify_of_transcripts(self, connection: sa.Connection, session_ids: Collection[str]) -> None:
        """Does nothing, since there are no other servers."""

    def certainly_failed(self, error: Exception) -> bool:
        return _found_no_room(error)

    def lock_schema(self, connection: sa.Connection) -> None:
        """Does nothing, since the lock on the file has already kept every other server out."""

    async def listen(self, deliver: Callable[[Notice], None]) -> None:
        """Returns at once, since there are no other servers."""

    async def close(self) -> None:
        await asyncio.to_thread(self._write_thread.shutdown)
        await asyncio.to_thread(self._read_threads.shutdown)
        for connection in filter(None, (self._write_connection, self._idle_connection)):
            connection.close()
        self.engine.dispose()
        self._only_server.release()


def check_library() -> None:
    """Raises Unavailable if Python's SQLite lacks something that a server needs."""
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.execute("SELECT value FROM json_each('[]')")
            connection.execute("CREATE VIRTUAL TABLE texts USING fts5(text)")
            has_extensions = True
        except sqlite3.DatabaseError:
            has_extensions = False
    if sqlite3.sqlite_version_info < OLDEST_VERSION or not has_extensions:
        raise Unavailable(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Wipline needs "
            f"{'.'.join(map(str, OLDEST_VERSION))} or later, built with its JSON functions and FTS5. "
            "Use a Python with a newer SQLite, or give --database-url a PostgreSQL."
        )


def _found_no_room(error: Exception) -> bool:
    return getattr(getattr(error, "orig", None), "sqlite_errorcode", None) in _NO_ROOM


@cache
def _upsert_sql(table: sa.Table) -> str:
    # Not executemany: that gives up the GIL for each row, and a busy event loop is slow to give it back.
    return upsert_sql(table, "json_each(?)", partial(str.format, "json_extract(value, '$.{}')"), "true")


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    # Or a deleted task's texts could be read in the file's free pages.
    connection.execute("PRAGMA secure_delete = ON")
    # SQLite's own knows only ASCII, and a search must ignore the case of any letter.
    connection.create_function("lower", 1, lambda text: text and text.lower(), deterministic=True)
