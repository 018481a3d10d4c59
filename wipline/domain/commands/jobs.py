"""A runner's claim of a job, and its report. A timer needs no runner's work, so claiming it does it."""

import msgspec

from wipline.domain.commands.intake import item_of
from wipline.domain.commands.profiles import ResumeProfile
from wipline.domain.commands.task_trees import ArchiveTask
from wipline.domain.core import limits, texts
from wipline.domain.core.command import Command
from wipline.domain.core.ids import AT_ONCE, SECOND, Micros, wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine import transitions
from wipline.domain.model import placement
from wipline.domain.model.jobs import TRIES, Job, JobKind, next_try_at
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.tasks import Task
from wipline.domain.model.watches import Connection, Watch
from wipline.domain.model.workflows import Step
from wipline.domain.model.workplaces import Workplace, WorkplaceSpec
from wipline.domain.operations import cards, jobs
from wipline.domain.operations.workplaces import announce, spec_of


class JobClaim(msgspec.Struct, frozen=True):
    job: Job
    spec: WorkplaceSpec
    task: Task | None
    description: str
    result: str | None
    item_id: str | None
    connections: list[Connection]
    """The workspace's, with those of the task's watch and repository first."""


class ClaimJob(Command[JobClaim | None], frozen=True):
    about = Job
    id: str
    due_by: Micros
    lease: Micros

    def run(self, tx: Transaction) -> JobClaim | None:
        job = tx.get(Job, self.id)
        if job.due_at is None or job.due_at > self.due_by:
            return None
        task = tx.find(Task, job.subject_id)
        is_back_on_the_board = task is not None and not task.archived_at
        if job.kind is not JobKind.ACTION and (job.kind is not JobKind.CLEAN_UP or is_back_on_the_board):
            tx.delete(job)
            _fire_timer(tx, job, task)
            return None
        if job.attempts >= TRIES:
            _finish(tx, job, "Its server stopped while it was running.")
            return None
        job = replace(job, attempts=job.attempts + 1, fence=tx.now())
        spec, seen = spec_of(tx, tx.find(Workplace, job.subject_id)), item_of(tx, task) if task else None
        watch = tx.find(Watch, seen.watch_id) if seen else None
        own = [user.connection_id for user in (watch, spec.repository) if user]
        connections = tx.select_by(Connection, "workspace_id", tx.workspace_id) if job.plugin else []
        return JobClaim(
            job=jobs.make_due(tx, job, wall_clock() + self.lease),
            spec=spec,
            item_id=seen.external_id if seen else None,
            connections=sorted(connections, key=lambda connection: connection.id not in own),
            task=task,
            description=texts.read(tx, task.short_description, task.long_description_id) if task else "",
            result=texts.read(tx, "", task.result_id) if task and task.result_id else None,
        )


class KeepJob(Command[bool], frozen=True):
    """Answers False if the job is no longer this runner's."""

    about = Job
    id: str
    fence: int
    lease: Micros

    def run(self, tx: Transaction) -> bool:
        job = tx.get(Job, self.id)
        if job.fence == self.fence:
            tx.put(replace(job, due_at=wall_clock() + self.lease))
        return job.fence == self.fence


class ReleaseJob(Command[None], frozen=True):
    """Its runner is stopping, which was no fault of the job's."""

    about = Job
    id: str
    fence: int

    def run(self, tx: Transaction) -> None:
        job = tx.get(Job, self.id)
        if job.fence == self.fence:
            jobs.make_due(tx, replace(job, fence=0, attempts=job.attempts - 1), AT_ONCE)


class FinishJob(Command[None], frozen=True):
    about = Job
    id: str
    fence: int
    error: str | None
    back_off: Micros
    retry_after: Micros = 0

    def run(self, tx: Transaction) -> None:
        job = tx.get(Job, self.id)
        if job.fence != self.fence:
            return
        job = replace(job, fence=0)
        if self.error and job.kind is JobKind.ACTION and job.attempts < TRIES:
            asked_for = wall_clock() + self.retry_after
            jobs.make_due(tx, job, max(next_try_at(job.attempts, self.back_off), asked_for))
        else:
            _finish(tx, job, self.error and limits.cut(self.error, limits.ERROR))


def _fire_timer(tx: Transaction, job: Job, task: Task | None) -> None:
    if job.kind is JobKind.RESUME_PROFILE and tx.find(AgentProfile, job.subject_id):
        ResumeProfile(job.subject_id).run(tx)
    if job.kind is JobKind.ARCHIVE and task and task.step_id and task.admitted_at == job.stay:
        seconds = tx.get(Step, task.step_id).archive_after_seconds
        if seconds and (placement.has_unfinished_work(task) or task.is_barred):
            jobs.make_due(tx, job, wall_clock() + seconds * SECOND)
        elif seconds:
            ArchiveTask(task.id).run(tx)


def _finish(tx: Transaction, job: Job, error: str | None) -> None:
    if job.kind is JobKind.CLEAN_UP:
        tx.delete(job)
        if workplace := tx.find(Workplace, job.subject_id):
            tx.put(replace(workplace, kept_because=error)) if error else tx.delete(workplace)
            announce(tx, workplace.id)
    elif error:
        tx.put(replace(job, due_at=None, fence=0))
        cards.change(tx, job.subject_id, action_failed=True)
        transitions.fail(tx, job.subject_id, f"{job.plugin}: {error}")
    else:
        tx.delete(job)
        left = tuple(other for other in tx.get(Task, job.subject_id).action_job_ids or () if other != job.id)
        cards.change(tx, job.subject_id, action_job_ids=left or None)
