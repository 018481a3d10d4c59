"""Messages to an agent, the queue that they wait in, and Auto-run."""

from enum import StrEnum

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Change
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of


class Origin(StrEnum):
    """Who or what wrote a message."""

    USER = "USER"
    AGENT = "AGENT"
    WORKFLOW = "WORKFLOW"
    SERVER = "SERVER"
    AUTOMATION = "AUTOMATION"


class Upload(msgspec.Struct, frozen=True):
    """A file as a caller sends it."""

    name: str
    mime_type: str
    base64: str


class Attachment(msgspec.Struct, frozen=True):
    """A stored file, as a message or a launch names it. `AttachmentData` has its bytes."""

    id: str
    name: str
    mime_type: str
    size: int

    @property
    def is_picture(self) -> bool:
        """Whether a browser can show it with no risk. An SVG could run a script."""
        return self.mime_type in ("image/png", "image/jpeg", "image/gif", "image/webp")


class AttachmentData(Row, frozen=True, kw_only=True):
    is_bulky = True

    workspace_id: str
    task_id: str
    base64: str


class Message(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    rank: int
    """Its sort key in the queue. It keeps this while a turn has it, so it can return to its place."""
    origin: Origin
    created_at: Micros
    sender_id: str | None = None
    """The token that sent it. None for the owner's, and for the server."""
    short_text: str = ""
    long_text_id: str | None = None
    attachments: tuple[Attachment, ...] = ()
    editing_until: Micros | None = None
    """Set while its sender edits it, and no turn takes it. A timer clears it at this time."""
    feedback: tuple[str, str] | None = None
    """For feedback on a pull request, the ids that are derived from its topic and from its key."""


class Queue(Row, frozen=True, kw_only=True):
    """A session's waiting messages, under the session's id. A queue is short, so it is one row."""

    workspace_id: str
    revision: int
    entries: tuple[Message, ...]
    claimed: tuple[Message, ...]
    """What Send Now has taken, until the turn that it replaces has ended."""


class AutoRun(Row, frozen=True, kw_only=True):
    """A session's Auto-run switch, under the session's id. With no row, Auto-run is on."""

    workspace_id: str
    auto_run: bool


class UsedKey(Row, frozen=True, kw_only=True):
    """The record that a command has acted, so that a repeat is dropped. Its id is derived from its key."""

    workspace_id: str
    task_id: str


class QueueState(msgspec.Struct, frozen=True):
    """A queue as clients see it: its messages and its Auto-run."""

    session_id: str
    revision: int
    auto_run: bool
    entries: tuple[Message, ...]

    @property
    def identity(self) -> tuple[str, int]:
        return self.session_id, self.revision


class QueueChange(Change, frozen=True, kw_only=True):
    message_queue: QueueState
    workflow_id: str

    def concerns(self, workflow_id: str) -> bool:
        return workflow_id == self.workflow_id


queues = table_of(Queue, "message_queues", "queue")
auto_runs = table_of(AutoRun, "queue_session_state", "queue")
used_keys = table_of(UsedKey, "message_keys", "key", sa.Index("message_keys_by_task", "task_id"))
attachments = table_of(
    AttachmentData, "attachments", "attachment", sa.Index("attachments_by_task", "task_id")
)
