"""Ends what is left on this host of agents whose sessions no runner holds any more."""

import asyncio

from wipline.domain.model.leases import LeaseKey
from wipline.domain.operations import leases
from wipline.runtime.agents import processes
from wipline.runtime.context import RunnerContext


def mark_of(context: RunnerContext, lease: LeaseKey) -> str:
    return f"{context.host_id} {lease[0]} {lease[1]}"


async def end_orphans(context: RunnerContext) -> None:
    # Processes first: any that is seen here had its lease before the database is asked.
    marked = await asyncio.to_thread(processes.by_mark)
    ours = {}
    for mark, family in marked.items():
        match mark.split():
            case [context.host_id, session_id, fence] if fence.isdecimal():
                ours[session_id, int(fence)] = family
    for lease in await context.database.read(leases.ended, list(ours)) if ours else ():
        processes.kill(ours[lease])
