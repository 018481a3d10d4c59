"""Defines the GraphQL types for what the installed plugins provide."""

from collections.abc import Sequence
from typing import Any

import strawberry
from strawberry.scalars import JSON

from wipline.plugins import Watcher
from wipline.plugins.registry import Provided
from wipline.schema.fields import field, resolved


@strawberry.type
class _Kind:
    kind: str = field("Its name.")
    settings_schema: JSON = field("The JSON Schema of its settings.")


@strawberry.type(description="A kind of watcher, for a watch.")
class WatcherKind(_Kind):
    @resolved(list[str], "What a prompt template can name, besides title, description, url and author.")
    def facts(root: Provided[Watcher[Any]]) -> Sequence[str]:
        return root.plugin.facts


@strawberry.type(description="A kind of listener.")
class ListenerKind(_Kind):
    pass


@strawberry.type(description="A kind of executor, for an executor profile.")
class ExecutorKind(_Kind):
    pass


@strawberry.type(description="An action that a plugin provides, for a step's action of kind PLUGIN.")
class PluginAction(_Kind):
    pass
