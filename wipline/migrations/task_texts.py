"""A part of migration 0002: gives each event and long text its task, and erases those of deleted tasks.

It knows stored format 1 alone, and so imports nothing from the domain.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

PAGE = 2_000

_POINTER = re.compile(r'"(?:long_description_id|result_id|diff_id|long_text_id)": ?"([0-9a-f-]+)"')
_TASK_TEXTS = (
    "short_description long_description_id url source pull_request launch_error result_id diff_id error"
)
_SESSION_TEXTS = "error question answer"
_MESSAGE_TEXTS = "short_text long_text_id attachments"
_POINTERS_IN_ROWS = (
    "SELECT id, long_description_id, result_id, diff_id FROM tasks",
    "SELECT task_id, prompt_id, diff_id FROM turns",
)
_POINTERS_IN_MESSAGES = (
    "SELECT task_id, CAST(messages AS text) FROM turns",
    """SELECT task_id, CAST(entries AS text) || CAST(claimed AS text)
    FROM message_queues JOIN sessions ON sessions.id = message_queues.id""",
)
_NEXT_EVENTS = sa.text(
    f"""SELECT workspace_id, number, change FROM events WHERE (workspace_id, number) > (:workspace, :number)
    ORDER BY workspace_id, number LIMIT {PAGE}"""
).bindparams(sa.bindparam("number", type_=sa.BigInteger))
_WHERE = "WHERE workspace_id = :workspace AND number = :number"


def assign(connection: sa.Connection) -> None:
    """Fills in `task_id`. A long text that nothing of an existing task points to is deleted."""
    owners: dict[str, str] = {}
    for select in _POINTERS_IN_ROWS:
        for task_id, *text_ids in connection.execute(sa.text(select)):
            owners |= dict.fromkeys(filter(None, text_ids), task_id)
    for select in _POINTERS_IN_MESSAGES:
        for task_id, messages in connection.execute(sa.text(select)):
            owners |= dict.fromkeys(_POINTER.findall(messages), task_id)
    _assign_events(connection, owners)
    owned = [{"id": text_id, "task": task_id} for text_id, task_id in owners.items()]
    _run(connection, "UPDATE long_texts SET task_id = :task WHERE id = :id", owned)
    connection.execute(sa.text("DELETE FROM long_texts WHERE task_id = ''"))


def _assign_events(connection: sa.Connection, owners: dict[str, str]) -> None:
    task_ids = set(connection.scalars(sa.text("SELECT id FROM tasks")))
    tasks_of_sessions: dict[str, str] = dict(
        connection.execute(sa.text("SELECT id, task_id FROM sessions")).all()
    )
    for page in _pages_of_events(connection):
        kept, erased = [], []
        for workspace_id, number, text in page:
            change, key = json.loads(text), {"workspace": workspace_id, "number": number}
            if "task" in change:
                task_id = change["task"]["id"]
            elif "session" in change:
                task_id = change["session"]["task_id"]
            elif "message_queue" in change:
                task_id = tasks_of_sessions.get(change["message_queue"]["session_id"])
            else:
                continue
            if task_id in task_ids:
                owners |= dict.fromkeys(_POINTER.findall(text), task_id)
                kept.append({**key, "task": task_id})
            else:
                erased.append({**key, "change": _erased(change)})
        _run(connection, f"UPDATE events SET task_id = :task {_WHERE}", kept)
        _run(connection, f"UPDATE events SET change = :change {_WHERE}", erased)


def _pages_of_events(connection: sa.Connection) -> Iterator[Sequence[sa.Row[str, int, str]]]:
    after = {"workspace": "", "number": 0}
    while page := connection.execute(_NEXT_EVENTS, after).all():
        yield page
        after = {"workspace": page[-1].workspace_id, "number": page[-1].number}


def _erased(change: dict[str, Any]) -> str:
    messages = change.get("message_queue", {}).get("entries", ())
    parts = [(change.get("task", {}), _TASK_TEXTS), (change.get("session", {}), _SESSION_TEXTS)]
    for part, names in (*parts, *((message, _MESSAGE_TEXTS) for message in messages)):
        for name in names.split():
            part.pop(name, None)
    if "task" in change:
        change["task"]["title"] = "(deleted)"
    return json.dumps({**change, "erased": True}, separators=(",", ":"))


def _run(connection: sa.Connection, statement: str, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(sa.text(statement), rows)
