"""Builds the one statement with which PostgreSQL stores a batch."""

from functools import cache, lru_cache
from operator import attrgetter

import msgspec
import sqlalchemy as sa

from wipline.domain.core.storage.database import Writes, as_json, head_sql, upsert_sql

CHANNEL = "wipline"

_LOCKED = "EXISTS (SELECT FROM head)"
# Arrays and not JSON, or PostgreSQL would parse each change twice, only to store its text.
_INSERT_EVENTS = (
    "INSERT INTO events (workspace_id, number, occurred_at, change, task_id)"
    " SELECT $1, unnest($7::bigint[]), unnest($8::bigint[]), unnest($9::text[]), unnest($10::text[])"
    f" WHERE {_LOCKED}"
)
_FIRST_TABLES_PARAMETER = 11
_NAME = attrgetter("name")


def store_statement(writes: Writes, notice: str) -> tuple[str, tuple[object, ...]]:
    """Returns the statement that locks the workspace, stores the writes and notifies, and its parameters.

    It selects one row, or none if the workspace has moved on.
    """
    # Sorted, since each order of the same tables would be another statement to prepare and plan.
    deleted, upserted = sorted(writes.deletes, key=_NAME), sorted(writes.upserts, key=_NAME)
    events = writes.events
    parameters = (
        *msgspec.structs.astuple(writes.head),
        notice,
        [event.number for event in events],
        [event.occurred_at for event in events],
        [as_json(event.change) for event in events],
        [event.task_id for event in events],
        *[writes.deletes[table] for table in deleted],
        *[as_json(writes.upserts[table]) for table in upserted],
    )
    return _store_sql(tuple(deleted), tuple(upserted), writes.replacing), parameters


@cache
def upsert_statement(table: sa.Table) -> str:
    """Returns the statement that inserts or replaces the rows of its parameter, a JSON array."""
    return _upsert_sql(table, 1, "true", replacing=True)


@lru_cache(maxsize=256)
def _store_sql(
    deleted: tuple[sa.Table, ...], upserted: tuple[sa.Table, ...], replacing: frozenset[sa.Table]
) -> str:
    parts = [f"head AS ({head_sql('$1', '$2', '$3', '$4', '$5')} RETURNING 1)", f"log AS ({_INSERT_EVENTS})"]
    for number, table in enumerate(deleted, _FIRST_TABLES_PARAMETER):
        parts.append(f"d{number} AS (DELETE FROM {table.name} WHERE id = ANY(${number}) AND {_LOCKED})")
    for number, table in enumerate(upserted, _FIRST_TABLES_PARAMETER + len(deleted)):
        parts.append(f"u{number} AS ({_upsert_sql(table, number, _LOCKED, replacing=table in replacing)})")
    # It has no column, so that no result has to be built.
    return f"WITH {', '.join(parts)} SELECT FROM head WHERE pg_notify('{CHANNEL}', $6) IS NOT NULL"


def _upsert_sql(table: sa.Table, parameter: int, condition: str, *, replacing: bool) -> str:
    source = f"json_populate_recordset(NULL::{table.name}, ${parameter}) AS given"
    return upsert_sql(table, source, lambda column: f'given."{column}"', condition, replacing=replacing)
