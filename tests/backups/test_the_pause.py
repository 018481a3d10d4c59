"""Until its owner resumes a restored workspace, nothing changes outside the database."""

import asyncio
import json
from pathlib import Path

import pytest
from httpx2 import Response
from websockets.exceptions import ConnectionClosed

from support.backups import back_up, restore, resume
from support.board import Board, refused, step
from support.contents import contents, run_sql
from support.git import PrivateRemote
from support.sessions import task_once
from support.watches import Plugin, Source, connect, listed, poll, polled_watch
from support.workplaces import COMMIT_AND_PUSH, add_repository, cleaned_up, kept_folders, work_in
from wipline.domain.commands.deliveries import BeginDelivery
from wipline.domain.commands.jobs import ClaimJob
from wipline.domain.commands.polls import BeginPoll
from wipline.domain.core.actors import SERVER
from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.core.refusals import Refusal
from wipline.domain.queries.due import due_jobs, due_polls, listener_statuses
from wipline.plugins.testing import local_service
from wipline.runtime.roles import ProcessRoles

pytestmark = pytest.mark.slow


@pytest.fixture
async def source():
    return Source()


@pytest.fixture
async def client(servers, source):
    return await servers.start(Plugin(source))


async def with_a_folder(board, agents, **fields):
    task = await board.create(launch={}, **fields)
    (turn := await agents.next_turn()).finish()
    await task_once(board, task, "IDLE")
    return task, Path(turn.cwd)


async def without_agents(servers, board, *plugins):
    """The board on a server that has no folders, so that their jobs stay due."""
    await board.client.stop()
    return board.through(await servers.start(*plugins, roles=ProcessRoles.BOARD))


async def test_nothing_goes_out_and_no_folder_changes_until_the_owner_resumes(
    servers, board, agents, source, cluster, elsewhere, tmp_path, monkeypatch
):
    monkeypatch.setenv("REMOTE_PASSWORD", PrivateRemote.password)
    monkeypatch.setenv("HOOK_SECRET", "whsec_" + "A" * 32)
    posted = []
    with (
        PrivateRemote(tmp_path / "remote") as remote,
        local_service(lambda request: posted.append(json.loads(request.content)) or Response(204)) as url,
    ):
        _, push, work, old = await board.steps(
            "Inbox",
            step("Push", on_enter=[COMMIT_AND_PUSH]),
            step("Work", auto_start=True),
            step("Old", archiveAfterSeconds=3600),
        )
        connection = await connect(board, remote.url.rpartition("/")[0], "REMOTE_PASSWORD")
        await work_in(board, await add_repository(board, url=remote.url, connectionId=connection))
        (due, due_folder), (moved, moved_folder), (archived, archived_folder) = [
            await with_a_folder(board, agents) for _ in range(3)
        ]
        watch = await polled_watch(board)
        board = await without_agents(servers, board, Plugin(source))
        await board.move(due, push)
        await board.archive(archived)
        timed = await board.create(into=old)
        input = {"workspaceId": board.id, "settings": {"url": url}, "secretVariable": "HOOK_SECRET"}
        listener = (await board.client.mutate("listenerCreate", "listener { id }", input=input))["listener"]
        await board.client.stop()
        for statement in ("UPDATE jobs SET due_at = 1", "UPDATE watches SET next_poll_at = 1"):
            await run_sql(servers.settings.database(), statement)
        await back_up(servers, tmp_path / "backup")
        for folder in (due_folder, moved_folder):
            (folder / "later.txt").write_text("Written after the backup")
        polls, requests = len(source.contexts), len(remote.passwords_seen)
        posted.clear()

        await restore(target := await elsewhere(cluster), tmp_path / "backup")
        board = board.through(await target.start(Plugin(source), work_dir=due_folder.parent))
        await board.move(moved, push)
        prompted = await board.create(into=work, title="After the restore")

        for task in (due, moved, prompted):
            assert (await board.task(task)).waitReason == "WORKSPACE_PAUSED"
        with refused("INVALID") as refusal:
            await poll(board, watch)
        assert "restored from a backup" in refusal.value.message
        # No runner finds anything, and one that did would be refused it.
        installation, now = board.client.installation, wall_clock()
        read, jobs = installation.database.read, (await contents(target.settings.database()))["jobs"]
        assert (await read(due_jobs, installation.context.host_id, now, 99))[0] == []
        assert ((await read(due_polls, now))[0], await read(listener_statuses)) == ([], [])
        assert {job["kind"] for job in jobs if job["due_at"]} >= {"ACTION", "CLEAN_UP", "ARCHIVE"}
        claims = [ClaimJob(job["id"], now, SECOND) for job in jobs if job["due_at"]]
        for claim in (*claims, BeginPoll(watch, True, SECOND), BeginDelivery(listener["id"], SECOND)):
            with pytest.raises(Refusal, match="restored from a backup"):
                await installation.writer.run(SERVER, claim)
        # Another workspace's turn shows that the runners have been at work meanwhile.
        await (other := await Board.new(board.client)).profile(agents.command)
        await other.steps("Work")
        await with_a_folder(other, agents)
        assert (len(source.contexts), len(remote.passwords_seen), posted) == (polls, requests, [])
        assert remote.branches() == ["main"] and archived_folder.exists()
        assert (await board.task(timed)).archivedAt is None

        await resume(board)

        assert "After the restore" in (await agents.next_turn()).prompt
        await board.until_task(timed, lambda task: task.archivedAt)
        assert await cleaned_up(board, archived) is None

        async def all_went_out():
            return len(remote.branches()) == 3 and posted and len(source.contexts) > polls

        await eventually(all_went_out)


async def eventually(holds):
    """Neither a poll nor a delivery that goes well has an event to wait for."""
    async with asyncio.timeout(60):
        while not await holds():
            await asyncio.sleep(0.02)


async def test_a_restored_token_is_told_why_it_is_refused_until_the_owner_resumes(
    servers, board, cluster, elsewhere, tmp_path
):
    kept, revoked = await board.as_a("ADMIN"), await board.as_a("MEMBER")
    await restore(first := await elsewhere(cluster), await back_up(servers, tmp_path / "backup"))
    # A paused workspace stays so through a move.
    await restore(target := await elsewhere(cluster), await back_up(first, tmp_path / "moved"), as_is=True)
    client = await target.start()
    restored, caller = board.through(client), client.with_token(kept.client.token)
    bearer = {"Authorization": f"Bearer {caller.token}"}

    for answer in (
        await caller.post("{ workspaces { id } }"),
        await client.http.post(f"{client.url}/mcp", json={}, headers=bearer),
        await client.http.get(f"{client.url}/workspaces/{board.id}", headers=bearer),
        await client.http.post(
            f"{client.url}/sign-in", data={"token": caller.token}, headers={"Origin": client.url}
        ),
    ):
        assert (answer.status_code, "restored from a backup" in answer.text) == (403, True)
    with pytest.raises(ConnectionClosed, match=r"4403.*restored from a backup"):
        async with caller.socket():
            pass
    new = await restored.as_a("ADMIN")
    assert [each.paused for each in await listed(new, "tokens", "id paused")] == [True, True, False]
    with refused("FORBIDDEN"):
        await resume(new)

    await client.mutate("tokenRevoke", id=revoked.token_id)
    await resume(restored)

    assert await caller.query("{ workspaces { paused } }") == {"workspaces": [{"paused": False}]}
    assert (await client.with_token(revoked.client.token).post("{ workspaces { id } }")).status_code == 401


@pytest.mark.parametrize("deleted", ["before the backup", "while it is paused"])
async def test_a_deleted_workspaces_folder_is_kept_until_the_owner_removes_it(
    servers, board, agents, cluster, elsewhere, tmp_path, deleted
):
    await board.steps("Work")
    _, folder = await with_a_folder(board, agents)
    board = await without_agents(servers, board)
    if deleted == "before the backup":
        await board.client.mutate("workspaceDelete", id=board.id)
    await restore(target := await elsewhere(cluster), await back_up(servers, tmp_path / "backup"))
    board = board.through(await target.start(work_dir=folder.parent))
    if deleted == "while it is paused":
        await board.client.mutate("workspaceDelete", id=board.id)

    (kept,) = await kept_folders(board)

    assert "after the backup" in kept["keptBecause"] and folder.exists()
    await board.client.mutate("folderRemove", id=kept["id"])
    assert (await kept_folders(board), folder.exists()) == ([], False)
