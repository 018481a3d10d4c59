"""The board in the browser. Its pages only read: their scripts write through the GraphQL API."""

from graphql import GraphQLSchema
from starlette.routing import BaseRoute, Route

from wipline.http.keys import Keys
from wipline.schema.context import Contexts
from wipline.web import assets
from wipline.web.page_requests import Endpoints
from wipline.web.pages import boards, changes, folders, insights, landing, lists, sessions, settings, tasks

_PAGES = {
    "/": landing.home,
    "/start": landing.first_run,
    "/folders": folders.kept_folders,
    "/workspaces/{id}": landing.workspace_home,
    "/workspaces/{id}/needs-you": lists.needs_you,
    "/workspaces/{id}/search": lists.search,
    "/workspaces/{id}/settings/{section}": settings.settings,
    "/workflows/{id}": boards.board,
    "/workflows/{id}/export": settings.workflow_export,
    "/workflows/{id}/insights": insights.insights,
    "/steps/{id}/cards": boards.cards_to_select,
    "/tasks/{id}": tasks.task_page,
    "/tasks/{id}/diff": changes.as_text,
    "/tasks/{id}/changes": changes.part,
    "/sessions/{id}/transcript": tasks.transcript,
    "/sessions/{id}/request": sessions.whole_request,
    "/turns/{id}/attachment": sessions.attachment,
}


def routes(contexts: Contexts, keys: Keys, schema: GraphQLSchema) -> list[BaseRoute]:
    """Returns the routes of the board's pages, scripts and styles."""
    endpoints = Endpoints(contexts, keys)
    return [
        *(Route(path, endpoints.signed_in(handler), name=path) for path, handler in _PAGES.items()),
        Route("/sign-in", endpoints.open(landing.sign_in), methods=["GET", "POST"]),
        Route("/sign-out", endpoints.open(landing.sign_out), methods=["POST"]),
        Route("/static/mutations.js", assets.mutations_module(schema)),
        Route("/static/{path:path}", assets.static_file),
    ]
