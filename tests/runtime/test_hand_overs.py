"""What a server that stops leaves for the others."""

from dataclasses import replace

import pytest

from support.actions import Notes, note
from support.board import Board, step
from support.servers import QUICK
from support.turns import WORK, busy_session, idle_session, turn_states
from wipline.domain.commands import turn_ends
from wipline.domain.core.rows import fetch
from wipline.domain.model.jobs import Job
from wipline.domain.operations.hosts import any_is_online
from wipline.domain.operations.prompts import CONTINUE
from wipline.runtime.roles import ProcessRoles

LONG_LEASES = replace(QUICK, lease=3600)
on_postgres = pytest.mark.parametrize("cluster", ["postgres"], indirect=True)


async def test_an_action_that_is_cut_off_is_due_at_once_and_has_lost_no_try(servers):
    notes = Notes()
    board = await Board.new(await servers.start(notes, timing=LONG_LEASES))
    await board.steps(step("Work", on_enter=[note("slow")]))
    with notes.holding("slow"):
        await board.create()
        await notes.up_to("slow")

        await board.client.stop()
        successor = await servers.start(notes)

        await notes.up_to("slow", times=2)
        (job,) = await successor.installation.database.read(fetch, Job, Job.table.select())
    assert job.attempts == 1


async def test_a_draining_server_finishes_its_action_and_begins_no_other(servers):
    notes = Notes()
    board = await Board.new(await servers.start(notes))
    await board.steps(step("Work", on_enter=[note("first"), note("second")]))
    with notes.holding("first"):
        await board.create()
        await notes.up_to("first")

        board.client.installation.begin_draining()
    await board.client.installation.drained()
    await board.client.stop()

    assert notes.names == ["first"]
    await servers.start(notes)
    assert await notes.up_to("second") == ["first", "second"]


async def test_a_server_without_agents_runs_only_the_actions_that_are_given_no_folder(scripted, servers):
    notes = Notes()
    board = await Board.new(await servers.start(notes))
    await board.profile(scripted.command)
    _, later, other = await board.steps(
        WORK, step("Later", on_enter=[note("in a folder")]), step("Other", on_enter=[note("anywhere")])
    )
    session = await idle_session(scripted, board)
    await board.client.stop()
    board = board.through(await servers.start(notes, roles=ProcessRoles.BOARD))

    await board.move(session.task, to=later)
    await board.create(into=other)
    await notes.up_to("anywhere")

    assert notes.names == ["anywhere"]
    await board.client.stop()
    await servers.start(notes)
    assert await notes.up_to("in a folder") == ["anywhere", "in a folder"]


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
async def test_a_rolling_restart_passes_a_turn_on_more_often_than_crashes_may(scripted, servers, monkeypatch):
    monkeypatch.setattr(turn_ends, "RELEASES", turn_ends.CONTINUATIONS + 1)
    board = await Board.new(await servers.start())
    await board.profile(scripted.command)
    session, _ = await busy_session(scripted, board)

    for _ in range(turn_ends.RELEASES):
        await board.client.stop()
        board = board.through(await servers.start())
        assert CONTINUE in (await scripted.next_turn()).prompt
    await board.client.stop()

    states = await turn_states(session.through(board.through(await servers.start())))
    assert states == [*["INTERRUPTED"] * turn_ends.RELEASES, "FAILED"]


@on_postgres
async def test_a_host_is_present_until_its_last_process_stops(servers):
    database = (await servers.start(roles=ProcessRoles.BOARD)).installation.database
    old, new = [await servers.start(roles=ProcessRoles.AGENTS, timing=LONG_LEASES) for _ in range(2)]

    await old.stop()
    assert await database.read(any_is_online, database)
    await new.stop()
    assert not await database.read(any_is_online, database)
