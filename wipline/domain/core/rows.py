"""Domain objects are frozen structs, and each has a table whose columns are its fields."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, starmap
from operator import attrgetter
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar, Union, cast, get_args, get_origin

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

SHAPES_CACHED = 256
"""The bound on each cache of types or statements, since clients choose the columns that are read."""
ROWS_AT_ONCE = 200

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
    """Yields a result's rows as structs. It makes a few at a time, so that a long read can give way."""
    names = tuple(result.keys())
    return chain.from_iterable(converted(some, names, row_type) for some in result.partitions(ROWS_AT_ONCE))


def converted(rows: Iterable[Sequence[object]], names: tuple[str, ...], row_type: type[R]) -> list[R]:
    """Turns rows with these columns into structs."""
    records = list(starmap(_record_of(names), rows))
    return cast(list[R], msgspec.convert(records, list[row_type], from_attributes=True))  # type: ignore[valid-type]


@lru_cache(maxsize=SHAPES_CACHED)
def _record_of(names: tuple[str, ...]) -> type[msgspec.Struct]:
    """Returns a struct for a row as the driver gives it, which takes half the time of a dict."""
    return msgspec.defstruct("Record", list(map(str, names)), gc=False)


@lru_cache(maxsize=SHAPES_CACHED)
def only(row_type: type[R], names: frozenset[str] | None) -> type[R]:
    """Returns a type of row that has only its id and these fields, and is read from only their columns.

    It is the whole type if `names` is None, or has anything that is worked out from other fields.
    """
    fields = {field.name: field for field in msgspec.structs.fields(row_type)}
    if names is None or not names <= fields.keys():
        return row_type
    kept = [
        (name, field.type, msgspec.field(name=field.encode_name))
        for name, field in fields.items()
        if name in names - {"id"}
    ]
    about = {"table": row_type.table, "noun": row_type.noun}
    part = msgspec.defstruct(
        row_type.__name__, kept, bases=(Row,), namespace=about, frozen=True, kw_only=True
    )
    return cast(type[R], part)


def select_rows(row_type: type[Row]) -> sa.Select[Any]:
    """Selects the columns of a type's fields."""
    return sa.select(*(row_type.table.c[name] for name in row_type.__struct_fields__))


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


@lru_cache(maxsize=SHAPES_CACHED)
def where_among(row_type: type[Row], column: str) -> sa.Executable:
    """Returns a select of the rows whose `column` is in the parameter `values`."""
    return select_rows(row_type).where(among(row_type.table.c[column], "values"))
