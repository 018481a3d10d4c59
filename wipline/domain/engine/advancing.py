"""Decides a task's next step. Every turn, of a launch or of a message, is reserved here and nowhere else."""

from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace
from wipline.domain.engine import transitions
from wipline.domain.model import placement
from wipline.domain.model.messages import Message, Origin
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Launch, Session, SessionState, Turn
from wipline.domain.model.tasks import LaunchState, Task, TurnSource, WaitReason, Work
from wipline.domain.model.workflows import Step
from wipline.domain.operations import admission, cards, jobs, launches, queues, sessions, turns


def advance(tx: Transaction, task_id: str) -> None:
    """Takes one step. Whatever changes the task brings it back here, until there is nothing more to do."""
    if task := tx.find(Task, task_id):
        _wait_for(tx, task_id, _take_a_step(tx, task))


def advance_before_waiters(tx: Transaction, task_id: str) -> None:
    """For Send Now: settling would give the stopped turn's place under the cap to the profile's waiters."""
    advance(tx, task_id)


def _take_a_step(tx: Transaction, task: Task) -> AgentProfile | None:
    """Answers with the profile that the task has to wait for, if that is what stops it."""
    if task.archived_at:
        return None
    if turn := turns.current(tx, task.id):
        if _is_overtaken(turn, task):
            turns.withdraw(tx, turn)
    elif (
        task.blocked_by_ids
        and (step := transitions.step_of(tx, task))
        and placement.must_give_up_slot(step, task)
    ):
        _stand_aside(tx, task, step)
    elif task.turn_complete_due and (task.blocked_by_ids or task.queued_at):
        # What follows its turn waits with it, or it would move on without what it depends on.
        _return_claimed_messages(tx, task)
    elif task.turn_complete_due and not task.backlog and task.launch_state is not LaunchState.READY:
        transitions.complete_turn(tx, task)
    elif task.action_job_ids and not task.action_failed:
        jobs.start_action(tx, task.action_job_ids[0])
    elif task.pending_move and transitions.can_move(task):
        transitions.make_move(tx, task, task.pending_move)
    elif task.admitted_at and not (task.is_barred or task.loop_guarded or task.action_failed):
        return _take_a_turn(tx, task)
    else:
        _return_claimed_messages(tx, task)
    return None


def _stand_aside(tx: Transaction, task: Task, step: Step) -> None:
    queued = cards.save(tx, admission.stand_aside(tx, task, step))
    if (session := sessions.live_session(tx, task)) and _has_worked_in_this_step(session, task):
        # The next stay has no time yet, but it will remember this one as `waited_since`.
        sessions.change(tx, session.id, stay=queued.queued_at)


def _has_worked_in_this_step(session: Session, task: Task) -> bool:
    return session.stay is not None and session.stay in (task.admitted_at, task.waited_since)


def _return_claimed_messages(tx: Transaction, task: Task) -> None:
    if task.session_id:
        queues.save(tx, queues.unclaimed(queues.of(tx, task.session_id)))


def _is_overtaken(turn: Turn, task: Task) -> bool:
    is_wanted = turn.stay == task.admitted_at and turn.launch_id in (None, task.launch_id)
    return not (turn.is_handed_over or (is_wanted and not task.blocked_by_ids))


def _take_a_turn(tx: Transaction, task: Task) -> AgentProfile | None:
    session = sessions.live_session(tx, task)
    if session is None and task.backlog:
        session = sessions.open_new(tx, task.id, _profile_id_for(tx, task, None, None), SessionState.IDLE)
        task = tx.get(Task, task.id)
    launch, messages = _next_work(tx, task, session)
    profile_id = _profile_id_for(tx, task, session, launch)
    if session and session.agent_profile_id != profile_id:
        session = sessions.open_new(tx, task.id, profile_id, SessionState.IDLE)
        task = tx.get(Task, task.id)
    if not (launch or messages):
        if _lost_its_first_prompt(tx, task):
            cards.save(tx, launches.fire(tx, replace(task, turn_begun=None)))
        else:
            _rest(tx, task, session)
        return None
    profile = tx.find(AgentProfile, profile_id or "")
    if profile and not profile.can_take_a_turn:
        if session and profile.paused_because:
            # A pause can be long, and what Send Now has claimed is out of everyone's sight.
            queues.save(tx, queues.unclaimed(queues.of(tx, session.id)))
        return profile
    if task.turn_begun is None:
        is_the_servers = bool(messages) and messages[0].origin in (Origin.SERVER, Origin.WORKFLOW)
        source = TurnSource.LAUNCH if launch else TurnSource.MESSAGE
        task = transitions.begin_turn(tx, task, source, with_actions=not is_the_servers)
        if task.action_job_ids or transitions.can_move(task):
            return None
    _reserve(
        tx, session or sessions.open_new(tx, task.id, profile_id, SessionState.STARTING), launch, messages
    )
    return None


def _next_work(
    tx: Transaction, task: Task, session: Session | None
) -> tuple[Launch | None, tuple[Message, ...]]:
    queue = queues.of(tx, session.id) if session and task.backlog else None
    if queue and queue.claimed:
        return None, queue.claimed
    if task.launch_state is LaunchState.READY:
        return launches.launch_of(tx, task), ()
    if queue and session and session.state is not SessionState.FAILED and queues.auto_run(tx, session.id):
        return None, queue.entries[:1]
    return None, ()


def _profile_id_for(
    tx: Transaction, task: Task, session: Session | None, launch: Launch | None
) -> str | None:
    if launch and launch.agent_profile_id:
        return launch.agent_profile_id
    step = transitions.step_of(tx, task)
    steps_own = step.agent_profile_id if step else None
    if session and not launch:
        if steps_own and task.entered and not _has_worked_in_this_step(session, task):
            return steps_own
        if not task.backlog or tx.find(AgentProfile, session.agent_profile_id or ""):
            return session.agent_profile_id
    return steps_own or tx.get(Workspace, tx.workspace_id).default_agent_profile_id


def _reserve(tx: Transaction, session: Session, launch: Launch | None, messages: tuple[Message, ...]) -> None:
    queue = queues.of(tx, session.id)
    if launch and launch.executor_profile_id not in (None, session.executor_profile_id):
        # A process that is already running is not where this launch asks for.
        sessions.release(tx, session.id)
        session = sessions.change(tx, session.id, executor_profile_id=launch.executor_profile_id)
    if launch and launch.plan_mode:
        cards.change(tx, session.task_id, plan_mode=True)
    turns.reserve(tx, session, launch.id if launch else None, messages, sent_now=bool(queue.claimed))
    queues.save(
        tx, replace(queue, claimed=(), entries=tuple(each for each in queue.entries if each not in messages))
    )


def _lost_its_first_prompt(tx: Transaction, task: Task) -> bool:
    """The step left its launch out for the message that brought the task, and that is no longer coming."""
    if task.turn_begun is not TurnSource.MESSAGE:
        return False
    step = transitions.step_of(tx, task)
    if step is None or not step.starts_an_agent:
        return False
    turn_stays = {turn.stay for turn in tx.select_by(Turn, "task_id", task.id)}
    launch_stays = {launch.stay for launch in tx.select_by(Launch, "task_id", task.id)}
    return task.admitted_at not in turn_stays | launch_stays


def _rest(tx: Transaction, task: Task, session: Session | None) -> None:
    is_stuck = session is not None and session.state is SessionState.FAILED and task.backlog is not None
    cards.change(tx, task.id, turn_begun=None, work=Work.FAILED if is_stuck else task.work)
    if session and task.completed_at and session.stay != task.admitted_at:
        sessions.release(tx, session.id)


def _wait_for(tx: Transaction, task_id: str, profile: AgentProfile | None) -> None:
    task = tx.get(Task, task_id)
    if profile:
        reason = WaitReason.PROFILE_PAUSED if profile.paused_because else WaitReason.PROFILE_FULL
        since = task.waits_since or tx.now()
        cards.change(tx, task_id, profile_wait=reason, waits_for_profile_id=profile.id, waits_since=since)
    elif task.profile_wait:
        cards.change(tx, task_id, profile_wait=None, waits_for_profile_id=None, waits_since=None)
