"""Carries out a task's next action. Every turn, of a launch or of a message, is reserved here."""

from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine import transitions
from wipline.domain.engine.next_action import NextAction, NextTurn, Situation, next_action
from wipline.domain.engine.situations import has_worked_in_this_step, situation_of
from wipline.domain.model.messages import Origin
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Session, SessionState
from wipline.domain.model.task_state import is_stalled
from wipline.domain.model.tasks import Task, TurnSource, WaitReason, Work
from wipline.domain.model.workflows import Step
from wipline.domain.operations import admission, cards, jobs, launches, message_queues, sessions, turns
from wipline.domain.operations.layout import steps_of

_BEFORE_A_TURN = (NextAction.OPEN_SESSION, NextAction.RUN_TURN_START_ACTIONS)
"""The next action follows these at once, so that no other task takes the profile's free slot in between."""
_AT_REST = (NextAction.REST, NextAction.WAIT)


def advance(tx: Transaction, task_id: str) -> None:
    """Carries out the task's next action. Saving a task marks it for another advance, until it is at rest."""
    while task := tx.find(Task, task_id):
        situation = situation_of(tx, task)
        action = next_action(situation)
        _carry_out(tx, action, situation)
        if action not in _BEFORE_A_TURN:
            _record_wait(tx, tx.get(Task, task_id), action, situation.next_turn.profile)
            _record_stall(tx, tx.get(Task, task_id), situation.step if action in _AT_REST else None)
            return


def _carry_out(tx: Transaction, action: NextAction, situation: Situation) -> None:
    task, step, session, turn, next_turn, _ = situation
    match action:
        case NextAction.RUN_TURN_START_ACTIONS:
            _run_turn_start_actions(tx, task, next_turn)
        case NextAction.RESERVE_TURN:
            _reserve_turn(tx, task, session, next_turn)
        case NextAction.REST:
            _rest(tx, task, session)
        case NextAction.ASK_FOR_APPROVAL:
            cards.save(tx, replace(task, needs_approval=True, approval_reason=next_turn.approval_reason))
        case NextAction.STOP_FOR_BUDGET:
            cards.save(tx, replace(task, spent_budget=next_turn.spent_budget))
        case NextAction.LIFT_BUDGET_STOP:
            cards.save(tx, admission.enter_once_unbarred(tx, replace(task, spent_budget=None)))
        case NextAction.OPEN_SESSION:
            sessions.open_new(tx, task.id, next_turn.profile_id, SessionState.IDLE)
        case NextAction.FIRE_LAUNCH:
            cards.save(tx, launches.fire(tx, replace(task, turn_begun=None)))
        case NextAction.COMPLETE_TURN:
            transitions.complete_turn(tx, task)
        case NextAction.START_ACTION if task.action_job_ids:
            jobs.start_action(tx, task.action_job_ids[0])
        case NextAction.MOVE if task.pending_move:
            transitions.make_move(tx, task, task.pending_move)
        case NextAction.WITHDRAW_TURN if turn:
            turns.withdraw(tx, turn)
        case NextAction.GIVE_UP_SLOT if step:
            _give_up_slot(tx, task, step, session)
        # A wait can be long, and nobody can see the messages that Send Now has claimed.
        case NextAction.WAIT | NextAction.WAIT_FOR_WORKSPACE if task.session_id:
            message_queues.return_claimed(tx, task.session_id)
        case NextAction.WAIT_FOR_PROFILE if (
            session and next_turn.profile and next_turn.profile.paused_because
        ):
            message_queues.return_claimed(tx, session.id)


def _run_turn_start_actions(tx: Transaction, task: Task, turn: NextTurn) -> None:
    is_the_servers = bool(turn.messages) and turn.messages[0].origin in (Origin.SERVER, Origin.WORKFLOW)
    source = TurnSource.LAUNCH if turn.launch else TurnSource.MESSAGE
    task = transitions.run_turn_start_actions(tx, task, source, with_actions=not is_the_servers)
    begun = situation_of(tx, task)
    # Unless the actions give it something to wait for, the task is saved once, with its turn.
    if next_action(begun) is NextAction.RESERVE_TURN:
        _reserve_turn(tx, task, begun.session, begun.next_turn)
    else:
        cards.save(tx, task)


def _reserve_turn(tx: Transaction, task: Task, session: Session | None, turn: NextTurn) -> None:
    if session is None and task.session_id:
        cards.save(tx, task)
        session = sessions.open_new(tx, task.id, turn.profile_id, SessionState.STARTING)
        task = tx.get(Task, task.id)
    session = session or sessions.new_session(tx, task, turn.profile_id, SessionState.STARTING)
    queue, launch = message_queues.of(tx, session.id), turn.launch
    if launch and launch.executor_profile_id not in (None, session.executor_profile_id):
        if session.token_id:
            # A process that is already running is not where this launch asks for.
            session = sessions.release(tx, session.id)
        session = replace(session, executor_profile_id=launch.executor_profile_id)
    if launch and launch.plan_mode:
        task = replace(task, plan_mode=True)
    launch_id = launch.id if launch else None
    turns.reserve(tx, task, session, launch_id, turn.messages, sent_now=bool(queue.claimed))
    if turn.messages:
        left = tuple(each for each in queue.entries if each not in turn.messages)
        message_queues.save(tx, replace(queue, claimed=(), entries=left))


def _rest(tx: Transaction, task: Task, session: Session | None) -> None:
    is_stuck = session is not None and session.state is SessionState.FAILED and task.backlog is not None
    cards.save(tx, replace(task, turn_begun=None, work=Work.FAILED if is_stuck else task.work))
    if session and task.completed_at and session.stay != task.admitted_at:
        sessions.release(tx, session.id)


def _give_up_slot(tx: Transaction, task: Task, step: Step, session: Session | None) -> None:
    queued = cards.save(
        tx, admission.recall(task) if task.is_parked else admission.queue(tx, task, step, step)
    )
    if session and has_worked_in_this_step(session, task):
        # The next stay has no time yet, but it will remember this one as `waited_since`.
        sessions.save(tx, replace(session, stay=queued.queued_at))


def _record_wait(tx: Transaction, task: Task, action: NextAction, profile: AgentProfile | None) -> None:
    reason, profile_id = None, None
    if action is NextAction.WAIT_FOR_WORKSPACE:
        reason = WaitReason.WORKSPACE_PAUSED
    elif action is NextAction.WAIT_FOR_PROFILE and profile:
        reason = WaitReason.PROFILE_PAUSED if profile.paused_because else WaitReason.PROFILE_FULL
        profile_id = profile.id
    if reason:
        since = task.waits_since or tx.stamp()
        cards.save(tx, replace(task, profile_wait=reason, waits_for_profile_id=profile_id, waits_since=since))
    elif task.profile_wait:
        cards.save(tx, replace(task, profile_wait=None, waits_for_profile_id=None, waits_since=None))


def _record_stall(tx: Transaction, task: Task, resting_in: Step | None) -> None:
    """Marks a task that has come to rest in a step as stalled, or clears the mark.

    Only here, so that no event reports a stall for the moment between a turn's end and the move that follows.
    """
    stalled = resting_in is not None and is_stalled(task, resting_in, steps_of(tx, task.workflow_id))
    if stalled != task.stalled:
        cards.save(tx, replace(task, stalled=stalled))
