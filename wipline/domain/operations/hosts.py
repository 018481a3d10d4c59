"""Records and reads which hosts are online. Heartbeats are written outside every workspace's lock."""

from collections.abc import Sequence
from contextlib import suppress

import sqlalchemy as sa

from wipline.domain.core.ids import Micros
from wipline.domain.core.storage.database import Database
from wipline.domain.core.storage.lookups import among
from wipline.domain.model.workplaces import hosts, workplaces


def record_heartbeat(
    connection: sa.Connection, database: Database, host_id: str, name: str, lease: Micros
) -> None:
    presence = {"name": name, "expires_at": database.now + lease}
    if not connection.execute(hosts.update().where(hosts.c.id == host_id).values(presence)).rowcount:
        # Another server of this host may be doing the same.
        with suppress(sa.exc.IntegrityError):
            connection.execute(hosts.insert().values(id=host_id, **presence))


def offline_hosts(connection: sa.Connection, database: Database, task_ids: Sequence[str]) -> dict[str, str]:
    """Returns the host's name, for each of these tasks whose folder is on a host that is offline."""
    absent = sa.select(workplaces.c.id, hosts.c.name).join(hosts, hosts.c.id == workplaces.c.host_id)
    absent = absent.where(among(workplaces.c.id, task_ids), workplaces.c.branch.is_not(None))
    return dict(connection.execute(absent.where(hosts.c.expires_at < database.now)).all())


def is_online(database: Database) -> sa.ColumnElement[bool]:
    """The SQL condition that a host's heartbeat has not expired."""
    return hosts.c.expires_at >= database.now


def any_is_online(connection: sa.Connection, database: Database) -> bool:
    return bool(connection.scalar(sa.select(sa.exists().where(is_online(database)))))
