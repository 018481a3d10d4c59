"""Takes up a task's work where a failure, a Cancel or a lost server left it, when a person starts it."""

from collections.abc import Sequence

from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import Message, Origin
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Launch, Turn
from wipline.domain.model.tasks import Task, Work
from wipline.domain.operations import cards, launches, message_queues, prompts, sessions


def take_up(tx: Transaction, task: Task) -> bool:
    """Makes the prompt that was stopped the task's next, whatever Auto-run says. Answers False if none was.

    A prompt that was handed over is copied, so each launch and each message still has at most one turn.
    """
    session = sessions.live_session(tx, task)
    queue = message_queues.of(tx, session.id) if session else None
    is_stopped = task.work in (Work.FAILED, Work.CANCELLED)
    turn = tx.find(Turn, task.stopped_turn_id or "") if is_stopped else None
    if is_stopped and (launch_id := task.cancelled_launch_id or (turn and turn.launch_id)):
        copy = copy_launch(tx, launch_id, has_run=task.cancelled_launch_id is None)
        cards.save(tx, _taken_up(launches.fire(tx, replace(task, launch_id=copy.id))))
        return True
    if queue is None:
        return False
    if queue.claimed:
        return True
    messages: Sequence[Message]
    if turn:
        messages = copy_messages(tx, turn.messages)
    elif queue.entries and (is_stopped or queue.entries[0].origin in (Origin.SERVER, Origin.WORKFLOW)):
        if queue.entries[0].editing_until:
            raise invalid("Its next message is being edited. Try again once that is saved.", "id")
        messages = queue.entries[:1]
    elif is_stopped and task.awaits_signal and task.reminded:
        messages = [message_queues.new_message(tx, task.id, prompts.REMINDER, Origin.WORKFLOW, at_head=True)]
    else:
        return False
    cards.save(tx, _taken_up(task))
    message_queues.save(tx, message_queues.with_claimed(queue, messages))
    return True


def _taken_up(task: Task) -> Task:
    """Returns the task with nothing left to send again, so that a second Start adds no second copy."""
    return replace(task, stopped_turn_id=None, cancelled_launch_id=None)


def copy_launch(tx: Transaction, launch_id: str, *, has_run: bool) -> Launch:
    """Stores a copy of a launch, to be fired."""
    launch = tx.get(Launch, launch_id)
    has_its_profile = tx.find(AgentProfile, launch.agent_profile_id or "") is not None
    copy = replace(
        launch,
        id=tx.new_id(),
        automatic=False,
        stay=None,
        agent_profile_id=launch.agent_profile_id if has_its_profile else None,
        # Once a launch has run, plan mode is the task's, and a person may have ended it since.
        plan_mode=launch.plan_mode and not has_run,
    )
    return tx.put(copy)


def copy_messages(tx: Transaction, messages: Sequence[Message]) -> list[Message]:
    """Returns the messages under new ids, ranked in their order before all that wait."""
    ranks = sorted(-tx.stamp() for _ in messages)
    return [replace(each, id=tx.new_id(), rank=rank) for each, rank in zip(messages, ranks, strict=True)]
