"""Decides what an agent may do unasked, and records its questions and their answers."""

import json
from enum import Enum, auto
from typing import Any

import jsonschema
import referencing
from referencing.exceptions import Unresolvable

from wipline.domain.commands.messages import SessionCommand
from wipline.domain.commands.reports import SessionReport
from wipline.domain.commands.turn_starts import TurnClaim
from wipline.domain.core import limits
from wipline.domain.core.events import Topic
from wipline.domain.core.ids import Micros
from wipline.domain.core.refusals import Code, Refusal, invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.transitions import mark_attended
from wipline.domain.model import answers
from wipline.domain.model.acts import ActKind
from wipline.domain.model.permission_requests import summary_of
from wipline.domain.model.profiles import OtherTools, ToolKind
from wipline.domain.model.sessions import Answer, Question, QuestionKind, Session, SessionState
from wipline.domain.model.tasks import Task, Work
from wipline.domain.operations import acts, cards, sessions

LONGEST_TEXT = 10_000


class Verdict(Enum):
    ALLOW = auto()
    ASK = auto()
    DENY = auto()


def verdict_on(claim: TurnClaim, kind: str, inside_folder: bool) -> Verdict:
    """Decides whether a tool call of this kind is allowed, denied, or put to a person."""
    kind = kind.upper()
    # It is the workflow that ends plan mode, by moving the task on, so nobody is asked about that.
    if kind == ToolKind.SWITCH_MODE and (claim.task.plan_mode or claim.session.has_planned):
        return Verdict.DENY if claim.task.plan_mode else Verdict.ALLOW
    if kind in (ToolKind.READ, ToolKind.SEARCH) and inside_folder:
        return Verdict.ALLOW
    breaks_plan_mode = claim.task.plan_mode and kind in (ToolKind.EDIT, ToolKind.DELETE, ToolKind.MOVE)
    if claim.profile and kind in claim.profile.allowed_tools and not breaks_plan_mode:
        return Verdict.ALLOW
    return Verdict.ASK if is_attended(claim) else Verdict.DENY


def is_attended(claim: TurnClaim) -> bool:
    """Whether the turn's profile puts questions to a person."""
    return claim.profile is not None and claim.profile.other_tools is OtherTools.ASK


class AskQuestion(SessionReport[None], frozen=True):
    question: Question

    def run(self, tx: Transaction) -> None:
        session = self.session(tx)
        is_answered = session.answer is not None and session.answer.question_id == self.question.id
        if session.state in (SessionState.RUNNING, SessionState.NEEDS_ANSWER) and not is_answered:
            stop_for(tx, session, self.question)


class WithdrawQuestion(SessionReport[None], frozen=True):
    """Closes a question whose answer the agent no longer waits for."""

    question_id: str

    def run(self, tx: Transaction) -> None:
        session = self.session(tx)
        if session.question and session.question.id == self.question_id:
            _go_on(tx, session, None)


class RecordStall(SessionReport[None], frozen=True):
    """Records since when the agent has been silent, or with None that it no longer is."""

    since: Micros | None

    def run(self, tx: Transaction) -> None:
        if (session := self.session(tx)).turn_id:
            sessions.save(tx, replace(session, stalled_since=self.since))


class AnswerQuestion(SessionCommand[Session], frozen=True):
    question_id: str
    answer: Any

    def run(self, tx: Transaction) -> Session:
        session = tx.get(Session, self.session_id)
        question = session.question
        if question is None or question.id != self.question_id:
            raise Refusal(
                Code.STALE, "That question is no longer open. Look at the session again.", "question_id"
            )
        understand = _chosen_option if question.kind is QuestionKind.PERMISSION else _filled_form
        value = understand(question, self.answer)
        value_json = limits.check_text(json.dumps(value), limits.LONG_TEXT, "answer")
        acts.record(tx, session.task_id, _act_of(question, value), summary_of(question))
        words = limits.cut(answers.in_words(question, value), limits.LONG_TEXT)
        cards.save(tx, mark_attended(tx, tx.get(Task, session.task_id)))
        tx.wake(Topic.SESSIONS)
        return _go_on(tx, session, Answer(question.id, value_json, question.text, words))


def option_for(question: Question, allow: bool) -> str | None:
    """Returns the option that allows or denies once. One that lasts is for a person to choose by name."""
    wanted = "allow_once" if allow else "reject_once"
    return next((option.id for option in question.options if option.kind == wanted), None)


def stop_for(tx: Transaction, session: Session, question: Question) -> Session:
    """Records that the session's turn waits for the answer to a question."""
    session = replace(session, state=SessionState.NEEDS_ANSWER, question=question, stalled_since=None)
    sessions.save(tx, session)
    cards.save(tx, replace(tx.get(Task, session.task_id), work=Work.ASKING))
    return session


def _go_on(tx: Transaction, session: Session, answer: Answer | None) -> Session:
    cards.save(tx, replace(tx.get(Task, session.task_id), work=Work.RUNNING))
    session = replace(session, question=None, cut_off_question=None)
    return sessions.save(tx, replace(session, state=SessionState.RUNNING, answer=answer))


def _act_of(question: Question, value: object) -> ActKind:
    if question.kind is not QuestionKind.PERMISSION:
        return ActKind.DECLINED if value is None else ActKind.ANSWERED
    return ActKind.ALLOWED if answers.allows(question, value) else ActKind.DENIED


def _chosen_option(question: Question, answer: object) -> str | None:
    if answer is False:
        return option_for(question, allow=False)
    if answer is True:
        answer = option_for(question, allow=True)
    elif isinstance(answer, dict):
        answer = answer.get("optionId")
    for option in question.options:
        if option.id == answer:
            return option.id
    known = ", ".join(option.id for option in question.options)
    raise invalid(f"Answer with true, false or the id of an option: {known}.", "answer")


def _filled_form(question: Question, answer: object) -> object:
    schema = _without_nulls(json.loads(question.detail_json))
    try:
        jsonschema.Draft202012Validator.check_schema(schema)
        return _fitted(schema, answer)
    except (jsonschema.SchemaError, Unresolvable, RecursionError):
        if answer is False:
            return None
        raise invalid("The agent's form is not a valid schema. Decline it with false.", "answer") from None


def _fitted(schema: dict[str, Any], answer: object) -> object:
    fields = schema.get("properties", {})
    types = [isinstance(field, dict) and field.get("type") for field in fields.values()]
    if answer is False and types != ["boolean"]:
        return None
    if answer is True and not fields:
        answer = {}
    elif not isinstance(answer, dict) and len(fields) == 1:
        answer = {next(iter(fields)): answer}
    # The protocol carries only an object, whether or not the form says so.
    validator = jsonschema.Draft202012Validator(schema | {"type": "object"}, registry=referencing.Registry())
    if problem := jsonschema.exceptions.best_match(validator.iter_errors(answer)):
        raise invalid(
            f"The answer does not fit the question's schema: {limits.cut(problem.message, 300)}.", "answer"
        )
    return answer


def _without_nulls(schema: Any) -> Any:
    """Returns a schema without its null keywords, which the protocol allows and JSON Schema does not."""
    if not isinstance(schema, dict):
        return schema
    return {key: _without_nulls(value) for key, value in schema.items() if value is not None}
