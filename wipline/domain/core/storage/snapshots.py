"""Reads a database as it was at one moment, beside any server, and moves whole tables in and out."""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from wipline.domain.core.storage.database import T
from wipline.domain.core.storage.postgres import FORCED_PLANS
from wipline.domain.core.storage.urls import database_at, sqlite_path

ROWS_AT_ONCE = 2_000
BYTES_AT_ONCE = 8 * 2**20


async def in_a_snapshot(url: str, work: Callable[[sa.Connection], T]) -> T:
    """Runs `work` on a read-only snapshot of the database. It takes no lock that a server waits for."""
    if path := sqlite_path(url):
        return await in_a_sqlite_snapshot(path, work)

    def run(connection: sa.Connection) -> T:
        with database.transaction(connection):
            connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            allow_bulk_work(connection)
            return work(connection)

    database = database_at(url)
    try:
        return await database.write(run)
    finally:
        await database.close()


async def in_a_sqlite_snapshot(path: Path, work: Callable[[sa.Connection], T]) -> T:
    def connect() -> sqlite3.Connection:
        # A reader that may write folds a killed server's WAL into the file when it closes. One that may
        # not leaves an empty WAL behind where there was none.
        mode = "ro" if Path(f"{path.resolve()}-wal").exists() else "rw"
        return sqlite3.connect(f"{path.resolve().as_uri()}?mode={mode}", uri=True)

    def run() -> T:
        with sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool).connect() as connection:
            connection.exec_driver_sql("PRAGMA query_only = ON")
            connection.exec_driver_sql("BEGIN")
            return work(connection)

    return await asyncio.to_thread(run)


def allow_bulk_work(connection: sa.Connection) -> None:
    """Lets PostgreSQL choose its plans, and wait while we use a disk, until the transaction ends."""
    if connection.dialect.name == "postgresql":
        for limit in ("idle_in_transaction_session_timeout", "statement_timeout"):
            connection.exec_driver_sql(f"SET LOCAL {limit} = 0")
        for setting in FORCED_PLANS:
            connection.exec_driver_sql(f"SET LOCAL {setting} TO DEFAULT")


def count_rows(connection: sa.Connection, table: sa.Table) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(table)).scalar_one()


def read_rows(connection: sa.Connection, table: sa.Table) -> Iterator[Sequence[Any]]:
    """Yields a table's rows in bounded memory, alike from both databases: a JSON column comes as its text."""
    columns = [sa.cast(each, sa.Text) if isinstance(each.type, sa.JSON) else each for each in table.c]
    if connection.dialect.name == "sqlite":
        yield from connection.execute(sa.select(*columns))
        return
    # Most rows are small, but an attachment is one row too.
    sizes = [sa.func.max(sa.func.octet_length(each)) for each in columns if isinstance(each.type, sa.Text)]
    largest = sum(filter(None, connection.execute(sa.select(*sizes)).one()))
    at_once = max(1, min(ROWS_AT_ONCE, BYTES_AT_ONCE // (largest + 1)))
    cursor = f"all_{table.name}"
    connection.exec_driver_sql(f"DECLARE {cursor} CURSOR FOR {sa.select(*columns).compile(connection)}")
    while rows := connection.exec_driver_sql(f"FETCH {at_once} FROM {cursor}").all():
        yield from rows


def insert_rows(
    connection: sa.Connection, table: str, columns: Sequence[str], rows: Sequence[tuple[Any, ...]]
) -> None:
    """Inserts rows that are in the form that `read_rows` gives."""
    statement = sa.table(table, *map(sa.column, columns)).insert().compile(connection)
    connection.exec_driver_sql(str(statement), list(rows))


def gather_statistics(connection: sa.Connection, table: str) -> None:
    """Analyzes a table that was just filled. PostgreSQL would plan for an empty one until autovacuum ran."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"ANALYZE {connection.dialect.identifier_preparer.quote(table)}")
