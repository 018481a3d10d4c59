"""Leases: which process is at work on a session, a job, a listener or a watch, and until when."""

from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of


class Lease(Row, frozen=True, kw_only=True):
    """Its id is its session's. It is renewed outside the workspace's lock, so no copy is trusted."""

    workspace_id: str
    fence: int
    expires_at: Micros


leases = table_of(Lease, "leases", "lease")


Hold = tuple[str, int]
"""A session's id and the fence that a runner has for it."""
