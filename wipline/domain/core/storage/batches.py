"""Runs a select for many sets of parameters in one statement, so all see the board at one moment."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.storage.database import as_json

Given = Callable[[str, Any], sa.ColumnElement[Any]]
"""Returns the parameter that has a name and a type."""


class Request(NamedTuple):
    """A select, and the values of its parameters. All those of one batch select the same columns."""

    build: Callable[..., sa.Select[*tuple[Any, ...]]]
    """Makes the select from a `Given` and the `shape`. It is called once, and the statement is kept."""
    shape: tuple[object, ...]
    values: Mapping[str, object]


def select_each(
    connection: sa.Connection, requests: Sequence[Request]
) -> tuple[tuple[str, ...], list[list[sa.Row[*tuple[Any, ...]]]]]:
    """Returns the names of the columns, and each request's rows. The last column is the request's index."""
    kinds = [request[:2] for request in requests]
    parameters: dict[str, object]
    if connection.dialect.name == "postgresql":
        records: dict[object, list[object]] = {kind: [] for kind in kinds}
        for index, (kind, request) in enumerate(zip(kinds, requests, strict=True)):
            records[kind].append({**request.values, "page": index})
        statement = _for_each_record(*records)
        parameters = {f"records{index}": as_json(each) for index, each in enumerate(records.values())}
    else:
        statement = _one_after_another(*kinds)
        parameters = {
            f"{name}{i}": value for i, each in enumerate(requests) for name, value in each.values.items()
        }
    result = connection.execute(statement, parameters)
    pages: list[list[Any]] = [[] for _ in requests]
    names = tuple(result.keys())
    for index, rows in groupby(result.all(), itemgetter(-1)):
        pages[index] += rows
    return names, pages


@lru_cache(maxsize=128)
def _one_after_another(*kinds: Any) -> sa.Executable:
    def given(index: int, name: str, type_: Any) -> sa.ColumnElement[Any]:
        return sa.bindparam(f"{name}{index}", type_=type_)

    pages = (build(partial(given, i), *shape).subquery() for i, (build, shape) in enumerate(kinds))
    return sa.union_all(
        *(sa.select(page, sa.literal_column(str(i)).label("page")) for i, page in enumerate(pages))
    )


@lru_cache(maxsize=128)
def _for_each_record(*kinds: Any) -> sa.Executable:
    """Returns a statement that is the same for any number of requests, so that its plan can be kept."""

    def joined(index: int, build: Any, shape: Any) -> sa.Select[*tuple[Any, ...]]:
        columns: dict[str, Any] = {"page": sa.column("page", sa.Integer)}

        def given(name: str, type_: Any) -> sa.ColumnElement[Any]:
            columns[name] = sa.column(name, type_)
            return sa.literal_column(f'given."{name}"', type_)

        page = build(given, *shape).lateral()
        json = sa.cast(sa.bindparam(f"records{index}", type_=sa.Text), sa.JSON)
        records = sa.func.json_to_recordset(json).table_valued(*columns.values())
        records = records.render_derived("given", with_types=True)
        return sa.select(page, records.c.page).join_from(records, page, sa.true())

    return sa.union_all(*(joined(index, *kind) for index, kind in enumerate(kinds)))
