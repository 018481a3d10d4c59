"""A row's fields become columns, and its defaults survive being left out of the JSON that stores it."""

import msgspec
import pytest
import sqlalchemy as sa

from wipline.domain.core import rows
from wipline.domain.core.rows import Row, fetch, table_of
from wipline.domain.core.storage.urls import database_at
from wipline.domain.model.tasks import Priority


@pytest.fixture(autouse=True)
def own_metadata(monkeypatch):
    monkeypatch.setattr(rows, "metadata", sa.MetaData())


async def test_every_kind_of_default_is_stored(servers):
    class Sample(Row, frozen=True, kw_only=True):
        count: int = 3
        share: float = 0.25
        is_on: bool = True
        text: str = "it's"
        priority: Priority = Priority.LOW
        none: tuple[str, ...] = ()
        some: tuple[str, ...] = ("it's", "50%")
        settings: dict[str, int] = msgspec.field(default_factory=dict)
        note: str | None = None

    table, given = table_of(Sample, "samples", "sample"), [Sample(id="a"), Sample(id="b", share=0, some=())]

    def store_and_read(connection):
        table.create(connection)
        database.upsert(connection, table, given)
        return fetch(connection, Sample, table.select().order_by(table.c.id))

    servers.settings.data_dir.mkdir(exist_ok=True)
    database = database_at(servers.settings.database())
    try:
        assert await database.write(store_and_read) == given
    finally:
        await database.close()


def test_a_default_that_could_not_be_told_from_none_is_refused():
    class Sample(Row, frozen=True, kw_only=True):
        limit: int | None = 5

    with pytest.raises(TypeError, match="limit can be None"):
        table_of(Sample, "samples", "sample")
