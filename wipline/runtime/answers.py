"""Puts an agent's question to a person and waits for the answer, on whichever server the agent called."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from wipline.domain.commands import tool_questions
from wipline.domain.commands.agent_calls import PermissionNeeded
from wipline.domain.commands.tool_questions import ToolQuestion
from wipline.domain.core.actors import Actor
from wipline.domain.core.command import Command, T
from wipline.domain.model.sessions import Answer, Session, SessionChange
from wipline.domain.queries.log import last_events
from wipline.runtime.installation import Installation


async def run_once_allowed(
    installation: Installation, actor: Actor, secret_hash: str, command: Command[T]
) -> T:
    """Runs an agent's command. If its profile has a person asked first, it waits for the answer."""
    while True:
        try:
            return await installation.writer.run(actor, command)
        except PermissionNeeded as needed:
            question = needed.question
        await answer_to(installation, actor, secret_hash, question)


async def answer_to(
    installation: Installation, actor: Actor, secret_hash: str, question: ToolQuestion
) -> Answer | None:
    """Returns a person's answer, or None if the profile asks nobody. It is refused when the turn ends."""
    workspace_id = str(actor.workspace_id)
    cursor = (await installation.database.read(last_events, workspace_id)).get(workspace_id, 0)
    if (asked := await installation.writer.run(actor, question)) is None:
        return None
    if answer := question.answer_in(asked):
        return answer
    async with aclosing(_changes_of(installation, secret_hash, asked, cursor)) as changes:
        async for session in changes:
            if answer := question.answer_in(session):
                return answer
            if session.turn_id != asked.turn_id or not tool_questions.is_in_turn(session):
                break
            # A session shows one question at a time, and another has had its turn.
            if session.question is None and await installation.writer.run(actor, question) is None:
                return None
    raise tool_questions.turn_is_over()


async def _changes_of(
    installation: Installation, secret_hash: str, session: Session, cursor: int
) -> AsyncGenerator[Session, None]:
    """Yields each new state of the session until it is deleted.

    They come from the event log, where no answer is overwritten by the next.
    """
    async with aclosing(installation.feeds.follow(session.workspace_id, cursor, cursor)) as pages:
        async for page in pages:
            for event in page:
                if isinstance(event.change, SessionChange) and event.change.session.id == session.id:
                    yield event.change.session
            if await installation.credentials.actor_with(secret_hash) is None:
                return
