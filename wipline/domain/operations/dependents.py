"""Finds what depends on a row. A delete refuses by this, and every interface shows it beforehand.

There are no foreign keys. `tests/support/references.py` lists each stored reference with its rule.
"""

from collections.abc import Iterable, Sequence
from operator import attrgetter

import sqlalchemy as sa

from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import Row, fetch_where
from wipline.domain.core.storage.lookups import among, in_workspace, looked_up
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model import step_links
from wipline.domain.model.dependents import Dependents, Effect, Obstacle
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import SessionState, launches, sessions
from wipline.domain.model.tasks import IS_PARKED, dependencies, tasks
from wipline.domain.model.watches import Connection, Watch
from wipline.domain.model.workflows import Step, Workflow
from wipline.domain.model.workplaces import ExecutorProfile, Repository, workplaces

Deletable = Workspace | Workflow | Step | Repository | AgentProfile | ExecutorProfile | Connection
"""The rows that others depend on."""

_named = Dependents.named


def dependents_of(connection: sa.Connection, row: Row) -> list[Dependents]:
    """Returns what stands in the way of deleting the row, and then what its delete would change."""
    match row:
        case Workspace():
            return _named(Effect.FOLDERS, _folders(connection, row.id))
        case Workflow():
            return _of_workflow(connection, row)
        case Step():
            return of_step(connection, row, None)
        case Repository():
            return _of_repository(connection, row)
        case AgentProfile():
            return _of_profile(connection, row)
        case ExecutorProfile():
            return _of_executor(connection, row)
        case Connection():
            return _of_connection(connection, row)
    return []


def require_no_obstacle(name: str, dependents: Iterable[Dependents], field: str = "id") -> None:
    """Refuses a delete, and names all that is in its way."""
    if obstacles := [each.message for each in dependents if each.blocks]:
        raise invalid(f"{name} cannot be deleted yet. {' '.join(obstacles)}", field)


def of_step(connection: sa.Connection, step: Step, heir: Step | None) -> list[Dependents]:
    """Returns what depends on a step. `heir` is a step of its workflow that takes its place."""
    steps = sorted(
        fetch_where(connection, Step, "workflow_id", [step.workflow_id]), key=attrgetter("position")
    )
    others = [each for each in steps if each.id != step.id]
    stranded = [each for each in others if step_links.is_stranded(each, step, steps, heir)]
    watches = [] if heir else fetch_where(connection, Watch, "step_id", [step.id])
    starts = step.is_start or not (step.position or any(each.is_start for each in others))
    return [
        *_named(Obstacle.FEEDING_WATCHES, names_of(watches)),
        *_named(Obstacle.MOVING_STEPS, names_of(stranded)),
        *_named(Effect.NEIGHBOURS, [each.name for each in others if step_links.will_skip(each, step, steps)]),
        *_named(Effect.PULLING_STEPS, [each.name for each in others if each.pull_from_step_id == step.id]),
        *_named(
            Effect.BACK_PRESSURE, [each.name for each in others if each.back_pressure_step_id == step.id]
        ),
        *_named(Effect.PARKED_TASKS, _titles(connection, tasks.c.queued_for_step_id == step.id, IS_PARKED)),
        *_named(Effect.START, names_of(others[:1]) if starts else []),
    ]


def names_of(rows: Iterable[Deletable | Watch]) -> list[str]:
    return [row.name for row in rows]


def _of_workflow(connection: sa.Connection, workflow: Workflow) -> list[Dependents]:
    is_its_own = looked_up(tasks.c.workflow_id, tasks.c.id == workplaces.c.id) == workflow.id
    is_elsewhere = in_workspace(workflow.workspace_id, tasks.c.id) & (tasks.c.workflow_id != workflow.id)
    other = tasks.alias()
    parents_workflow = looked_up(other.c.workflow_id, other.c.id == tasks.c.parent_id)
    blocks = (
        (other.c.workflow_id == workflow.id) & other.c.completed_at.is_(None) & other.c.archived_at.is_(None)
    )
    waiting = sa.select(dependencies.c.task_id).where(
        in_workspace(workflow.workspace_id, dependencies.c.id),
        looked_up(blocks, other.c.id == dependencies.c.depends_on_id),
    )
    is_waiting = among(tasks.c.id, set(connection.scalars(waiting)))
    return [
        *_named(Effect.WATCHES, names_of(fetch_where(connection, Watch, "workflow_id", [workflow.id]))),
        *_named(Effect.BLOCKED_TASKS, _titles(connection, is_elsewhere, is_waiting)),
        *_named(Effect.SUBTASKS, _titles(connection, is_elsewhere, parents_workflow == workflow.id)),
        *_named(Effect.FOLDERS, _folders(connection, workflow.workspace_id, is_its_own)),
    ]


def _of_repository(connection: sa.Connection, repository: Repository) -> list[Dependents]:
    own = in_workspace(repository.workspace_id, tasks.c.id)
    names_it = own & (has_repository_id(repository) | has_repository_name(connection, repository))
    on_the_board = _titles(connection, names_it, tasks.c.archived_at.is_(None))
    is_in_use = (workplaces.c.repository_id == repository.id) & workplaces.c.kept_because.is_(None)
    workflows = fetch_where(connection, Workflow, "repository_id", [repository.id])
    return [
        *_named(Obstacle.WORKFLOWS, names_of(workflows)),
        *(
            _named(Obstacle.TASKS_IN_REPOSITORY, on_the_board)
            or _named(Obstacle.FOLDERS, _folders(connection, repository.workspace_id, is_in_use))
        ),
        *_named(Effect.ARCHIVED_TASKS, _titles(connection, names_it, tasks.c.archived_at.is_not(None))),
    ]


def has_repository_id(repository: Repository) -> sa.ColumnElement[bool]:
    """Makes the condition that a task names the repository by its id."""
    repository_id: sa.ColumnElement[str] = tasks.c.source["repository_id"].as_string()
    return repository_id == repository.id


def has_repository_name(connection: sa.Connection, repository: Repository) -> sa.ColumnElement[bool]:
    """Makes the condition that a task names the repository by its name."""
    own = in_workspace(repository.workspace_id, tasks.c.id)
    name = tasks.c.source["repository_name"].as_string()
    # The two databases fold letter case differently, and neither as Python does.
    given = connection.scalars(sa.select(name).where(own, name.is_not(None)).distinct())
    return among(name, [each for each in given if each.strip().casefold() == repository.name.casefold()])


def _of_profile(connection: sa.Connection, profile: AgentProfile) -> list[Dependents]:
    field = "agent_profile_id"
    workspaces = fetch_where(connection, Workspace, "id", [profile.workspace_id])
    is_default = [each for each in workspaces if each.default_agent_profile_id == profile.id]
    in_a_turn = _in_sessions(connection, profile, field, sessions.c.turn_id.is_not(None))
    at_work = in_a_turn | _to_be_launched(connection, profile, field)
    return [
        *_named(Obstacle.DEFAULT_PROFILE, names_of(is_default)),
        *_named(Obstacle.STEPS, names_of(fetch_where(connection, Step, field, [profile.id]))),
        *_named(Obstacle.WATCHES, _launching_watches(connection, profile, field)),
        *_named(Obstacle.TASKS_AT_WORK, _titles_of(connection, at_work)),
        *_named(
            Effect.IDLE_SESSIONS, _titles_of(connection, _in_sessions(connection, profile, field) - at_work)
        ),
    ]


def _of_executor(connection: sa.Connection, executor: ExecutorProfile) -> list[Dependents]:
    field = "executor_profile_id"
    its_executor = looked_up(sessions.c.executor_profile_id, sessions.c.id == tasks.c.session_id)
    is_archived = in_workspace(executor.workspace_id, tasks.c.id) & tasks.c.archived_at.is_not(None)
    return [
        *_named(Obstacle.PROFILES, names_of(fetch_where(connection, AgentProfile, field, [executor.id]))),
        *_named(Obstacle.WATCHES, _launching_watches(connection, executor, field)),
        *_named(Obstacle.TASKS_AT_WORK, _titles_of(connection, _to_be_launched(connection, executor, field))),
        *_named(Obstacle.SESSIONS, _titles_of(connection, _in_sessions(connection, executor, field))),
        *_named(Effect.ARCHIVED_SESSIONS, _titles(connection, is_archived, its_executor == executor.id)),
    ]


def _of_connection(connection: sa.Connection, service: Connection) -> list[Dependents]:
    watches = fetch_where(connection, Watch, "connection_id", [service.id])
    repositories = fetch_where(connection, Repository, "connection_id", [service.id])
    return [
        *_named(Obstacle.WATCHES, names_of(watches)),
        *_named(Obstacle.REPOSITORIES, names_of(repositories)),
    ]


def _launching_watches(
    connection: sa.Connection, row: AgentProfile | ExecutorProfile, field: str
) -> list[str]:
    watches = fetch_where(connection, Watch, "workspace_id", [row.workspace_id])
    return names_of(each for each in watches if each.launch and getattr(each.launch, field) == row.id)


def _to_be_launched(connection: sa.Connection, row: AgentProfile | ExecutorProfile, field: str) -> set[str]:
    """Returns the ids of the tasks whose launch names the row, and has not been handed over."""
    is_pending = looked_up(tasks.c.launch_id, tasks.c.id == launches.c.task_id) == launches.c.id
    naming = (in_workspace(row.workspace_id, launches.c.id), launches.c[field] == row.id)
    return set(connection.scalars(sa.select(launches.c.task_id).where(*naming, is_pending)))


def _in_sessions(
    connection: sa.Connection, row: AgentProfile | ExecutorProfile, field: str, *more: sa.ColumnElement[bool]
) -> set[str]:
    """Returns the ids of the tasks whose live session names the row."""
    naming = (in_workspace(row.workspace_id, sessions.c.id), sessions.c[field] == row.id)
    is_live = sessions.c.state != SessionState.ENDED
    return set(connection.scalars(sa.select(sessions.c.task_id).where(*naming, is_live, *more)))


def _titles_of(connection: sa.Connection, task_ids: set[str]) -> Sequence[str]:
    return _titles(connection, among(tasks.c.id, task_ids)) if task_ids else []


def _titles(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> Sequence[str]:
    found = connection.execute(sa.select(tasks.c.id, tasks.c.title).where(*conditions))
    return [title for _, title in sorted(map(tuple, found))]


def _folders(
    connection: sa.Connection, workspace_id: str, *conditions: sa.ColumnElement[bool]
) -> Sequence[str]:
    """Returns a name for each of these folders: its task's title, or its path if the task is gone."""
    name = sa.func.coalesce(looked_up(tasks.c.title, tasks.c.id == workplaces.c.id), workplaces.c.folder)
    own = (
        sa.select(name)
        .select_from(workplaces)
        .where(in_workspace(workspace_id, workplaces.c.id), *conditions)
    )
    return connection.scalars(own.order_by(workplaces.c.id)).all()
