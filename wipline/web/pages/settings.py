"""The settings pages of a workspace.

Each section is a list, and `edit` opens one of its rows, or a new one.
"""

import asyncio
from collections.abc import Sequence
from urllib.parse import quote

from starlette.responses import Response

from wipline.domain.core.actors import Role, Token
from wipline.domain.core.refusals import not_found
from wipline.domain.core.rows import Row
from wipline.domain.model.dependents import Dependents
from wipline.domain.model.profiles import MAX_TURNS
from wipline.domain.model.step_settings import ACTION_LISTS
from wipline.domain.model.watches import Connection
from wipline.domain.model.workflows import Workflow
from wipline.domain.model.workplaces import ExecutorProfile, Repository
from wipline.domain.operations.dependents import dependents_of
from wipline.runtime.catalog import PluginCatalog
from wipline.runtime.presets import PRESETS
from wipline.runtime.watches.next_runs import next_run_at
from wipline.schema.workflows import export_of
from wipline.web.page_requests import PageRequest, find_or_404


async def settings(page: PageRequest) -> Response:
    frame = await page.frame()
    page.actor.require(Role.ADMIN)
    repositories, connections, executors, tokens = await asyncio.gather(
        page.rows(Repository), page.rows(Connection), page.rows(ExecutorProfile), page.rows(Token)
    )
    sections: dict[str, Sequence[Row]] = {
        "workflows": frame.workflows,
        "workflow-file": [],
        "steps": list(frame.steps.values()),
        "profiles": frame.profiles,
        "repositories": repositories,
        "watches": frame.watches,
        "listeners": frame.listeners,
        "connections": connections,
        "executors": executors,
        "tokens": [token for token in tokens if not token.task_id],
        "workspace": [frame.workspace],
    }
    section, edited_id = page.request.path_params["section"], page.query.get("edit")
    if section not in sections or (section == "steps" and edited_id in (None, "new")):
        raise not_found("page")
    plugins = page.context.installation.plugins
    row = None if edited_id in (None, "new") else find_or_404(sections[section], str(edited_id))
    return await page.show(
        f"settings/{section}.html",
        frame=frame,
        section=section,
        sections=sections,
        is_editing=edited_id is not None,
        row=row,
        dependents=await _dependents(page, frame.workspace if section == "workspace" else row),
        plugins=plugins,
        presets=PRESETS,
        default_turns=MAX_TURNS,
        watchers={kind: PluginCatalog(plugins).watcher(kind) for kind in plugins.watchers},
        next_runs={watch.id: next_run_at(plugins, watch) for watch in frame.watches if section == "watches"},
        allowed_actions=ACTION_LISTS,
    )


async def workflow_export(page: PageRequest) -> Response:
    """Sends a workflow as a file to save."""
    workflow = await page.get(Workflow, page.subject_id)
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(workflow.name, safe='')}.yaml"}
    return Response(await export_of(workflow, page.context), 200, headers, "application/yaml; charset=utf-8")


async def _dependents(page: PageRequest, row: Row | None) -> list[Dependents] | None:
    """Returns None while only tasks change: it can read them all, which is too much for each move."""
    if row is None:
        return []
    return await page.read(dependents_of, row) if page.wants(row.id) else None
