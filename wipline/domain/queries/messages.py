"""Reads sessions' message queues."""

from collections.abc import Sequence

import msgspec
import sqlalchemy as sa

from wipline.domain.core.rows import as_dicts
from wipline.domain.core.storage.lookups import among, looked_up
from wipline.domain.model.messages import QueueState, auto_runs, queues

_STATES = sa.select(
    queues.c.id.label("session_id"),
    queues.c.revision,
    queues.c.entries,
    sa.func.coalesce(looked_up(auto_runs.c.auto_run, auto_runs.c.id == queues.c.id), True).label("auto_run"),
).where(among(queues.c.id, "ids"))


def stored_states(connection: sa.Connection, session_ids: Sequence[str]) -> list[QueueState]:
    rows = as_dicts(connection.execute(_STATES, {"ids": list(session_ids)}))
    found = {row["session_id"]: msgspec.convert(row, QueueState) for row in rows}
    return [found.get(session_id) or QueueState(session_id, 0, True, ()) for session_id in session_ids]
