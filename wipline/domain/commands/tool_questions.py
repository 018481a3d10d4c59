"""Questions that an agent's calls of the board's tools put to a person. Any server can carry them."""

import hashlib
import json
from typing import Any

import msgspec

from wipline.domain.commands import questions
from wipline.domain.core import limits
from wipline.domain.core.actors import Role
from wipline.domain.core.command import UNSET, Command
from wipline.domain.core.events import Topic
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import Upload
from wipline.domain.model.profiles import AgentProfile, OtherTools
from wipline.domain.model.sessions import Answer, Choice, Question, QuestionKind, Session, SessionState
from wipline.domain.model.tasks import Task
from wipline.domain.operations import sessions

_FIELD = "answer"
_ID_PREFIX = "tool-"
_TAKEN_PREFIX = "taken-"
_ALLOW = Choice("allow_once", "Allow", "allow_once")
_OPTIONS = (_ALLOW, Choice("reject_once", "Deny", "reject_once"))


class ToolQuestion(Command[Session | None], frozen=True):
    """Opens a question, unless another is open. Answers None if nobody is there to ask.

    An agent's client may give up waiting long before a person answers, so the same words asked again are the
    same question, until its answer has been taken.
    """

    about = Task
    needs = Role.MEMBER
    task_id: str

    def question(self, question_id: str) -> Question:
        raise NotImplementedError

    def run(self, tx: Transaction) -> Session | None:
        question = self.question(f"{self.key}{tx.stamp():x}")
        session = _own_session(tx, self.task_id)
        if not is_in_turn(session):
            raise turn_is_over()
        profile = tx.find(AgentProfile, session.agent_profile_id or "")
        if profile is None or profile.other_tools is OtherTools.DENY:
            return None
        if session.question or self.answer_in(session):
            return session
        tx.wake(Topic.SESSIONS)
        return questions.stop_for(tx, session, question)

    @property
    def key(self) -> str:
        digest = hashlib.sha256(repr(self).encode()).hexdigest()
        return f"{_ID_PREFIX}{digest[:24]}-"

    def answer_in(self, session: Session) -> Answer | None:
        """Returns the session's answer if it is to this question."""
        return session.answer if session.answer and session.answer.question_id.startswith(self.key) else None


class PutQuestion(ToolQuestion, frozen=True):
    """Asks the question that the agent has worded."""

    text: str
    choices: tuple[str, ...] = ()

    def question(self, question_id: str) -> Question:
        text = limits.check_name(self.text, limits.LONG_TEXT, "question")
        limits.check_text(text, questions.LONGEST_TEXT, "question")
        limits.check_count(self.choices, limits.LIST, "choices")
        choices = [limits.check_name(choice, limits.TITLE, "choices") for choice in self.choices]
        return Question(question_id, QuestionKind.CLARIFICATION, text, _form(choices))


class AskPermission(ToolQuestion, frozen=True):
    """Asks whether the agent may make one change to the board. The answer holds for exactly that change."""

    text: str
    change: Command[Any]

    def question(self, question_id: str) -> Question:
        text = limits.cut(self.text, questions.LONGEST_TEXT)
        call = {
            "title": limits.cut(self.text, limits.LONG_TEXT),
            "kind": "other",
            "rawInput": _shown(self.change),
        }
        return Question(question_id, QuestionKind.PERMISSION, text, json.dumps(call), _OPTIONS)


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
            taken = replace(self.answer, question_id=_TAKEN_PREFIX + self.answer.question_id)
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


def allows(answer: Answer) -> bool:
    """Whether the answer to an `AskPermission` is yes."""
    return bool(json.loads(answer.value_json) == _ALLOW.id)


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


def _shown(value: object) -> object:
    """Returns what was given in a command as JSON. Only what the command would refuse as too long is cut."""
    if isinstance(value, Upload):
        return f"{limits.cut(value.name, limits.NAME)} ({len(value.base64) * 3 // 4:,} bytes)"
    if isinstance(value, msgspec.Struct):
        given = ((field, getattr(value, field.name)) for field in msgspec.structs.fields(value))
        return {field.name: _shown(each) for field, each in given if each not in (UNSET, field.default)}
    if isinstance(value, list | tuple):
        return [_shown(each) for each in value[: limits.LIST]]
    return limits.cut(value, limits.LONG_TEXT) if isinstance(value, str) else value
