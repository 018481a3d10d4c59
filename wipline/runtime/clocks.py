"""Notices that a clock has been set back, and has what it had put off done in time."""

from contextlib import suppress

import structlog

from wipline.domain.commands.clocks import CorrectTimers
from wipline.domain.core.actors import SERVER
from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.core.refusals import Refusal
from wipline.domain.operations import clocks
from wipline.runtime.context import RunnerContext
from wipline.runtime.heartbeat import LEASES_PER_HEARTBEAT

log = structlog.get_logger()

LEASES_AFTER_A_CORRECTION = 6
"""How long to rest then. Beside a server whose clock stays fast there is always something to correct."""


async def correct_for_clocks(context: RunnerContext) -> float:
    """Corrects timers and expiries, and answers with the seconds until it should look again."""
    database, longest = context.database, LEASES_PER_HEARTBEAT * context.leases.length
    for table in await database.read(clocks.expiries_ahead, database, longest):
        await database.write(clocks.shorten_expiries, database, table, longest)
    ahead = await database.read(clocks.workspaces_ahead, wall_clock())
    for workspace_id in ahead:
        with suppress(Refusal):
            if error := await context.writer.run(SERVER, CorrectTimers(workspace_id)):
                log.warning(
                    "The clock has gone back, or another server's is ahead. Timers were brought forward",
                    workspace=workspace_id,
                    seconds=error // SECOND,
                )
    return context.timing.lease * (LEASES_AFTER_A_CORRECTION if ahead else 1)
