"""Reads a task's situation: the rows that the choice of its next action depends on."""

from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace
from wipline.domain.engine.next_action import NextTurn, Situation, may_take_a_turn
from wipline.domain.model.messages import Message, Origin
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Launch, Session, SessionState, Turn
from wipline.domain.model.tasks import Backlog, LaunchState, Task, TurnSource
from wipline.domain.model.workflows import Step
from wipline.domain.operations import budgets, ceilings, launches, layout, message_queues, restores, sessions


def situation_of(tx: Transaction, task: Task) -> Situation:
    step, session = layout.step_of(tx, task), sessions.live_session(tx, task)
    turn = tx.get(Turn, session.turn_id) if session and session.turn_id else None
    next_turn = _next_turn(tx, task, step, session) if may_take_a_turn(task) and not turn else NextTurn()
    if task.spent_budget and (task.launch_id or task.backlog):
        profile = tx.find(AgentProfile, task.spent_budget.profile_id)
        next_turn = NextTurn(spent_budget=budgets.spent_under(tx, task, profile))
    return Situation(task, step, session, turn, next_turn, restores.is_paused(tx))


def has_worked_in_this_step(session: Session, task: Task) -> bool:
    return session.stay is not None and session.stay in (task.admitted_at, task.waited_since)


def _next_turn(tx: Transaction, task: Task, step: Step | None, session: Session | None) -> NextTurn:
    launch, messages = _next_prompt(tx, task, session)
    profile_id = _profile_id_for(tx, task, step, session, launch)
    if launch or messages:
        profile = tx.find(AgentProfile, profile_id or "")
        turn = NextTurn(
            launch, messages, profile_id, profile, spent_budget=budgets.spent_under(tx, task, profile)
        )
        if task.ceilings is None:
            return turn
        return replace(
            turn, approval_reason=ceilings.reason_for(tx, task, _prospect_of(task, step, session, turn))
        )
    return NextTurn(profile_id=profile_id, lost_first_prompt=_has_lost_first_prompt(tx, task, step))


def _prospect_of(task: Task, step: Step | None, session: Session | None, turn: NextTurn) -> ceilings.Prospect:
    launch = turn.launch
    chosen_executor_id = launch.executor_profile_id if launch else None
    return ceilings.Prospect(
        step,
        turn.profile,
        executor_id=chosen_executor_id or (session.executor_profile_id if session else None),
        # Until the turn-start actions have run, they may still turn plan mode on.
        may_edit=task.turn_begun is not None and not (task.plan_mode or (launch and launch.plan_mode)),
        is_prompted_by_an_agent=launch.by_agent if launch else turn.messages[0].origin is Origin.AGENT,
    )


def _next_prompt(
    tx: Transaction, task: Task, session: Session | None
) -> tuple[Launch | None, tuple[Message, ...]]:
    """What Send Now has claimed comes first, then a launch, then the head of the message queue."""
    queue = message_queues.of(tx, session.id) if session and task.backlog else None
    if queue and queue.claimed:
        return None, queue.claimed
    if task.launch_state is LaunchState.READY:
        return launches.launch_of(tx, task), ()
    if (
        queue
        and session
        and session.state is not SessionState.FAILED
        and message_queues.auto_run(tx, session.id)
        and task.backlog is not Backlog.EDITING
    ):
        return None, queue.entries[:1]
    return None, ()


def _profile_id_for(
    tx: Transaction, task: Task, step: Step | None, session: Session | None, launch: Launch | None
) -> str | None:
    if launch and launch.agent_profile_id:
        return launch.agent_profile_id
    steps_own = step.agent_profile_id if step else None
    if session and not launch:
        if steps_own and task.entered and not has_worked_in_this_step(session, task):
            return steps_own
        if not task.backlog or tx.find(AgentProfile, session.agent_profile_id or ""):
            return session.agent_profile_id
    return steps_own or tx.get(Workspace, tx.workspace_id).default_agent_profile_id


def _has_lost_first_prompt(tx: Transaction, task: Task, step: Step | None) -> bool:
    if not (task.turn_begun is TurnSource.MESSAGE and step and step.starts_an_agent):
        return False
    if task.backlog and task.worked_in_step_id == step.id:
        # It has come back with a message that waits for Auto-run, and its agent has had the task's prompt.
        return False
    turn_stays = {turn.stay for turn in tx.select_by(Turn, "task_id", task.id)}
    launch_stays = {launch.stay for launch in tx.select_by(Launch, "task_id", task.id)}
    return task.admitted_at not in turn_stays | launch_stays
