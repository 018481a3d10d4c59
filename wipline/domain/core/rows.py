"""Domain objects are frozen structs, and each has a table whose columns are its fields."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from operator import attrgetter
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar, Union, get_args, get_origin

import msgspec
import sqlalchemy as sa
from msgspec import NODEFAULT
from sqlalchemy.sql.schema import SchemaItem

from wipline.domain.core.storage.lookups import among

# `replace` copies a row with some fields changed. mypy checks the names and types of those fields only in
# the function of `dataclasses`, so it is shown that one.
if TYPE_CHECKING:
    from dataclasses import replace as replace
else:
    from msgspec.structs import replace as replace  # noqa: TID251

metadata = sa.MetaData()

Key = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
"""Text that sorts by its bytes, as it does in Python and in SQLite."""


class Row(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """The base class of everything that is stored. `table_of` gives a subclass its table."""

    table: ClassVar[sa.Table]
    noun: ClassVar[str]
    is_bulky: ClassVar[bool] = False
    """If true, the writer does not cache such rows from one batch to the next."""

    id: str


R = TypeVar("R", bound=Row)


def table_of(row_type: type[Row], name: str, noun: str, *extras: SchemaItem) -> sa.Table:
    """Declares the table of a row type, with a column for each field. Refusals call a row `noun`."""
    columns = map(_column, msgspec.structs.fields(row_type))
    row_type.table = sa.Table(name, metadata, *columns, *extras)
    row_type.noun = noun
    return row_type.table


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    condition = sa.text(where)
    return sa.Index(name, *columns, unique=unique, sqlite_where=condition, postgresql_where=condition)


def held_type(field: msgspec.structs.FieldInfo) -> tuple[Any, bool]:
    """The type of a field's value without its annotations, and whether the field can also be None."""
    bare = get_args(field.type)[0] if get_origin(field.type) is Annotated else field.type
    held, *others = get_args(bare) if get_origin(bare) in (Union, UnionType) else (bare,)
    return held, NoneType in others


def _column(field: msgspec.structs.FieldInfo) -> sa.Column[Any]:
    held, is_optional = held_type(field)
    column_type: sa.types.TypeEngine[Any]
    if held is bool:
        column_type = sa.Boolean()
    elif held is float:
        column_type = sa.Double()
    elif held is int:
        column_type = sa.BigInteger()
    elif isinstance(held, type) and issubclass(held, str):
        column_type = Key if field.name == "id" or field.name.endswith(("_id", "_key")) else sa.Text()
    else:
        column_type = sa.JSON(none_as_null=True)
    default = field.default if field.default_factory is NODEFAULT else field.default_factory()
    info = {}
    if default not in (None, NODEFAULT):
        if is_optional:
            raise TypeError(f"{field.name} can be None, so make that its default: both are stored as NULL.")
        # Rows are written as JSON that leaves defaults out, and the upsert puts them back.
        is_json = isinstance(column_type, sa.JSON)
        info["omitted"] = (
            sa.literal(msgspec.json.encode(default).decode()) if is_json else sa.literal(default, column_type)
        )
    is_key = field.name == "id"
    return sa.Column(
        field.encode_name, column_type, key=field.name, primary_key=is_key, nullable=is_optional, info=info
    )


def fetch(
    connection: sa.Connection,
    row_type: type[R],
    statement: sa.Executable,
    parameters: Mapping[str, object] | None = None,
) -> list[R]:
    """Runs a select of whole rows, and returns them as structs."""
    return list(as_rows(connection.execute(statement, parameters), row_type))


def as_rows(result: sa.CursorResult[Any], row_type: type[R]) -> Iterator[R]:
    return (msgspec.convert(row, row_type) for row in as_dicts(result))


def as_dicts(result: sa.CursorResult[Any]) -> Iterator[dict[str, Any]]:
    names = list(map(str, result.keys()))
    return (dict(zip(names, row, strict=True)) for row in result.all())


def fetch_where(connection: sa.Connection, row_type: type[R], column: str, values: Iterable[str]) -> list[R]:
    """The rows whose `column` is one of `values`, oldest first."""
    return oldest_first(fetch(connection, row_type, where_among(row_type, column), {"values": list(values)}))


def oldest_first(rows: Iterable[R]) -> list[R]:
    """Sorts rows by id. ORDER BY would tempt PostgreSQL to read the whole table in that order."""
    return sorted(rows, key=attrgetter("id"))


def fetch_by_id(connection: sa.Connection, row_type: type[R], ids: Sequence[str]) -> list[R | None]:
    """Returns a row or None for each id, in the same order."""
    found = {row.id: row for row in fetch_where(connection, row_type, "id", ids)}
    return [found.get(row_id) for row_id in ids]


@cache
def where_among(row_type: type[Row], column: str) -> sa.Executable:
    """Returns a select of the rows whose `column` is in the parameter `values`."""
    table = row_type.table
    return table.select().where(among(table.c[column], "values"))
