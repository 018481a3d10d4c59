"""The board in the browser. Its pages only read: their scripts write through the GraphQL API."""

from graphql import GraphQLSchema
from starlette.routing import BaseRoute, Mount, Route

from wipline.http.keys import Keys
from wipline.schema.context import Contexts
from wipline.web import assets
from wipline.web.pages import boards, entrance, insights, lists, settings, tasks
from wipline.web.visits import Site

_PAGES = {
    "/": entrance.home,
    "/start": entrance.first_visit,
    "/workspaces/{id}": entrance.workspace_home,
    "/workspaces/{id}/needs-you": lists.needs_you,
    "/workspaces/{id}/search": lists.search,
    "/workspaces/{id}/settings/{section}": settings.settings,
    "/workflows/{id}": boards.board,
    "/workflows/{id}/insights": insights.insights,
    "/tasks/{id}": tasks.task_page,
    "/tasks/{id}/diff": tasks.whole_diff,
    "/sessions/{id}/transcript": tasks.transcript,
}


def routes(contexts: Contexts, keys: Keys, schema: GraphQLSchema) -> list[BaseRoute]:
    site = Site(contexts, keys)
    return [
        *(Route(path, site.signed_in(page), name=path) for path, page in _PAGES.items()),
        Route("/sign-in", site.open(entrance.sign_in), methods=["GET", "POST"]),
        Route("/sign-out", site.open(entrance.sign_out), methods=["POST"]),
        Route("/static/mutations.js", assets.mutations_module(schema)),
        Mount("/static", assets.Files()),
    ]
