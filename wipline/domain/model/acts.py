"""A task's history: what was done to it, and by whom. It lasts as long as the task."""

from enum import StrEnum

import sqlalchemy as sa

from wipline.domain.core.events import StoredActor
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of


class ActKind(StrEnum):
    MOVED = "MOVED"
    QUEUED = "QUEUED"
    ADMITTED = "ADMITTED"
    EDITED = "EDITED"
    STARTED = "STARTED"
    CANCELLED = "CANCELLED"
    ALLOWED = "ALLOWED"
    DENIED = "DENIED"
    ANSWERED = "ANSWERED"
    DECLINED = "DECLINED"
    SIGNALLED = "SIGNALLED"
    APPROVED = "APPROVED"
    CHANGES_REQUESTED = "CHANGES_REQUESTED"
    SENT_BACK = "SENT_BACK"
    MERGED = "MERGED"
    ARCHIVED = "ARCHIVED"
    UNARCHIVED = "UNARCHIVED"


class Act(Row, frozen=True, kw_only=True):
    """One entry of a task's history."""

    is_bulky = True
    workspace_id: str
    task_id: str
    kind: ActKind
    actor: StoredActor
    occurred_at: Micros
    detail: str | None = None
    """What it was about, such as a step's name at the time, a question or a commit."""


acts = table_of(Act, "acts", "act", sa.Index("acts_by_task", "task_id", "id"))
