"""What all pages share: who is looking, the bar at the top, and the headers that keep a page safe."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import sqlalchemy as sa
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from wipline.domain.core.actors import Role
from wipline.domain.core.events import cursor_at
from wipline.domain.core.ids import workspace_of
from wipline.domain.core.refusals import Code, Refusal, not_found
from wipline.domain.core.rows import R, fetch_where
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.listeners import Listener
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.watches import Watch
from wipline.domain.model.workflows import Step, Workflow
from wipline.domain.queries.log import last_events
from wipline.domain.queries.tasks import count_needing_attention
from wipline.http.keys import Keys
from wipline.http.limiter import limiter_of
from wipline.runtime.credentials import TokenPaused
from wipline.schema.context import Context, Contexts
from wipline.web.languages import language_of
from wipline.web.rendering import render

MOST_COUNTED = 100

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_STATUSES = {Code.NOT_FOUND: 404, Code.FORBIDDEN: 403}

Endpoint = Callable[[Request], Awaitable[Response]]
Handler = Callable[["PageRequest"], Awaitable[Response]]


async def html(request: Request, template: str, status: int = 200, **facts: object) -> Response:
    """Renders a template in the reader's language."""
    # In a thread, because a long transcript or diff would hold up every other request.
    text = await asyncio.to_thread(render, language_of(request), template, {"request": request, **facts})
    return HTMLResponse(text, status)


@dataclass(frozen=True)
class Frame:
    """What the top bar and the menus around every page show of its workspace."""

    workspace: Workspace
    cursor: str
    workspaces: list[Workspace]
    workflows: list[Workflow]
    steps: dict[str, Step]
    profiles: list[AgentProfile]
    watches: list[Watch]
    listeners: list[Listener]
    tasks_needing_you: int

    @property
    def failing_watches(self) -> list[Watch]:
        return [watch for watch in self.watches if watch.last_error and not watch.paused]

    @property
    def failing_listeners(self) -> list[Listener]:
        return [listener for listener in self.listeners if listener.last_error and not listener.paused]

    @property
    def paused_profiles(self) -> list[AgentProfile]:
        return [profile for profile in self.profiles if profile.paused_because]

    @property
    def needs_you(self) -> int:
        others = [*self.failing_watches, *self.failing_listeners, *self.paused_profiles]
        return self.tasks_needing_you + len(others) + self.workspace.paused

    @property
    def needs_you_text(self) -> str:
        return str(self.needs_you) if self.needs_you < MOST_COUNTED else f"{MOST_COUNTED - 1}+"

    def steps_of(self, workflow_id: str) -> list[Step]:
        return [step for step in self.steps.values() if step.workflow_id == workflow_id]

    def workflow(self, workflow_id: str) -> Workflow:
        return find_or_404(self.workflows, workflow_id)


def find_or_404(rows: Iterable[R], row_id: str) -> R:
    """Returns the row with this id, or refuses the page as not found."""
    for row in rows:
        if row.id == row_id:
            return row
    raise not_found("page")


def _frame_of(
    connection: sa.Connection, workspace: Workspace, cursor: str, workspaces: list[Workspace]
) -> Frame:
    """Reads the rest of a frame at one go, since each turn to the database costs more than its few rows."""

    def rows(row_type: type[R]) -> list[R]:
        return fetch_where(connection, row_type, "workspace_id", [workspace.id])

    workflows = rows(Workflow)
    steps = fetch_where(connection, Step, "workflow_id", [workflow.id for workflow in workflows])
    return Frame(
        workspace,
        cursor,
        workspaces,
        workflows,
        {step.id: step for step in sorted(steps, key=attrgetter("workflow_id", "position"))},
        rows(AgentProfile),
        rows(Watch),
        rows(Listener),
        count_needing_attention(connection, workspace.id, MOST_COUNTED),
    )


class PageRequest:
    """A signed-in request for a page, with the means to read its rows and to render it."""

    def __init__(self, request: Request, context: Context, page_key: str) -> None:
        self.request = request
        self.context = context
        self.page_key = page_key
        self.query = request.query_params
        self.load = context.load
        self.read = context.installation.database.read
        self.subject_id: str = request.path_params.get("id", "")
        self.actor = context.actor
        self.can_change = self.actor.role is not Role.VIEWER
        self.is_admin = self.actor.role is Role.ADMIN
        changed = request.headers.get("wipline-changed")
        self.is_refresh = changed is not None
        self._changed = None if changed in (None, "*") else set(str(changed).split(","))

    def wants(self, *ids: str | None) -> bool:
        """Tells whether to draw a part that shows these rows. An open page asks only for what has changed."""
        return self._changed is None or not self._changed.isdisjoint(ids)

    async def get(self, row_type: type[R], row_id: str) -> R:
        """Returns a row that the reader may see, or refuses the page as not found."""
        if row := await self.context.find(row_type, row_id):
            return row
        raise not_found(row_type.noun)

    async def rows(self, row_type: type[R]) -> list[R]:
        """Returns the rows of one type in the page's workspace. Call `frame` first, which checks access."""
        return await self.load.rows(row_type, "workspace_id", str(workspace_of(self.subject_id)))

    async def frame(self) -> Frame:
        """Reads the frame of the page's workspace, if the reader may see it.

        Call it before any other read, so that the page's cursor is older than all that it shows.
        """
        workspace_id = workspace_of(self.subject_id)
        if workspace_id is None or not self.actor.sees(self.subject_id):
            raise not_found("page")
        ends = await self.read(last_events, workspace_id)
        workspaces = await self.context.workspaces()
        workspace = find_or_404(workspaces, workspace_id)
        return await self.read(_frame_of, workspace, cursor_at(workspace_id, ends[workspace_id]), workspaces)

    async def show(self, template: str, status: int = 200, /, **facts: Any) -> Response:
        """Renders a template, which is given this request as `page`."""
        return await html(self.request, template, status, page=self, **facts)


def _with_headers(handler: Endpoint) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        response = await handler(request)
        response.headers.update(_HEADERS)
        return response

    return endpoint


class Endpoints:
    """Turns page functions into Starlette endpoints, with the rate limit and the security headers."""

    def __init__(self, contexts: Contexts, keys: Keys) -> None:
        self.contexts = contexts
        self.keys = keys

    def open(self, handler: Callable[["Endpoints", Request], Awaitable[Response]]) -> Endpoint:
        """Returns an endpoint that needs no sign-in."""

        def counted(request: Request) -> Awaitable[Response]:
            limiter_of(request).count_request(request, None)
            return handler(self, request)

        return _with_headers(counted)

    def signed_in(self, handler: Handler) -> Endpoint:
        """Returns an endpoint that shows the sign-in form to a reader with no valid token."""
        return _with_headers(partial(self._serve, handler))

    async def sign_in(self, request: Request, response: Response, secret_hash: str) -> None:
        """Sets the cookie. A browser keeps the sign-in that it has, so a sign-out ends all its cookies."""
        sign_in_id = self.keys.in_cookie(request).sign_in_id
        credentials = self.contexts.installation.credentials
        if sign_in_id is None or await credentials.has_signed_out(sign_in_id):
            sign_in_id = await credentials.new_sign_in_id()
        self.keys.set_cookie(request, response, secret_hash, sign_in_id)

    async def _serve(self, handler: Handler, request: Request) -> Response:
        bearer = self.keys.in_authorization(request, request.headers.get("authorization", ""))
        caller = bearer if bearer.secret_hash else self.keys.in_cookie(request)
        limiter_of(request).count_request(request, caller.secret_hash)
        status, problem = 401, None
        try:
            context = await self.contexts.of(*caller)
        except TokenPaused:
            context, status, problem = None, 403, "paused"
        if context is None:
            here = request.url.replace(scheme="", netloc="")
            return await html(request, "sign_in.html", status, problem=problem, destination=str(here))
        page = PageRequest(request, context, self.keys.of_pages(context.secret_hash))
        try:
            response = await handler(page)
        except Refusal as refusal:
            response = await page.show("refused.html", _STATUSES.get(refusal.code, 400), code=refusal.code)
        if bearer.secret_hash and not bearer.sign_in_id:
            # The page's scripts have only the cookie to go by.
            await self.sign_in(request, response, bearer.secret_hash)
        return response
