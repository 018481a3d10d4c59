"""Records what an action tells of its work: a check, a wait, the task's files, a merge, or a send-back."""

import sqlalchemy as sa

from wipline.domain.commands.jobs import fail_action
from wipline.domain.commands.reports import LeaseReport
from wipline.domain.core import limits
from wipline.domain.core.command import Command, T
from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import in_workspace, looked_up
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine import transitions
from wipline.domain.model.acts import ActKind
from wipline.domain.model.checks import OUTPUT_KEPT, Check, CheckOutput
from wipline.domain.model.diffs import Diff
from wipline.domain.model.jobs import Job, JobKind
from wipline.domain.model.messages import Origin
from wipline.domain.model.task_state import is_at_work
from wipline.domain.model.tasks import Task, tasks
from wipline.domain.model.workplaces import Workplace, workplaces
from wipline.domain.operations import acts, cards, diffs, jobs, leases
from wipline.domain.operations.layout import step_of
from wipline.domain.operations.workplaces import announce

SEND_BACKS = 3
"""How many times in a row one action may send a task back."""
CONFLICTS_KEPT = 20
AFTER_A_MERGE = 2 * SECOND
"""The wait before other tasks are compared with a base that has moved, so that merges in a row share one."""


class JobReport(LeaseReport[T], frozen=True):
    """A report from the runner that holds a job's lease."""

    def task(self, tx: Transaction) -> Task:
        return tx.get(Task, tx.get(Job, self.id).subject_id)


class ShowCheck(JobReport[None], frozen=True):
    check: Check
    output: str

    def run(self, tx: Transaction) -> None:
        task = self.task(tx)
        text = limits.cut(self.output[-OUTPUT_KEPT:], OUTPUT_KEPT)
        tx.put(CheckOutput(id=task.id, workspace_id=tx.workspace_id, text=text))
        if task.check == self.check:
            announce(tx, task.id)
        cards.save(tx, replace(task, check=self.check))


class ShowWait(JobReport[None], frozen=True):
    text: str | None

    def run(self, tx: Transaction) -> None:
        text = limits.cut(self.text, limits.ERROR) if self.text else None
        cards.save(tx, replace(self.task(tx), action_wait=text))


class ShowChanges(JobReport[None], frozen=True):
    """Records a diff that was made between turns, and the files that conflict with the base."""

    replaces_version: str | None
    diff: Diff | None
    conflicts: tuple[str, ...]

    def run(self, tx: Transaction) -> None:
        task, is_an_actions = self.task(tx), tx.get(Job, self.id).kind is JobKind.ACTION
        if not is_an_actions and (
            is_at_work(task) or not task.is_open or task.version != self.replaces_version
        ):
            return
        # A queued task may have been approved, and `merge` must find any edit that was made since.
        if is_an_actions or not task.queued_at:
            task = diffs.record(tx, task, self.diff)
        if task.pending_move and task.version != self.replaces_version and (step := step_of(tx, task)):
            # An approval that came during the action was for other files.
            needs_approval = task.pending_move.needs_approval or step.requires_approval
            task = replace(task, pending_move=replace(task.pending_move, needs_approval=needs_approval))
        conflicts = tuple(limits.cut(path, limits.URL) for path in self.conflicts[:CONFLICTS_KEPT])
        cards.save(tx, replace(task, conflicts=conflicts or None))


class SendTaskBack(JobReport[None], frozen=True):
    """Ends an action by giving its text to the task's agent, or fails it if that has not helped."""

    text: str

    def run(self, tx: Transaction) -> None:
        job, task = tx.get(Job, self.id), self.task(tx)
        leases.end(tx, job.id)
        text = limits.cut(
            self.text.strip() or f"The action {job.plugin} sent the task back.", limits.LONG_TEXT
        )
        senders = (*(task.sent_back_by or ()), job.action_key)
        if not task.session_id:
            fail_action(tx, job, f"No agent has worked on the task, so it cannot be sent back. {text}")
        elif senders.count(job.action_key) > SEND_BACKS:
            fail_action(tx, job, f"The task was sent back {SEND_BACKS} times in a row, to no avail. {text}")
        else:
            cards.save(tx, replace(task, sent_back_by=senders))
            acts.record(tx, task.id, ActKind.SENT_BACK, job.plugin)
            transitions.return_to_agent(tx, task.id, text, Origin.WORKFLOW)


class RecordMerge(Command[None], frozen=True):
    """Records that a task's work is in its base, with which other tasks may now conflict."""

    about = Task
    task_id: str
    commit: str

    def run(self, tx: Transaction) -> None:
        commit = limits.check_name(self.commit, field="commit")
        if (task := tx.get(Task, self.task_id)).merged_commit != commit:
            acts.record(tx, task.id, ActKind.MERGED, commit)
        cards.save(tx, replace(task, merged_commit=commit, conflicts=None))
        if not (own := tx.find(Workplace, self.task_id)):
            return
        is_open = sa.and_(tasks.c.completed_at.is_(None), tasks.c.merged_commit.is_(None))
        others = workplaces.select().where(
            in_workspace(tx.workspace_id, workplaces.c.id),
            workplaces.c.repository_id == own.repository_id,
            looked_up(tasks.c.id, (tasks.c.id == workplaces.c.id) & is_open).is_not(None),
        )
        for other in tx.select(Workplace, others):
            jobs.refresh_diff(tx, tx.get(Task, other.id), wall_clock() + AFTER_A_MERGE)
