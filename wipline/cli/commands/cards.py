"""Formats tasks as lines of a table, and holds the fields that this needs."""

from datetime import UTC, datetime

from wipline.cli.client.api import Json
from wipline.cli.client.names import Names
from wipline.cli.client.output import in_words, length_of_time, table

CARD = """id title priority workflowId workflowStepId wipAdmitted queuedForStepId queuedAt held waitReason
attention error sessionId completedAt archivedAt queuePlace { position size } sessions { state }
waitMessage blockedBy estimatedStart { median p85 } check { state } conflicts mergedCommit runningAction"""


def state_text(task: Json, names: Names) -> str:
    """Describes a task's state in a few words, such as `queued for Review, 2 of 5`."""
    if task["archivedAt"]:
        return "archived"
    notes = []
    if task["queuedForStepId"]:
        notes.append(f"queued for {names.name_of(task['queuedForStepId'])}")
    if place := task["queuePlace"]:
        notes.append(f"{place['position']} of {place['size']}")
    if start := task["estimatedStart"]:
        notes.append(f"starts in about {time_until(start['median'])}")
    if task["waitReason"] not in (None, "STEP_FULL"):
        notes.append(in_words(task["waitReason"]))
    elif task["runningAction"]:
        notes.append(f"running {task['runningAction']}")
    elif task["error"]:
        notes.append("failed")
    elif task["completedAt"]:
        notes.append("complete")
    elif task["sessions"]:
        notes.append(f"agent {in_words(task['sessions'][-1]['state'])}")
    if task["mergedCommit"]:
        notes.append(f"merged as {task['mergedCommit'][:7]}")
    elif task["check"]:
        notes.append(f"check {in_words(task['check']['state'])}")
    if task["conflicts"]:
        notes.append("conflicts with the base")
    return ", ".join(notes) or "admitted"


def time_until(moment: str) -> str:
    return length_of_time(max(0, (datetime.fromisoformat(moment) - datetime.now(UTC)).total_seconds()))


def cards(tasks: list[Json], names: Names) -> list[str]:
    """Lays tasks out as a table, one to a line."""
    return table(
        ("ID", "STEP", "STATE", "TITLE"),
        [
            (task["id"], names.name_of(task["workflowStepId"]), state_text(task, names), task["title"])
            for task in tasks
        ],
    )
