"""Defines the subscriptions to events, message queues and transcripts."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Annotated, TypeVar

import strawberry
from strawberry import ID

from wipline.domain.core import events as domain
from wipline.domain.core.events import number_in
from wipline.domain.core.refusals import Code, Refusal, not_found
from wipline.domain.core.workspaces import Workspace, WorkspaceChange
from wipline.domain.model.messages import QueueChange, QueueState
from wipline.domain.model.sessions import Session
from wipline.domain.model.transcripts import TranscriptEntry as TranscriptEntryRow
from wipline.domain.model.workflows import Workflow
from wipline.domain.queries.log import last_events
from wipline.resolvers.sessions import SessionId
from wipline.runtime.loops import retry_forever
from wipline.schema.context import Context, Info
from wipline.schema.events import Event
from wipline.schema.fields import argument, subscription
from wipline.schema.messages import MessageQueue
from wipline.schema.scalars import Cursor
from wipline.schema.sessions import TranscriptEntry, check_entry_page

T = TypeVar("T")


@strawberry.type(description="Served over graphql-transport-ws and server-sent events.")
class Subscription:
    """The root of subscriptions. Each yields pages, so that one statement can resolve a whole page."""

    @subscription(Event, "Every event after the cursor, once and in order: the stored ones, then the live.")
    async def events(
        info: Info,
        workspace_id: Annotated[ID, argument("The workspace to follow.")],
        workflow_id: Annotated[ID | None, argument("Only events of this workflow.")] = None,
        kinds: Annotated[list[domain.EventKind] | None, argument("Only events of these kinds.")] = None,
        after: Annotated[Cursor | None, argument("Leave it out to begin now.")] = None,
    ) -> AsyncGenerator[list[domain.Event], None]:
        context = info.context
        last_event = await _last_event(context, workspace_id, workflow_id)
        start = last_event if after is None else number_in(after, workspace_id, last_event)
        following = context.installation.feeds.follow(workspace_id, start, last_event)
        async with _while_allowed(context, following) as pages:
            async for page in pages:
                yield [
                    event
                    for event in page
                    if (kinds is None or event.change.kind in kinds)
                    and (workflow_id is None or event.change.concerns(workflow_id))
                ]
                if page and page[-1].change.deleted and isinstance(page[-1].change, WorkspaceChange):
                    return

    @subscription(MessageQueue, "The queue as it is now, then again whenever it changes.")
    async def message_queue(info: Info, session_id: SessionId) -> AsyncGenerator[list[QueueState], None]:
        context = info.context
        workspace_id = (await context.get(Session, session_id, "session_id")).workspace_id
        last_event = await _last_event(context, workspace_id, None)
        first = await context.load.queue.load(session_id)
        yield [first]
        following = context.installation.feeds.follow(workspace_id, last_event, last_event)
        async with _while_allowed(context, following) as pages:
            async for page in pages:
                states = (
                    event.change.message_queue for event in page if isinstance(event.change, QueueChange)
                )
                yield [
                    each
                    for each in states
                    if each.session_id == session_id and each.revision > first.revision
                ]

    @subscription(TranscriptEntry, "A session's transcript: the stored entries, then the live.")
    async def transcript(
        info: Info,
        session_id: SessionId,
        after: Annotated[
            str | None, argument("An entry's cursor. Leave it out to begin at the start.")
        ] = None,
    ) -> AsyncGenerator[list[TranscriptEntryRow], None]:
        context = info.context
        session = await context.get(Session, session_id, "session_id")
        following = context.installation.transcript_feeds.follow(
            session.id, await check_entry_page(info, session, 0, after)
        )
        async with _while_allowed(context, following) as pages:
            async for page in pages:
                yield page


def _while_allowed(context: Context, pages: AsyncGenerator[T, None]) -> aclosing[AsyncGenerator[T, None]]:
    """Passes the pages on until the caller signs out, or its token is revoked or changes its role."""

    async def checked() -> AsyncGenerator[T, None]:
        actor_now = partial(
            context.installation.credentials.actor_with, context.secret_hash, context.sign_in_id
        )
        async with aclosing(pages):
            async for page in pages:
                if await retry_forever(actor_now) != context.actor:
                    raise Refusal(
                        Code.FORBIDDEN,
                        "The token was revoked, changed its role or signed out. Subscribe again.",
                    )
                yield page

    return aclosing(pages if context.actor.is_owner and not context.sign_in_id else checked())


async def _last_event(context: Context, workspace_id: str, workflow_id: str | None) -> int:
    if not context.actor.sees(workspace_id):
        raise not_found(Workspace.noun, "workspace_id")
    # First, so that a subscription with no cursor begins as early as it can.
    ends = await context.installation.database.read(last_events, workspace_id)
    await context.get(Workspace, workspace_id, "workspace_id")
    if workflow_id is not None:
        workflow = await context.find(Workflow, workflow_id)
        if workflow is None or workflow.workspace_id != workspace_id:
            raise not_found(Workflow.noun, "workflow_id")
    return ends[workspace_id]
