"""Serves the board's scripts and styles, and a generated script that holds every mutation."""

import json
from pathlib import Path

import graphql
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

# Browsers would otherwise keep one release's scripts for the next release's pages.
_ASK_FIRST = {"Cache-Control": "no-cache"}


class Files(StaticFiles):
    """The static files, which a browser must revalidate before each use."""

    def __init__(self) -> None:
        super().__init__(directory=Path(__file__).with_name("static"))

    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_ASK_FIRST)
        return response


def mutations_module(schema: graphql.GraphQLSchema) -> Response:
    """Returns a JavaScript module with a document for each mutation, so that a form only has to name one."""
    assert schema.mutation_type
    documents = {name: _document(name, field) for name, field in schema.mutation_type.fields.items()}
    return Response(f"export default {json.dumps(documents)};", 200, _ASK_FIRST, "text/javascript")


def _document(name: str, mutation: graphql.GraphQLField) -> str:
    declared = ", ".join(f"${each}: {_optional_if_defaulted(arg)}" for each, arg in mutation.args.items())
    passed = ", ".join(f"{each}: ${each}" for each in mutation.args)
    selected = ["errors { code field message }"]
    for each, field in _fields_of(mutation).items():
        if not _fields_of(field):
            selected.append(each)
        elif "id" in _fields_of(field):
            selected.append(f"{each} {{ id }}")
    return f"mutation({declared}) {{ answer: {name}({passed}) {{ {' '.join(selected)} }} }}"


def _optional_if_defaulted(argument: graphql.GraphQLArgument) -> str:
    return str(argument.type) if graphql.is_required_argument(argument) else str(argument.type).rstrip("!")


def _fields_of(field: graphql.GraphQLField) -> dict[str, graphql.GraphQLField]:
    return getattr(graphql.get_named_type(field.type), "fields", {})
