"""Defines the GraphQL types for message queues."""

from collections.abc import Awaitable

import strawberry
from strawberry import ID

from wipline.domain.model.messages import Attachment as AttachmentRow, AttachmentData, Message, Origin
from wipline.schema.context import Info
from wipline.schema.fields import field, resolved
from wipline.schema.scalars import DateTime


@strawberry.type(description="A file that goes to the agent with a message.")
class Attachment:
    id: ID = field("Its id.")
    name: str = field("Its file name.")
    mime_type: str = field("Its media type.")
    size: int = field("In bytes.")

    @resolved(str | None, "Its content. Null once its task has been deleted.")
    async def base64(root: AttachmentRow, info: Info) -> str | None:
        data = await info.context.load.row(AttachmentData, root.id)
        return data.base64 if data else None


@strawberry.type(description="A message that waits for its turn.")
class QueuedMessage:
    id: ID = field("Its id.")
    origin: Origin = field("Who or what sent it.")
    sender_id: ID | None = field("The token that sent it. Null for the owner's, and for the server.")
    created_at: DateTime = field("When it was sent.")
    attachments: list[Attachment] = field("Its files.")
    editing_until: DateTime | None = field("While it is being edited, when it is free to run at the latest.")

    @resolved(str, "What it says.")
    def text(root: Message, info: Info) -> str | Awaitable[str] | None:
        return info.context.load.text(root.long_text_id, root.short_text)


@strawberry.type(description="What waits for a session's agent.")
class MessageQueue:
    session_id: ID = field("Its session.")
    auto_run: bool = field("Whether the first entry starts as soon as the agent is free.")
    entries: list[QueuedMessage] = field("In the order that they will run.")
