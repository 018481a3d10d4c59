"""What a runner reads and writes under a session's fence, without the workspace's lock."""

from collections.abc import Collection

import sqlalchemy as sa

from wipline.domain.core.events import Head
from wipline.domain.core.ids import Micros, workspace_of
from wipline.domain.core.rows import fetch, fetch_where
from wipline.domain.core.storage.database import Database
from wipline.domain.model.leases import Hold, Lease, leases


def expired_leases(connection: sa.Connection, database: Database) -> list[Lease]:
    return fetch(connection, Lease, leases.select().where(leases.c.expires_at < database.now))


def renew(connection: sa.Connection, database: Database, holds: Collection[Hold], lease: Micros) -> set[Hold]:
    """Answers with the holds that are still good."""
    renewal = leases.update().where(sa.tuple_(leases.c.id, leases.c.fence).in_(holds))
    renewal = renewal.values(expires_at=database.now + lease).returning(leases.c.id, leases.c.fence)
    return {(session_id, fence) for session_id, fence in connection.execute(renewal)}


def lost(connection: sa.Connection, holds: Collection[Hold]) -> list[Hold]:
    """Those that nobody has any more, leaving out workspaces that are in some other database."""
    held = {
        (lease.id, lease.fence) for lease in fetch_where(connection, Lease, "id", [hold[0] for hold in holds])
    }
    workspace_ids = {hold: workspace_of(hold[0]) or "" for hold in holds}
    known = {head.id for head in fetch_where(connection, Head, "id", workspace_ids.values())}
    return [hold for hold in holds if hold not in held and workspace_ids[hold] in known]
