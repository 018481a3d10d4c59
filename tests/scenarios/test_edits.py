"""An update with `original` keeps what others have changed inside the same objects and lists."""

import asyncio

import pytest

from support.board import refused
from support.watches import create_watch, listed, update_watch

NEVER_DUE = {"cron": "0 0 29 2 *", "title": "Audit"}


@pytest.fixture
async def watch(board):
    await board.steps("Work")
    settings = NEVER_DUE | {"description": "Old"}
    return await create_watch(board, kind="schedule", settings=settings, launch={"prompt": "Go"})


def edit(board, noun, row, original, **changes):
    return board.client.mutate(f"{noun}Update", "", id=row, input=changes, original=original)


async def test_edits_of_different_settings_that_arrive_together_all_hold(board, watch):
    await asyncio.gather(
        edit(board, "watch", watch, {"settings": watch.settings}, settings=watch.settings | {"title": "New"}),
        edit(board, "watch", watch, {"settings": {}}, settings={"time_zone": "Asia/Tokyo"}),
        edit(board, "watch", watch, {"settings": {"description": "Old"}}, settings={}),
    )

    (edited,) = await listed(board, "watches", "id settings")
    assert edited.settings == NEVER_DUE | {"title": "New", "time_zone": "Asia/Tokyo"}


async def test_without_an_original_the_settings_are_replaced(board, watch):
    assert (await update_watch(board, watch, settings=NEVER_DUE)).settings == NEVER_DUE


async def test_an_edit_is_checked_as_it_comes_out(board, watch):
    with refused("INVALID", "input.settings.cron"):
        await edit(board, "watch", watch, {"settings": {"cron": "x"}}, settings={})
    with refused("INVALID", "input.settings"):
        await edit(board, "watch", watch, {"settings": {}}, settings=[{}])


async def test_an_edit_inside_a_launch_that_was_removed_is_stale(board, watch):
    await update_watch(board, watch, launch=None)

    with refused("STALE", "input.launch"):
        await edit(board, "watch", watch, {"launch": {"prompt": "Go"}}, launch={"prompt": "Stop"})


async def test_a_command_is_one_value_and_other_lists_are_edited_by_item(board):
    profile = await board.profile(["theirs", "--acp"], environment=["KEPT", "GONE", "THEIRS"])
    original = {"command": ["old"], "environment": ["KEPT", "GONE", "DROPPED"]}

    await edit(
        board, "agentProfile", profile, original, command=["mine"], environment=["KEPT", "DROPPED", "MINE"]
    )

    (edited,) = await listed(board, "agentProfiles", "id command environment")
    assert (edited.command, edited.environment) == (["mine"], ["KEPT", "THEIRS", "MINE"])


async def test_two_edits_that_each_remove_an_event_do_not_give_a_listener_all(board):
    both = {"eventKinds": ["TASK_CREATED", "TASK_MOVED"]}
    input = {
        "workspaceId": board.id,
        "settings": {"url_variable": "URL"},
        "secretVariable": "KEY",
        "paused": True,
    }
    listener = (await board.client.mutate("listenerCreate", "listener { id }", input=input | both))[
        "listener"
    ]

    for kind in both["eventKinds"]:
        await edit(board, "listener", listener["id"], both, eventKinds=[kind])

    assert (await listed(board, "listeners", "id eventKinds"))[0].eventKinds == ["TASK_MOVED"]
