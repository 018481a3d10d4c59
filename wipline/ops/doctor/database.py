"""Checks the database, and reads from it what the other checks are about."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import sqlalchemy as sa

from wipline.domain.core.rows import R, Row, fetch
from wipline.domain.core.storage.database import Unavailable
from wipline.domain.core.storage.durability import faults_of
from wipline.domain.core.storage.snapshots import in_a_snapshot
from wipline.domain.core.storage.sqlite import check_library
from wipline.domain.core.storage.urls import sqlite_path
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.listeners import Listener
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.tasks import tasks
from wipline.domain.model.watches import Connection, Watch
from wipline.domain.model.workflows import Workflow
from wipline.domain.model.workplaces import ExecutorProfile, Repository
from wipline.migrations import explained, revision_of, revisions
from wipline.ops.doctor.results import CheckResult, Verdict

LEAST_FREE_BYTES = 100 * 10**6

_PAUSED = (
    "It is paused after a restore. Check its work and its tokens, then run `wipline resume` as the owner."
)
_READ = (Workspace, Workflow, AgentProfile, ExecutorProfile, Repository, Connection, Watch, Listener)


@dataclass
class Configuration:
    """The rows that the other checks are about, such as profiles and watches, from one snapshot."""

    rows: dict[str, Row] = field(default_factory=dict)
    pull_requests: dict[str, str] = field(default_factory=dict)
    """The external id of one open pull request, for each workflow that has any."""

    def all(self, row_type: type[R]) -> list[R]:
        return [row for row in self.rows.values() if isinstance(row, row_type)]

    def find(self, row_type: type[R], row_id: str | None) -> R | None:
        return row if isinstance(row := self.rows.get(row_id or ""), row_type) else None

    def label(self, what: str, workspace_id: str) -> str:
        """Adds the workspace's name to a check's subject, if there are several workspaces."""
        workspace = self.find(Workspace, workspace_id)
        return f"{what} ({workspace.name})" if workspace and len(self.all(Workspace)) > 1 else what


async def check_database(url: str) -> tuple[list[CheckResult], Configuration]:
    """Checks that the database answers and is durable, and reads the configuration if it is migrated."""
    try:
        with explained("open the database"):
            if file := sqlite_path(url):
                check_library()
            if file and not file.exists():
                text = f"There is none at {file} yet. `wipline serve` makes it, or check --data-dir."
                return [_result(Verdict.NOTE, text)], Configuration()
            results, config = await in_a_snapshot(url, _check_connection)
            return results + (_check_file(file) if file else []), config
    except Unavailable as error:
        return [_result(Verdict.FAILED, str(error))], Configuration()


def _check_connection(connection: sa.Connection) -> tuple[list[CheckResult], Configuration]:
    revision, latest = revision_of(connection), revisions()[0]
    product = "SQLite" if connection.dialect.name == "sqlite" else "PostgreSQL"
    name = f"{product} {'.'.join(map(str, connection.dialect.server_version_info or ()))}"
    faults = [_result(Verdict.FAILED, fault) for fault in faults_of(connection)]
    if revision is None:
        text = f"{name} has no tables yet. `wipline serve` makes them."
        return [_result(Verdict.NOTE, text), *faults], Configuration()
    if revision != latest:
        text = (
            f"{name} is at revision {revision}, so its profiles and watches were not checked. "
            f"Back it up, and `wipline serve` will migrate it to {latest}."
        )
        return [_result(Verdict.NOTE, text), *faults], Configuration()
    rows = [row for each in _READ for row in fetch(connection, each, each.table.select().order_by("id"))]
    opened = tasks.c.open_pull_request_id
    first_open = sa.select(tasks.c.workflow_id, sa.func.min(opened)).where(opened.is_not(None))
    pull_requests = dict(connection.execute(first_open.group_by(tasks.c.workflow_id)).all())
    reached = _result(Verdict.OK, f"{name} answers, at revision {revision}.")
    config = Configuration({row.id: row for row in rows}, pull_requests)
    paused = [
        CheckResult(Verdict.NOTE, f"workspace {each.name}", _PAUSED)
        for each in config.all(Workspace)
        if each.paused
    ]
    return [reached, *faults, *paused], config


def _check_file(file: Path) -> list[CheckResult]:
    faults = []
    if not (os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)):
        faults.append(f"This user cannot write {file} or its folder. Run as the server's user.")
    if (free := shutil.disk_usage(file).free) < LEAST_FREE_BYTES:
        faults.append(f"The disk of {file} has {free / 1e6:.0f} MB left. Free some space.")
    return [_result(Verdict.FAILED, fault) for fault in faults]


def _result(verdict: Verdict, text: str) -> CheckResult:
    return CheckResult(verdict, "database", text)
