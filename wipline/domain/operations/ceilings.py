"""Keeps a task that an agent made or steered from getting more rights than that agent had.

The task remembers each such agent as a `Ceiling`. It is held against them when it arrives at a step, and
again before each turn, so the route by which it got there does not matter.
"""

from typing import NamedTuple

from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model import rights
from wipline.domain.model.profiles import AgentProfile, BoardAccess
from wipline.domain.model.sessions import Session
from wipline.domain.model.tasks import ApprovalReason, Ceiling, LaunchState, Source, Task, TurnSource
from wipline.domain.model.workflows import Step
from wipline.domain.model.workplaces import Workplace
from wipline.domain.operations import launches, sessions, workplaces
from wipline.domain.operations.layout import steps_of


class Prospect(NamedTuple):
    """Where a task is about to be, and the turn that it would take there."""

    step: Step | None
    profile: AgentProfile | None
    executor_id: str | None = None
    """The executor that a launch chose in place of the profile's."""
    may_edit: bool = False
    is_prompted_by_an_agent: bool = False


def under_actor(tx: Transaction, task: Task) -> Task:
    """Returns the task with the actor's rights among its ceilings, if the actor is an agent."""
    if tx.actor.task_id is None:
        return task
    own = tx.get(Task, tx.actor.task_id)
    session = tx.get(Session, str(own.session_id))
    ceiling = Ceiling(
        profile_id=str(session.agent_profile_id),
        executor_profile_id=session.executor_profile_id,
        workflow_id=own.workflow_id,
        step_id=own.step_id,
        # Its own plan mode is for the workflow to end.
        plan_mode=own.plan_mode and own.id != task.id,
        is_from_another_repository=code_of(tx, task) not in (None, code_of(tx, own)),
    )
    return replace(task, ceilings=tuple(dict.fromkeys((*(task.ceilings or ()), ceiling))))


def code_of(tx: Transaction, task: Task) -> Source | None:
    """Returns the repository and the base that the task works on, in a form that can be compared."""
    if task.source is None:
        return None
    workplace = tx.find(Workplace, task.id) if task.session_id else None
    repository_id = task.source.repository_id or (workplace.repository_id if workplace else None)
    name = task.source.repository_name
    if repository_id is None and name and (repository := workplaces.named(tx, name)):
        repository_id = repository.id
    return Source(repository_id, None if repository_id else name, task.source.base_branch)


def moved_by_a_person(task: Task, step: Step) -> Task:
    """Returns the task with the gates before this step as passed. Its profile must still be no wider."""
    if task.ceilings is None:
        return task
    moved = (
        replace(each, workflow_id=step.workflow_id, step_id=step.id, plan_mode=False)
        for each in task.ceilings
    )
    return replace(task, ceilings=tuple(dict.fromkeys(moved)))


def screen(tx: Transaction, task: Task, step: Step) -> Task:
    """Returns a task that is arriving at the step, barred exactly if it would be above a ceiling there."""
    if task.ceilings is None or (task.needs_approval and task.approval_reason is None):
        return task
    reason = reason_at(tx, task, step)
    return replace(task, needs_approval=reason is not None, approval_reason=reason)


def reason_at(tx: Transaction, task: Task, step: Step) -> ApprovalReason | None:
    """Says why the task would need approval in this step, with the agent that would start there."""
    return reason_for(tx, task, _start_in(tx, task, step) if step.starts_an_agent else Prospect(step, None))


def reason_for(tx: Transaction, task: Task, prospect: Prospect) -> ApprovalReason | None:
    """Says what the task would get above one of its ceilings."""
    return next(filter(None, (_excess(tx, each, prospect) for each in task.ceilings or ())), None)


def _start_in(tx: Transaction, task: Task, step: Step) -> Prospect:
    """Returns the first turn of a task that is arriving. Its launch or its session may choose the agent."""
    session = sessions.live_session(tx, task)
    launch = launches.launch_of(tx, task) if task.launch_state is LaunchState.DEFERRED else None
    profile_id = (
        (launch.agent_profile_id if launch else None)
        or step.agent_profile_id
        or (session.agent_profile_id if session and task.turn_begun is TurnSource.MESSAGE else None)
        or tx.get(Workspace, tx.workspace_id).default_agent_profile_id
    )
    executor_id = (launch.executor_profile_id if launch else None) or (
        session.executor_profile_id if session and session.agent_profile_id == profile_id else None
    )
    return Prospect(step, tx.find(AgentProfile, profile_id or ""), executor_id)


def _excess(tx: Transaction, ceiling: Ceiling, prospect: Prospect) -> ApprovalReason | None:
    step, profile = prospect.step, prospect.profile
    agents_profile = tx.find(AgentProfile, ceiling.profile_id)
    if step and rights.is_beyond_a_gate(step, steps_of(tx, step.workflow_id), ceiling.step_id):
        return ApprovalReason.BEYOND_A_GATE
    if profile and (
        agents_profile is None
        or rights.is_wider(
            _run_by(profile, prospect.executor_id), _run_by(agents_profile, ceiling.executor_profile_id)
        )
    ):
        return ApprovalReason.WIDER_PROFILE
    if ceiling.is_from_another_repository:
        return ApprovalReason.OTHER_REPOSITORY
    has_the_workspace = agents_profile and agents_profile.board_access is BoardAccess.WORKSPACE
    if step and step.workflow_id != ceiling.workflow_id and not has_the_workspace:
        return ApprovalReason.OTHER_WORKFLOW
    if prospect.is_prompted_by_an_agent and rights.escapes_a_limit(
        step, tx.find(Step, ceiling.step_id or "")
    ):
        return ApprovalReason.OUTSIDE_A_LIMIT
    return ApprovalReason.OUT_OF_PLAN_MODE if ceiling.plan_mode and prospect.may_edit else None


def _run_by(profile: AgentProfile, executor_id: str | None) -> AgentProfile:
    return replace(profile, executor_profile_id=executor_id or profile.executor_profile_id)
