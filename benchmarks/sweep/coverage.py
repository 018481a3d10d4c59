"""Lists the product's operations from the product itself, so that a new one cannot go untimed."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import graphql
import typer
import uvicorn
from starlette.routing import BaseRoute, Match, WebSocketRoute

from wipline import cli
from wipline.mcp.calls import TOOLS
from wipline.plugins.registry import Plugins
from wipline.server.documents import SCHEMA
from wipline.server.serving import serving
from wipline.server.settings import Settings


def operations() -> set[str]:
    return {
        *_fields_that_read(),
        *(f"{'socket' if isinstance(each, WebSocketRoute) else 'route'} {each.path}" for each in _routes()),
        *(f"tool {name}" for name in TOOLS),
        *_commands(typer.main.get_command(cli.app), "wipline"),
    }


@cache
def fields_in(document: str) -> frozenset[str]:
    types, found = graphql.TypeInfo(SCHEMA), set()

    class Collector(graphql.Visitor):
        def enter_field(self, node: graphql.FieldNode, *_: object) -> None:
            parent = types.get_parent_type()
            concrete = SCHEMA.get_possible_types(parent) if graphql.is_abstract_type(parent) else [parent]
            found.update(f"field {each}.{node.name.value}" for each in concrete)

    graphql.visit(graphql.parse(document), graphql.TypeInfoVisitor(types, Collector()))
    return frozenset(found)


def route_of(address: str) -> str:
    scope = {"type": "http", "path": address.partition("?")[0], "method": "GET"}
    return next(route.path for route in _routes() if route.matches(scope)[0] is not Match.NONE)


def _fields_that_read() -> Iterator[str]:
    """Those with a resolver. The others hand over an attribute that their parent has read."""
    for name, graphql_type in SCHEMA.type_map.items():
        if isinstance(graphql_type, graphql.GraphQLObjectType) and not name.startswith("__"):
            for field_name, field in graphql_type.fields.items():
                if field.extensions["strawberry-definition"].base_resolver:
                    yield f"field {name}.{field_name}"


@cache
def _routes() -> list[BaseRoute]:
    """Of a throwaway server, in a thread so that a coroutine can ask."""

    async def start_one(folder: str) -> list[BaseRoute]:
        with patch.object(uvicorn, "Config", wraps=uvicorn.Config) as configured:
            async with serving(Settings(data_dir=Path(folder, "data")), Plugins(())):
                return list(configured.call_args.args[0].routes)

    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, start_one(folder)).result()


def _commands(command: Any, words: str) -> Iterator[str]:
    if not hasattr(command, "commands"):
        yield words
    for name, each in getattr(command, "commands", {}).items():
        yield from _commands(each, f"{words} {name}")
