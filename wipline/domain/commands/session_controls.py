"""Sets a queue in motion, or stops it: Auto-run, Send Now, Cancel and a new conversation."""

from wipline.domain.commands.messages import SessionCommand
from wipline.domain.core import texts
from wipline.domain.core.refusals import Code, Refusal, invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.advancing import advance
from wipline.domain.engine.settling import settle
from wipline.domain.engine.transitions import reset_loop_guard, resume_after_failure
from wipline.domain.model.acts import ActKind
from wipline.domain.model.messages import Origin
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Session, SessionState, Stop, Turn, TurnState
from wipline.domain.model.tasks import LaunchState, Task, TurnSource, Work
from wipline.domain.model.workflows import Step
from wipline.domain.operations import acts, cards, launches, message_queues, prompts, restores, turns


class SetAutoRun(SessionCommand[bool], frozen=True):
    """Turns a session's Auto-run on or off. Answers whether that started the queue's head."""

    enabled: bool

    def run(self, tx: Transaction) -> bool:
        session = self.open_session(tx)
        queue = message_queues.of(tx, session.id)
        message_queues.save(tx, queue, run=self.enabled)
        if not (self.enabled and queue.entries):
            return False
        resume_after_failure(tx, session.task_id)
        settle(tx)
        turn = turns.current(tx, session.task_id)
        return turn is not None and queue.entries[0] in turn.messages


class SendNow(SessionCommand[int], frozen=True):
    """Stops the running turn, and sends one message or all in its place. Answers how many."""

    everything: bool
    entry_id: str | None

    def run(self, tx: Transaction) -> int:
        if self.everything == (self.entry_id is not None):
            raise invalid("Name one message to send, or ask for all and name none.", "entry_id")
        session = self.open_session(tx)
        queue = message_queues.of(tx, session.id)
        _require_promptable(tx, session)
        turn = turns.current(tx, session.task_id)
        if queue.claimed or (turn and (turn.stop or (turn.sent_now and not turn.is_handed_over))):
            raise Refusal(
                Code.SEND_NOW_CONFLICT, "A Send Now or a Cancel is under way. Wait for it to finish."
            )
        chosen = queue.entries if self.entry_id is None else (self.entry(queue, self.entry_id),)
        if not chosen:
            raise Refusal(Code.QUEUE_EMPTY, "The queue is empty, so there is nothing to send.")
        message_queues.save(tx, message_queues.with_claimed(queue, chosen), run=True)
        turns.interrupt(tx, session.task_id, Stop.REPLACED)
        resume_after_failure(tx, session.task_id)
        # Now, or settling would give the stopped turn's slot to a task that waits for the profile.
        advance(tx, session.task_id)
        return len(chosen)


class CancelSession(SessionCommand[Session], frozen=True):
    """Stops the session's turn, and turns Auto-run off if messages are waiting."""

    def run(self, tx: Transaction) -> Session:
        session = self.open_session(tx)
        was_due = tx.get(Task, session.task_id).work is Work.DUE
        if session.turn_id and session.state is not SessionState.CANCELLING:
            acts.record(tx, session.task_id, ActKind.CANCELLED)
        turns.interrupt(tx, session.task_id, Stop.CANCELLED)
        queue = message_queues.unclaimed(message_queues.of(tx, session.id))
        message_queues.save(tx, queue, run=False if queue.entries else None)
        # It refills no turns, or stopping one task would set going all that share its budget.
        task = reset_loop_guard(tx, tx.get(Task, session.task_id))
        if task.launch_state is LaunchState.READY or was_due:
            task = replace(task, cancelled_launch_id=task.launch_id)
            task = replace(launches.cancel(tx, task), work=task.work or Work.CANCELLED, turn_begun=None)
        elif task.turn_begun is TurnSource.MESSAGE and queue.entries:
            # Otherwise the step that this message brought the task to would start its agent instead.
            task = replace(task, turn_begun=None)
        cards.save(tx, task)
        settle(tx)
        return tx.get(Session, session.id)


class ResetConversation(SessionCommand[Session], frozen=True):
    """Has the next turn begin a new conversation. A turn that failed in this stay is taken up again."""

    def run(self, tx: Transaction) -> Session:
        session = self.open_session(tx)
        if session.turn_id:
            raise Refusal(Code.SESSION_NOT_PROMPTABLE, "A turn is in progress. Wait for it, or cancel it.")
        task = cards.save(tx, replace(tx.get(Task, session.task_id), resets_context=True))
        last = next(reversed(tx.select_by(Turn, "session_id", session.id)), None)
        is_stuck = session.state is SessionState.FAILED and task.launch_state is None
        if is_stuck and last and last.state is TurnState.FAILED and last.stay == task.admitted_at:
            text = prompts.after_a_reset(texts.read(tx, "", last.prompt_id))
            message_queues.add(
                tx, session.id, text, Origin.SERVER, prompts.attachments_of(tx, last), at_head=True
            )
            cards.save(tx, replace(tx.get(Task, task.id), stopped_turn_id=None))
        resume_after_failure(tx, task.id)
        settle(tx)
        return tx.get(Session, session.id)


def _require_promptable(tx: Transaction, session: Session) -> None:
    task = tx.get(Task, session.task_id)
    if task.queued_for_step_id:
        step = tx.get(Step, task.queued_for_step_id)
        raise Refusal(
            Code.TASK_QUEUED, f"The task is queued for {step.name}. Its messages wait until it is admitted."
        )
    profile = tx.find(AgentProfile, session.agent_profile_id or "")
    for is_in_the_way, message in (
        (session.question, "The agent is waiting for an answer. Answer it, or cancel the turn."),
        (task.needs_approval, "The task awaits approval. Approve it first."),
        (task.spent_budget, "The task's budget is spent. Start the task, or raise its profile's limit."),
        (task.blocked_by_ids, "The task is blocked. Finish what it depends on, or remove the dependency."),
        (restores.is_paused(tx), restores.PAUSED),
        (profile and profile.paused_because, "The agent's profile is paused. Resume it first."),
        (
            profile and not (profile.can_take_a_turn or session.turn_id),
            "Other sessions fill the agent's profile. Raise its cap, or put this message first and wait.",
        ),
    ):
        if is_in_the_way:
            raise Refusal(Code.SESSION_NOT_PROMPTABLE, message)
