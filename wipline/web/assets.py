"""Serves the board's scripts and styles, and a generated script that holds every mutation."""

import hashlib
import json
from functools import cache
from pathlib import Path

import graphql
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

_FOLDER = Path(__file__).with_name("static")
# Browsers would otherwise keep one release's scripts for the next release's pages.
_ASK_FIRST = {"Cache-Control": "no-cache"}
_KEEP = {"Cache-Control": "max-age=31536000, immutable"}
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _files() -> dict[str, tuple[bytes, str]]:
    """Returns each static file's bytes and media type, by its name. A page needs fifty, all of them small."""
    return {
        file.name: (file.read_bytes(), _MEDIA_TYPES[file.suffix])
        for file in sorted(_FOLDER.iterdir())
        if file.suffix in _MEDIA_TYPES
    }


@cache
def version() -> str:
    """Returns a name for the static files that changes whenever one of them does."""
    return hashlib.sha256(repr(_files()).encode()).hexdigest()[:16]


async def static_file(request: Request) -> Response:
    """Serves a static file. A browser may keep one that it asks for as `VERSION/name`."""
    asked_version, _, name = request.path_params["path"].rpartition("/")
    if name not in _files():
        raise HTTPException(404)
    content, media_type = _files()[name]
    # During an upgrade, another release's page can ask this server.
    return Response(content, 200, _KEEP if asked_version == version() else _ASK_FIRST, media_type)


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
