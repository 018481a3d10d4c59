"""Reads a stored event of any kind."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from wipline.domain.core.events import Event, events
from wipline.domain.core.workspaces import WorkspaceChange
from wipline.domain.model.listeners import ListenerChange
from wipline.domain.model.messages import QueueChange
from wipline.domain.model.profiles import ProfileChange
from wipline.domain.model.sessions import SessionChange
from wipline.domain.model.tasks import TaskChange
from wipline.domain.model.watches import ConnectionChange, WatchChange
from wipline.domain.model.workflows import StepChange, WorkflowChange
from wipline.domain.model.workplaces import ExecutorProfileChange, RepositoryChange

_changes = msgspec.json.Decoder(
    TaskChange
    | StepChange
    | WorkflowChange
    | WorkspaceChange
    | SessionChange
    | QueueChange
    | RepositoryChange
    | ExecutorProfileChange
    | ProfileChange
    | WatchChange
    | ConnectionChange
    | ListenerChange
)

COLUMNS = (events.c.number, events.c.occurred_at, events.c.change, events.c.task_id)


def events_in(workspace_id: str, rows: Iterable[Sequence[Any]]) -> list[Event]:
    """Returns the events that a select of `COLUMNS` found."""
    return [
        Event(workspace_id, number, moment, _changes.decode(change), task_id)
        for number, moment, change, task_id in rows
    ]
