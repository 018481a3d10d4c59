import asyncio
import sys
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from support.contents import contents, run_sql
from support.programs import run
from wipline.domain.core.rows import fetch_by_id, metadata
from wipline.domain.core.storage.database import Unavailable
from wipline.domain.core.storage.urls import database_at
from wipline.domain.model.profiles import AgentProfile
from wipline.migrations import holds_data, migrate, upgrade

pytestmark = pytest.mark.no_tables


def differences(connection):
    options = {"include_name": lambda name, kind, _: kind != "table" or holds_data(name)}
    return compare_metadata(MigrationContext.configure(connection, opts=options), metadata)


def definitions(connection):
    """As the database has them. Alembic does not compare conditions, checks, keys and collations."""
    inspector, found = sa.inspect(connection), {}
    for table in filter(holds_data, inspector.get_table_names()):
        found[table] = inspector.get_pk_constraint(table)["constrained_columns"]
        for each in inspector.get_columns(table):
            found[table, each["name"]] = (repr(each["type"]), each["nullable"], each["default"])
        for each in inspector.get_indexes(table):
            options = {name: str(value) for name, value in each.get("dialect_options", {}).items()}
            found[table, each["name"]] = (each["column_names"], each["unique"], options)
        for each in inspector.get_check_constraints(table):
            found[table, each["name"]] = each["sqltext"]
    return found


def definitions_once_remade(connection):
    metadata.drop_all(connection)
    metadata.create_all(connection)
    return definitions(connection)


async def test_the_migrations_make_the_tables_that_the_code_declares(servers):
    servers.settings.data_dir.mkdir()
    database = database_at(servers.settings.database())
    try:
        await migrate(database)
        migrated = await database.read(definitions)

        assert await database.read(differences) == []
        assert await database.write(definitions_once_remade) == migrated
    finally:
        await database.close()
    assert "ENDED" in str(migrated["sessions", "one_live_session_per_task"])
    assert "queued_at" in migrated["tasks", "queued_since_a_time"]


async def test_a_profile_of_the_first_format_keeps_its_settings(servers):
    def make_first_format(connection):
        with database.transaction(connection):
            upgrade(connection, "0001")
            connection.exec_driver_sql(
                "INSERT INTO agent_profiles (id, workspace_id, name, environment, allowed_tools, other_tools,"
                " preset, max_concurrent_sessions, turns_in_progress)"
                """ VALUES ('w-1', 'w', 'Night', '[]', '["EDIT"]', 'DENY', 'codex', 3, 0)"""
            )

    servers.settings.data_dir.mkdir()
    database = database_at(servers.settings.database())
    try:
        await database.write(make_first_format)
        await migrate(database)
        (profile,) = await database.read(fetch_by_id, AgentProfile, ["w-1"])
    finally:
        await database.close()

    assert (profile.preset, profile.allowed_tools, profile.model) == ("codex", ("EDIT",), None)


@pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
async def test_servers_that_start_together_on_an_empty_database_all_come_up(servers):
    clients = await asyncio.gather(servers.spawn(), servers.spawn(), servers.spawn())

    for client in clients:
        assert await client.query("{ workspaces { id } }") == {"workspaces": []}


FROM_THE_FUTURE = "UPDATE wipline_version SET version_num = '9999'"


async def test_a_database_from_a_newer_release_is_refused_untouched(servers, board):
    await board.client.stop()
    await run_sql(url := servers.settings.database(), FROM_THE_FUTURE)
    before = await contents(url)

    with pytest.raises(Unavailable, match="newer release"):
        await servers.start()

    assert await contents(url) == before
    assert await run_sql(url, "SELECT version_num FROM wipline_version") == [("9999",)]


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
@pytest.mark.parametrize("left", ["closed", "killed", "without a WAL"])
async def test_a_sqlite_file_from_a_newer_release_keeps_every_byte(servers, board, left):
    await board.client.stop()
    file = servers.settings.data_dir / "wipline.db"
    ending = {"closed": "db.close()", "killed": "os._exit(0)"}.get(
        left, "db.execute('PRAGMA journal_mode=DELETE')"
    )
    script = (
        f"import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.executescript(sys.argv[2]); {ending}"
    )
    assert (await run(sys.executable, "-c", script, file, FROM_THE_FUTURE)).status == 0

    def files():
        return {each.name: each.read_bytes() for each in (file, Path(f"{file}-wal")) if each.exists()}

    before = files()
    with pytest.raises(Unavailable, match="newer release"):
        await servers.start()

    assert files() == before
    assert len(before) == (2 if left == "killed" else 1)
