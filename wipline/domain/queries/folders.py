"""Lists the folders that have outlived their tasks."""

from itertools import starmap
from typing import NamedTuple

import sqlalchemy as sa

from wipline.domain.core.storage.database import Database
from wipline.domain.core.storage.lookups import in_workspace, looked_up
from wipline.domain.model.tasks import tasks
from wipline.domain.model.workplaces import hosts, workplaces
from wipline.domain.operations.hosts import is_online


class KeptFolder(NamedTuple):
    """The folder of a deleted task, under the task's id. It also outlives its workspace."""

    id: str
    folder: str
    kept_because: str | None
    host: str | None
    is_host_online: bool | None

    @property
    def is_being_removed(self) -> bool:
        return self.kept_because is None and bool(self.is_host_online)


def kept_folders(connection: sa.Connection, database: Database, workspace_id: str | None) -> list[KeptFolder]:
    """Returns those of one workspace, or with None those of all."""
    its_host = hosts.c.id == workplaces.c.host_id
    of_host = (looked_up(hosts.c.name, its_host), looked_up(is_online(database), its_host))
    listed = sa.select(workplaces.c.id, workplaces.c.folder, workplaces.c.kept_because, *of_host)
    listed = listed.where(looked_up(tasks.c.id, tasks.c.id == workplaces.c.id).is_(None))
    if workspace_id:
        listed = listed.where(in_workspace(workspace_id, workplaces.c.id))
    return list(starmap(KeptFolder, connection.execute(listed.order_by(workplaces.c.id))))
