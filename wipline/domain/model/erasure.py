"""What is left of a deleted task's events: where it was and in what state, and none of its texts."""

from enum import Enum
from typing import Any, TypeVar

import msgspec

from wipline.domain.core.events import Change, Event
from wipline.domain.core.rows import replace
from wipline.domain.model.messages import QueueChange
from wipline.domain.model.sessions import SessionChange
from wipline.domain.model.tasks import TaskChange

S = TypeVar("S", bound=msgspec.Struct)

TITLE = "(deleted)"

_POINT_TO_TEXTS = {"long_description_id", "long_text_id", "result_id", "diff_id"}
_HOLD_NO_TEXT = {"order_key", "pool_key", "pending_move", "spent_budget"}


def erased(event: Event) -> Event:
    """Returns the event without its task's texts."""
    return replace(event, change=replace(_erased(event.change), alert=None, erased=True))


def _erased(change: Change) -> Change:
    if isinstance(change, TaskChange):
        return replace(change, task=_without_texts(change.task, title=TITLE))
    if isinstance(change, SessionChange):
        return replace(change, session=_without_texts(change.session))
    if isinstance(change, QueueChange):
        entries = tuple(map(_without_texts, change.message_queue.entries))
        return replace(change, message_queue=replace(change.message_queue, entries=entries))
    return change


def _without_texts(whole: S, **required: str) -> S:
    """Returns its numbers, states and ids. Anything else has its default, so a new field cannot leak."""
    kept: dict[str, Any] = {
        name: value
        for name, value in msgspec.structs.asdict(whole).items()
        if isinstance(value, int | Enum)
        or name in _HOLD_NO_TEXT
        or (name.rpartition("_")[2] in ("id", "ids") and name not in _POINT_TO_TEXTS)
    }
    return type(whole)(**kept, **required)
