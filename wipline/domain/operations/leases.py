"""Takes, renews and ends leases. All times are the database's, so servers' clocks need not agree.

Commands take and end them. Renewals are frequent, and are written without the workspace's lock.
"""

from collections.abc import Collection

import sqlalchemy as sa

from wipline.domain.core.events import Head, Topic
from wipline.domain.core.ids import Micros, workspace_of
from wipline.domain.core.rows import fetch, fetch_where
from wipline.domain.core.storage.database import Database
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.leases import Lease, LeaseKey, leases
from wipline.domain.model.sessions import sessions


def take(tx: Transaction, subject_id: str, length: Micros, fence: int | None = None) -> LeaseKey:
    """Leases a row to the caller, in place of any earlier holder. A session numbers its own fences."""
    expires_at = tx.unflushed().execute(sa.select(tx.database.now)).scalar_one() + length
    lease = Lease(
        id=subject_id, workspace_id=tx.workspace_id, fence=fence or tx.stamp(), expires_at=expires_at
    )
    return tx.put(lease).id, lease.fence


def is_held(tx: Transaction, subject_id: str, fence: int | None = None) -> bool:
    """Whether the row is leased: under this fence, if one is given."""
    lease = tx.find(Lease, subject_id)
    return lease is not None and fence in (None, lease.fence)


def end(tx: Transaction, subject_id: str) -> None:
    tx.delete_by_id(Lease, subject_id)


def revoke(tx: Transaction, subject_id: str) -> None:
    """Ends the row's lease, if it has one, and tells the holder to stop."""
    if is_held(tx, subject_id):
        end(tx, subject_id)
        tx.wake(Topic.LEASES)


def end_if_expired(tx: Transaction, subject_id: str) -> bool:
    """Ends the row's lease if it has run out, and answers whether it had."""
    # Decided by the database, since the holder may be renewing it at this moment.
    expired = leases.delete().where(leases.c.id == subject_id, leases.c.expires_at < tx.database.now)
    if has_expired := bool(tx.execute(expired).rowcount):
        end(tx, subject_id)
    return has_expired


def expired(connection: sa.Connection, database: Database) -> list[Lease]:
    return fetch(connection, Lease, leases.select().where(leases.c.expires_at < database.now))


def run_out_for_sessions(connection: sa.Connection) -> list[LeaseKey]:
    """Makes the lease of every session run out now, and answers with them."""
    is_a_sessions = sa.exists().where(sessions.c.id == leases.c.id)
    connection.execute(leases.update().where(is_a_sessions).values(expires_at=0))
    run_out = leases.select().where(leases.c.expires_at == 0)
    return [(each.id, each.fence) for each in fetch(connection, Lease, run_out)]


def renew(
    connection: sa.Connection, database: Database, keys: Collection[LeaseKey], length: Micros
) -> set[LeaseKey]:
    """Extends these leases, and answers with those that had not ended."""
    among_these = sa.tuple_(leases.c.id, leases.c.fence).in_(keys)
    renewal = leases.update().where(among_these).values(expires_at=database.now + length)
    if connection.execute(renewal).rowcount == len(keys):
        return set(keys)
    # SQLite has RETURNING only from 3.35. A lease that has ended never comes back, so these were renewed.
    return {(each.id, each.fence) for each in fetch(connection, Lease, leases.select().where(among_these))}


def ended(connection: sa.Connection, keys: Collection[LeaseKey]) -> list[LeaseKey]:
    """The leases among these that have ended, leaving out workspaces that are in some other database."""
    held = {(each.id, each.fence) for each in fetch_where(connection, Lease, "id", [key[0] for key in keys])}
    workspace_ids = {key: workspace_of(key[0]) or "" for key in keys}
    known = {head.id for head in fetch_where(connection, Head, "id", workspace_ids.values())}
    return [key for key in keys if key not in held and workspace_ids[key] in known]
