"""Finds what a fast clock has left in the future, and shortens the leases and heartbeats among it."""

import sqlalchemy as sa

from wipline.domain.core.events import heads
from wipline.domain.core.ids import CLOCK_TOLERANCE, Micros
from wipline.domain.core.storage.database import Database
from wipline.domain.core.workspaces import workspaces
from wipline.domain.model.leases import leases
from wipline.domain.model.workplaces import hosts


def workspaces_ahead(connection: sa.Connection, now: Micros) -> list[str]:
    """Returns the workspaces that were changed at a time which is still to come."""
    ahead = sa.select(heads.c.id).where(heads.c.latest_time > now + CLOCK_TOLERANCE)
    return list(connection.scalars(ahead.join(workspaces, workspaces.c.id == heads.c.id)))


def expiries_ahead(connection: sa.Connection, database: Database, longest: Micros) -> list[sa.Table]:
    """Returns which of the leases and the hosts have a row that lasts longer than any is given."""
    return [
        table
        for table in (leases, hosts)
        if connection.scalar(sa.select(sa.exists().where(_lasts_too_long(table, database, longest))))
    ]


def shorten_expiries(connection: sa.Connection, database: Database, table: sa.Table, longest: Micros) -> None:
    """Has those rows expire as if they had just been renewed, since their holders may be alive."""
    too_long = table.update().where(_lasts_too_long(table, database, longest))
    connection.execute(too_long.values(expires_at=database.now + longest))


def _lasts_too_long(table: sa.Table, database: Database, longest: Micros) -> sa.ColumnElement[bool]:
    return table.c.expires_at > database.now + longest + CLOCK_TOLERANCE
