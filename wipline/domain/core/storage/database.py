"""Defines the interface that the domain needs from a database, and the SQL that both databases share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Concatenate, ParamSpec, TypeVar

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Event, Head, Notice, Topic

P = ParamSpec("P")
T = TypeVar("T")
Work = Callable[Concatenate[sa.Connection, P], T]
"""A synchronous function that is given a connection, and then the caller's own arguments."""


class Unavailable(Exception):
    """Raised when the database cannot be used. The message is one line, for whoever started the server."""


class Writes(msgspec.Struct, frozen=True):
    """A batch of changes to store together, if the workspace is still at the version before `head`'s."""

    head: Head
    upserts: Mapping[sa.Table, Sequence[object]]
    replacing: frozenset[sa.Table]
    """The tables of `upserts` in which a row may exist already. The others' rows need only be inserted."""
    deletes: Mapping[sa.Table, Sequence[str]]
    events: Sequence[Event]
    topics: frozenset[Topic]


class Database(ABC):
    """A SQLite or PostgreSQL database. Its connections autocommit, unless a `transaction` is open."""

    now: sa.ColumnElement[int]
    """The database's own clock, in microseconds."""
    stores_in_one_statement: bool
    """True if `store` is atomic by itself, and so needs no transaction around it."""
    begin_statement: str
    has_one_server = False
    """True if no other process can be using it."""

    @abstractmethod
    async def read(self, work: Work[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs a function that only reads, on a connection, without blocking the event loop."""

    @abstractmethod
    async def write(self, work: Work[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs a function that may write, on a connection, without blocking the event loop."""

    @abstractmethod
    def store(self, connection: sa.Connection, writes: Writes) -> bool:
        """Stores a batch, or writes nothing and returns False if another server changed the workspace."""

    @abstractmethod
    def upsert(self, connection: sa.Connection, table: sa.Table, rows: Sequence[object]) -> None:
        """Inserts the rows, and replaces those that have the same ids."""

    @abstractmethod
    def notify_of_transcripts(self, connection: sa.Connection, session_ids: Collection[str]) -> None:
        """Tells the other servers that these sessions' transcripts have grown, once that is committed."""

    @abstractmethod
    def certainly_failed(self, error: Exception) -> bool:
        """Tells whether an error from a commit proves that nothing was committed."""

    @abstractmethod
    def lock_schema(self, connection: sa.Connection) -> None:
        """Keeps other servers from migrating until this transaction ends."""

    @abstractmethod
    async def listen(self, deliver: Callable[[Notice], None]) -> None:
        """Passes the notices of other servers to `deliver`, until it is cancelled."""

    @abstractmethod
    async def close(self) -> None: ...

    async def check_room(self) -> None:  # noqa: B027
        """Raises Unavailable if a server could not have all the connections that it can need."""

    def yield_to_others(self, connection: sa.Connection) -> None:  # noqa: B027
        """Lets the server answer others in the middle of a long command, unless that has a thread anyway."""

    def transaction(self, connection: sa.Connection) -> "ExplicitTransaction":
        """Makes the block one transaction, which is rolled back if the block raises."""
        return ExplicitTransaction(connection, self.begin_statement)


class ExplicitTransaction:
    """A transaction on an autocommit connection. `begin`, `commit` and `roll_back` can safely be repeated."""

    def __init__(self, connection: sa.Connection, begin_statement: str) -> None:
        self._connection = connection
        self._begin_statement = begin_statement
        self.is_open = False

    def begin(self) -> None:
        if not self.is_open:
            self._connection.exec_driver_sql(self._begin_statement)
            self.is_open = True

    def commit(self) -> None:
        if self.is_open:
            self._connection.exec_driver_sql("COMMIT")
            self.is_open = False

    def roll_back(self) -> None:
        if self.is_open:
            self.is_open = False
            try:
                self._connection.exec_driver_sql("ROLLBACK")
            except sa.exc.SQLAlchemyError:
                self._connection.invalidate()

    def __enter__(self) -> None:
        self.begin()

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            if error_type is None:
                self.commit()
        finally:
            self.roll_back()


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def upsert_sql(
    table: sa.Table, source: str, value_of: Callable[[str], str], condition: str, *, replacing: bool = True
) -> str:
    """Returns one statement that inserts all the rows of a JSON array, and can replace those that exist."""
    columns = ", ".join(f'"{column.name}"' for column in table.c)
    values = ", ".join(_or_default(value_of(column.name), column) for column in table.c)
    insert = f"INSERT INTO {table.name} ({columns}) SELECT {values} FROM {source} WHERE {condition}"
    if not (replacing and "id" in table.c):
        return insert
    updates = ", ".join(f'"{c.name}" = excluded."{c.name}"' for c in table.c if not c.primary_key)
    return f"{insert} ON CONFLICT (id) DO UPDATE SET {updates}"


def head_sql(*parameters: str) -> str:
    """Returns the statement that moves a workspace to its next version, which locks it.

    Its parameters are the fields of Head.
    """
    names = Head.__struct_fields__
    return (
        f"INSERT INTO workspace_heads ({', '.join(names)}) VALUES ({', '.join(parameters)})"
        f" ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in names[1:])}"
        " WHERE workspace_heads.version = excluded.version - 1"
    )


def _or_default(value: str, column: sa.Column[Any]) -> str:
    if "omitted" not in column.info:
        return value
    default = column.info["omitted"].compile(compile_kwargs={"literal_binds": True})
    return f"coalesce({value}, {default})"
