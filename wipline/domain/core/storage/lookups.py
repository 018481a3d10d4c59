"""Builds the look-ups that need different SQL on SQLite and PostgreSQL to be answered from an index."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import gt
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

TEXTS = sa.JSON().with_variant(sa.ARRAY(sa.Text), "postgresql")
# The letters over whose case the two databases disagree.
_LOWERED_TO_ASCII = {"\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}": "i", "\N{KELVIN SIGN}": "k"}
_FINAL_SIGMA = {"\N{GREEK SMALL LETTER FINAL SIGMA}": "\N{GREEK SMALL LETTER SIGMA}"}


def among(
    column: sa.ColumnElement[Any], values: str | Iterable[str] | sa.ColumnElement[Any]
) -> sa.ColumnElement[bool]:
    """Makes an `IN` condition for any number of texts. If `values` is a str, it is a parameter's name.

    The texts are one parameter, so that the statement is prepared only once.
    """
    if isinstance(values, str):
        values = sa.bindparam(values, type_=TEXTS)
    elif not isinstance(values, sa.ColumnElement):
        values = sa.literal([*values], TEXTS)
    return _Among(column, values).as_comparison(1, 2)


class _Among(FunctionElement[bool]):
    """The condition of `among`. With `_ByDialect`, each call would build both forms, which is slow."""

    inherit_cache = True


@compiles(_Among)
def _compile_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    if compiler.dialect.name == "postgresql":
        return f"{column} = ANY({values})"
    return f"{column} IN (SELECT value FROM json_each({values}))"


def texts_in(array: sa.ColumnElement[Any]) -> sa.TableValuedAlias:
    """Makes a table of the texts in a JSON array. Its column is `value`."""
    return _TextsIn(array).table_valued(sa.column("value", sa.Text))


class _TextsIn(FunctionElement[str]):
    inherit_cache = True


@compiles(_TextsIn)
def _compile_texts_in(element: _TextsIn, compiler: SQLCompiler, **options: Any) -> str:
    function = "json_array_elements_text" if compiler.dialect.name == "postgresql" else "json_each"
    return f"{function}({compiler.process(element.clauses, **options)})"


def looked_up(value: sa.ColumnElement[Any], by_key: sa.ColumnElement[bool]) -> sa.ColumnElement[Any]:
    """Selects `value` from the one row that matches `by_key`, as a subquery.

    With a join, PostgreSQL would read all of a table that it believes empty, once for each row.
    """
    return sa.select(value).where(by_key).scalar_subquery()


def beyond(
    owner: sa.Column[Any],
    owner_id: sa.ColumnElement[str],
    bound: sa.ColumnElement[str],
    compare: Callable[[Any, Any], Any],
) -> list[sa.ColumnElement[bool]]:
    """Makes the conditions for an owner's rows whose ids are `gt`, `lt` or `le` a bound.

    Only the index of owners can answer this range. Given one of ids, PostgreSQL may walk the whole table.
    """
    from_the_bound = compare(sa.tuple_(owner, owner.table.c.id), sa.tuple_(owner_id, bound))
    return [owner <= owner_id if compare is gt else owner >= owner_id, from_the_bound]


def pattern_of(word: str) -> str:
    """Returns the pattern with which `containing` finds a word."""
    return "%" + re.sub("[/%_]", r"/\g<0>", word) + "%"


def containing(
    column: sa.ColumnElement[str], pattern: sa.ColumnElement[str], *, is_ascii: bool
) -> sa.ColumnElement[bool]:
    """Makes the condition that the column contains a pattern's word, in any letter case."""
    column, pattern = (_replaced(each, _LOWERED_TO_ASCII) for each in (column, pattern))
    if is_ascii:
        # SQLite folds ASCII by itself, and calls Python's `lower` on each row for the rest.
        return _ByDialect(column.like(pattern, escape="/"), column.ilike(pattern, escape="/"))
    column, pattern = (_replaced(sa.func.lower(each), _FINAL_SIGMA) for each in (column, pattern))
    return column.like(pattern, escape="/")


def _replaced(text: sa.ColumnElement[str], letters: Mapping[str, str]) -> sa.ColumnElement[str]:
    for pair in letters.items():
        text = sa.func.replace(text, *(sa.literal_column(f"'{each}'") for each in pair), type_=sa.Text)
    return text


class _ByDialect(FunctionElement[bool]):
    """A condition in two forms: SQLite's, and then PostgreSQL's."""

    type = sa.Boolean()
    inherit_cache = True


@compiles(_ByDialect)
def _compile_by_dialect(element: _ByDialect, compiler: SQLCompiler, **options: Any) -> str:
    on_sqlite, on_postgres = element.clauses
    chosen = on_postgres if compiler.dialect.name == "postgresql" else on_sqlite
    return f"({compiler.process(chosen, **options)})"


def walk(
    connection: sa.Connection, starts: Sequence[str], by: sa.Column[str], to: sa.Column[str]
) -> list[str]:
    """Follows links from `by` to `to`, and returns every id that `starts` lead to, with them, sorted."""
    if connection.dialect.name == "postgresql":
        # Not a join: for an index that it believes empty, the planner would read all of it for each row.
        first = 'unnest(CAST(:starts AS text[])) COLLATE "C"'
        further = f"unnest(ARRAY(SELECT {to} FROM {by.table} WHERE {by} = reached.id)) FROM reached"
    else:
        first = "value FROM json_each(:starts)"
        further = f"{to} FROM reached JOIN {by.table} ON {by} = reached.id"
    statement = (
        f"WITH RECURSIVE reached(id) AS (SELECT {first} UNION SELECT {further}) SELECT id FROM reached"
    )
    given = sa.bindparam("starts", list(starts), type_=TEXTS)
    return sorted(connection.scalars(sa.text(statement).bindparams(given)))


def in_workspace(
    workspace_id: str | sa.ColumnElement[str], key: sa.ColumnElement[str]
) -> sa.ColumnElement[bool]:
    """Makes the condition that an id belongs to the workspace. As a range, it needs no index of its own."""
    return sa.and_(key > workspace_id + "-", key < workspace_id + ".")
