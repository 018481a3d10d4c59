"""A database and a backup of stored format 1 open whole.

Commit 2e0c9bb wrote both files in `format_1`, from a running server with a row in every table. Its paths and
its host's name were replaced with examples, and a watch was given a checkpoint. Never write them again.
"""

import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from support.backups import restore
from support.contents import contents
from wipline.domain.core.ids import stamp_of
from wipline.domain.core.rows import Row, fetch, replace
from wipline.domain.core.storage.urls import database_at
from wipline.domain.model.listeners import Listener
from wipline.domain.model.placement import order_key
from wipline.domain.model.tasks import Task, TaskChange
from wipline.domain.model.watches import Watch
from wipline.domain.model.workflows import Step, Workflow
from wipline.domain.queries.log import events_after
from wipline.migrations import migrate
from wipline.runtime.roles import ProcessRoles

FILES = Path(__file__).with_name("format_1")
DROPPED = {
    "jobs": "fence",
    "listeners": "fence",
    "watches": "poll_number",
    "sessions": "context_since",
    "workspace_heads": "clock",
}
"""Columns that a migration has removed, since a table or another column took their job over."""
DROPPED_FROM_EVENTS = {"listener": "fence", "watch": "poll_number", "session": "context_since"}


def unpack(file):
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(gzip.decompress((FILES / "wipline.db.gz").read_bytes()))
    return file


@pytest.fixture
def original(tmp_path):
    """Each table's rows as format 1 has them, read with the driver alone."""
    with closing(sqlite3.connect(unpack(tmp_path / "original.db"))) as connection:
        connection.row_factory = sqlite3.Row
        names = [
            name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        ]
        return {
            name: [dict(row) for row in connection.execute(f"SELECT * FROM {name} ORDER BY 1, 2")]
            for name in names
            if name != "wipline_version"
        }


def read_everything(connection, workspace_id):
    rows = {
        kind: fetch(connection, kind, kind.table.select()) for kind in Row.__subclasses__() if is_ours(kind)
    }
    return rows, events_after(connection, workspace_id, 0, 1_000)


def is_ours(row_type):
    return row_type.__module__.startswith("wipline.")


async def check_it_is_whole(servers, original):
    (workspace_id,) = [row["id"] for row in original["workspaces"]]
    database = database_at(servers.settings.database())
    try:
        await migrate(database)
        rows, events = await database.read(read_everything, workspace_id)
    finally:
        await database.close()

    now = await contents(servers.settings.database())
    for table, old_rows in original.items():
        assert old_rows
        for old, new in zip(old_rows, now[table], strict=True):
            for column in old.keys() - {DROPPED.get(table)}:
                is_json = isinstance(new[column], list | dict)
                assert new[column] == (json.loads(old[column]) if is_json else old[column]), (table, column)

    for event, old in zip(events, original["events"], strict=True):
        change = json.loads(old["change"])
        for subject, field in DROPPED_FROM_EVENTS.items():
            change.get(subject, {}).pop(field, None)
        assert json.loads(msgspec.json.encode(event.change)) == change
    # An event leaves defaults out and a row does not, so this fails if a default has changed.
    latest = {each.change.task.id: each.change.task for each in events if isinstance(each.change, TaskChange)}
    assert latest == {task.id: replace(task, queue_stamp=None) for task in rows[Task]}
    assert [order_key(task) for task in rows[Task]] == [task.order_key for task in rows[Task]]
    assert [each.created_at for each in rows[Workflow]] == [stamp_of(each.id) for each in rows[Workflow]]
    for head, old in zip(now["workspace_heads"], original["workspace_heads"], strict=True):
        assert head["last_stamp"] == head["latest_time"] == old["clock"]
    pools = [task.pool_key for task in rows[Task]]
    for step in rows[Step]:
        kept = [step.own_pool_count, step.parked_pool_count, step.free_pool_count]
        assert kept == [pools.count(kind + step.id) for kind in "qpf"]
    assert {watch.checkpoint_json for watch in rows[Watch]} == {None, '"page 2"'}
    assert sorted(watch.name for watch in rows[Watch]) == ["github-review", "source"]
    assert [each.delivered_up_to for each in rows[Listener]] == [original["listeners"][0]["heard_up_to"]]


async def check_it_is_served(servers, original):
    client = await servers.start(roles=ProcessRoles.BOARD)
    steps = {row["name"]: row["id"] for row in original["steps"]}
    tasks = {row["title"]: row["id"] for row in original["tasks"]}
    leaving, waiter = tasks["Retry failed uploads"], tasks["Speed up the search"]
    asked = "query($id: ID!) { task(id: $id) { waitReason } }"
    assert (await client.query(asked, id=waiter))["task"]["waitReason"] == "STEP_FULL"

    await client.mutate("taskMove", input={"taskId": leaving, "stepId": steps["Done"]})

    assert (await client.query(asked, id=waiter))["task"]["waitReason"] is None


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
async def test_a_database_of_format_1_opens_whole(servers, original):
    unpack(servers.settings.data_dir / "wipline.db")

    await check_it_is_whole(servers, original)
    await check_it_is_served(servers, original)


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
async def test_old_watches_are_named_after_what_they_watch(servers, original):
    with closing(sqlite3.connect(unpack(servers.settings.data_dir / "wipline.db"))) as connection, connection:
        settings = json.dumps({"repositories": ["acme/shop"]})
        connection.execute("UPDATE watches SET kind = 'github-issue', settings = ?, paused = 1", [settings])

    client = await servers.start()

    asked = "query($id: ID!) { workspace(id: $id) { watches { name } } }"
    found = await client.query(asked, id=original["watches"][0]["workspace_id"])
    names = [watch["name"] for watch in found["workspace"]["watches"]]
    assert names == ["github-issue: acme/shop", "github-issue: acme/shop (2)"]


@pytest.mark.no_tables
async def test_a_backup_of_format_1_is_restored_whole(servers, original):
    await restore(servers, FILES / "backup.zip", as_is=True)

    await check_it_is_whole(servers, original)
    await check_it_is_served(servers, original)


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
async def test_what_deleted_tasks_had_left_goes_with_the_upgrade_and_the_rest_with_its_task(
    servers, original
):
    (queue,) = [row for row in original["message_queues"] if "Keep the cache" in row["entries"]]
    (gone,) = [row for row in original["tasks"] if row["session_id"] == queue["id"]]
    with closing(sqlite3.connect(unpack(servers.settings.data_dir / "wipline.db"))) as connection, connection:
        # As format 1 deleted a task: its rows went, and its events and long texts stayed.
        for table, column in (("tasks", "id"), ("sessions", "task_id"), ("turns", "task_id")):
            connection.execute(f"DELETE FROM {table} WHERE {column} = ?", [gone["id"]])
        connection.execute("DELETE FROM message_queues WHERE id NOT IN (SELECT id FROM sessions)")
    its_texts = (gone["title"], "Keep the cache for five minutes.")

    client = await servers.start(roles=ProcessRoles.BOARD)

    upgraded = await contents(servers.settings.database())
    _, events = await client.installation.database.read(read_everything, gone["workspace_id"])
    assert [text in str(original["events"]) for text in its_texts] == [True, True]
    assert [text in str(events) for text in its_texts] == [False, False]
    assert 0 < len(upgraded["long_texts"]) < len(original["long_texts"]) and len(events) >= len(
        original["events"]
    )
    for task in upgraded["tasks"]:
        await client.mutate("taskDelete", id=task["id"])
    left = await contents(servers.settings.database())
    assert left["long_texts"] == []
    titles = {task["title"] for task in upgraded["tasks"] if task["title"] != task["external_id"]}
    assert titles and [title for title in titles if title in str(left["events"])] == []
