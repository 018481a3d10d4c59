"""Leases: the session, job, listener or watch that some process is at work on, and until when."""

from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of


class Lease(Row, frozen=True, kw_only=True):
    """One process's sole right to work on a row, whose id it has."""

    workspace_id: str
    fence: int
    """A number that differs from that of every earlier lease on the row, and so shuts their holders out."""
    expires_at: Micros
    """By the database's clock. It is renewed outside the workspace's lock, so the writer's copy is stale."""


LeaseKey = tuple[str, int]
"""A lease's id and fence, which its holder shows with each report."""

leases = table_of(Lease, "leases", "lease")
