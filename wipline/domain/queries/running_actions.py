"""Finds the tasks that run one action at the same time."""

import sqlalchemy as sa

from wipline.domain.core.rows import fetch, fetch_where
from wipline.domain.core.storage.lookups import in_workspace, looked_up
from wipline.domain.model.jobs import Job, jobs
from wipline.domain.model.leases import leases
from wipline.domain.model.tasks import Task
from wipline.domain.model.workplaces import Workplace


def tasks_ahead(connection: sa.Connection, job: Job) -> list[str]:
    """Returns the tasks that run this job's action in its repository on its host, and were admitted before.

    An action that no runner holds is left out, so nothing ever waits for work that is not being done.
    """
    is_held = looked_up(leases.c.id, leases.c.id == jobs.c.id).is_not(None)
    same = jobs.select().where(
        in_workspace(job.workspace_id, jobs.c.id), jobs.c.plugin == job.plugin, is_held
    )
    task_ids = {job.subject_id, *(each.subject_id for each in fetch(connection, Job, same))}
    places = {
        each.id: (each.host_id, each.repository_id)
        for each in fetch_where(connection, Workplace, "id", task_ids)
    }
    fellows = [task_id for task_id in task_ids if places.get(task_id) == places.get(job.subject_id)]
    order = sorted(
        (each.admitted_at or each.queued_at or 0, each.id)
        for each in fetch_where(connection, Task, "id", fellows)
    )
    ordered = [task_id for _, task_id in order]
    return ordered[: ordered.index(job.subject_id)] if job.subject_id in ordered else []
