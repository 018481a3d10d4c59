"""Gives every client command the same options for the server, the workspace and the form of its output."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, is_dataclass
from operator import attrgetter
from typing import Any

import typer

from wipline.cli.client import options
from wipline.cli.client.api import Api
from wipline.cli.client.names import Names
from wipline.cli.client.output import print_json, print_lines

Handler = Callable[..., None]


@dataclass(frozen=True)
class Invocation:
    """What every client command is given: the API, the look-up of names, and the form of its output."""

    api: Api
    names: Names
    as_json: bool

    def show(self, data: object, lines: Iterable[str]) -> None:
        """Prints the data under --json, and otherwise the lines."""
        if self.as_json:
            print_json(data)
        else:
            print_lines(lines)


def _invocation(
    *,
    workspace: options.Workspace = None,
    as_json: options.AsJson = False,
    url: options.Url = None,
    data_dir: options.DataDir = options.DEFAULT_DATA_DIR,
) -> Invocation:
    api = Api(url, data_dir)
    return Invocation(api, Names(api, workspace), as_json)


def client_command(function: Handler) -> Handler:
    """Wraps a function for Typer, turning each dataclass parameter into options.

    An `Invocation` becomes the shared options, and any other dataclass becomes its fields.
    """
    own = inspect.signature(function).parameters
    factories: dict[str, Any] = {
        name: _invocation if each.annotation is Invocation else each.annotation
        for name, each in own.items()
        if is_dataclass(each.annotation)
    }
    bundles = {name: inspect.signature(factory).parameters for name, factory in factories.items()}

    def command(**arguments: Any) -> None:
        for name, bundle in bundles.items():
            arguments[name] = factories[name](**{each: arguments.pop(each) for each in bundle})
        function(**arguments)

    spread = (part for name, each in own.items() for part in bundles.get(name, {name: each}).values())
    command.__name__, command.__doc__ = function.__name__, function.__doc__
    vars(command)["__signature__"] = inspect.Signature(sorted(spread, key=attrgetter("kind")))
    return command


class Group(typer.Typer):
    """A group of client commands, such as `wipline task`."""

    def __init__(self, help: str) -> None:
        super().__init__(help=help, add_completion=False, rich_markup_mode=None)

    def client_command(
        self, name: str | None = None, *, hidden: bool = False
    ) -> Callable[[Handler], Handler]:
        """Returns a decorator that adds a function to the group, with the shared options."""

        def register(function: Handler) -> Handler:
            self.command(name, hidden=hidden)(client_command(function))
            return function

        return register
