"""Makes a restored workspace safe to serve, although its original may have gone on after the backup."""

import secrets

import sqlalchemy as sa

from wipline.domain.commands.turn_ends import ReleaseSession
from wipline.domain.commands.workspaces import save_workspace
from wipline.domain.core.command import Command
from wipline.domain.core.events import Topic, events, heads
from wipline.domain.core.ids import DAY, wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import in_workspace
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.jobs import JobKind, jobs
from wipline.domain.model.leases import leases
from wipline.domain.model.listeners import listeners
from wipline.domain.model.sessions import Session, Turn, sessions, turns as turns_table
from wipline.domain.model.sign_outs import EVERY_SIGN_IN, sign_outs
from wipline.domain.model.tasks import Task, tasks
from wipline.domain.operations import actions, cards, restores, turns


def renumber(connection: sa.Connection, workspace_id: str) -> int:
    """Moves the stamps and the whole log clear of every number that was ever issued.

    Answers with the number before the log's first. A cursor from before is then refused. Otherwise one that
    is ahead of the backup would become good again as the log grew, and would skip what came in between.
    """
    own, its_head = events.c.workspace_id == workspace_id, heads.c.id == workspace_id
    last, stamp = connection.execute(sa.select(heads.c.last_event, heads.c.last_stamp).where(its_head)).one()
    connection.execute(heads.update().where(its_head).values(last_stamp=_clear_of(stamp)))
    first = connection.scalar(sa.select(sa.func.min(events.c.number)).where(own)) or last + 1
    start = _clear_of(last)
    shift = sa.literal(start + 1 - first, sa.BigInteger)
    for column, rows in (
        (events.c.number, own),
        (heads.c.last_event, its_head),
        (listeners.c.delivered_up_to, listeners.c.workspace_id == workspace_id),
    ):
        connection.execute(sa.update(column.table).where(rows).values({column: column + shift}))
    return start


def _clear_of(last: int) -> int:
    """Returns where to go on with a count, so as not to meet the original's or another restore's.

    Nothing is counted as often as once a microsecond, so the clock is such a place. A count that a fast
    clock has left ahead has none but by chance, out of so many that two do not meet.
    """
    now = wall_clock()
    return now if now > last else last + DAY + secrets.randbelow(30 * DAY)


def sign_everyone_out(connection: sa.Connection) -> None:
    """Ends every sign-in so far, since the backup lacks the sign-outs that came after it."""
    connection.execute(sign_outs.delete())
    connection.execute(sign_outs.insert().values(id=EVERY_SIGN_IN, ended_at=wall_clock()))


class PauseRestored(Command[None], frozen=True):
    """Pauses a workspace until its owner resumes it, and ends the work that the backup caught under way."""

    workspace_id: str

    def run(self, tx: Transaction) -> None:
        tx.execute(leases.delete().where(in_workspace(self.workspace_id, leases.c.id)))
        # A transcript's cursors are made from these. An ended session counts too, since it can be reopened.
        tx.execute(
            sessions.update().where(in_workspace(self.workspace_id, sessions.c.id)).values(fence=tx.stamp())
        )
        tx.clear_cache()
        if workspace := tx.find(Workspace, self.workspace_id):
            save_workspace(tx, replace(workspace, restore_stamp=tx.stamp()))
            restores.advance_waiters(tx)
            self._end_turns(tx)
            self._end_actions(tx)
        else:
            restores.keep_folders(tx)

    def _end_turns(self, tx: Transaction) -> None:
        own = in_workspace(self.workspace_id, sessions.c.id)
        for held in tx.select(Session, sessions.select().where(own, sessions.c.token_id.is_not(None))):
            ReleaseSession(held.id, held.fence).run(tx)
        # The pause stops only the turns that have not been reserved yet.
        reserved = turns_table.select().where(in_workspace(self.workspace_id, turns_table.c.id))
        for turn in tx.select(Turn, reserved.where(turns_table.c.due_at.is_not(None))):
            turns.withdraw(tx, turn)

    def _end_actions(self, tx: Transaction) -> None:
        with_actions = sa.select(jobs.c.subject_id).where(
            in_workspace(self.workspace_id, jobs.c.id), jobs.c.kind == JobKind.ACTION
        )
        for task in tx.select(Task, tasks.select().where(tasks.c.id.in_(with_actions))):
            cards.mark_for_advance(tx, cards.save(tx, actions.without_progress(task)).id)


class ResumeWorkspace(Command[Workspace], frozen=True):
    """Ends the pause of a restore: its tokens work again, and all that waited goes on."""

    id: str

    def run(self, tx: Transaction) -> Workspace:
        tx.actor.require_owner("resume a workspace")
        workspace = tx.get(Workspace, self.id)
        if not workspace.paused:
            return workspace
        restores.advance_waiters(tx)
        for topic in (Topic.JOBS, Topic.LISTENERS, Topic.WATCHES):
            tx.wake(topic)
        return save_workspace(tx, replace(workspace, restore_stamp=None))
