"""Writes jobs, and makes them due."""

from typing import Any

from wipline.domain.core.events import Topic
from wipline.domain.core.ids import AT_ONCE, SECOND, Micros, wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.jobs import Job, JobKind
from wipline.domain.model.tasks import Task
from wipline.domain.model.workflows import Action, Step
from wipline.domain.model.workplaces import Workplace
from wipline.domain.operations import leases

SOONEST_REFRESH = 20 * SECOND
LATEST_REFRESH = 15 * 60 * SECOND


def plugin_action(tx: Transaction, task_id: str, action: Action) -> Job:
    """Writes the job for a plugin's action. It is not due until `start_action` is called."""
    fields = {"plugin": action.plugin, "settings": action.settings}
    return tx.put(
        Job(id=tx.new_id(), workspace_id=tx.workspace_id, kind=JobKind.ACTION, subject_id=task_id, **fields)
    )


def start_action(tx: Transaction, job_id: str) -> None:
    job = tx.get(Job, job_id)
    if job.due_at is None:
        workplace = tx.find(Workplace, job.subject_id)
        make_due(
            tx, replace(job, attempts=0, host_id=workplace.pinned_host_id if workplace else None), AT_ONCE
        )


def archive_later(tx: Transaction, task_id: str, stay: Micros, step: Step) -> None:
    """Sets the timer that archives a task, if its step has one."""
    if step.archive_after_seconds:
        due_at = min(stay, tx.now()) + step.archive_after_seconds * SECOND
        _only_one(tx, JobKind.ARCHIVE, task_id, due_at, stay=stay)


def clean_up(tx: Transaction, task_id: str) -> None:
    """Writes the job that removes a task's workplace, if it has one."""
    if workplace := tx.find(Workplace, task_id):
        if workplace.kept_because:
            tx.put(replace(workplace, kept_because=None))
        leases.revoke(tx, _only_one(tx, JobKind.CLEAN_UP, task_id, AT_ONCE, host_id=workplace.host_id).id)


def cancel_clean_up(tx: Transaction, task_id: str) -> None:
    job_id = _only_id(tx, JobKind.CLEAN_UP, task_id)
    leases.revoke(tx, job_id)
    tx.delete_by_id(Job, job_id)


def refresh_diff(tx: Transaction, task: Task, due_at: Micros) -> None:
    """Writes the job that makes a task's diff again, if it has a repository and its work is still open."""
    workplace = tx.find(Workplace, task.id) if task.is_open else None
    if workplace and workplace.branch:
        _only_one(tx, JobKind.REFRESH_DIFF, task.id, due_at, host_id=workplace.host_id)


def keep_diff_fresh(tx: Transaction, task: Task) -> None:
    """Sets the next look at a checked task's folder and base, which a person can change at any time.

    The looks grow rarer the longer the task has waited.
    """
    if task.check:
        waited = wall_clock() - (task.admitted_at or task.queued_at or 0)
        refresh_diff(tx, task, wall_clock() + min(max(waited // 4, SOONEST_REFRESH), LATEST_REFRESH))


def resume_profile(tx: Transaction, profile_id: str, due_at: Micros) -> None:
    _only_one(tx, JobKind.RESUME_PROFILE, profile_id, due_at)


def expire_edits(tx: Transaction, task_id: str, due_at: Micros) -> None:
    _only_one(tx, JobKind.EXPIRE_EDITS, task_id, due_at)


def cancel_resume(tx: Transaction, profile_id: str) -> None:
    tx.delete_by_id(Job, _only_id(tx, JobKind.RESUME_PROFILE, profile_id))


def make_due(tx: Transaction, job: Job, due_at: Micros) -> Job:
    """Saves the job with the time from which it may run, and wakes the runners."""
    tx.wake(Topic.JOBS)
    return tx.put(replace(job, due_at=due_at))


def _only_one(tx: Transaction, kind: JobKind, subject_id: str, due_at: Micros, **fields: Any) -> Job:
    """Writes a job in place of any earlier one of its kind for the same subject."""
    job_id = _only_id(tx, kind, subject_id)
    job = Job(id=job_id, workspace_id=tx.workspace_id, kind=kind, subject_id=subject_id, **fields)
    return make_due(tx, job, due_at)


def _only_id(tx: Transaction, kind: JobKind, subject_id: str) -> str:
    return tx.derived_id("job", kind, subject_id)
