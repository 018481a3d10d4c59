"""A clock that is a day fast for a while leaves the order as it was, and puts nothing off."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from support.board import Board, step
from support.queues import Session
from support.servers import QUICK
from support.turns import board_with, busy_session, finish_turns, idle_session
from support.watches import Plugin, Source, item, listed, polled_watch
from support.working_agents import report_tokens
from wipline.domain.commands.clocks import CorrectTimers
from wipline.domain.core.actors import SERVER
from wipline.domain.core.ids import DAY, SECOND, wall_clock
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.jobs import Job
from wipline.domain.model.leases import leases
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.workplaces import hosts
from wipline.plugins import PollAgain
from wipline.runtime.clocks import correct_for_clocks

FLOW = """query($id: ID!) { workflow(id: $id) { flow {
    completed cycleTime { meanSeconds } steps { timeAdmitted { meanSeconds } } } } }"""


def from_now(text):
    return datetime.fromisoformat(text) - datetime.now(UTC)


async def correct(board):
    await board.client.installation.writer.run(SERVER, CorrectTimers(board.id))


async def due_in(board, subject):
    (timer,) = await board.client.installation.database.read(fetch_where, Job, "subject_id", [str(subject)])
    return (timer.due_at - wall_clock()) / SECOND


async def test_later_tasks_are_dated_today_and_keep_their_order(board, a_day_fast):
    backlog, review = await board.steps("Backlog", step("Review", limit=1))
    made = [await board.create()]
    queued = await board.create(2, into=review)
    with a_day_fast():
        made.append(await board.create())
        queued.append(await board.create(into=review))

    made.append(await board.create())
    queued += [await board.create(into=review), await board.move(made.pop(0), to=review)]

    assert (await board.column(backlog), await board.column(review)) == (made, queued)
    document = "query($id: ID!) { task(id: $id) { createdAt queuedAt } }"
    dates = (await board.client.query(document, id=queued[-2]))["task"].values()
    assert [-timedelta(hours=1) < from_now(each) < timedelta(0) for each in dates] == [True, True]


async def test_messages_keep_their_order(scripted, board, a_day_fast):
    await board.profile(scripted.command)
    session, turn = await busy_session(scripted, board)
    with a_day_fast():
        await session.enqueue("first")
    await session.enqueue("second")

    turn.finish()

    assert await finish_turns(scripted, 2) == ["first", "second"]


async def test_a_message_whose_edit_was_left_runs_today(scripted, board, a_day_fast):
    await board.profile(scripted.command)
    session, turn = await busy_session(scripted, board)
    entries = await session.enqueue("waits")
    with a_day_fast():
        await session.change("messageEditBegin", entryId=entries["waits"], seconds=1)
    turn.finish()

    await correct(board)

    assert await finish_turns(scripted, 1) == ["waits"]


@pytest.mark.parametrize("made", ["before", "meanwhile", "after"])
async def test_insights_go_on_counting_and_no_length_is_negative(board, a_day_fast, made):
    plans = (step("Work", limit=9), step("Done", completesTask=True))
    _, done = await board.steps(*plans)
    with a_day_fast():
        if made == "meanwhile":
            _, done = await board.steps(*plans)
        task = await board.create()
    if made == "after":
        _, done = await board.steps(*plans)
        task = await board.create()
    await correct(board)

    await board.move(task, to=done)

    flow = (await board.client.query(FLOW, id=board.workflow_id))["workflow"]["flow"]
    assert flow["completed"] == 1
    assert 0 <= flow["cycleTime"]["meanSeconds"] < 3600
    assert 0 <= flow["steps"][0]["timeAdmitted"]["meanSeconds"] < 3600


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_watch_is_polled_again_today(servers, a_day_fast, restarts):
    plugin, timing = Plugin(source := Source(PollAgain(2))), replace(QUICK, lease=2)
    board = await Board.new(await servers.start(plugin, timing=timing))
    await board.steps("Work")
    with a_day_fast():
        watch = await polled_watch(board)
        if restarts:
            await board.client.stop()
    source.reports.append(item("Found later"))
    if restarts:
        board = board.through(await servers.start(plugin, timing=timing))

    (task,) = await board.until(board.tasks)

    assert from_now(watch.nextPollAt) > timedelta(hours=23) and task.title == "Found later"


async def test_archiving_is_neither_put_off_nor_hastened(board, a_day_fast):
    a_week = 7 * DAY / SECOND
    await board.steps(step("Done", archiveAfterSeconds=int(a_week)))
    before = await board.create()
    with a_day_fast():
        meanwhile = await board.create()

    await correct(board)

    for task in (before, meanwhile):
        assert a_week - 3600 < await due_in(board, task) <= a_week


async def test_a_profile_is_paused_for_as_long_as_it_was_to_be(working, board, a_day_fast):
    turn = await working.begin()
    with a_day_fast():
        turn.tell(error="You exceeded your current quota")
        await (await Session.of(board, turn.task)).until_state("IDLE")

    await correct(board)

    (profile,) = await listed(board, "agentProfiles", "id resumesAt")
    assert timedelta(seconds=QUICK.pause / 2) < from_now(profile.resumesAt) <= timedelta(seconds=QUICK.pause)
    assert QUICK.pause / 2 < await due_in(board, profile) <= QUICK.pause


async def test_a_spent_day_ends_at_the_coming_midnight(working, board, a_day_fast):
    turn = await working.begin(maxTokensPerDay=10)
    with a_day_fast():
        report_tokens(turn, 10)
        turn.finish()
        await (await Session.of(board, turn.task)).until_state("IDLE")

    await correct(board)

    (profile,) = await listed(board, "agentProfiles", "id resumesAt")
    assert "T00:00:00" in profile.resumesAt and from_now(profile.resumesAt) <= timedelta(days=1)
    (row,) = await board.client.installation.database.read(fetch_where, AgentProfile, "id", [str(profile)])
    assert (row.daily_tally.tokens, (row.daily_tally.day + 1) * DAY) == (10, row.resumes_at)


async def test_what_was_said_before_a_reset_stays_out_of_the_new_conversation(scripted, servers, a_day_fast):
    board = await board_with(servers, scripted.command, idle=0)
    with a_day_fast():
        session = await idle_session(scripted, board)
        await session.enqueue("Forget this")
        await finish_turns(scripted, 1)
        await session.until_state("IDLE")
    await session.mutate("sessionReset")

    for message in ("Begin anew", "Go on"):
        await session.enqueue(message)
        turn = await scripted.next_turn()
        turn.finish()
        await turn.process_ended()

    assert "Begin anew" in turn.prompt and "Forget this" not in turn.prompt


async def test_a_dead_servers_lease_and_heartbeat_do_not_last_until_tomorrow(servers):
    board = await Board.new(await servers.start())
    database = board.client.installation.database
    tomorrow = {"id": f"{board.id}-1", "expires_at": database.now + DAY}

    def leave_behind(connection):
        connection.execute(leases.insert().values(workspace_id=board.id, fence=1, **tomorrow))
        connection.execute(hosts.insert().values(name="gone", **tomorrow))

    await database.write(leave_behind)

    await correct_for_clocks(board.client.installation.context)

    for table in (leases, hosts):
        own = table.select().where(table.c.id == tomorrow["id"])
        row = await database.read(lambda connection, own=own: connection.execute(own).one())
        assert 0 < row.expires_at - wall_clock() < 60 * SECOND
