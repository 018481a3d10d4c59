"""Corrects the timers that were set by a clock that was fast."""

import sqlalchemy as sa

from wipline.domain.core.command import Command
from wipline.domain.core.events import Topic
from wipline.domain.core.ids import CLOCK_TOLERANCE, DAY, SECOND, Micros
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import in_workspace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.budgets import DAY_IS_SPENT
from wipline.domain.model.jobs import Job, JobKind, jobs as jobs_table
from wipline.domain.model.listeners import listeners
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import turns
from wipline.domain.model.tasks import Task
from wipline.domain.model.watches import watches
from wipline.domain.model.workflows import Step, workflows
from wipline.domain.operations import jobs, profiles


class CorrectTimers(Command[Micros], frozen=True):
    """Brings the workspace's timers forward by as much as the clock has gone back, and answers with that.

    So each has as long to run as it had at the last commit. What has already happened keeps its date.
    """

    workspace_id: str

    def run(self, tx: Transaction) -> Micros:
        now = tx.now()
        if (error := tx.latest_time - now) < CLOCK_TOLERANCE:
            return 0
        tx.latest_time = now
        for due_at, rows in (
            (jobs_table.c.due_at, jobs_table.c.kind != JobKind.ARCHIVE),
            (turns.c.due_at, sa.true()),
            (listeners.c.due_at, sa.true()),
            (watches.c.next_poll_at, sa.true()),
        ):
            earlier = due_at - sa.literal(error, sa.BigInteger)
            _set_if_ahead(tx, due_at, now, sa.case((earlier > now, earlier), else_=now), rows)
        _set_if_ahead(tx, workflows.c.created_at, now, now, sa.true())
        tx.clear_cache()
        _correct_archiving(tx, now)
        for profile in tx.select_by(AgentProfile, "workspace_id", self.workspace_id):
            _correct_profile(tx, profile, now, error)
        for topic in (Topic.JOBS, Topic.TURNS, Topic.LISTENERS, Topic.WATCHES):
            tx.wake(topic)
        return error


def _set_if_ahead(
    tx: Transaction, column: sa.Column[int], now: Micros, value: object, rows: sa.ColumnElement[bool]
) -> None:
    own = in_workspace(tx.workspace_id, column.table.c.id)
    tx.execute(sa.update(column.table).where(own, column > now, rows).values({column: value}))


def _correct_archiving(tx: Transaction, now: Micros) -> None:
    """Cuts each timer that archives a task to its step's full length. None may fire early."""
    are_ahead = (jobs_table.c.kind == JobKind.ARCHIVE) & (jobs_table.c.due_at > now)
    timers = tx.select(
        Job, jobs_table.select().where(in_workspace(tx.workspace_id, jobs_table.c.id), are_ahead)
    )
    tx.prefetch(Task, [timer.subject_id for timer in timers])
    for timer in timers:
        task = tx.find(Task, timer.subject_id)
        if task and task.step_id and timer.due_at:
            latest = now + (tx.get(Step, task.step_id).archive_after_seconds or 0) * SECOND
            if timer.due_at > latest:
                jobs.make_due(tx, timer, latest)


def _correct_profile(tx: Transaction, profile: AgentProfile, now: Micros, error: Micros) -> None:
    today = now // DAY
    if profile.daily_tally and profile.daily_tally.day > today:
        profile = tx.put(replace(profile, daily_tally=replace(profile.daily_tally, day=today)))
    if profile.resumes_at:
        is_for_the_day = profile.paused_because == DAY_IS_SPENT
        resumes_at = (today + 1) * DAY if is_for_the_day else max(now, profile.resumes_at - error)
        jobs.resume_profile(tx, profile.id, resumes_at)
        profiles.publish(tx, replace(profile, resumes_at=resumes_at))
