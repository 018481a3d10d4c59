"""Asks an executor for a task's diff, and makes it ready to store."""

import asyncio
from typing import Any

from wipline import plugins
from wipline.domain.core import limits
from wipline.domain.model.diffs import Diff
from wipline.domain.model.patches import sections_in


async def read_diff(executor: plugins.Executor[Any], place: plugins.Workplace) -> Diff | None:
    changes = await executor.changes(place)
    return await asyncio.to_thread(_parse, changes) if changes else None


def _parse(changes: plugins.Changes) -> Diff:
    text = plugins.shortened_diff(sections_in(changes.diff))
    return Diff.parse(text, limits.cut(changes.version, limits.EXTERNAL_ID), frozenset(changes.generated))
