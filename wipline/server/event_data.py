"""Renders events for listeners as the API gives them, with the fields that an event itself holds."""

from collections.abc import Sequence
from typing import Any

import msgspec

from wipline.domain.core.events import Event
from wipline.schema.context import Contexts
from wipline.server.operations import Operation, Request
from wipline.server.renderings import Rendering

_EVENTS = """subscription { events(workspaceId: "") {
  cursor kind occurredAt actor { cause isOwner tokenId tokenName taskId } alert { kind text }
  ... on TaskEvent {
    cause fromStepId stepCounts { stepId admittedCount queuedCount }
    task {
      id workflowId workflowStepId parentId title priority url externalId wipAdmitted queuedForStepId queuedAt
      held waitReason attention error result sessionId createdAt completedAt archivedAt
      pullRequest { number url state }
    }
  }
  ... on StepEvent { deleted step { id workflowId name position wipLimit pullFromStepId } }
  ... on WorkflowEvent { deleted workflow { id name } }
  ... on WorkspaceEvent { deleted workspace { id name } }
  ... on SessionEvent { session { id taskId state error question { id kind text } } }
  ... on MessageQueueEvent { messageQueue { sessionId autoRun entries { id origin } } }
  ... on AgentProfileEvent { deleted agentProfile { id name pausedBecause resumesAt } }
  ... on WatchEvent { deleted watch { id name kind workflowId paused lastError notes } }
  ... on ConnectionEvent { deleted connection { id name } }
  ... on RepositoryEvent { deleted repository { id name } }
  ... on ExecutorProfileEvent { deleted executorProfile { id name } }
} }"""


async def describe(contexts: Contexts, events: Sequence[Event]) -> list[dict[str, Any]]:
    """Returns the events as JSON objects."""
    operation = Operation(Request(_EVENTS), contexts.of_the_server())
    rendering = Rendering(operation.new_executor, contexts.installation.database)
    payloads: list[str] = []
    while len(payloads) < len(events):
        payloads += await rendering.of(events[len(payloads) :])
    return [msgspec.json.decode(payload)["data"]["events"] for payload in payloads]
