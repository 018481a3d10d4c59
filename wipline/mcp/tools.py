"""Defines what a tool is: a struct of its arguments, whose docstring is what a model reads about it."""

import asyncio
import inspect
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import msgspec

from wipline.domain.commands.agent_calls import PermissionNeeded
from wipline.domain.core.actors import Actor, Role
from wipline.domain.core.command import UNSET, Command, T
from wipline.domain.core.refusals import Code, Refusal, invalid
from wipline.domain.core.rows import R
from wipline.domain.model.tasks import Task
from wipline.runtime.loops import stop
from wipline.schema.context import Context

Json = dict[str, Any]
Integer = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31 - 1)]
"""An integer of 32 bits, like GraphQL's and like the columns that store it."""


def about(description: str) -> msgspec.Meta:
    """Annotates an argument with the description that a model reads."""
    return msgspec.Meta(description=description)


TaskId = Annotated[str | None, about("An agent's own task if left out.")]
WorkflowId = Annotated[str | None, about("An agent's own workflow if left out.")]


@dataclass(slots=True)
class Caller:
    """The client that called a tool. For an agent, ids that are left out default to those of its own task."""

    context: Context
    wait_until_gone: Callable[[], Awaitable[None]]
    """Waits until the client has hung up or cancelled the call, or the server is stopping."""

    async def run(self, command: Command[T]) -> T:
        """Runs a command. If a person must first allow it, the wait ends when the client has gone."""
        with suppress(PermissionNeeded):
            return await self.context.installation.writer.run(self.context.actor, command)
        return await self.unless_gone(self.context.run(command))

    async def unless_gone(self, waiting: Awaitable[T]) -> T:
        """Waits for a person, for as long as the client does."""
        task = asyncio.ensure_future(waiting)
        if task not in await race(task, self.wait_until_gone()):
            raise Refusal(Code.STALE, "The wait was cut short. Make the same call again.")
        return task.result()

    def get(self, row_type: type[R], row_id: str, field: str) -> Awaitable[R]:
        return self.context.get(row_type, row_id, field)

    def task_id(self, given: str | None) -> str:
        return self._own_task_id("task_id") if given is None else given

    async def workflow_id(self, given: str | None) -> str:
        return (await self._own_task("workflow_id")).workflow_id if given is None else given

    async def session_id(self, given: str | None) -> str:
        return (await self._own_task("session_id")).session_id or "" if given is None else given

    async def _own_task(self, field: str) -> Task:
        return await self.get(Task, self._own_task_id(field), field)

    def _own_task_id(self, field: str) -> str:
        if self.context.actor.task_id is None:
            raise invalid(f"Give a {field}. Only an agent has one of its own.", field)
        return self.context.actor.task_id


async def race(*rivals: Awaitable[object]) -> set[asyncio.Task[object]]:
    """Waits for the first of these to end, cancels the others, and returns the tasks that had ended."""
    tasks = [asyncio.ensure_future(each) for each in rivals]
    try:
        return (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]
    finally:
        await stop(*tasks)


class Arguments(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    def given(self, *leaving_out: str) -> Json:
        return {
            name: value
            for name in self.__struct_fields__
            if name not in leaving_out and (value := getattr(self, name)) is not UNSET
        }


class Tool(Arguments, frozen=True):
    tool_name: ClassVar[str]
    needs: ClassVar[Role] = Role.MEMBER
    """The lowest role that is shown the tool. Its command decides who may use it."""
    is_destructive: ClassVar[bool] = False

    async def call(self, caller: Caller) -> Json:
        raise NotImplementedError

    @classmethod
    def is_offered_to(cls, actor: Actor) -> bool:
        try:
            actor.require(cls.needs)
        except Refusal:
            return False
        return True

    @classmethod
    def definition(cls) -> Json:
        (root,), named = msgspec.json.schema_components([cls], ref_template="{name}")
        return {
            "name": cls.tool_name,
            "description": re.sub(r"\s+", " ", inspect.getdoc(cls) or ""),
            "inputSchema": _inline_refs(root, named),
            "annotations": {
                "readOnlyHint": cls.needs is Role.VIEWER,
                "destructiveHint": cls.is_destructive,
                "openWorldHint": False,
            },
        }


def _inline_refs(schema: Any, named: Json) -> Any:
    """Replaces each reference in a JSON Schema with its target, and gives enums a type.

    Some models' APIs refuse a schema with references, or an enum with no type.
    """
    if isinstance(schema, list):
        return [_inline_refs(each, named) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        target = {key: value for key, value in named[schema["$ref"]].items() if key not in _FROM_THE_CLASS}
        schema = ({"type": "string"} if "enum" in target else {}) | target | schema
    return {key: _inline_refs(value, named) for key, value in schema.items() if key != "$ref"}


_FROM_THE_CLASS = ("title", "description")
