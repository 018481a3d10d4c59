"""The least that creates and hand-offs could cost: Wipline's own statements, with none of its Python.

The work is done once, untimed, and the statements that stored it are kept. The tables are then emptied, and
the statements are sent again through asyncpg, each prepared and with its parameters ready.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import asyncpg
import sqlalchemy as sa

from benchmarks import in_process
from benchmarks.board import new_board
from benchmarks.measuring import WARM_UP_SHARE, Trial, analyze, expect, keep_creating
from benchmarks.results import Figures
from wipline.domain.core.rows import metadata
from wipline.domain.core.storage.postgres import FORCED_PLANS
from wipline.domain.model.history import completions
from wipline.domain.model.tasks import tasks

Statement = tuple[str, Sequence[Any]]


async def creates(trial: Trial) -> Figures:
    with _recorded() as statements:
        async with new_board(trial) as board:
            await keep_creating([lambda title: in_process.create(board, title)], trial.seconds)
    return {"one caller": await _rows_a_second(trial, statements, tasks)}


async def hand_offs(trial: Trial) -> Figures:
    with _recorded() as statements:
        await in_process.hand_offs(trial, launching=True)
    return {"a second": await _rows_a_second(trial, statements, completions)}


@contextmanager
def _recorded() -> Iterator[list[Statement]]:
    statements: list[Statement] = []

    def record(_connection: object, _cursor: object, sql: str, parameters: Sequence[Any], *_: object) -> None:
        if "INSERT INTO workspace_heads" in sql:
            statements.append((sql, parameters))

    sa.event.listen(sa.Engine, "before_cursor_execute", record)
    try:
        yield statements
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", record)


async def _rows_a_second(trial: Trial, statements: Sequence[Statement], table: sa.Table) -> float:
    """Sends the statements again, and returns how fast the table grows once they have warmed up."""
    first = next(index for index, (sql, _) in enumerate(statements) if f"INTO {table.name} " in sql)
    warm = first + int((len(statements) - first) * WARM_UP_SHARE)
    count = f"SELECT count(*) FROM {table.name}"
    settings = dict.fromkeys((*FORCED_PLANS, "jit"), "off")
    connection = await asyncpg.connect(trial.database_url, server_settings=settings)
    try:
        stored = await connection.fetchval(count)
        await connection.execute(f"TRUNCATE {', '.join(metadata.tables)}")
        prepared = {sql: await connection.prepare(sql) for sql in {sql for sql, _ in statements}}

        async def send(some: Sequence[Statement]) -> float:
            start = perf_counter()
            for sql, parameters in some:
                await prepared[sql].fetch(*parameters)
            return perf_counter() - start

        await send(statements[:first])
        await analyze(trial)
        await send(statements[first:warm])
        untimed = await connection.fetchval(count)
        seconds = await send(statements[warm:])
        expect(f"Rows of {table.name}", await connection.fetchval(count), stored)
    finally:
        await connection.close()
    return float((stored - untimed) / seconds)
