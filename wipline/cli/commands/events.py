"""`wipline events` prints a workspace's stored events, or follows new ones across reconnections."""

import time
from collections.abc import Iterator
from typing import Annotated

from typer import Option

from wipline.cli.client.api import Api, Json
from wipline.cli.client.failures import Failure, Unreachable
from wipline.cli.client.invocation import Invocation, client_command
from wipline.cli.client.output import in_words, print_to_stderr
from wipline.cli.commands.history import actor_text

RECONNECT_SECONDS = 0.5

_EVENTS = """subscription($id: ID!, $after: Cursor) { events(workspaceId: $id, after: $after) {
  cursor kind occurredAt actor { cause isOwner tokenId tokenName taskId } alert { kind text }
  ... on TaskEvent {
    cause fromStepId stepCounts { stepId admittedCount queuedCount }
    task { id title workflowId workflowStepId wipAdmitted queuedForStepId waitReason }
  }
  ... on StepEvent { deleted step { id name wipLimit } }
  ... on WorkflowEvent { deleted workflow { id name } }
  ... on WorkspaceEvent { deleted workspace { id name } }
  ... on SessionEvent { session { id taskId state error } }
  ... on MessageQueueEvent { messageQueue { sessionId autoRun entries { id } } }
  ... on WatchEvent { deleted watch { id name kind paused lastError notes } }
  ... on AgentProfileEvent { deleted agentProfile { id name } }
  ... on ExecutorProfileEvent { deleted executorProfile { id name } }
  ... on RepositoryEvent { deleted repository { id name } }
  ... on ConnectionEvent { deleted connection { id name } }
  ... on ListenerEvent { deleted listener { id kind lastError } }
} }"""


@client_command
def events(
    cli: Invocation,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on with new events, until Ctrl-C.")] = False,
    after: Annotated[str | None, Option(help="Begin after this cursor. Otherwise from now.")] = None,
) -> None:
    """Print a workspace's events. Each line begins with its cursor."""
    if not (follow or after):
        raise Failure("Give --follow for new events, --after CURSOR for stored ones, or both.")
    workspace_id = cli.names.workspace()["id"]
    end = current_cursor(cli.api, workspace_id)
    if follow:
        stream = _follow(cli.api, workspace_id, after or end)
    else:
        stream = _read_stored(cli.api, workspace_id, after or end, end)
    for event in stream:
        cli.show(event, [_line(event)])


def current_cursor(api: Api, workspace_id: str) -> str:
    """Returns the cursor of a workspace's latest event."""
    workspace = api.get("workspace", "query($id: ID!) { workspace(id: $id) { cursor } }", id=workspace_id)
    return str(workspace["cursor"])


def _read_stored(api: Api, workspace_id: str, cursor: str, end: str) -> Iterator[Json]:
    if cursor == end:
        return
    for event in api.subscribe(_EVENTS, id=workspace_id, after=cursor):
        yield event
        if event["cursor"] == end:
            return
    raise Unreachable("The server ended the stream before the last event.")


def _follow(api: Api, workspace_id: str, cursor: str) -> Iterator[Json]:
    was_connected = True
    while True:
        try:
            # A stream just ends, whatever the cause. A query says if it is one that waiting will not mend.
            current_cursor(api, workspace_id)
            was_connected = True
            for event in api.subscribe(_EVENTS, id=workspace_id, after=cursor):
                yield event
                cursor = event["cursor"]
        except Unreachable:
            if was_connected:
                print_to_stderr(f"wipline: Reconnecting, to go on after {cursor}.")
            was_connected = False
        time.sleep(RECONNECT_SECONDS)


def _line(event: Json) -> str:
    subjects = (value for key, value in event.items() if key not in ("actor", "alert"))
    subject: Json = next((value for value in subjects if isinstance(value, dict)), {})
    parts = [
        event["cursor"],
        event["occurredAt"],
        in_words(event["kind"]),
        subject.get("id") or subject.get("sessionId"),
        subject.get("title") or subject.get("name") or subject.get("kind") or in_words(subject.get("state")),
        "(deleted)" if event.get("deleted") else "(queued)" if subject.get("queuedForStepId") else None,
        subject.get("error") or subject.get("lastError"),
        *subject.get("notes", ()),
        event["actor"] and f"by {actor_text(event['actor'])}",
    ]
    return "  ".join(filter(None, parts))
