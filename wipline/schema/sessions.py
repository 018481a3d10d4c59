"""Sessions, turns, questions and transcripts."""

import json
from collections.abc import Awaitable

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from wipline.domain.messages.model import QueueState
from wipline.domain.sessions import model
from wipline.domain.sessions.transcripts import TranscriptPage, output_of
from wipline.schema.context import Info
from wipline.schema.fields import field, resolved
from wipline.schema.messages import MessageQueue
from wipline.schema.pages import After, First, Page, PageInfo, check_page
from wipline.schema.scalars import DateTime


@strawberry.type(description="One thing that an agent was sent, said or did.")
class TranscriptEntry:
    id: str = field("Give it as `after` to go on from here.", name="cursor")
    turn_id: ID | None = field("The turn that it belongs to.")
    kind: model.EntryKind = field("What it holds.")
    text: str = field("Its text. Join neighbouring pieces of one kind to read them.")
    occurred_at: DateTime = field("When it arrived.")

    @resolved(str | None, "What a command or another tool answered, in the entry that ends its call.")
    @staticmethod
    def output(root: model.TranscriptEntry) -> str | None:
        return output_of(root)

    @resolved(JSON | None, "The Agent Client Protocol's own update, where there is more to it than text.")
    @staticmethod
    def update(root: model.TranscriptEntry) -> object:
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
    state: model.TurnState = field("How far it has got.")
    started_at: DateTime | None = field("When its prompt was handed over.")
    ended_at: DateTime | None = field("When it ended.")
    error: str | None = field("Why it failed or was interrupted.")
    usage: Usage | None = field("Its tokens and cost.")

    @resolved(str | None, "The task's whole diff when the turn ended.")
    @staticmethod
    def diff(root: model.Turn, info: Info) -> str | Awaitable[str] | None:
        return info.context.load.text(root.diff_id)


@strawberry.type(description="An answer that a permission request offers.")
class QuestionOption:
    id: ID = field("What to give as the answer.")
    name: str = field("The agent's words for it.")
    kind: str = field("allow_once, allow_always, reject_once or reject_always.")


@strawberry.type(description="A clarification or a permission request that the agent is waiting on.")
class Question:
    id: ID = field("Its id.")
    kind: model.QuestionKind = field("Which of the two it is.")
    text: str = field("What is asked.")
    options: list[QuestionOption] = field("The answers that a permission request offers.")

    @resolved(JSON, "The tool call of a permission request, or the JSON Schema of a clarification's answer.")
    @staticmethod
    def detail(root: model.Question) -> object:
        return json.loads(root.detail_json)


@strawberry.type(description="An agent's work on a task.")
class Session:
    id: ID = field("Its id.")
    task_id: ID = field("The task that it works on.")
    agent_profile_id: ID | None = field("The profile that started it.")
    state: model.SessionState = field("What it is doing.")
    error: str | None = field("Why it failed.")
    created_at: DateTime = field("When it was opened.")
    question: Question | None = field("What the agent is waiting to be told.")
    stalled_since: DateTime | None = field("Since when a turn's agent has been silent, if that is long.")

    @resolved(MessageQueue, "Its queue now, even inside an event.")
    @staticmethod
    def message_queue(root: model.Session, info: Info) -> Awaitable[QueueState]:
        return info.context.load.queue.load(root.id)

    @resolved(list[Turn], "Its turns, oldest first.")
    @staticmethod
    def turns(root: model.Session, info: Info) -> Awaitable[list[model.Turn]]:
        return info.context.load.rows(model.Turn, "session_id", root.id)

    @resolved(TranscriptConnection, "What the agent was sent, said and did.")
    @staticmethod
    async def transcript(
        root: model.Session, info: Info, first: First = 100, after: After = None
    ) -> Page[model.TranscriptEntry]:
        page = TranscriptPage(root.id, check_page(first, after, entry_cursor(root)), first + 1)
        return Page(await info.context.load.transcript_page.load(page), first, lambda entry: entry.id)


def entry_cursor(session: model.Session) -> str:
    """The pattern of the cursors in its transcript."""
    return rf"{session.id}\.[0-9a-f]+"
