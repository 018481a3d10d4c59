"""Ends what is left on this host of agents whose sessions no runner holds any more."""

import asyncio

from wipline.domain.model.leases import Hold
from wipline.domain.operations import leases
from wipline.runtime.agents import processes
from wipline.runtime.context import RunnerContext


def mark_of(context: RunnerContext, hold: Hold) -> str:
    return f"{context.host_id} {hold[0]} {hold[1]}"


async def end_orphans(context: RunnerContext) -> None:
    # Processes first: any that is seen here had its lease before the database is asked.
    marked = await asyncio.to_thread(processes.by_mark)
    ours = {}
    for mark, family in marked.items():
        match mark.split():
            case [context.host_id, session_id, fence] if fence.isdecimal():
                ours[session_id, int(fence)] = family
    for hold in await context.database.read(leases.lost, list(ours)) if ours else ():
        processes.kill(ours[hold])
