"""Reads how a database answers a statement, and how much work that takes."""

import json
import re
import sqlite3
from contextlib import asynccontextmanager, closing

from wipline.domain.core.rows import metadata


@asynccontextmanager
async def planner(servers, client):
    if not servers.is_postgres:
        with closing(sqlite3.connect(client.installation.database.engine.url.database)) as connection:
            yield SQLitePlanner(connection)
        return
    # The server's own way of connecting, since its settings steer the plans.
    connection = await client.installation.database._connect()
    try:
        # Or statistics could arrive between two measurements.
        for table in metadata.tables:
            await connection.execute(f"ALTER TABLE {table} SET (autovacuum_enabled = false)")
        yield PostgresPlanner(connection)
    finally:
        await connection.close()


class SQLitePlanner:
    """Work is in steps of the virtual machine."""

    def __init__(self, connection):
        self._connection = connection

    async def analyze(self):
        """The server never gives SQLite statistics."""

    async def whole_tables_read(self, statement):
        plan = self._connection.execute(f"EXPLAIN QUERY PLAN {statement}", statement.parameters)
        return {line.split()[1] for *_, line in plan if line.startswith("SCAN")} & set(metadata.tables)

    async def work(self, statement):
        steps = []
        self._connection.set_progress_handler(lambda: steps.append(None), 1)
        self._connection.execute(statement, statement.parameters).fetchall()
        self._connection.set_progress_handler(None, 0)
        return len(steps)


class PostgresPlanner:
    """Work is in rows handled, by the worse of a fresh plan and the one kept from its first use."""

    def __init__(self, connection):
        self._connection = connection
        self._names = {}

    async def analyze(self):
        await self._connection.execute("ANALYZE")

    async def whole_tables_read(self, statement):
        return {
            node["Relation Name"]
            for nodes in await self._plans(statement, "")
            for node in nodes
            if node["Node Type"] == "Seq Scan"
        }

    async def work(self, statement):
        return max(sum(map(_rows_handled, nodes)) for nodes in await self._plans(statement, "ANALYZE,"))

    async def _plans(self, statement, options):
        if statement not in self._names:
            self._names[statement] = f"statement_{len(self._names)}"
            await self._connection.execute(f"PREPARE {self._names[statement]} AS {statement}")
        arguments = f"({', '.join(map(_literal, statement.parameters))})" if statement.parameters else ""
        plans = []
        for mode in ("force_custom_plan", "force_generic_plan"):
            await self._connection.execute(f"SET plan_cache_mode = {mode}")
            explain = f"EXPLAIN ({options} FORMAT JSON) EXECUTE {self._names[statement]}{arguments}"
            plans.append(list(_nodes(json.loads(await self._connection.fetchval(explain))[0]["Plan"])))
        return plans


def is_a_read(statement):
    return re.match("SELECT|WITH RECURSIVE", statement) and "pg_notify" not in statement


def _nodes(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from _nodes(child)


def _rows_handled(node):
    removed = sum(count for name, count in node.items() if name.startswith("Rows Removed"))
    return (node["Actual Rows"] + removed) * node["Actual Loops"]


def _literal(value):
    if value is None:
        return "NULL"
    text = "{" + json.dumps(value)[1:-1] + "}" if isinstance(value, list | tuple) else str(value)
    return "'" + text.replace("'", "''") + "'"
