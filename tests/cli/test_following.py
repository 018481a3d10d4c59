"""`wipline board --watch` and `wipline events`."""

import json
import signal

import pytest

from support.board import step

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]


async def restarted(servers, board):
    return board.through(await servers.start(port=int(board.client.url.rpartition(":")[2])))


async def test_the_live_board_follows_changes_through_a_restart(user, servers, board):
    await board.steps(step("Review", limit=1))

    async with user.at_a_terminal("board --watch") as terminal:
        await terminal.until("Review 0/1")
        await board.create(title="\x1b]0;owned\x07[/oops]")
        assert "\x1b]0" not in await terminal.until("[/oops]")
        await board.client.stop()
        await terminal.until("[Reconnecting]")
        await (await restarted(servers, board)).create()
        await terminal.until("Review 1/1, 1 queued")
        assert (await terminal.program.end(signal.SIGINT)).status == 130


async def test_events_go_on_after_a_restart_with_none_lost_or_repeated(user, servers, board):
    await board.steps("Todo")

    async with user.starts(f"events --follow --json --after {await board.cursor()}") as events:
        before = await board.create()
        assert (await events.json())["task"]["id"] == before
        await board.client.stop()
        elsewhere = await servers.start()
        meanwhile = await board.through(elsewhere).create()
        await elsewhere.stop()
        after = await (await restarted(servers, board)).create()

        assert [(await events.json())["task"]["id"] for _ in range(2)] == [meanwhile, after]


async def test_without_follow_events_end_at_the_present(user, board):
    await board.steps("Todo")
    cursor = await board.cursor()
    tasks = await board.create(3)

    events = [json.loads(line) for line in (await user.runs(f"events --json --after {cursor}")).splitlines()]

    assert [event["task"]["id"] for event in events] == tasks
    assert await user.runs(f"events --after {events[-1]['cursor']}") == ""
    await user.is_refused("events --follow --after nonsense")


@pytest.mark.parametrize("line", ["board --watch", "events --follow --after {id}.0"])
async def test_a_revoked_token_ends_it_with_one_line(user, board, line):
    await board.steps("Todo")
    secret = (await user.runs("token create Wall --role viewer")).strip()
    assert secret not in await user.runs("token list --json")
    assert "admin" in await user.is_refused("token list", WIPLINE_TOKEN=secret)

    async with user.starts(line.format(id=board.id), WIPLINE_TOKEN=secret) as program:
        await program.line()
        await user.runs("token revoke wall --yes")
        ended = await program.end()

    assert (ended.status, ended.errors.count("\n"), "token" in ended.errors) == (1, 1, True), ended
