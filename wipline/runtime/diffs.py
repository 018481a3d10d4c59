"""Asks an executor for a task's diff."""

from typing import Any

from wipline import plugins
from wipline.domain.model.diffs import Diff


async def read_diff(executor: plugins.Executor[Any], place: plugins.Workplace) -> Diff | None:
    changes = await executor.changes(place)
    return Diff(changes.diff, changes.version) if changes else None
