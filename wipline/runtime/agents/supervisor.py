"""Supervises an agent during a turn: records what it says, carries its questions, and enforces limits."""

import asyncio
import json
import uuid
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

from wipline.domain.commands import questions, tool_questions
from wipline.domain.commands.questions import AskQuestion, RecordStall, Verdict, WithdrawQuestion
from wipline.domain.commands.turn_budgets import RecordUsage, StopLongTurn
from wipline.domain.commands.turn_starts import TurnClaim
from wipline.domain.core import limits
from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.core.refusals import Refusal
from wipline.domain.model import answers, budgets
from wipline.domain.model.leases import LeaseKey
from wipline.domain.model.sessions import Answer, Choice, Question, QuestionKind, Session, SessionState
from wipline.domain.model.transcripts import EntryKind
from wipline.runtime.acp.types import ToolRequest, TurnEnd
from wipline.runtime.agents.processes import AgentFailed
from wipline.runtime.agents.transcripts import Note
from wipline.runtime.context import RunnerContext
from wipline.runtime.loops import stop

if TYPE_CHECKING:
    from wipline.runtime.acp.conversation import Conversation


class TurnSupervisor:
    _claim: TurnClaim

    def __init__(self, context: RunnerContext, lease: LeaseKey, note: Note) -> None:
        self._context = context
        self._lease = lease
        self._note = note
        self._now = asyncio.get_running_loop().time
        self._last_activity = self._now()
        self._is_in_turn = self._is_stalled = self._is_cancelled = False
        self._changed = asyncio.Event()
        self._one_question_at_a_time = asyncio.Lock()
        self._open: dict[str, asyncio.Future[Any]] = {}
        self._asked_by_tool: Question | None = None
        self._last_answer: Answer | None = None
        self._attended_at = self._now()
        self._has_spent = asyncio.Event()

    def begin_turn(self, claim: TurnClaim) -> None:
        self._claim = claim
        self._asked_by_tool = None
        self._is_stalled = self._is_cancelled = False

    def on_session_change(self, session: Session) -> None:
        if session.state is SessionState.CANCELLING and session.turn_id == self._claim.turn_id:
            self._is_cancelled = True
            self._changed.set()
        if session.answer and session.answer != self._last_answer:
            self._last_answer, self._attended_at = session.answer, self._now()
        if session.answer and (waiting := self._open.get(session.answer.question_id)) and not waiting.done():
            waiting.set_result(json.loads(session.answer.value_json))
        if self._is_in_turn and session.turn_id == self._claim.turn_id:
            self._follow_tool_question(session)

    async def supervise(self, conversation: "Conversation", turn: Coroutine[None, None, TurnEnd]) -> TurnEnd:
        self._is_in_turn = True
        self._note_activity()
        self._attended_at = self._now()
        self._has_spent.clear()
        work = (turn, self._watch_for_stalls(conversation), self._watch_budgets(conversation))
        tasks = [asyncio.create_task(each) for each in work]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            return next(task for task in tasks if task.done()).result()
        finally:
            self._is_in_turn = False
            await stop(*tasks)

    def note(self, kind: EntryKind, text: str, update_json: str | None) -> None:
        self._note(self._claim.turn_id, kind, text, update_json)
        self._note_activity()
        if kind is EntryKind.USAGE or self._has_worked_too_long():
            self._has_spent.set()

    async def permit(self, request: ToolRequest) -> str | None:
        options = tuple(
            Choice(*(_storable(text) for text in (each.id, each.name, each.kind))) for each in request.options
        )
        question = _question(
            QuestionKind.PERMISSION, request.title or "A tool call", request.detail_json, options
        )
        verdict = questions.verdict_on(self._claim, request.kind, request.inside_folder)
        if request.needs_no_permission:
            verdict = Verdict.ALLOW
        elif request.changes_the_board and verdict is Verdict.ASK:
            # The server asks when the call arrives, as it does for an agent that never asks.
            return questions.option_for(question, allow=True)
        if verdict is Verdict.ASK and self._is_in_turn:
            self.note(EntryKind.QUESTION, question.text, request.detail_json)
            chosen: str | None = await self._ask(question)
        else:
            chosen = questions.option_for(question, allow=verdict is Verdict.ALLOW)
        self._note_permission(question, request.is_allowed_by(chosen), request.detail_json)
        return chosen

    async def answer(self, text: str, schema: dict[str, Any]) -> dict[str, Any] | None:
        question = _question(QuestionKind.CLARIFICATION, text, json.dumps(schema))
        self.note(EntryKind.QUESTION, text, question.detail_json)
        can_ask = questions.is_attended(self._claim) and self._is_in_turn
        form: dict[str, Any] | None = await self._ask(question) if can_ask else None
        self._note_answer(question, form)
        return form

    def _follow_tool_question(self, session: Session) -> None:
        """Records a question asked through MCP. Any server may carry it, but only this one has the lease."""
        before, now = self._asked_by_tool, tool_questions.open_in(session)
        if now == before:
            return
        self._asked_by_tool = now
        if before and session.answer and tool_questions.settles(session.answer, before):
            if before.kind is QuestionKind.PERMISSION:
                self._note_permission(before, tool_questions.allows(session.answer), before.detail_json)
            else:
                self._note_answer(before, json.loads(session.answer.value_json))
        if now:
            self.note(EntryKind.QUESTION, now.text, now.detail_json)
        self._note_activity()

    def _note_permission(self, question: Question, is_allowed: bool, detail_json: str) -> None:
        self.note(
            EntryKind.PERMISSION, f"{'Allowed' if is_allowed else 'Denied'}: {question.text}", detail_json
        )

    def _note_answer(self, question: Question, form: object) -> None:
        values = None if form is None else json.dumps(form)
        self.note(EntryKind.ANSWER, answers.in_words(question, form), values)

    async def _ask(self, question: Question) -> Any:
        async with self._one_question_at_a_time:
            self._open[question.id] = answer = asyncio.get_running_loop().create_future()
            try:
                await self._context.report(AskQuestion(*self._lease, question))
                return await answer
            except Refusal:
                return None
            except asyncio.CancelledError:
                # When the server stops, the question stays until the turn is closed, which tells the agent.
                if self._is_in_turn:
                    with suppress(Refusal, TimeoutError):
                        async with asyncio.timeout(1):
                            await self._context.report(WithdrawQuestion(*self._lease, question.id))
                raise
            finally:
                del self._open[question.id]
                self._note_activity()

    def _note_activity(self) -> None:
        self._last_activity = self._now()
        if self._is_stalled:
            self._changed.set()

    def _has_worked_too_long(self) -> bool:
        # By its last activity, since an agent that waits for a person in silence spends nothing.
        return self._last_activity - self._attended_at >= self._context.timing.longest_turn

    async def _watch_budgets(self, conversation: "Conversation") -> NoReturn:
        """Reports what the turn has used, so that it can be stopped before it ends by itself."""
        profile, turn_id = self._claim.profile, self._claim.turn_id
        is_limited = profile and (budgets.limits_tokens(profile) or budgets.limits_cost(profile))
        while True:
            await self._has_spent.wait()
            await asyncio.sleep(self._context.timing.usage_report)
            self._has_spent.clear()
            if is_limited and (usage := conversation.usage):
                await self._context.report(RecordUsage(*self._lease, turn_id, usage, conversation.spent))
            if self._has_worked_too_long():
                await self._context.report(StopLongTurn(*self._lease, turn_id))

    async def _watch_for_stalls(self, conversation: "Conversation") -> TurnEnd:
        """Reports silences, and raises when the agent has to be ended. It never returns."""
        timing = self._context.timing
        while not self._is_cancelled:
            self._changed.clear()
            # Waiting for a person is not the agent's silence.
            silence = 0 if self._open or self._asked_by_tool else self._now() - self._last_activity
            if silence >= timing.hang:
                raise AgentFailed(f"The agent wrote nothing for {timing.hang:g} s, and was ended.")
            if self._is_stalled != (silence >= timing.stall):
                self._is_stalled = not self._is_stalled
                since = wall_clock() - int(silence * SECOND) if self._is_stalled else None
                await self._context.report(RecordStall(*self._lease, since))
            with suppress(TimeoutError):
                async with asyncio.timeout((timing.hang if self._is_stalled else timing.stall) - silence):
                    await self._changed.wait()
        await conversation.cancel()
        await asyncio.sleep(timing.cancel_grace)
        raise AgentFailed("The agent ignored Cancel, and was ended.")


def _question(kind: QuestionKind, text: str, detail_json: str, options: tuple[Choice, ...] = ()) -> Question:
    text = limits.cut(text, questions.LONGEST_TEXT)
    return Question(uuid.uuid4().hex, kind, text, _storable(detail_json), options)


def _storable(text: str) -> str:
    return limits.cut(text, len(text))
