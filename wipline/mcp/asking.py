"""Defines the tool with which an agent asks a person a question, and waits for the answer."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Annotated

from wipline.domain.commands import tool_questions
from wipline.domain.commands.tool_questions import PutQuestion, TakeAnswer
from wipline.domain.core.actors import Actor
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.model.sessions import Answer, Session, SessionChange
from wipline.domain.operations.prompts import QUESTION_TOOL
from wipline.domain.queries.log import last_events
from wipline.mcp.tools import Caller, Json, Tool, about, race
from wipline.schema.context import Context

_DECLINED = {"answer": None, "declined": True, "advice": "Decide for yourself, and say what you assumed."}


class AskQuestion(Tool, frozen=True):
    """Ask a person a question about your task, and wait for the answer. Use it only when you cannot go on
    without one. A person may take hours: if the call times out, make it again with the same arguments, and
    the same question stays open. It is closed when your turn ends."""

    tool_name = QUESTION_TOOL
    question: Annotated[str, about("Include all that the person needs to know to answer it.")]
    choices: Annotated[tuple[str, ...], about("The possible answers. Leave out for any text.")] = ()

    @classmethod
    def is_offered_to(cls, actor: Actor) -> bool:
        return actor.task_id is not None

    async def call(self, caller: Caller) -> Json:
        context = caller.context
        if context.actor.task_id is None:
            raise tool_questions.only_agents_ask()
        put = PutQuestion(context.actor.task_id, self.question, self.choices)
        answering = asyncio.create_task(_answer_to(context, put))
        leaving = asyncio.ensure_future(caller.wait_until_gone())
        if leaving in await race(answering, leaving):
            raise Refusal(Code.STALE, "The wait was cut short. Ask the same question again.")
        if (answer := answering.result()) is None:
            return _DECLINED
        with suppress(Refusal):
            await context.run(TakeAnswer(put.task_id, answer))
        text = tool_questions.text_of(answer)
        return _DECLINED if text is None else {"answer": text, "declined": False}


async def _answer_to(context: Context, put: PutQuestion) -> Answer | None:
    workspace_id = str(context.actor.workspace_id)
    cursor = (await context.installation.database.read(last_events, workspace_id)).get(workspace_id, 0)
    if (asked := await context.run(put)) is None:
        return None
    if answer := put.answer_in(asked):
        return answer
    async with aclosing(_changes_of(context, asked, cursor)) as changes:
        async for session in changes:
            if answer := put.answer_in(session):
                return answer
            if session.turn_id != asked.turn_id or not tool_questions.is_in_turn(session):
                break
            # A session shows one question at a time, and another has had its turn.
            if session.question is None and await context.run(put) is None:
                return None
    raise tool_questions.turn_is_over()


async def _changes_of(context: Context, session: Session, cursor: int) -> AsyncGenerator[Session, None]:
    """Yields each new state of the session until it is deleted.

    They come from the event log, where no answer is overwritten by the next.
    """
    async with aclosing(context.installation.feeds.follow(session.workspace_id, cursor, cursor)) as pages:
        async for page in pages:
            for event in page:
                if isinstance(event.change, SessionChange) and event.change.session.id == session.id:
                    yield event.change.session
            if await context.installation.credentials.actor_with(context.secret_hash) is None:
                return
