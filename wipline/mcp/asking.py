"""Defines the tool with which an agent asks a person a question, and waits for the answer."""

from contextlib import suppress
from typing import Annotated

from wipline.domain.commands import tool_questions
from wipline.domain.commands.tool_questions import PutQuestion, TakeAnswer
from wipline.domain.core.actors import Actor
from wipline.domain.core.refusals import Refusal
from wipline.domain.operations.prompts import QUESTION_TOOL
from wipline.mcp.tools import Caller, Json, Tool, about
from wipline.runtime.answers import answer_to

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
        answering = answer_to(context.installation, context.actor, context.secret_hash, put)
        if (answer := await caller.unless_gone(answering)) is None:
            return _DECLINED
        with suppress(Refusal):
            await context.run(TakeAnswer(put.task_id, answer))
        text = tool_questions.text_of(answer)
        return _DECLINED if text is None else {"answer": text, "declined": False}
