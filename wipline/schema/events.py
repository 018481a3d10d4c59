"""Defines the types of events. Each carries what changed, whole, so applying one twice does no harm."""

from typing import Any

import strawberry
from strawberry import ID

from wipline.domain.core import events
from wipline.domain.core.events import cursor_at
from wipline.domain.core.workspaces import WorkspaceChange
from wipline.domain.model.listeners import ListenerChange
from wipline.domain.model.messages import QueueChange
from wipline.domain.model.profiles import ProfileChange
from wipline.domain.model.sessions import SessionChange
from wipline.domain.model.tasks import TaskChange
from wipline.domain.model.watches import ConnectionChange, WatchChange
from wipline.domain.model.workflows import StepChange, WorkflowChange
from wipline.domain.model.workplaces import ExecutorProfileChange, RepositoryChange
from wipline.schema.fields import field, resolved
from wipline.schema.history import Actor
from wipline.schema.listeners import Listener
from wipline.schema.messages import MessageQueue
from wipline.schema.profiles import AgentProfile
from wipline.schema.scalars import Cursor, DateTime
from wipline.schema.sessions import Session
from wipline.schema.tasks import Task
from wipline.schema.watches import Connection, Watch
from wipline.schema.workflows import Step, Workflow
from wipline.schema.workplaces import ExecutorProfile, Repository
from wipline.schema.workspaces import Workspace

_AS_LEFT = "Its own fields are as this event left them."


def _changed(name: str, graphql_type: Any, description: str = _AS_LEFT) -> Any:
    def read(root: events.Event) -> Any:
        return getattr(root.change, name)

    return resolved(graphql_type, description)(read)


def _deleted() -> Any:
    return _changed("deleted", bool, "Whether it was deleted. Otherwise it was created or changed.")


@strawberry.type(description="Says that a task or an agent profile has just stopped for a person.")
class Alert:
    kind: events.AlertKind = field("What it needs.")
    text: str = field("The question, the error or the reason, in English unless an agent wrote it.")


@strawberry.interface(description="A change that was committed.")
class Event:
    occurred_at: DateTime = field("When it happened.")
    kind = _changed("kind", events.EventKind, "What happened.")
    actor = _changed(
        "actor",
        Actor | None,
        "Whose request led to it, also where the workflow did the rest. Null if Wipline did not record that.",
    )
    alert = _changed("alert", Alert | None, "Set on the one event with which a need for a person begins.")

    @resolved(Cursor, "Subscribe after this to go on from here.")
    def cursor(root: events.Event) -> str:
        return cursor_at(root.workspace_id, root.number)

    @classmethod
    def resolve_type(cls, event: events.Event, *_: object) -> str:
        return EVENT_TYPES[type(event.change)].__name__

    @classmethod
    def is_type_of(cls, event: events.Event, _info: object) -> bool:
        return EVENT_TYPES[type(event.change)] is cls


@strawberry.type(description="How full a step is.")
class StepCounts:
    step_id: ID = field("The step.")
    admitted_count: int = field("Tasks that are admitted to it.")
    queued_count: int = field("Tasks queued for it, there or in its feeder.")


@strawberry.type(description="A task was created, changed, moved, archived or deleted.")
class TaskEvent(Event):
    cause = _changed("cause", events.Cause, "Who or what did it.")
    from_step_id = _changed("from_step_id", ID | None, "The column that it left.")
    task = _changed("task", Task)
    step_counts = _changed(
        "step_counts", list[StepCounts], "The counts of each step that this event changed, as it left them."
    )


@strawberry.type(description="A step was created, changed or deleted.")
class StepEvent(Event):
    step = _changed("step", Step)
    deleted = _deleted()


@strawberry.type(description="A workflow was created, changed or deleted.")
class WorkflowEvent(Event):
    workflow = _changed("workflow", Workflow)
    deleted = _deleted()


@strawberry.type(description="The workspace was created, changed or deleted.")
class WorkspaceEvent(Event):
    workspace = _changed("workspace", Workspace)
    deleted = _deleted()


@strawberry.type(description="A session began or changed its state.")
class SessionEvent(Event):
    session = _changed("session", Session)


@strawberry.type(description="An agent profile was created, changed, paused, resumed or deleted.")
class AgentProfileEvent(Event):
    agent_profile = _changed("agent_profile", AgentProfile)
    deleted = _deleted()


@strawberry.type(description="A watch was created, changed or deleted, or its lastError or notes changed.")
class WatchEvent(Event):
    watch = _changed("watch", Watch)
    deleted = _deleted()


@strawberry.type(description="A connection was created, changed or deleted.")
class ConnectionEvent(Event):
    connection = _changed("connection", Connection)
    deleted = _deleted()


@strawberry.type(description="A session's queue or its Auto-run changed.")
class MessageQueueEvent(Event):
    message_queue = _changed("message_queue", MessageQueue)


@strawberry.type(description="A repository was added, changed or deleted.")
class RepositoryEvent(Event):
    repository = _changed("repository", Repository)
    deleted = _deleted()


@strawberry.type(description="An executor profile was created, changed or deleted.")
class ExecutorProfileEvent(Event):
    executor_profile = _changed("executor_profile", ExecutorProfile)
    deleted = _deleted()


@strawberry.type(description="A listener was created, changed or deleted, or its lastError changed.")
class ListenerEvent(Event):
    listener = _changed("listener", Listener)
    deleted = _deleted()


EVENT_TYPES: dict[type[events.Change], type[Event]] = {
    TaskChange: TaskEvent,
    StepChange: StepEvent,
    WorkflowChange: WorkflowEvent,
    WorkspaceChange: WorkspaceEvent,
    SessionChange: SessionEvent,
    QueueChange: MessageQueueEvent,
    RepositoryChange: RepositoryEvent,
    ExecutorProfileChange: ExecutorProfileEvent,
    ProfileChange: AgentProfileEvent,
    WatchChange: WatchEvent,
    ConnectionChange: ConnectionEvent,
    ListenerChange: ListenerEvent,
}
