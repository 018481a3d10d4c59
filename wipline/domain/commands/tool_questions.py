"""Questions that an agent asks through the board's MCP tool. Any server can carry them."""

import hashlib
import json

from wipline.domain.commands import questions
from wipline.domain.core import limits
from wipline.domain.core.actors import Role
from wipline.domain.core.command import Command
from wipline.domain.core.events import Topic
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.profiles import AgentProfile, OtherTools
from wipline.domain.model.sessions import Answer, Question, QuestionKind, Session, SessionState
from wipline.domain.model.tasks import Task
from wipline.domain.operations import sessions

_FIELD = "answer"
_ID_PREFIX = "tool-"
_TAKEN_PREFIX = "taken-"


class PutQuestion(Command[Session | None], frozen=True):
    """Opens a question, unless another is open. Answers None if nobody is there to ask.

    An agent's client may give up waiting long before a person answers, so the same words asked again are the
    same question, until its answer has been taken.
    """

    about = Task
    needs = Role.MEMBER
    task_id: str
    text: str
    choices: tuple[str, ...] = ()

    def run(self, tx: Transaction) -> Session | None:
        text = limits.check_name(self.text, limits.LONG_TEXT, "question")
        limits.check_text(text, questions.LONGEST_TEXT, "question")
        limits.check_count(self.choices, limits.LIST, "choices")
        choices = [limits.check_name(choice, limits.TITLE, "choices") for choice in self.choices]
        session = _own_session(tx, self.task_id)
        if not is_in_turn(session):
            raise turn_is_over()
        profile = tx.find(AgentProfile, session.agent_profile_id or "")
        if profile is None or profile.other_tools is OtherTools.DENY:
            return None
        if session.question or self.answer_in(session):
            return session
        question_id = f"{self.key}{tx.now():x}"
        tx.wake(Topic.SESSIONS)
        return questions.stop_for(
            tx, session, Question(question_id, QuestionKind.CLARIFICATION, text, _form(choices))
        )

    @property
    def key(self) -> str:
        digest = hashlib.sha256(json.dumps([self.text, self.choices]).encode()).hexdigest()
        return f"{_ID_PREFIX}{digest[:24]}-"

    def answer_in(self, session: Session) -> Answer | None:
        """Returns the session's answer if it is to this question."""
        return session.answer if session.answer and session.answer.question_id.startswith(self.key) else None


class TakeAnswer(Command[None], frozen=True):
    """Records that the agent has the answer, so that the same words would be a new question."""

    about = Task
    needs = Role.MEMBER
    task_id: str
    answer: Answer

    def run(self, tx: Transaction) -> None:
        session = _own_session(tx, self.task_id)
        if session.answer == self.answer:
            # It is kept, because the runner may not have copied it to the transcript yet.
            taken = Answer(_TAKEN_PREFIX + self.answer.question_id, self.answer.value_json)
            sessions.save(tx, replace(session, answer=taken))


def is_in_turn(session: Session) -> bool:
    return session.state in (SessionState.RUNNING, SessionState.NEEDS_ANSWER)


def open_in(session: Session) -> Question | None:
    """Returns the session's open question, if it was asked through the tool."""
    return session.question if session.question and session.question.id.startswith(_ID_PREFIX) else None


def settles(answer: Answer, question: Question) -> bool:
    """Whether this answer is to this question."""
    return answer.question_id.removeprefix(_TAKEN_PREFIX) == question.id


def text_of(answer: Answer) -> str | None:
    """Returns the text of an answer, or None if the person declined."""
    form = json.loads(answer.value_json)
    return None if form is None else str(form[_FIELD])


def turn_is_over() -> Refusal:
    return Refusal(Code.STALE, "Your turn has ended or was cancelled, and its questions end with it.")


def only_agents_ask() -> Refusal:
    return Refusal(Code.FORBIDDEN, "Only a task's own agent can ask a question. Send a message instead.")


def _own_session(tx: Transaction, task_id: str) -> Session:
    session = sessions.live_session(tx, tx.get(Task, task_id))
    if session is None or session.token_id is None or session.token_id != tx.actor.token_id:
        raise only_agents_ask()
    return session


def _form(choices: list[str]) -> str:
    field = {"type": "string", "title": "Answer", **({"enum": choices} if choices else {})}
    return json.dumps({"type": "object", "properties": {_FIELD: field}, "required": [_FIELD]})
