import asyncio

import asyncpg
import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from support.board import refused, step
from support.statements import statements
from wipline.domain.commands.moves import MoveTask
from wipline.domain.commands.tasks import CreateTask
from wipline.domain.core.actors import OWNER
from wipline.domain.core.ids import id_at
from wipline.domain.core.refusals import Refusal, invalid
from wipline.domain.core.transaction import OutcomeUnknown
from wipline.domain.model.tasks import Task
from wipline.domain.writer import Writer

pytestmark = pytest.mark.usefixtures("servers")

only_on_postgres = pytest.mark.parametrize("cluster", ["postgres"], indirect=True)


class RefusedAtOnce(CreateTask, frozen=True):
    def run(self, tx):
        raise invalid("No.")


class RefusedAfterWriting(CreateTask, frozen=True):
    def run(self, tx):
        super().run(tx)
        tx.flush()
        raise invalid("No.")


class Raises(CreateTask, frozen=True):
    def run(self, tx):
        super().run(tx)
        raise ZeroDivisionError


class BreaksAConstraint(CreateTask, frozen=True):
    def run(self, tx):
        tx.put(replace(super().run(tx).task, queued_at=None))


class CannotBeEncoded(CreateTask, frozen=True):
    def run(self, tx):
        tx.put(replace(super().run(tx).task, title="\ud800"))


def run_together(board, commands, writer=None):
    writer = writer or board.client.installation.writer
    return asyncio.gather(*(writer.run(OWNER, command) for command in commands), return_exceptions=True)


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (RefusedAtOnce, Refusal),
        (RefusedAfterWriting, Refusal),
        (Raises, ZeroDivisionError),
        (BreaksAConstraint, sa.exc.IntegrityError),
        (CannotBeEncoded, UnicodeEncodeError),
    ],
)
async def test_one_bad_command_in_a_batch_of_fifty_costs_the_others_nothing(board, bad, error):
    (review,) = await board.steps(step("Review", limit=2))
    cursor = await board.cursor()

    outcomes = await run_together(
        board, [(bad if n == 20 else CreateTask)(board.workflow_id, str(n)) for n in range(50)]
    )

    assert isinstance(outcomes.pop(20), error)
    assert await board.column(review) == [outcome.task.id for outcome in outcomes]
    assert await board.load(review) == (2, 47)
    assert len(await board.events_since(cursor)) == 49


@only_on_postgres
async def test_a_batch_of_creates_and_a_hand_off_are_each_one_statement(board):
    _, done = await board.steps(step("Review", limit=1), "Done")
    first, second, *_ = await board.create(5)
    await board.move(first, to=done)

    with statements(board.client) as sent:
        await run_together(board, [CreateTask(board.workflow_id, "Task") for _ in range(16)])
        await run_together(board, [MoveTask(str(second), str(done))])

    assert len(sent) == 2


@only_on_postgres
async def test_a_new_row_can_be_changed_after_its_batch_has_sent_it(board):
    await board.steps("Inbox")

    class Renames(CreateTask, frozen=True):
        def run(self, tx):
            task = super().run(tx).task
            tx.flush()
            tx.put(replace(task, title="Second"))

    assert await run_together(board, [Renames(board.workflow_id, "First")]) == [None]
    assert [task.title for task in await board.tasks()] == ["Second"]


async def test_a_turns_reservation_is_one_event_for_its_session_and_one_for_its_task(board):
    _, build = await board.steps("Inbox", step("Build", auto_start=True))
    task, notices = await board.create(), []
    writer = Writer(board.client.installation.database, None, notices.append)

    await writer.run(OWNER, MoveTask(str(task), str(build)))

    moved, opened, reserved = (event.change for event in notices[0].events)
    assert (moved.kind, opened.kind, reserved.kind) == ("TASK_MOVED", "SESSION_CHANGED", "TASK_UPDATED")
    assert opened.session.state == "STARTING" and opened.session.turn_id
    assert (reserved.task.session_id, reserved.task.work) == (opened.session.id, "DUE")


@only_on_postgres
async def test_a_refusal_never_comes_from_what_another_server_has_since_changed(servers, board):
    backlog, review = await board.steps(
        step("Backlog", limit=1), step("Review", limit=1, pull_from="Backlog")
    )
    await board.create(2, into=review)
    with refused("CAPACITY_CONFLICT"):
        await board.create(into=review)

    await board.through(await servers.start()).update_step(backlog, wipLimit=2)

    assert (await board.create(into=review)).queuedForStepId == review


async def test_arrival_order_holds_when_a_servers_clock_is_behind(board):
    (review,) = await board.steps(step("Review", limit=1))
    installation = board.client.installation
    stopped_in_1970 = Writer(installation.database, None, lambda notice: None, clock=lambda: 0)

    arrivals = await board.create(2)
    for creation in await run_together(board, [CreateTask(board.workflow_id, "Late")] * 2, stopped_in_1970):
        arrivals.append(creation.task.id)
    arrivals.append(await board.create())

    assert await board.column(review) == arrivals


@only_on_postgres
async def test_a_commit_whose_connection_is_cut_is_not_run_again(servers, board):
    await board.steps("Inbox")
    other = await asyncpg.connect(servers.settings.database_url)
    await other.execute("BEGIN; SELECT FROM workspace_heads FOR UPDATE")
    outcomes = run_together(board, [CreateTask(board.workflow_id, "Task")] * 2)

    cut_the_blocked = "SELECT pg_terminate_backend(pid, 10000) FROM pg_locks WHERE NOT granted"
    while not await other.fetch(cut_the_blocked):
        pass
    await other.close()

    assert [type(outcome) for outcome in await outcomes] == [OutcomeUnknown] * 2
    assert await board.tasks() == []
    assert await board.create() == (await board.tasks())[0]


@only_on_postgres
async def test_a_server_that_froze_between_preparing_a_statement_and_running_it_loses_the_lock(
    servers, board
):
    await board.steps("Inbox")
    frozen = await asyncpg.connect(servers.settings.database_url)
    await frozen.execute("SET idle_in_transaction_session_timeout = '5s'")
    await frozen.execute("BEGIN; SELECT FROM workspace_heads FOR UPDATE")
    await frozen.prepare("SELECT 1")

    task = await asyncio.wait_for(board.create(), 60)

    assert await board.tasks() == [task]
    frozen.terminate()


@only_on_postgres
async def test_another_programs_frozen_session_is_left_alone(servers, board):
    await board.steps("Inbox")
    theirs, waiter, ours = [await asyncpg.connect(servers.settings.database_url) for _ in range(3)]
    await theirs.execute("CREATE TABLE orders AS SELECT 1 AS number")
    await theirs.execute("BEGIN; SELECT FROM orders FOR UPDATE")
    await theirs.prepare("SELECT 1")
    waiting = asyncio.create_task(waiter.execute("SELECT FROM orders FOR UPDATE"))
    # This one freezes later, so by the time that it is ended the other has been passed over.
    await ours.execute("BEGIN; SELECT FROM workspace_heads FOR UPDATE")
    await ours.prepare("SELECT 1")

    await asyncio.wait_for(board.create(), 60)

    assert await theirs.execute("COMMIT") == "COMMIT"
    await waiting
    for connection in (theirs, waiter, ours):
        connection.terminate()


@only_on_postgres
async def test_a_workspace_does_not_wait_for_another_that_is_locked(servers, board):
    await board.steps("Inbox")
    free = await type(board).new(board.client)
    await free.steps("Inbox")
    other = await asyncpg.connect(servers.settings.database_url)
    await other.execute(f"BEGIN; SELECT FROM workspace_heads WHERE id = '{board.id}' FOR UPDATE")
    blocked = asyncio.create_task(board.create())

    await free.create()

    assert not blocked.done()
    await other.close()
    await blocked


async def test_a_command_can_read_more_rows_than_a_statement_has_parameters(board):
    await board.steps("Inbox")
    task = await board.create()

    class ReadsMany(CreateTask, frozen=True):
        def run(self, tx):
            tx.clear_cache()
            tx.prefetch(Task, [*(id_at(board.id, moment) for moment in range(40_000)), str(task)])
            return tx.get(Task, str(task)).title

    assert await run_together(board, [ReadsMany(board.workflow_id, "")]) == [task.title]
