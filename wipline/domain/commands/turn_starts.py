"""A runner takes a session's lease, begins each turn that is due, and hands its prompt over."""

import msgspec

from wipline.domain.commands.reports import SessionReport
from wipline.domain.commands.tokens import CreateToken
from wipline.domain.core import limits, texts
from wipline.domain.core.actors import Role
from wipline.domain.core.command import Command
from wipline.domain.core.ids import Micros
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import Attachment
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Session, SessionState, Turn, TurnState
from wipline.domain.model.tasks import LaunchState, Lifetime, Task, Work
from wipline.domain.model.workplaces import REFUSED_HOSTS, ExecutorProfile, Workplace, WorkplaceSpec
from wipline.domain.operations import cards, leases, prompts, sessions
from wipline.domain.operations.layout import step_of
from wipline.domain.operations.workplaces import announce, spec_for_launch


class TakeSession(Command[tuple[Session, str] | None], frozen=True):
    """Leases the session of a due turn. Answers with it and its agent's token, or None if it is taken."""

    about = Turn
    turn_id: str
    due_by: Micros
    lease_length: Micros

    def run(self, tx: Transaction) -> tuple[Session, str] | None:
        turn = tx.get(Turn, self.turn_id)
        session = tx.get(Session, turn.session_id)
        if session.token_id or turn.due_at is None or turn.due_at > self.due_by:
            return None
        token, secret = CreateToken(tx.workspace_id, "Agent", Role.MEMBER, session.task_id).run(tx)
        session = tx.put(replace(session, fence=session.fence + 1, token_id=token.id))
        leases.take(tx, session.id, self.lease_length, session.fence)
        return session, secret


class TurnClaim(msgspec.Struct, frozen=True):
    """All that a runner needs for one try of a turn."""

    turn_id: str
    task: Task
    session: Session
    profile: AgentProfile | None
    executor: ExecutorProfile | None
    spec: WorkplaceSpec
    briefing: str | None
    """What goes before the prompt, for an agent that knows nothing of the task yet."""
    prompt: str
    attachments: tuple[Attachment, ...]


class ClaimTurn(SessionReport[TurnClaim | None], frozen=True):
    """Marks the session's due turn as starting. Answers with its claim, or None if no turn is due."""

    def run(self, tx: Transaction) -> TurnClaim | None:
        turn = self.turn(tx)
        if turn is None or turn.is_handed_over:
            return None
        task, session = tx.get(Task, turn.task_id), self.session(tx)
        if turn.state is TurnState.DUE:
            turn = tx.put(replace(turn, state=TurnState.STARTING, due_at=None, attempts=turn.attempts + 1))
            if turn.launch_id:
                task = replace(task, launch_state=LaunchState.STARTING, launch_attempts=turn.attempts)
                task = cards.save(tx, task)
        profile, executor_id = sessions.profile_and_executor_id(tx, session)
        executor = tx.find(ExecutorProfile, executor_id or "")
        spec = replace(spec_for_launch(tx, task), workplace=tx.find(Workplace, task.id))
        if executor_id and executor is None:
            spec = replace(
                spec, problem="The launch's executor profile was deleted. Start the task with another."
            )
        return TurnClaim(
            turn_id=turn.id,
            task=task,
            session=session,
            profile=profile,
            executor=executor,
            spec=spec,
            briefing=prompts.briefing(tx, task, turn) if session.agent_session_id is None else None,
            prompt=prompts.prompt_of(tx, task, turn),
            attachments=prompts.attachments_of(tx, turn),
        )


class RecordWorkplace(SessionReport[None], frozen=True):
    workplace: Workplace

    def run(self, tx: Transaction) -> None:
        if turn := self.turn(tx):
            tx.put(replace(turn, host_id=self.workplace.pinned_host_id))
        before = tx.find(Workplace, self.workplace.id)
        refused = (before and before.refused_hosts) or ()
        _save_workplace(tx, self.workplace, *refused, *self.workplace.refused_hosts or ())


class RecordRefusedHost(SessionReport[None], frozen=True):
    """Records an address that the agent's sandbox has refused, if the task has a workplace yet."""

    host: str

    def run(self, tx: Transaction) -> None:
        workplace = tx.find(Workplace, self.session(tx).task_id)
        if workplace and self.host not in (refused := workplace.refused_hosts or ()):
            _save_workplace(tx, workplace, *refused, self.host)
            announce(tx, workplace.id)


class UpdateWorkplace(SessionReport[None], frozen=True):
    """Records what a turn has changed about the task's workplace."""

    base_commit: str | None
    notes: tuple[str, ...]

    def run(self, tx: Transaction) -> None:
        if workplace := tx.find(Workplace, self.session(tx).task_id):
            changed = replace(workplace, base_commit=self.base_commit, notes=self.notes)
            _save_workplace(tx, changed, *workplace.refused_hosts or ())
            announce(tx, workplace.id)


def _save_workplace(tx: Transaction, workplace: Workplace, *refused: str) -> None:
    notes = tuple(limits.cut(note, limits.ERROR) for note in (workplace.notes or ())[: limits.LIST])
    tx.put(
        replace(
            workplace,
            notes=notes or None,
            refused_hosts=tuple(dict.fromkeys(refused))[-REFUSED_HOSTS:] or None,
        )
    )


class HandOver(SessionReport[None], frozen=True):
    """Records that the prompt is being sent. It commits first, so that no crash can send it twice."""

    turn_id: str
    agent_session_id: str
    prompt: str

    def run(self, tx: Transaction) -> None:
        turn = self.turn(tx, self.turn_id)
        if turn is None:
            raise Refusal(Code.STALE, "The turn was withdrawn.")
        if turn.is_handed_over:
            return
        started_at, prompt_id = tx.now(), texts.store(tx, turn.task_id, self.prompt)
        tx.put(replace(turn, state=TurnState.RUNNING, started_at=started_at, prompt_id=prompt_id))
        task, session = tx.get(Task, turn.task_id), self.session(tx)
        running = replace(
            session,
            state=SessionState.RUNNING,
            error=None,
            agent_session_id=limits.cut(self.agent_session_id, limits.URL),
            spent=session.spent if session.agent_session_id == self.agent_session_id else None,
            has_planned=session.has_planned or task.plan_mode,
        )
        sessions.save(tx, running)
        task = task.reset(Lifetime.LAUNCH) if turn.launch_id else task
        step = step_of(tx, task) if turn.stay == task.admitted_at else None
        if step and (step.starts_an_agent or step.on_turn_complete or not task.worked_in_step_id):
            task = replace(task, worked_in_step_id=step.id)
        cards.save(tx, replace(task, work=Work.RUNNING, started=True, merged_commit=None))
