"""Starts, approves or signals a task, refreshes its diff, or gives up its folder."""

from wipline.domain.commands.turn_ends import ReleaseSession
from wipline.domain.core.actors import Role
from wipline.domain.core.command import Command
from wipline.domain.core.ids import AT_ONCE
from wipline.domain.core.refusals import Code, Refusal, invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine import transitions
from wipline.domain.engine.settling import settle_and_get
from wipline.domain.model.acts import ActKind
from wipline.domain.model.jobs import Job
from wipline.domain.model.sessions import LaunchRequest, TurnState
from wipline.domain.model.tasks import IN_PROGRESS, LaunchState, Task
from wipline.domain.model.workflows import Step
from wipline.domain.model.workplaces import Workplace
from wipline.domain.operations import (
    acts,
    admission,
    cards,
    ceilings,
    jobs,
    launches,
    retries,
    reviews,
    sessions,
    turns,
)
from wipline.domain.operations.workplaces import announce


class StartTask(Command[Task], frozen=True):
    """Starts an admitted task's agent. With no launch, it first takes up whatever failed or was stopped."""

    about = Task
    needs = Role.MEMBER
    id: str
    launch: LaunchRequest | None = None

    def run(self, tx: Transaction) -> Task:
        task = tx.get(Task, self.id)
        if task.spent_budget and not task.archived_at:
            launches.check_request(tx, self.launch)
            acts.record(tx, task.id, ActKind.STARTED)
            cards.save(tx, self._go_on(tx, transitions.mark_attended(tx, task)))
            return settle_and_get(tx, [self.id])[0]
        _require_admitted(tx, task)
        if task.blocked_by_ids:
            raise invalid("The task is blocked. Finish what it depends on, or remove the dependency.", "id")
        launches.check_request(tx, self.launch)
        turn = turns.current(tx, task.id)
        if turn and turn.launch_id and turn.state is TurnState.DUE and turn.attempts:
            turns.withdraw(tx, turn)
            task = replace(tx.get(Task, self.id), launch_state=LaunchState.FAILED)
        if self._may_take_up(tx, task) and retries.take_up(tx, task):
            transitions.resume_after_failure(tx, task.id)
            acts.record(tx, task.id, ActKind.STARTED)
        else:
            task = ceilings.under_actor(tx, transitions.mark_attended(tx, task))
            if (started := self._start(tx, task)) != task:
                acts.record(tx, task.id, ActKind.STARTED)
            cards.save(tx, started)
        return settle_and_get(tx, [self.id])[0]

    def _may_take_up(self, tx: Transaction, task: Task) -> bool:
        """Whether a person gave no launch, and no launch, turn or failed action comes first."""
        has_other_work = task.launch_id or task.work in IN_PROGRESS or task.action_failed
        return tx.actor.is_a_person and not (self.launch or has_other_work)

    def _go_on(self, tx: Transaction, task: Task) -> Task:
        """Releases a task that its budget has stopped. It already has a prompt, so it needs no launch."""
        if self.launch:
            task = launches.defer(tx, launches.cancel(tx, task), self.launch, automatic=False)
            task = launches.fire(tx, task) if task.admitted_at else task
        return admission.enter_once_unbarred(tx, replace(task, spent_budget=None))

    def _start(self, tx: Transaction, task: Task) -> Task:
        if task.action_failed:
            if not self.launch:
                return replace(task, action_failed=False, error=None)
            task = transitions.skip_failed_action(tx, task)
        elif task.work in IN_PROGRESS or task.launch_state is LaunchState.READY:
            if self.launch:
                raise invalid(
                    "An agent is already due or at work on this task. Wait for it to end.", "launch"
                )
            return task
        if self.launch or task.launch_state is not LaunchState.FAILED:
            task = launches.defer(
                tx, launches.cancel(tx, task), self.launch or LaunchRequest(), automatic=False
            )
        return launches.fire(tx, replace(task, reminded=False))


class ApproveTask(Command[Task], frozen=True):
    """Approves a task that is barred until then, or else its pending move."""

    about = Task
    needs = Role.MEMBER
    id: str
    version: str | None = None
    """The version of the files that were shown. The approval is for no others."""

    def run(self, tx: Transaction) -> Task:
        task = tx.get(Task, self.id)
        if self.version is not None:
            reviews.require_version(task, self.version)
        if self.version is not None or (task.pending_move and not task.needs_approval):
            reviews.record(tx, task.id, task.diff_id)
        if task.awaits_approval:
            step = None if task.needs_approval or not task.pending_move else task.pending_move.step_id
            target = tx.find(Step, step or "")
            acts.record(tx, task.id, ActKind.APPROVED, target.name if target else None)
        task = transitions.mark_attended(tx, task)
        if tx.actor.is_a_person:
            task = replace(task, ceilings=None)
        if task.needs_approval:
            task = replace(task, needs_approval=False, approval_reason=None)
            task = admission.enter_once_unbarred(tx, task)
        elif task.pending_move:
            task = replace(task, pending_move=replace(task.pending_move, needs_approval=False))
        cards.save(tx, task)
        return settle_and_get(tx, [self.id])[0]


class SignalTask(Command[Task], frozen=True):
    """Says that the work of the task's step is complete."""

    about = Task
    needs = Role.MEMBER
    id: str

    def run(self, tx: Transaction) -> Task:
        task = tx.get(Task, self.id)
        _require_admitted(tx, task)
        turns.require_same_stay(tx, task)
        if task.awaits_signal:
            acts.record(tx, task.id, ActKind.SIGNALLED)
            task = replace(transitions.mark_attended(tx, task), awaits_signal=False)
            if task.work not in IN_PROGRESS and task.launch_state is None:
                task = replace(task, turn_complete_due=True, work=None, error=None)
            cards.save(tx, task)
        return settle_and_get(tx, [self.id])[0]


def _require_admitted(tx: Transaction, task: Task) -> None:
    if task.archived_at:
        raise invalid("The task is archived. Unarchive it first.", "id")
    if task.queued_for_step_id:
        step = tx.get(Step, task.queued_for_step_id)
        raise Refusal(
            Code.TASK_QUEUED, f"The task is queued for {step.name}. Wait until it is admitted.", "id"
        )
    if task.needs_approval:
        raise invalid("The task awaits approval. Approve it first.", "id")


class RefreshDiff(Command[Task], frozen=True):
    """Has a task's diff made again from its folder, which a person may have edited."""

    about = Task
    needs = Role.MEMBER
    id: str

    def run(self, tx: Transaction) -> Task:
        task = tx.get(Task, self.id)
        jobs.refresh_diff(tx, task, AT_ONCE)
        return task


class GiveUpFolder(Command[Task], frozen=True):
    """Lets a task go on without the folder on a host that is not coming back. It deletes no files."""

    about = Task
    id: str

    def run(self, tx: Transaction) -> Task:
        task = tx.get(Task, self.id)
        if (session := sessions.live_session(tx, task)) and session.token_id:
            # If its host is there after all, no agent must go on in a folder that is not on record.
            ReleaseSession(session.id, session.fence).run(tx)
        tx.delete_by_id(Workplace, task.id)
        announce(tx, task.id)
        if (turn := turns.current(tx, task.id)) and turn.state is TurnState.DUE:
            turns.make_due(tx, replace(turn, host_id=None), AT_ONCE)
        if task.action_job_ids and (job := tx.get(Job, task.action_job_ids[0])).due_at is not None:
            jobs.make_due(tx, replace(job, host_id=None), job.due_at)
        return settle_and_get(tx, [task.id])[0]
