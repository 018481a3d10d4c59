"""Runs a command for an agent: within its rights, as its profile allows, and up to the limits of a turn."""

from msgspec.structs import asdict

from wipline.domain.commands import tool_questions
from wipline.domain.commands.agent_rights import MOST_IN_A_TURN, Rights, forbidden
from wipline.domain.commands.task_controls import SignalTask
from wipline.domain.commands.tool_questions import AskPermission, TakeAnswer, ToolQuestion
from wipline.domain.core.command import Command, T
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.profiles import AgentProfile, BoardAccess, OtherTools, ToolKind
from wipline.domain.model.sessions import Answer, BoardChanges, Session, Turn
from wipline.domain.model.tasks import Task


class PermissionNeeded(Refusal):
    """Refuses a change until a person has said yes to `question`. The same command then succeeds, once."""

    def __init__(self, question: AskPermission) -> None:
        super().__init__(Code.FORBIDDEN, "A person has to allow this change. Ask again, and wait.")
        self.question = question


def run_for_agent(tx: Transaction, task_id: str, command: Command[T]) -> T:
    """Runs a command that the agent of this task has sent. The writer gives agents no other way."""
    change = command.unwrapped()
    session = tx.get(Session, str(tx.get(Task, task_id).session_id))
    if isinstance(change, SignalTask | ToolQuestion | TakeAnswer):
        if change.subject()[0] != task_id:
            raise forbidden("signal or ask for another task", *change.subject()[1])
        if isinstance(change, SignalTask):
            _require_a_turn(session)
        return command.run(tx)
    profile = tx.find(AgentProfile, session.agent_profile_id or "")
    act = Rights(tx, profile.board_access if profile else BoardAccess.OWN).check(change)
    turn_id = _require_a_turn(session)
    counts = _within_limits(tx.get(Turn, turn_id).board_changes or BoardChanges(), act.counts)
    permission = _permission(session, profile, AskPermission(task_id, act.text, change))

    outcome = command.run(tx)

    tx.put(replace(tx.get(Turn, turn_id), board_changes=counts))
    # A change that has ended the turn has ended its answer too.
    if permission and tx.get(Session, session.id).answer == permission:
        TakeAnswer(task_id, permission).run(tx)
    return outcome


def _require_a_turn(session: Session) -> str:
    """Returns the id of the running turn. A token outlasts its turns, for as long as the process is kept."""
    if not (session.turn_id and tool_questions.is_in_turn(session)):
        raise Refusal(Code.STALE, "An agent changes the board only during a turn, and yours has ended.")
    return session.turn_id


def _within_limits(made: BoardChanges, more: BoardChanges) -> BoardChanges:
    """Returns the sum of the two, or refuses if that is more than a turn may make."""
    counts = {noun: count + getattr(more, noun) for noun, count in asdict(made).items()}
    for noun, most in asdict(MOST_IN_A_TURN).items():
        if counts[noun] > most:
            message = f"An agent can make {most} {noun} in a turn. End the turn, and say what is left to do."
            raise Refusal(Code.LIMIT_EXCEEDED, message)
    return BoardChanges(**counts)


def _permission(session: Session, profile: AgentProfile | None, question: AskPermission) -> Answer | None:
    """Returns a person's yes to the change, or None if the profile needs none. Otherwise it refuses."""
    if profile and ToolKind.OTHER in profile.allowed_tools:
        return None
    if profile is None or profile.other_tools is OtherTools.DENY:
        message = (
            "This agent's profile does not allow OTHER tools, so it cannot change the board. Go on without."
        )
        raise Refusal(Code.FORBIDDEN, message)
    if (answer := question.answer_in(session)) is None:
        raise PermissionNeeded(question)
    if not tool_questions.allows(answer):
        raise Refusal(Code.FORBIDDEN, "A person denied this change. Go on without it.")
    return answer
