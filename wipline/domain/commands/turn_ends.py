"""Records how a turn ended, and what becomes of a session whose runner has gone."""

import msgspec

from wipline.domain.commands.reports import LeaseReport, SessionReport
from wipline.domain.core import limits, texts
from wipline.domain.core.events import Topic
from wipline.domain.core.ids import AT_ONCE, Micros
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine import advancing, transitions
from wipline.domain.model.budgets import missing_report
from wipline.domain.model.diffs import Diff
from wipline.domain.model.jobs import TRIES, next_try_at
from wipline.domain.model.messages import Origin
from wipline.domain.model.profiles import AgentProfile, Pause
from wipline.domain.model.sessions import Session, Stop, Turn, TurnState, Usage
from wipline.domain.model.tasks import LaunchState, Task, Work
from wipline.domain.operations import (
    budgets,
    cards,
    diffs,
    jobs,
    leases,
    message_queues,
    profiles,
    prompts,
    sessions,
    turns,
)
from wipline.domain.operations.layout import step_of
from wipline.domain.operations.transcripts import shows_receipt

CONTINUATIONS = 3
"""How many turns in a row may be lost to a crash and continued."""
RELEASES = 20
"""The same for servers that stop in good order.

A rolling restart needs many, but an agent can also stop its own server.
"""


class Outcome(msgspec.Struct, frozen=True):
    """What a runner reports of a turn that has ended."""

    error: str | None = None
    last_message: str | None = None
    diff: Diff | None = None
    usage: Usage | None = None
    spent: float | None = None
    """What the agent says that its whole conversation has cost."""
    was_denied: bool = False
    """True if the agent stopped because a person denied its request."""
    context_is_full: bool = False


class EndTurn(SessionReport[None], frozen=True):
    """Ends a turn that the agent answered. Its process is still there."""

    turn_id: str
    outcome: Outcome

    def run(self, tx: Transaction) -> None:
        if turn := self.turn(tx, self.turn_id):
            _end(tx, turn, self.outcome)


class FailTurn(SessionReport[None], frozen=True):
    """Ends a try in which the agent could not start, or broke down. Its process has been ended."""

    turn_id: str
    outcome: Outcome
    back_off: Micros
    pause: Pause | None = None
    """The pause for an error that the profile's other sessions would meet too."""

    def run(self, tx: Transaction) -> None:
        turn = self.turn(tx, self.turn_id)
        sessions.release(tx, self.id)
        if turn is None:
            return
        error = limits.cut(self.outcome.error or "The agent failed.", limits.ERROR)
        profile = tx.find(AgentProfile, turn.agent_profile_id or "")
        if self.outcome.context_is_full:
            cards.save(tx, replace(tx.get(Task, turn.task_id), resets_context=True))
        if self.pause and profile and profiles.pause(tx, profile, error, self.pause) and not turn.stop:
            _postpone(tx, turn, error, self.outcome)
        elif turn.is_handed_over:
            _end(tx, turn, self.outcome)
        else:
            _fail_start(tx, turn, error, self.back_off)


class ReleaseSession(SessionReport[None], frozen=True):
    """Gives a session back after its process has ended: it was idle, or the server is stopping."""

    def run(self, tx: Transaction) -> None:
        _abandon(tx, self.session(tx), RELEASES)


class ExpireLease(LeaseReport[bool], frozen=True):
    """Ends an expired lease, so that its work is due again. Answers False if it was renewed in time."""

    def run(self, tx: Transaction) -> bool:
        if not leases.end_if_expired(tx, self.id):
            return False
        if session := tx.find(Session, self.id):
            _abandon(tx, session, CONTINUATIONS)
        else:
            for topic in (Topic.JOBS, Topic.LISTENERS, Topic.WATCHES):
                tx.wake(topic)
        return True


def _end(tx: Transaction, turn: Turn, outcome: Outcome) -> None:
    if turn.stop is Stop.BUDGET_SPENT and not outcome.error:
        # It had finished before it could be told to stop.
        turn = replace(turn, stop=None)
    was_stopped = turn.stop or outcome.was_denied
    error = None if was_stopped else outcome.error and limits.cut(outcome.error, limits.ERROR)
    state = TurnState.CANCELLED if was_stopped else TurnState.FAILED if error else TurnState.DONE
    tx.put(replace(tx.get(Session, turn.session_id), interruptions=0, cut_off_question=None))
    turn = _record_usage(tx, turn, outcome)
    if state is TurnState.DONE:
        profiles.record_success(tx, turn.agent_profile_id)
        _pause_if_nothing_was_reported(tx, turn, outcome)
    elif turn.stop is Stop.BUDGET_SPENT:
        state, error = TurnState.INTERRUPTED, "A budget was spent."
    task = cards.save(tx, diffs.record(tx, tx.get(Task, turn.task_id), outcome.diff))
    result = outcome.last_message if state is TurnState.DONE else None
    result_id = texts.store_if_changed(tx, task.id, result, task.result_id)
    turns.close(tx, replace(turn, diff_id=task.diff_id), state, error)
    task = replace(tx.get(Task, task.id), result_id=result_id)
    task = cards.save(tx, replace(task, result_unread=task.result_unread or bool(result)))
    if task.conflicts:
        jobs.refresh_diff(tx, task, AT_ONCE)
    if turn.stop is Stop.REPLACED:
        # Now, or settling would give the stopped turn's slot to a task that waits for the profile.
        advancing.advance(tx, task.id)
        return
    if turn.stay != task.admitted_at:
        return
    if turn.stop is Stop.BUDGET_SPENT:
        message_queues.add(tx, turn.session_id, prompts.AFTER_A_SPENT_BUDGET, Origin.SERVER, at_head=True)
    elif was_stopped:
        _record_cancel(tx, replace(task, stopped_turn_id=turn.id), may_complete=turn.stop is not None)
    elif error:
        cards.save(tx, replace(task, stopped_turn_id=turn.id))
        transitions.fail(tx, task.id, error, Work.FAILED)
    else:
        transitions.record_turn_success(tx, task.id)


def _record_usage(tx: Transaction, turn: Turn, outcome: Outcome) -> Turn:
    if outcome.spent is not None:
        tx.put(replace(tx.get(Session, turn.session_id), spent=outcome.spent or None))
    return turn if outcome.usage is None else budgets.charge(tx, turn, outcome.usage)


def _pause_if_nothing_was_reported(tx: Transaction, turn: Turn, outcome: Outcome) -> None:
    profile = tx.find(AgentProfile, turn.agent_profile_id or "")
    if profile and (reason := missing_report(profile, turn.usage or Usage(), outcome.spent)):
        profiles.pause_until_resumed(tx, profile, reason)


def _record_cancel(tx: Transaction, task: Task, *, may_complete: bool) -> None:
    step = step_of(tx, task)
    if may_complete and step and step.cancel_completes_turn:
        transitions.complete_turn(tx, replace(task, awaits_signal=False))
    else:
        cards.save(tx, replace(task, work=Work.CANCELLED, pending_move=None))


def _postpone(tx: Transaction, turn: Turn, error: str, outcome: Outcome) -> None:
    if turn.is_handed_over:
        turns.close(tx, _record_usage(tx, turn, outcome), TurnState.INTERRUPTED, error)
        turns.put_back(tx, turn)
    else:
        turns.withdraw(tx, turn)


def _fail_start(tx: Transaction, turn: Turn, error: str, back_off: Micros) -> None:
    if turn.attempts < TRIES:
        turns.make_due(tx, turn, next_try_at(turn.attempts, back_off))
        sessions.save(tx, replace(tx.get(Session, turn.session_id), error=error))
    else:
        turns.withdraw(tx, turn, error)
    if turn.launch_id:
        state = LaunchState.READY if turn.attempts < TRIES else LaunchState.FAILED
        task = replace(tx.get(Task, turn.task_id), launch_error=error)
        cards.save(tx, replace(task, launch_state=state, launch_attempts=turn.attempts))
    if turn.attempts >= TRIES:
        transitions.fail(tx, turn.task_id, error, None if turn.launch_id else Work.FAILED)


def _abandon(tx: Transaction, session: Session, most_in_a_row: int) -> None:
    sessions.release(tx, session.id)
    turn = turns.current(tx, session.task_id)
    if turn and turn.stop:
        _end(tx, turn, Outcome("Its server stopped."))
    elif turn and turn.is_handed_over:
        _interrupt(tx, turn, session.interruptions + 1, most_in_a_row)
    elif turn and turn.state is TurnState.STARTING:
        # The prompt is still to be sent, and this was no fault of the agent's.
        turns.make_due(tx, replace(turn, attempts=turn.attempts - 1), AT_ONCE)
        if turn.launch_id:
            task = tx.get(Task, turn.task_id)
            cards.save(tx, replace(task, launch_state=LaunchState.READY, launch_attempts=turn.attempts - 1))


def _interrupt(tx: Transaction, turn: Turn, in_a_row: int, most: int) -> None:
    if in_a_row > most:
        _end(tx, turn, Outcome(f"Its server stopped during {in_a_row} turns in a row."))
        return
    session = tx.get(Session, turn.session_id)
    tx.put(replace(session, interruptions=in_a_row, cut_off_question=_expected_again(tx, turn, session)))
    turns.close(tx, turn, TurnState.INTERRUPTED, "Its server stopped.")
    if turn.stay == tx.get(Task, turn.task_id).admitted_at:
        was_received = shows_receipt(tx.unflushed(), turn.session_id, turn.id)
        text = prompts.continuation(session, None if was_received else texts.read(tx, "", turn.prompt_id))
        files = () if was_received else prompts.attachments_of(tx, turn)
        message_queues.add(tx, turn.session_id, text, Origin.SERVER, files, at_head=True)


def _expected_again(tx: Transaction, turn: Turn, session: Session) -> str | None:
    """Returns the digest of the open question, if the turn will be continued with no person's act."""
    if turn.stay != tx.get(Task, turn.task_id).admitted_at or not message_queues.auto_run(tx, session.id):
        return None
    return session.question.digest if session.question else session.cut_off_question
