"""One batch's view of one workspace: cached reads, buffered writes, and its events.

Nothing is locked until it has to be. The batch works from the writer's cache, and its writes are stored only
if the workspace is still at the cached version. If it is not, `Outdated` makes the writer run the batch
again, this time taking the lock before it reads.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import sqlalchemy as sa

from wipline.domain.core.actors import OWNER, Actor
from wipline.domain.core.catalog import Catalog
from wipline.domain.core.events import Change, Event, Head, Notice, Topic, heads
from wipline.domain.core.ids import CLOCK_TOLERANCE, Micros, Stamp, id_at, workspace_of
from wipline.domain.core.refusals import not_found
from wipline.domain.core.rows import R, Row, as_rows, fetch, oldest_first, replace, where_among
from wipline.domain.core.storage.database import Database, ExplicitTransaction, Writes

K = TypeVar("K")

ROWS_CACHED = 2_000
EVENTS_PER_STATEMENT = 1_000
ROWS_BETWEEN_YIELDS = 400

_HEAD = heads.select().where(heads.c.id == sa.bindparam("id"))
_LOCKED_HEAD = _HEAD.with_for_update()


class Outdated(Exception):
    """Another server changed the workspace after this one last read it."""


class OutcomeUnknown(Exception):
    """A commit was sent and no answer came. Running it again could apply it twice."""


class WorkspaceCache:
    """The rows of a workspace that the writer has read or written, true at one version."""

    def __init__(self, head: Head) -> None:
        self.head = head
        self.rows: dict[tuple[type[Row], str], Row | None] = {}
        self.cached: dict[object, object] = {}
        self.new_ids: set[str] = set()
        """The ids that this writer issued. One that is not in `rows` has no row, and needs no read."""


class Transaction:
    """What a command reads and writes through. One serves a whole batch of commands."""

    def __init__(
        self,
        connection: sa.Connection,
        database: Database,
        workspace_id: str,
        catalog: Catalog,
        clock: Callable[[], Micros],
        explicit: ExplicitTransaction | None = None,
    ) -> None:
        self.workspace_id = workspace_id
        self.database = database
        self.catalog = catalog
        self.actor: Actor = OWNER
        self.changes = 0
        self._connection = connection
        self._clock = clock
        self._explicit = explicit or database.transaction(connection)
        self._unstored: dict[tuple[type[Row], str], Row | None] = {}
        self._ids_since_store: set[str] = set()
        """The ids issued since the last writes were sent, which no stored row can have."""
        self._bulky: list[tuple[type[Row], str]] = []
        self._events: list[Event] = []
        self._events_stored = 0
        self._topics: set[Topic] = set()
        self._rows_seen = 0

    def start(self, cache: WorkspaceCache | None) -> None:
        """Begins from the cache, or with none takes the workspace's lock."""
        if cache is None:
            self._explicit.begin()
            cache = WorkspaceCache(self._read_head(_LOCKED_HEAD))
        self.cache = cache
        self._rows = cache.rows
        self.last_event = cache.head.last_event
        self._stamp = cache.head.last_stamp
        self.latest_time = cache.head.latest_time
        self._time = self.latest_time if self.latest_time < self._clock() + CLOCK_TOLERANCE else 0

    def now(self) -> Micros:
        """Returns the time of day. It is later than the last, unless a clock has been wrong."""
        self._time = max(self._time + 1, self._clock())
        return self._time

    def stamp(self) -> Stamp:
        """Returns a stamp larger than every one that this workspace has issued, on any server."""
        # It keeps up with the clock, so that a restored workspace issues none again.
        self._stamp = max(self._stamp + 1, self._clock())
        return self._stamp

    def new_id(self) -> str:
        row_id = id_at(self.workspace_id, self.stamp())
        self.cache.new_ids.add(row_id)
        self._ids_since_store.add(row_id)
        return row_id

    def derived_id(self, *parts: str) -> str:
        """Returns an id that is the same for the same parts, so that a row can be found by them."""
        digest = hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()
        return f"{self.workspace_id}-{digest[:32]}"

    def cached(self, make: Callable[[], K]) -> K:
        """Returns the one object of this class that lives as long as the cached rows, such as an index."""
        cached = self.cache.cached
        if make not in cached:
            cached[make] = make()
        return cached[make]  # type: ignore[return-value]

    def find(self, row_type: type[R], row_id: str) -> R | None:
        """Returns the row as this batch has left it, or None."""
        key = (row_type, row_id)
        if key not in self._rows:
            self.prefetch(row_type, [row_id])
        return self._rows.get(key)  # type: ignore[return-value]

    def get(self, row_type: type[R], row_id: str, *field: str) -> R:
        """Returns the row, or refuses the command and blames `field`."""
        row: Any = self._rows.get((row_type, row_id)) or self.find(row_type, row_id)
        if row is None:
            raise not_found(row_type.noun, *field)
        return row  # type: ignore[no-any-return]

    def prefetch(self, row_type: type[Row], ids: Iterable[str]) -> None:
        """Reads these rows into the cache with one statement."""
        wanted = [i for i in ids if (row_type, i) not in self._rows and workspace_of(i) == self.workspace_id]
        if stored := [i for i in wanted if row_type.is_bulky or i not in self.cache.new_ids]:
            self._read(row_type, where_among(row_type, "id"), {"values": stored})
        for row_id in wanted:
            if (row_type, row_id) not in self._rows:
                self._cache_row(row_type, row_id, None)

    def select(self, row_type: type[R], statement: sa.Executable, **parameters: object) -> list[R]:
        """Flushes, and returns the rows of a select."""
        self.flush()
        return self._read(row_type, statement, parameters)

    def select_by(self, row_type: type[R], column: str, *values: str) -> list[R]:
        """Flushes, and returns the rows whose `column` has one of the values, oldest first."""
        return oldest_first(self.select(row_type, where_among(row_type, column), values=values))

    def unflushed(self) -> sa.Connection:
        """Returns the connection, for a read that need not see this batch's buffered writes."""
        return self._connection

    def flush(self) -> sa.Connection:
        """Sends the buffered writes, and returns the connection for a read that must see them."""
        if self._has_unstored():
            self._store_and_hold()
        return self._connection

    def execute(self, statement: sa.Executable) -> sa.CursorResult[Any]:
        """Runs a write under the workspace's lock. The cache does not learn of it."""
        self._store_and_hold()
        self.changes += 1
        return self._connection.execute(statement)

    def clear_cache(self) -> None:
        self.flush()
        self._rows.clear()
        self.cache.cached.clear()
        self.cache.new_ids.clear()

    def put(self, row: R) -> R:
        """Buffers the insert or update of a row. It records no event."""
        self._cache_row(type(row), row.id, row)
        self._unstored[type(row), row.id] = row
        self.changes += 1
        return row

    def delete(self, row: Row) -> None:
        self.delete_by_id(type(row), row.id)

    def delete_by_id(self, row_type: type[Row], row_id: str) -> None:
        self._cache_row(row_type, row_id, None)
        self._unstored[row_type, row_id] = None
        self.changes += 1

    def record(self, change: Change, task_id: str | None = None) -> None:
        """Adds an event to the log, in the actor's name. `task_id` is the task whose texts it holds."""
        self.last_event += 1
        change = replace(change, actor=self.actor.stored)
        self._events.append(Event(self.workspace_id, self.last_event, self.now(), change, task_id))
        self.changes += 1
        if len(self._events) - self._events_stored >= EVENTS_PER_STATEMENT:
            self._store_and_hold()

    def wake(self, topic: Topic) -> None:
        """Has every server look for this kind of work, once the batch has committed."""
        self._topics.add(topic)

    def commit(self) -> Notice | None:
        """Stores the batch, and returns the notice to announce if it changed anything."""
        if self._has_unstored() and (self._explicit.is_open or not self.database.stores_in_one_statement):
            self._store_and_hold()
        # A refusal that came from the cache is an answer too, and must not come from an old version.
        if not (self.changes or self._explicit.is_open) and self._read_head(_HEAD) != self.cache.head:
            raise Outdated
        try:
            if self._has_unstored():
                self._store()
            self._explicit.commit()
        except Exception as error:
            if isinstance(error, Outdated) or self.database.certainly_failed(error):
                raise
            raise OutcomeUnknown from error
        if max(len(self._rows), len(self.cache.new_ids)) > ROWS_CACHED:
            self.clear_cache()
        for key in self._bulky:
            self._rows.pop(key, None)
        return (
            Notice(self.workspace_id, frozenset(self._topics), tuple(self._events)) if self.changes else None
        )

    def roll_back(self) -> None:
        self._explicit.roll_back()

    def _read(self, row_type: type[R], statement: sa.Executable, parameters: Mapping[str, object]) -> list[R]:
        rows = []
        for row in as_rows(self._connection.execute(statement, parameters), row_type):
            self._cache_row(row_type, row.id, row)
            rows.append(row)
        return rows

    def _cache_row(self, row_type: type[Row], row_id: str, row: Row | None) -> None:
        self._rows[row_type, row_id] = row
        if row_type.is_bulky:
            self._bulky.append((row_type, row_id))
        self._rows_seen += 1
        if self._rows_seen % ROWS_BETWEEN_YIELDS == 0:
            self.database.yield_to_others(self._connection)

    def _read_head(self, statement: sa.Executable) -> Head:
        found = fetch(self._connection, Head, statement, {"id": self.workspace_id})
        return found[0] if found else Head(id=self.workspace_id)

    def _has_unstored(self) -> bool:
        return bool(self._unstored) or self._events_stored < len(self._events)

    def _store_and_hold(self) -> None:
        self._explicit.begin()
        self._store()

    def _store(self) -> None:
        upserts: dict[sa.Table, list[Row]] = {}
        deletes: dict[sa.Table, list[str]] = {}
        replacing: set[sa.Table] = set()
        for (row_type, row_id), row in self._unstored.items():
            if row is None:
                deletes.setdefault(row_type.table, []).append(row_id)
            else:
                upserts.setdefault(row_type.table, []).append(row)
                if row_id not in self._ids_since_store:
                    replacing.add(row_type.table)
        head = Head(
            id=self.workspace_id,
            version=self.cache.head.version + 1,
            last_event=self.last_event,
            last_stamp=self._stamp,
            latest_time=max(self.latest_time, self.now()),
        )
        new_events = self._events[self._events_stored :]
        writes = Writes(head, upserts, frozenset(replacing), deletes, new_events, frozenset(self._topics))
        if not self.database.store(self._connection, writes):
            raise Outdated
        self.cache.head = head
        self._unstored.clear()
        self._ids_since_store.clear()
        self._events_stored = len(self._events)
