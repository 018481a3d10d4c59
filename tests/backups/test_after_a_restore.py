"""The original may have gone on after its backup. The restored board must surprise nobody."""

import asyncio
import json
from pathlib import Path
from queue import Queue

import pytest
from httpx2 import Response

from support.backups import back_up, restore, resume
from support.board import Board, refused
from support.client import SubscriptionFailed
from support.contents import contents, run_sql
from support.streams import assert_unbroken
from support.turns import ENTRIES, busy_session, finish_turns, say_and_store
from support.workplaces import kept_folders
from wipline.plugins.testing import local_service

pytestmark = pytest.mark.slow


async def test_no_prompt_goes_out_until_a_person_resumes(
    servers, board, agents, cluster, elsewhere, tmp_path
):
    session, turn = await busy_session(agents, board, title="Running")
    await say_and_store(session, turn, "On it.")
    await session.enqueue("Then this.")
    agents.may_start.clear()
    starting = await board.create(title="Starting")
    await board.until_task(starting, lambda now: now.launch["state"] == "STARTING")
    await back_up(servers, tmp_path / "backup")
    await board.client.stop()
    agents.may_start.set()

    await restore(target := await elsewhere(cluster), tmp_path / "backup")

    rows = await contents(target.settings.database())
    assert (rows["leases"], rows["tokens"]) == ([], [])
    assert [each["state"] for each in rows["turns"]] == ["INTERRUPTED"]
    restored = board.through(await target.start())
    assert [task.waitReason for task in await restored.tasks()] == ["WORKSPACE_PAUSED"] * 2
    with refused("SESSION_NOT_PROMPTABLE") as refusal:
        await session.through(restored).send_now()
    assert "restored from a backup" in refusal.value.message
    await resume(restored)
    prompts = await finish_turns(agents, 3)
    assert {"Starting", "Then this."} < set(prompts) and "Running" not in prompts


async def test_a_profiles_pause_outlasts_the_restore_and_the_resume(
    servers, board, agents, cluster, elsewhere, tmp_path
):
    session, turn = await busy_session(agents, board)
    turn.tell(error="Authentication required", code=-32000)
    await board.until_task(session.task, lambda now: now.waitReason == "PROFILE_PAUSED")
    before = await contents(servers.settings.database())

    await restore(target := await elsewhere(cluster), await back_up(servers, tmp_path / "backup"))

    rows = await contents(target.settings.database())
    assert (rows["jobs"], rows["agent_profiles"]) == (before["jobs"], before["agent_profiles"])
    restored = board.through(await target.start())
    assert (await restored.task(session.task)).waitReason == "WORKSPACE_PAUSED"
    await resume(restored)
    assert (await restored.task(session.task)).waitReason == "PROFILE_PAUSED"


async def test_a_cursor_from_after_the_backup_is_refused_however_far_the_log_grows(
    servers, board, cluster, elsewhere, tmp_path
):
    await board.steps("Work")
    await board.create(title="Saved")
    await back_up(servers, tmp_path / "backup")
    await board.create(title="Lost")
    ahead = [await board.cursor()]

    # The second time, there are also the cursors of the first restored board.
    for _ in range(2):
        (held,) = await restore(target := await elsewhere(cluster), tmp_path / "backup")
        restored = board.through(await target.start())
        await restored.create(len(ahead) + 1, title="New")

        for cursor in ahead:
            with pytest.raises(SubscriptionFailed) as refusal:
                await restored.events_since(cursor)
            assert refusal.value.code == "CURSOR_EXPIRED"
        events = await restored.events_since(held.first_cursor)
        assert_unbroken(events, held.first_cursor)
        assert [each["task"]["title"] for each in events if "task" in each][:2] == ["Saved", "New"]
        ahead.append(await restored.cursor())


async def test_a_transcripts_cursor_from_after_the_backup_misses_nothing_new(
    servers, board, agents, cluster, elsewhere, tmp_path
):
    session, _ = await busy_session(agents, board)
    await back_up(servers, tmp_path / "backup")
    await board.client.stop()
    again = board.through(await servers.start())

    async def last_cursor(board, after=None):
        await say_and_store(session.through(board), await agents.next_turn(), "Lost.")
        async with board.client.subscribe(ENTRIES, id=session.id, after=after) as entries:
            seen = [await entries.next()]
            while seen[-1]["text"] != "Lost.":
                seen.append(await entries.next())
        await board.client.stop()
        assert after is None or [each["kind"] for each in seen] == ["PROMPT", "MESSAGE"]
        return seen[-1]["cursor"]

    ahead = await last_cursor(again)
    await restore(target := await elsewhere(cluster), tmp_path / "backup")
    await resume(copy := board.through(await target.start()))

    await last_cursor(copy, ahead)


@pytest.mark.parametrize("second", ["older", "newer"])
async def test_a_transcripts_cursor_from_one_restore_is_refused_after_another(
    servers, board, agents, cluster, elsewhere, tmp_path, second
):
    session, turn = await busy_session(agents, board)
    await back_up(servers, tmp_path / "older")
    await say_and_store(session, turn, "Only in the newer backup.")
    await back_up(servers, tmp_path / "newer")
    await board.client.stop()
    await restore(target := await elsewhere(cluster), tmp_path / "older")
    await resume(first := board.through(await target.start()))
    await say_and_store(session.through(first), await agents.next_turn(), "Lost.")
    page = """query($id: ID!, $after: String) {
        session(id: $id) { transcript(after: $after) { pageInfo { endCursor } } } }"""
    cursor = (await first.client.query(page, id=session.id))["session"]["transcript"]["pageInfo"]["endCursor"]
    await first.client.query(page, id=session.id, after=cursor)
    await first.client.stop()

    await restore(target := await elsewhere(cluster), tmp_path / second)

    answer = await (await target.start()).post(page, id=session.id, after=cursor)
    assert "from before a restore" in answer.text


async def test_numbers_that_a_fast_clock_left_ahead_are_not_issued_twice(
    servers, board, cluster, elsewhere, tmp_path, a_day_fast
):
    await board.steps("Work")
    with a_day_fast():
        await restore(first := await elsewhere(cluster), await back_up(servers, tmp_path / "early"))
    await back_up(first, tmp_path / "backup")
    copies = [first, await elsewhere(cluster), await elsewhere(cluster)]
    for each in copies[1:]:
        await restore(each, tmp_path / "backup")

    ids, cursors = [], []
    for each in copies:
        copy = board.through(await each.start())
        cursors.append(await copy.cursor())
        ids += await copy.create(5)
        for other in cursors[:-1]:
            with pytest.raises(SubscriptionFailed):
                await copy.events_since(other)

    assert len(set(ids)) == 15


async def test_a_listener_goes_on_from_its_cursor(servers, board, cluster, elsewhere, tmp_path, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "whsec_" + "A" * 32)
    await board.steps("Work")
    await board.create(title="Before the listener")
    posted = Queue()
    with local_service(lambda request: posted.put(json.loads(request.content)) or Response(204)) as url:
        input = {"workspaceId": board.id, "settings": {"url": url}, "secretVariable": "HOOK_SECRET"}
        made = await board.client.mutate("listenerCreate", "listener { id }", input=input | {"paused": True})
        await board.create(title="Not delivered yet")
        await restore(target := await elsewhere(cluster), await back_up(servers, tmp_path / "backup"))

        client = await target.start()
        await client.mutate("listenerUpdate", id=made["listener"]["id"], input={"paused": False})
        await resume(board.through(client))

        assert (await asyncio.to_thread(posted.get, timeout=60))["data"]["task"][
            "title"
        ] == "Not delivered yet"


async def test_a_restore_that_fails_at_its_very_end_leaves_no_table(
    servers, client, cluster, elsewhere, tmp_path
):
    for _ in range(2):
        await Board.new(client)
    target = await elsewhere(cluster)

    def fail(doing, done, _total):
        if doing == "Finishing" and done:
            raise RuntimeError("the power failed")

    with pytest.raises(Exception, match="the power failed"):
        await restore(target, await back_up(servers, tmp_path / "backup"), fail)

    assert await contents(target.settings.database()) == {}
    await restore(target, tmp_path / "backup")
    paused = "SELECT count(*) FROM workspaces WHERE restore_stamp IS NOT NULL"
    assert await run_sql(target.settings.database(), paused) == [(2,)]


async def test_a_deleted_workspaces_kept_folder_is_still_listed(
    servers, board, agents, cluster, elsewhere, tmp_path
):
    await board.steps("Work")
    await board.create(launch={})
    Path((await agents.next_turn()).cwd, "notes").write_text("mine")
    await board.client.mutate("workspaceDelete", id=board.id)
    (kept,) = await kept_folders(board)

    await restore(target := await elsewhere(cluster), await back_up(servers, tmp_path / "backup"))

    assert await kept_folders(board.through(await target.start())) == [kept]
