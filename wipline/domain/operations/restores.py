"""The pause that a restore puts on a workspace. Until its owner ends it, only the database changes."""

import sqlalchemy as sa

from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import in_workspace
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.jobs import Job, JobKind, jobs
from wipline.domain.model.tasks import Task, tasks
from wipline.domain.model.workplaces import Workplace
from wipline.domain.operations import cards

PAUSED = "The workspace was restored from a backup, and is paused until the server's owner resumes it."
FOLDER_KEPT = "It may have work from after the backup that the board was restored from."


def is_paused(tx: Transaction) -> bool:
    workspace = tx.find(Workspace, tx.workspace_id)
    return workspace is not None and workspace.paused


def require_resumed(tx: Transaction) -> None:
    if is_paused(tx):
        raise invalid(PAUSED)


def advance_waiters(tx: Transaction) -> None:
    """Has `settle` look again at each task that waits for a turn or an action, the longest wait first."""
    waiters = tasks.select().where(
        in_workspace(tx.workspace_id, tasks.c.id), tasks.c.waits_since.is_not(None)
    )
    for task in tx.select(Task, waiters.order_by(tasks.c.waits_since)):
        cards.mark_for_advance(tx, task.id)


def keep_folders(tx: Transaction) -> None:
    """Calls off the clean-ups of a workspace that is deleted, and so has no pause for them to wait under."""
    are_clean_ups = sa.and_(in_workspace(tx.workspace_id, jobs.c.id), jobs.c.kind == JobKind.CLEAN_UP)
    for job in tx.select(Job, jobs.select().where(are_clean_ups)):
        tx.delete(job)
        if workplace := tx.find(Workplace, job.subject_id):
            tx.put(replace(workplace, kept_because=FOLDER_KEPT))
