"""Claims jobs for a runner, and records how they ended."""

import msgspec

from wipline.domain.commands.intake import item_of
from wipline.domain.commands.profiles import ResumeProfile
from wipline.domain.commands.reports import LeaseReport
from wipline.domain.commands.task_trees import ArchiveTask
from wipline.domain.core import limits, texts
from wipline.domain.core.command import Command
from wipline.domain.core.events import Topic
from wipline.domain.core.ids import AT_ONCE, SECOND, Micros, wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine import transitions
from wipline.domain.model.jobs import HARMLESS_TIMERS, TRIES, Job, JobKind, next_try_at
from wipline.domain.model.leases import LeaseKey
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Session
from wipline.domain.model.task_state import Phase, is_at_work, phase_of
from wipline.domain.model.tasks import Task
from wipline.domain.model.watches import Connection, Watch
from wipline.domain.model.workflows import Step
from wipline.domain.model.workplaces import ExecutorProfile, Workplace, WorkplaceSpec
from wipline.domain.operations import actions, cards, jobs, leases, message_edits, restores, sessions
from wipline.domain.operations.workplaces import announce, spec_of


class JobClaim(msgspec.Struct, frozen=True):
    """All that a runner needs for one try of a job."""

    job: Job
    lease: LeaseKey
    spec: WorkplaceSpec
    task: Task | None
    profile: AgentProfile | None
    executor: ExecutorProfile | None
    description: str
    result: str | None
    item_id: str | None
    connections: list[Connection]
    """The workspace's connections, with those of the task's watch and repository first."""


class ClaimJob(Command[JobClaim | None], frozen=True):
    """Leases a due job to a runner. Answers None if it is not due, is taken, or needs no runner.

    A timer needs none, so claiming it fires it.
    """

    about = Job
    id: str
    due_by: Micros
    lease_length: Micros

    def run(self, tx: Transaction) -> JobClaim | None:
        job = tx.get(Job, self.id)
        if job.due_at is None or job.due_at > self.due_by or leases.is_held(tx, job.id):
            return None
        if job.kind not in HARMLESS_TIMERS:
            restores.require_resumed(tx)
        task = tx.find(Task, job.subject_id)
        if not _needs_a_runner(job, task):
            tx.delete(job)
            _fire_timer(tx, job, task)
            return None
        if job.attempts >= TRIES:
            _finish(tx, job, "Its server stopped while it was running.")
            return None
        spec, seen = spec_of(tx, tx.find(Workplace, job.subject_id)), item_of(tx, task) if task else None
        watch = tx.find(Watch, seen.watch_id) if seen else None
        own = [user.connection_id for user in (watch, spec.repository) if user]
        connections = tx.select_by(Connection, "workspace_id", tx.workspace_id) if job.plugin else []
        session = tx.find(Session, task.session_id or "") if task else None
        profile, executor_id = sessions.profile_and_executor_id(tx, session) if session else (None, None)
        return JobClaim(
            profile=profile,
            executor=tx.find(ExecutorProfile, executor_id or ""),
            job=tx.put(replace(job, attempts=job.attempts + 1)),
            lease=leases.take(tx, job.id, self.lease_length),
            spec=spec,
            item_id=seen.external_id if seen else None,
            connections=sorted(connections, key=lambda connection: connection.id not in own),
            task=task,
            description=texts.read(tx, task.short_description, task.long_description_id) if task else "",
            result=texts.read(tx, "", task.result_id) if task and task.result_id else None,
        )


class ReleaseJob(LeaseReport[None], frozen=True):
    """Gives a job back because its runner is stopping. That does not count as a try."""

    def run(self, tx: Transaction) -> None:
        job = tx.get(Job, self.id)
        leases.end(tx, job.id)
        jobs.make_due(tx, replace(job, attempts=max(job.attempts - 1, 0)), AT_ONCE)


class FinishJob(LeaseReport[None], frozen=True):
    """Records how a try of a job ended. A failed action is due again later, until it has had its tries."""

    error: str | None
    back_off: Micros
    retry_after: Micros = 0
    is_final: bool = False

    def run(self, tx: Transaction) -> None:
        job = tx.get(Job, self.id)
        leases.end(tx, job.id)
        if self.error and job.kind is JobKind.ACTION and job.attempts < TRIES and not self.is_final:
            cards.save(tx, actions.without_progress(tx.get(Task, job.subject_id)))
            asked_for = wall_clock() + self.retry_after
            jobs.make_due(tx, job, max(next_try_at(job.attempts, self.back_off), asked_for))
        else:
            _finish(tx, job, self.error)


def _needs_a_runner(job: Job, task: Task | None) -> bool:
    if job.kind is JobKind.REFRESH_DIFF:
        return task is not None and task.is_open and not is_at_work(task)
    if job.kind is JobKind.CLEAN_UP:
        return task is None or task.archived_at is not None
    return job.kind is JobKind.ACTION


def _fire_timer(tx: Transaction, job: Job, task: Task | None) -> None:
    if job.kind is JobKind.REFRESH_DIFF and task:
        jobs.keep_diff_fresh(tx, task)
        if is_at_work(task) and not task.check:
            # No check may follow to compare it with its base, so the look is only put off.
            jobs.refresh_diff(tx, task, wall_clock() + jobs.SOONEST_REFRESH)
    if job.kind is JobKind.RESUME_PROFILE and tx.find(AgentProfile, job.subject_id):
        ResumeProfile(job.subject_id).run(tx)
    if job.kind is JobKind.EXPIRE_EDITS and task and task.session_id and job.due_at:
        message_edits.expire(tx, task.session_id, job.due_at)
    if job.kind is JobKind.ARCHIVE and task and task.step_id and task.admitted_at == job.stay:
        seconds = tx.get(Step, task.step_id).archive_after_seconds
        if seconds and (phase_of(task) is not Phase.IDLE or task.is_barred):
            jobs.make_due(tx, job, wall_clock() + seconds * SECOND)
        elif seconds:
            ArchiveTask(task.id).run(tx)


def _finish(tx: Transaction, job: Job, error: str | None) -> None:
    if job.kind is JobKind.CLEAN_UP:
        tx.delete(job)
        if workplace := tx.find(Workplace, job.subject_id):
            kept = replace(workplace, kept_because=error and limits.cut(error, limits.ERROR))
            tx.put(kept) if error else tx.delete(workplace)
            announce(tx, workplace.id)
    elif job.kind is JobKind.REFRESH_DIFF:
        # One that has had no try was asked for while this one ran.
        if job.attempts:
            tx.delete(job)
            _fire_timer(tx, job, tx.find(Task, job.subject_id))
        else:
            tx.wake(Topic.JOBS)
    elif error:
        fail_action(tx, job, error)
    else:
        tx.delete(job)
        task = _after(job, tx.get(Task, job.subject_id))
        left = tuple(other for other in task.action_job_ids or () if other != job.id)
        jobs.keep_diff_fresh(tx, cards.save(tx, replace(task, action_job_ids=left or None)))
        if task.conflicts and not task.check:
            # The look that its last turn asked for gave way to this action, and no check makes up for it.
            jobs.refresh_diff(tx, task, AT_ONCE)


def fail_action(tx: Transaction, job: Job, error: str) -> None:
    """Leaves an action for a person to try again, and fails its task."""
    tx.put(replace(job, due_at=None))
    task = cards.save(tx, replace(_after(job, tx.get(Task, job.subject_id)), action_failed=True))
    jobs.keep_diff_fresh(tx, task)
    transitions.fail(tx, job.subject_id, f"{job.plugin}: {limits.cut(error, limits.ERROR)}")


def _after(job: Job, task: Task) -> Task:
    """Returns the task once this action has ended, which also ends its run of send-backs."""
    others = tuple(key for key in task.sent_back_by or () if key != job.action_key)
    return replace(actions.without_progress(task), sent_back_by=others or None)
