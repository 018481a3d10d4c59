"""Reads across all workspaces."""

import sqlalchemy as sa

from wipline.domain.core.rows import fetch
from wipline.domain.core.workspaces import Workspace, workspaces
from wipline.domain.model.watches import Watch, watches


def secret_variables_of_others(connection: sa.Connection, watch: Watch) -> list[str]:
    """Returns the webhook variables of all other watches of this kind, which share one environment."""
    variable = watches.c.webhook_secret_variable
    others = (watches.c.kind == watch.kind, watches.c.id != watch.id, variable.is_not(None))
    return list(connection.scalars(sa.select(variable).where(*others).distinct()))


def all_workspaces(connection: sa.Connection) -> list[Workspace]:
    return fetch(connection, Workspace, workspaces.select().order_by(workspaces.c.created_at))
