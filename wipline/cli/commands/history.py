"""`wipline task history` says who did what to a task."""

from wipline.cli.client import options
from wipline.cli.client.api import Json
from wipline.cli.client.invocation import Invocation
from wipline.cli.client.output import in_words, table

ACTOR = "cause isOwner tokenId tokenName taskId"

_CREATION = f"query($id: ID!) {{ task(id: $id) {{ occurredAt: createdAt actor: createdBy {{ {ACTOR} }} }} }}"
_HISTORY = f"""query($id: ID!, $after: String) {{ task(id: $id) {{
  page: history(first: 1000, after: $after) {{
    nodes {{ kind detail occurredAt actor {{ {ACTOR} }} }} pageInfo {{ hasNextPage endCursor }}
  }} }} }}"""
_WITHOUT_A_NAME = {
    "USER": "the owner",
    "AGENT": "an agent",
    "WORKFLOW": "the workflow",
    "WIP_PULL": "the workflow",
    "WATCHER": "a watch",
}


def history(cli: Invocation, task: options.Task) -> None:
    """Show who moved, approved, answered and merged a task, oldest first."""
    task_id = cli.names.task(task, archived=None)["id"]
    creation = {"kind": "CREATED", "detail": None, **cli.api.get("task", _CREATION, id=task_id)}
    acts = [creation, *reversed(list(cli.api.nodes(_HISTORY, id=task_id)))]
    rows = [
        (act["occurredAt"], act["actor"] and actor_text(act["actor"]), in_words(act["kind"]), act["detail"])
        for act in acts
    ]
    cli.show(acts, table(("When", "Who", "What", "Detail"), rows))


def actor_text(actor: Json) -> str:
    if actor["taskId"]:
        return f"the agent of {actor['taskId']}"
    return f'"{actor["tokenName"]}"' if actor["tokenName"] else _WITHOUT_A_NAME[actor["cause"]]
