"""All that a database holds, read with its driver alone."""

import json
import sqlite3
from contextlib import closing

import asyncpg
import sqlalchemy as sa

from wipline.domain.core.rows import metadata
from wipline.migrations import holds_data


async def run_sql(url, statement):
    if url.startswith("sqlite:"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)) as connection:
            return connection.execute(statement).fetchall()
    connection = await asyncpg.connect(url)
    try:
        return [tuple(row) for row in await connection.fetch(statement)]
    finally:
        await connection.close()


async def table_names(url):
    on_sqlite = "SELECT name FROM sqlite_master WHERE type = 'table'"
    on_postgres = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    return {name for (name,) in await run_sql(url, on_sqlite if url.startswith("sqlite:") else on_postgres)}


async def contents(url):
    """Each table's rows, in the order of their keys."""
    found = {}
    for name in filter(holds_data, await table_names(url)):
        table = metadata.tables[name]
        columns = ", ".join(f'"{column.name}"' for column in table.c)
        keys = ", ".join(column.name for column in table.primary_key)
        rows = await run_sql(url, f"SELECT {columns} FROM {name} ORDER BY {keys}")
        found[name] = [dict(map(_field, table.c, row)) for row in rows]
    return found


def _field(column, value):
    return column.name, json.loads(value) if value and isinstance(column.type, sa.JSON) else value
