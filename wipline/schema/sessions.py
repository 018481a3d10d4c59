"""Defines the GraphQL types for sessions, turns, questions and transcripts."""

import json
from collections.abc import Awaitable

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from wipline.domain.core.refusals import invalid
from wipline.domain.model.messages import Attachment as AttachmentRow, QueueState
from wipline.domain.model.permission_requests import request_text
from wipline.domain.model.sessions import (
    Launch,
    Question as QuestionRow,
    QuestionKind,
    Session as SessionRow,
    SessionState,
    Turn as TurnRow,
    TurnState,
)
from wipline.domain.model.transcripts import (
    HIGHEST_COUNTED_FENCE,
    EntryKind,
    TranscriptEntry as TranscriptEntryRow,
    fence_in,
    output_of,
)
from wipline.domain.queries.transcripts import TranscriptPage
from wipline.internals.strawberry import attributes_read
from wipline.schema.context import Info
from wipline.schema.fields import field, resolved
from wipline.schema.messages import Attachment, MessageQueue
from wipline.schema.pages import After, First, Page, PageInfo, check_page
from wipline.schema.scalars import DateTime


@strawberry.type(description="One thing that an agent was sent, said or did.")
class TranscriptEntry:
    id: str = field("Give it as `after` to go on from here.", name="cursor")
    turn_id: ID | None = field("The turn that it belongs to.")
    kind: EntryKind = field("What it holds.")
    text: str = field("Its text. Join neighbouring pieces of one kind to read them.")
    occurred_at: DateTime = field("When it arrived.")

    @resolved(str | None, "What a command or another tool answered, in the entry that ends its call.")
    def output(root: TranscriptEntryRow) -> str | None:
        return output_of(root)

    @resolved(JSON | None, "The Agent Client Protocol's own update, or an answer's values, beside the text.")
    def update(root: TranscriptEntryRow) -> object:
        return json.loads(root.update_json or "null")


@strawberry.type(description="A page of a transcript.")
class TranscriptConnection:
    nodes: list[TranscriptEntry] = field("The entries, oldest first.")
    page_info: PageInfo = field("Where the page ends.")


@strawberry.type(description="What a turn used, as far as its agent reported it.")
class Usage:
    input_tokens: int | None = field("Tokens read.")
    output_tokens: int | None = field("Tokens written.")
    cost: float | None = field("What it cost.")
    currency: str | None = field("The currency of the cost.")


@strawberry.type(description="One prompt, and all that the agent does until it answers.")
class Turn:
    id: ID = field("Its id.")
    state: TurnState = field("How far it has got.")
    started_at: DateTime | None = field("When its prompt was handed over.")
    ended_at: DateTime | None = field("When it ended.")
    error: str | None = field("Why it failed or was interrupted.")
    usage: Usage | None = field("Its tokens and cost.")

    @resolved(list[Attachment], "The files that went with its prompt.")
    async def attachments(root: TurnRow, info: Info) -> tuple[AttachmentRow, ...]:
        return root.attachments_with(
            await info.context.load.row(Launch, root.launch_id) if root.launch_id else None
        )

    @resolved(str | None, "The task's diff when the turn ended, up to 8 MB.")
    def diff(root: TurnRow, info: Info) -> Awaitable[str] | None:
        return info.context.load.diff_text.load(root.diff_id) if root.diff_id else None


@strawberry.type(description="An answer that a permission request offers.")
class QuestionOption:
    id: ID = field("What to give as the answer.")
    name: str = field("The agent's words for it.")
    kind: str = field("allow_once, allow_always, reject_once or reject_always.")


@strawberry.type(description="A clarification or a permission request that the agent is waiting on.")
class Question:
    id: ID = field("Its id.")
    kind: QuestionKind = field("Which of the two it is.")
    text: str = field("What is asked.")
    options: list[QuestionOption] = field("The answers that a permission request offers.")

    @resolved(JSON, "The tool call of a permission request, or the JSON Schema of a clarification's answer.")
    def detail(root: QuestionRow) -> object:
        return json.loads(root.detail_json)

    @resolved(
        str | None,
        "The whole command or change that a permission request is for, as text. An invisible character is "
        "written as its number, such as <U+202E>.",
    )
    def request(root: QuestionRow) -> str | None:
        return request_text(root)


@strawberry.type(description="An agent's work on a task.")
class Session:
    id: ID = field("Its id.")
    task_id: ID = field("The task that it works on.")
    agent_profile_id: ID | None = field("The profile that started it.")
    state: SessionState = field("What it is doing.")
    error: str | None = field("Why it failed.")
    created_at: DateTime = field("When it was opened.")
    question: Question | None = field("What the agent is waiting to be told.")
    stalled_since: DateTime | None = field("Since when a turn's agent has been silent, if that is long.")

    @resolved(MessageQueue, "Its queue now, even inside an event.")
    def message_queue(root: SessionRow, info: Info) -> Awaitable[QueueState]:
        return info.context.load.queue.load(root.id)

    @resolved(list[Turn], "Its turns, oldest first.")
    def turns(root: SessionRow, info: Info) -> Awaitable[list[TurnRow]]:
        return info.context.load.rows(TurnRow, "session_id", root.id)

    @resolved(TranscriptConnection, "What the agent was sent, said and did.")
    async def transcript(
        root: SessionRow, info: Info, first: First = 100, after: After = None
    ) -> Page[TranscriptEntryRow]:
        page = TranscriptPage(root.id, await check_entry_page(info, root, first, after), first + 1)
        found = await info.context.load.transcript_page_with(attributes_read(info, "nodes")).load(page)
        return Page(found, first, lambda entry: entry.id)


async def check_entry_page(info: Info, session: SessionRow, first: int, after: str | None) -> str:
    """Checks the size and the cursor of a page of this session's transcript, and returns where it starts."""
    after = check_page(first, after, entry_cursor(session))
    # A restored board's entries can lie beyond some that it lacked, and that a later restore has brought.
    may_skip = fence_in(after) > min(session.fence, HIGHEST_COUNTED_FENCE)
    if may_skip and not await info.context.load.row(TranscriptEntryRow, after):
        raise invalid("That cursor is from before a restore. Read the transcript from its start.", "after")
    return after


def entry_cursor(session: SessionRow) -> str:
    """Returns the regular expression that a cursor in this session's transcript must match."""
    return rf"{session.id}\.[0-9a-f]+"
