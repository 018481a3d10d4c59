"""Makes a restored workspace safe to serve, although its original may have gone on after the backup."""

import sqlalchemy as sa

from wipline.domain.commands.turn_ends import ReleaseSession
from wipline.domain.core.command import Command
from wipline.domain.core.events import EventKind, events, heads
from wipline.domain.core.ids import wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import in_workspace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.jobs import JobKind, jobs
from wipline.domain.model.leases import leases
from wipline.domain.model.listeners import listeners
from wipline.domain.model.profiles import AgentProfile, ProfileChange
from wipline.domain.model.sessions import Session, SessionState, Turn, sessions, turns as turns_table
from wipline.domain.model.sign_outs import EVERY_SIGN_IN, sign_outs
from wipline.domain.operations import turns

PAUSED_BECAUSE = (
    "The board was restored from a backup, and its waiting work may have run since. Check it, then resume."
)
FENCES_SKIPPED = 10_000
"""How far fences jump: more leases than a session takes, so no transcript's cursor is issued twice."""


def renumber_log(connection: sa.Connection, workspace_id: str) -> int:
    """Moves the whole log past every number that was ever issued. Answers with the one before its first.

    A cursor from before is then too old, and is refused. Otherwise one that is ahead of the backup would
    become good again as the log grew, and would skip what came in between. No log has grown by an event
    a microsecond, so the clock is such a number, however many times this or any backup has been restored.
    """
    own = events.c.workspace_id == workspace_id
    last = connection.execute(sa.select(heads.c.last_event).where(heads.c.id == workspace_id)).scalar_one()
    first = connection.scalar(sa.select(sa.func.min(events.c.number)).where(own)) or last + 1
    start = max(wall_clock(), last + 1)
    shift = sa.literal(start + 1 - first, sa.BigInteger)
    for column, rows in (
        (events.c.number, own),
        (heads.c.last_event, heads.c.id == workspace_id),
        (listeners.c.delivered_up_to, listeners.c.workspace_id == workspace_id),
    ):
        connection.execute(sa.update(column.table).where(rows).values({column: column + shift}))
    return start


def sign_everyone_out(connection: sa.Connection) -> None:
    """Ends every sign-in so far, since the backup lacks the sign-outs that came after it."""
    connection.execute(sign_outs.delete())
    connection.execute(sign_outs.insert().values(id=EVERY_SIGN_IN, ended_at=wall_clock()))


class HoldAgents(Command[int], frozen=True):
    """Pauses every profile and ends every lease, so that no prompt goes out until a person says so.

    Answers with the number of profiles.
    """

    workspace_id: str

    def run(self, tx: Transaction) -> int:
        own_sessions = in_workspace(self.workspace_id, sessions.c.id)
        live = sessions.update().where(own_sessions, sessions.c.state != SessionState.ENDED)
        tx.execute(live.values(fence=sessions.c.fence + FENCES_SKIPPED))
        timers = jobs.delete().where(in_workspace(self.workspace_id, jobs.c.id))
        tx.execute(timers.where(jobs.c.kind == JobKind.RESUME_PROFILE))
        profiles = tx.select_by(AgentProfile, "workspace_id", self.workspace_id)
        for profile in profiles:
            paused = tx.put(replace(profile, paused_because=PAUSED_BECAUSE, resumes_at=None))
            tx.record(ProfileChange(kind=EventKind.PROFILE_CHANGED, agent_profile=paused))
        for held in tx.select(
            Session, sessions.select().where(own_sessions, sessions.c.token_id.is_not(None))
        ):
            ReleaseSession(held.id, held.fence).run(tx)
        tx.execute(leases.delete().where(in_workspace(self.workspace_id, leases.c.id)))
        # A pause stops only the turns that have not been reserved yet.
        reserved = turns_table.select().where(in_workspace(self.workspace_id, turns_table.c.id))
        for turn in tx.select(Turn, reserved.where(turns_table.c.due_at.is_not(None))):
            turns.withdraw(tx, turn)
        return len(profiles)
