"""What goes into a backup comes out of it, on either database."""

import asyncio
import os
import shutil
import threading
import tracemalloc
from collections import Counter
from dataclasses import replace

import pytest

from support.backups import back_up, restore
from support.board import Board, step
from support.contents import contents, run_sql
from support.full_board import Spend, fill
from support.queues import Session
from support.reviews import comment, version_of
from support.servers import QUICK
from support.turns import busy_session, picture, pictures_in
from support.watches import Plugin, Source, item, polled_watch
from wipline import migrations
from wipline.domain.commands.sign_outs import EndSignIn
from wipline.domain.core.actors import SERVER
from wipline.domain.core.command import Command
from wipline.domain.core.rows import metadata
from wipline.domain.core.storage import postgres as storage
from wipline.domain.model.checks import CheckOutput
from wipline.domain.model.sessions import Usage
from wipline.domain.model.sign_outs import new_sign_in_id
from wipline.domain.model.tasks import Task
from wipline.domain.operations import budgets

AWKWARD = 'Grüße 😀 \\ "quoted" \\u0000 \t\r\n\u2028 $1 ? %s :name'
LATER_REVISION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "later", {last!r}

def upgrade():
    op.add_column("tasks", sa.Column("shout", sa.Text))
    op.execute("UPDATE tasks SET shout = upper(title)")
"""


class ShareBudget(Command, frozen=True):
    about = Task
    task_id: str

    def run(self, tx):
        budgets.share(tx, self.task_id, tx.get(Task, self.task_id))


class KeepOutput(Command[None], frozen=True):
    about = Task
    task_id: str

    def run(self, tx):
        tx.put(CheckOutput(id=self.task_id, workspace_id=tx.workspace_id, text=AWKWARD))


async def fill_every_table(servers, agents, folder):
    quiet = replace(QUICK, lease=3600, listener_back_off=3600, stall=3600)
    board = await Board.new(await servers.start(Plugin(Source(item("ticket:1"))), timing=quiet))
    await board.profile(agents.command)
    full = await fill(board, agents, folder)
    await polled_watch(board, full.backlog)
    await board.create(into=full.backlog, description=AWKWARD * 500, blockedBy=[full.busy])
    await board.client.installation.writer.run(
        SERVER, Spend(str(full.busy), Usage(2**40, 7, 0.1 + 0.2, "USD"))
    )
    await board.client.installation.writer.run(SERVER, ShareBudget(str(full.busy)))
    await board.client.installation.writer.run(SERVER, KeepOutput(str(full.finished)))
    await board.update_step(full.steps[-1], archiveAfterSeconds=3600, wipLimit=9)
    await board.move(await board.create(into=full.backlog), to=full.steps[-1])
    session = await Session.of(board, full.busy)
    await session.set_auto_run(False)
    await session.enqueue(AWKWARD, idempotencyKey="once")
    await board.client.mutate("taskApprove", id=full.finished, version=await version_of(board, full.finished))
    await comment(board, full.finished, "retry.py", AWKWARD, line=1)
    await board.client.installation.writer.run(SERVER, EndSignIn(new_sign_in_id()))
    return board


async def test_every_row_of_every_table_goes_to_the_other_database_and_back(
    servers, cluster, postgres, elsewhere, scripted, tmp_path
):
    await fill_every_table(servers, scripted, tmp_path)
    there, back = await elsewhere(None if cluster else postgres), await elsewhere(cluster)
    # A server that stops gives up its leases, so this one runs, and may not be at rest yet.
    for _ in range(50):
        (tmp_path / "first").unlink(missing_ok=True)
        original = await contents(servers.settings.database())
        await back_up(servers, tmp_path / "first")
        if original == await contents(servers.settings.database()):
            break

    await restore(there, tmp_path / "first", as_is=True)
    await restore(back, await back_up(there, tmp_path / "second"), as_is=True)

    assert [name for name in metadata.tables if not original[name]] == []
    assert await contents(there.settings.database()) == original
    assert await contents(back.settings.database()) == original


async def test_a_backup_under_load_is_of_one_moment(servers, board, cluster, elsewhere, tmp_path):
    work, done = await board.steps(step("Work", limit=2), "Done")
    acknowledged, wrote = [*await board.create(5, into=work)], threading.Semaphore(0)

    async def write():
        while True:
            acknowledged.append(await board.create(into=work))
            await board.move((await board.admitted(work))[0], to=done)
            wrote.release()

    def wait_for_writes(_doing, number, _total):
        if number % 5 == 1 and number < 40:
            while wrote.acquire(blocking=False):
                pass
            assert wrote.acquire(timeout=60)

    before, writing = set(acknowledged), asyncio.create_task(write())
    try:
        await asyncio.to_thread(asyncio.run, back_up(servers, tmp_path / "backup", wait_for_writes))
    finally:
        writing.cancel()
    await restore(target := await elsewhere(cluster), tmp_path / "backup", as_is=True)

    rows = await contents(target.settings.database())
    tasks, (head,) = rows["tasks"], rows["workspace_heads"]
    assert before <= {task["id"] for task in tasks} < set(acknowledged)
    assert [event["number"] for event in rows["events"]] == list(range(1, head["last_event"] + 1))
    assert sum("TASK_CREATED" in event["change"] for event in rows["events"]) == len(tasks)
    admitted = Counter(task["step_id"] for task in tasks if task["wip_admitted"])
    assert Counter({each["id"]: each["admitted_count"] for each in rows["steps"]}) == admitted
    source = await contents(servers.settings.database())
    assert rows["events"] == source["events"][: head["last_event"]]


async def test_a_moved_board_goes_on_with_its_cursors_tokens_and_attachments(
    servers, board, agents, cluster, postgres, elsewhere, tmp_path
):
    session, _ = await busy_session(agents, board)
    await session.enqueue("Look.", attachments=[picture(data := os.urandom(100_000))])
    member, cursor = await board.as_a("MEMBER"), await board.cursor()
    await board.client.stop()
    target = await elsewhere(None if cluster else postgres)

    await restore(target, await back_up(servers, tmp_path / "backup"), as_is=True)

    moved = board.through((await target.start()).with_token(member.client.token))
    (await agents.next_turn()).finish()
    assert pictures_in(await agents.next_turn()) == [data]
    assert await moved.events_since(cursor)


@pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
async def test_a_slow_disk_does_not_run_into_the_time_limit_for_servers(
    servers, board, cluster, elsewhere, tmp_path, monkeypatch
):
    await board.client.stop()
    target = await elsewhere(cluster)
    assert "idle_in_transaction_session_timeout" in storage._SESSION_SETTINGS
    monkeypatch.setitem(storage._SESSION_SETTINGS, "idle_in_transaction_session_timeout", "2s")

    def stall(doing, done, total):
        if done == total and doing in ("Saving", "Restoring"):
            threading.Event().wait(2.5)

    await restore(target, await back_up(servers, tmp_path / "backup", stall), stall, as_is=True)

    assert await contents(target.settings.database()) == await contents(servers.settings.database())


@pytest.mark.slow
async def test_memory_does_not_grow_with_the_attachments(servers, board, cluster, elsewhere, tmp_path):
    await board.client.stop()
    url, target, size, count = servers.settings.database(), await elsewhere(cluster), 2**21, 60
    text = f"repeat('A', {size})" if cluster else f"hex(zeroblob({size // 2}))"
    numbers = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
    insert = "INSERT INTO attachments (id, workspace_id, task_id, base64)"
    await run_sql(url, f"{numbers} {insert} SELECT CAST(i AS text), 'w', 't', {text} FROM n")

    tracemalloc.start()
    try:
        await restore(target, await back_up(servers, tmp_path / "backup"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    stored = await run_sql(target.settings.database(), "SELECT sum(length(base64)) FROM attachments")
    assert stored == [(size * count,)]
    assert peak < size * count / 2


async def test_a_later_release_backs_up_without_migrating_and_restores_by_migrating(
    servers, board, cluster, elsewhere, tmp_path, monkeypatch
):
    await board.steps("Work")
    await board.create(title="quiet")
    await board.client.stop()
    last, *_ = migrations.revisions()
    scripts = shutil.copytree(migrations.SCRIPTS, tmp_path / "migrations")
    (scripts / "versions" / "later.py").write_text(LATER_REVISION.format(last=last))
    monkeypatch.setattr(migrations, "SCRIPTS", scripts)

    await restore(target := await elsewhere(cluster), await back_up(servers, tmp_path / "backup"))

    revision = "SELECT version_num FROM wipline_version"
    assert await run_sql(servers.settings.database(), revision) == [(last,)]
    assert await run_sql(target.settings.database(), revision) == [("later",)]
    assert await run_sql(target.settings.database(), "SELECT shout FROM tasks") == [("QUIET",)]
