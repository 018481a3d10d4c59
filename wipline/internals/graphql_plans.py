"""Answers a GraphQL selection for a whole list of objects at once, from a plan that is made once.

graphql-core visits each field of each object, and has no public way to do otherwise. A plan takes one field
at a time, for all the objects. It knows only the case in which nothing goes wrong. At the first error or
unusual value, graphql-core makes that root field's answer, from the values that resolvers have already given.
"""

import asyncio
from collections.abc import Callable, Sequence, ValuesView
from copy import copy
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, compress, count, islice
from operator import attrgetter
from typing import Any

import graphql
import msgspec
from graphql import MiddlewareManager, Undefined

from wipline.internals.graphql_core import COST_OF_A_READ, M, MeteredExecutor, characters_in
from wipline.internals.strawberry import attribute_of, resolver_of

Plans = dict[str, "_Field"]
"""An operation's root fields by their keys. They hold for all requests with the same Boolean variables."""

_LISTS = (list, tuple, ValuesView)
"""What can be read twice, as it is if graphql-core takes over."""


class PlannedExecutor(MeteredExecutor[M]):
    """An executor that answers each root field from its `plans`, which are set after `build`."""

    plans: Plans

    def execute_field(self, parent_type: Any, source: Any, details: Any, path: Any, position: Any) -> Any:
        # Introspection stays with graphql-core, as does an answer that is handed over, which has middleware.
        if path.prev or self.middleware_manager or details[0].node.name.value in ("__schema", "__type"):
            return MeteredExecutor.execute_field(self, parent_type, source, details, path, position)
        if path.key not in self.plans:
            self.plans[path.key] = _Field(parent_type, "value", details)
        return _Run(self).answer(self.plans[path.key], source, path)


class _Unplanned(Exception):
    """A value needs graphql-core."""


class _Holder(msgspec.Struct):
    """Holds a root field's answer, as an object's struct holds those of its fields."""

    value: Any


class _Object:
    """The plan for the fields that are selected from one type."""

    def __init__(self, executor: Any, parent: Any, details: Any) -> None:
        collected, *_ = executor.collect_subfields(parent, details)
        self.fields = [_Field(parent, f"f{index}", each) for index, each in enumerate(collected.values())]
        self.characters = sum(map(len, collected))
        slots = [field.slot for field in self.fields]
        # A struct is made and encoded several times as fast as a dict. A key may not be a legal attribute.
        self.answer = msgspec.defstruct(
            "Answer", slots, rename=dict(zip(slots, collected, strict=True)), gc=False
        )


class _Field:
    """The plan for one key of an answer."""

    def __init__(self, parent: Any, slot: str, details: Any) -> None:
        self.parent, self.slot, self.details = parent, slot, details
        self.nodes = [each.node for each in details]
        self.name = self.nodes[0].name.value
        self.definition = (
            graphql.TypeNameMetaFieldDef if self.name == "__typename" else parent.fields[self.name]
        )
        self.attribute = attribute_of(self.definition)
        self.read = attrgetter(self.attribute) if self.attribute else None
        self.complete = _completer(self.definition.type)
        self.objects: dict[object, _Object] = {}
        self.attributes: dict[tuple[str, ...], frozenset[str] | None] = {}

    @cached_property
    def resolver(self) -> Callable[..., Callable[[Any], Any]]:
        return resolver_of(self.definition)

    def plan_for(self, executor: Any, object_type: Any) -> _Object:
        if object_type not in self.objects:
            self.objects[object_type] = _Object(executor, object_type, self.details)
        return self.objects[object_type]

    def attributes_at(self, executor: Any, *path: str) -> frozenset[str] | None:
        """Returns the attributes read from the objects at a path, or None if a resolver is given them."""
        if path not in self.attributes:
            fields = [self]
            for name in (*path, None):
                plans = (
                    each.plan_for(executor, graphql.get_named_type(each.definition.type)) for each in fields
                )
                fields = [each for plan in plans for each in plan.fields if name in (None, each.name)]
            names = frozenset(each.attribute or "" for each in fields if each.name != "__typename")
            self.attributes[path] = None if "" in names else names
        return self.attributes[path]


_Complete = Callable[["_Run", _Field, list[Any]], list[Any]]
"""Turns the values that a field has for many objects into its answers."""


@cache
def _completer(output_type: Any) -> _Complete:
    inner: Any = graphql.get_nullable_type(output_type)
    complete: _Complete
    if graphql.is_list_type(inner):
        complete = partial(_lists, _completer(inner.of_type))
    elif graphql.is_abstract_type(inner):
        complete = partial(_mixed_objects, inner)
    elif graphql.is_object_type(inner):
        complete = partial(_objects, inner)
    elif inner in (graphql.GraphQLString, graphql.GraphQLID):
        complete = partial(_texts, inner.coerce_output_value)
    elif graphql.is_enum_type(inner):
        complete = partial(_names, lru_cache(typed=True)(inner.coerce_output_value))
    elif inner in (graphql.GraphQLBoolean, graphql.GraphQLInt):
        complete = partial(_numbers, lru_cache(typed=True)(inner.coerce_output_value))
    else:
        complete = partial(_leaves, inner.coerce_output_value)
    if inner is not output_type and graphql.is_leaf_type(inner):
        # Coercing a null fails, so they need not be looked for.
        return complete
    return partial(_around_nulls, complete, inner is output_type)


def _around_nulls(
    complete: _Complete, may_be_null: bool, run: "_Run", field: _Field, values: list[Any]
) -> Any:
    present = [value for value in values if value is not None]
    if len(present) == len(values):
        return complete(run, field, values)
    if not may_be_null:
        raise _Unplanned
    answers = iter(complete(run, field, present) if present else ())
    return [None if value is None else next(answers) for value in values]


def _lists(complete: _Complete, run: "_Run", field: _Field, lists: list[Any]) -> list[Any]:
    if not all(isinstance(each, _LISTS) for each in lists):
        raise _Unplanned
    answers = iter(complete(run, field, entries) if (entries := list(chain.from_iterable(lists))) else ())
    return [list(islice(answers, len(each))) for each in lists]


def _texts(coerce: Any, run: "_Run", field: _Field, values: list[Any]) -> list[Any]:
    if set(map(type, values)) != {str}:
        return _leaves(coerce, run, field, values)
    run.count(0, sum(map(len, values)))
    return values


def _names(coerce: Any, run: "_Run", _field: _Field, values: list[Any]) -> list[Any]:
    answers = list(map(coerce, values))
    run.count(0, sum(map(len, answers)))
    return answers


def _numbers(coerce: Any, _run: "_Run", _field: _Field, values: list[Any]) -> list[Any]:
    return list(map(coerce, values))


def _leaves(coerce: Any, run: "_Run", _field: _Field, values: list[Any]) -> list[Any]:
    answers = list(map(coerce, values))
    if set(map(type, answers)) == {str}:
        run.count(0, sum(map(len, answers)))
        return answers
    for answer in answers:
        if answer is None or answer is Undefined:
            raise _Unplanned
        run.count(0, characters_in(answer))
    return answers


def _mixed_objects(abstract: Any, run: "_Run", field: _Field, sources: list[Any]) -> list[Any]:
    info, schema = run.info_for(field), run.executor.schema
    types = [schema.type_map[abstract.resolve_type(source, info, abstract)] for source in sources]
    return [_objects(each, run, field, [source])[0] for each, source in zip(types, sources, strict=True)]


def _objects(object_type: Any, run: "_Run", field: _Field, sources: list[Any]) -> list[Any]:
    if object_type.is_type_of and not all(
        object_type.is_type_of(each, run.info_for(field)) for each in sources
    ):
        raise _Unplanned
    plan, answers = field.plan_for(run.executor, object_type), list[Any]()
    run.count(len(plan.fields) * len(sources), plan.characters * len(sources))
    columns = [
        each.complete(run, each, list(map(each.read, sources)))
        if each.read
        else run.resolve(each, sources, answers)
        for each in plan.fields
    ]
    answers += map(plan.answer, *columns) if columns else [plan.answer()] * len(sources)
    return answers


class _Run:
    """Makes one root field's answer. The resolvers that wait do so together, so loaders see them all."""

    def __init__(self, executor: Any) -> None:
        self.executor = executor
        self._cost = self._cost_of_waits = self._characters = 0
        self._resolved: list[tuple[_Field, Sequence[Any], list[Any]]] = []
        self._waiting: list[tuple[_Field, list[Any], list[Any]]] = []

    def answer(self, field: _Field, source: Any, path: Any) -> Any:
        holder = _Holder(None)
        try:
            (holder.value,) = self.resolve(field, [source], [holder])
        except Exception:
            return self._hand_over(field, source, path)
        return self._finish(holder, field, source, path) if self._waiting else holder.value

    async def _finish(self, holder: "_Holder", root: _Field, source: Any, path: Any) -> Any:
        try:
            while waiting := self._waiting:
                await _settle([values for _, values, _ in waiting], self.executor.is_awaitable)
                # graphql-core would be given these values, and so would not count their waits again.
                self._waiting, self._cost, self._cost_of_waits = [], self._cost - self._cost_of_waits, 0
                for field, values, answers in waiting:
                    for answer, value in zip(answers, self._completed(field, values), strict=True):
                        setattr(answer, field.slot, value)
        except Exception:
            result = self._hand_over(root, source, path)
            return await result if self.executor.is_awaitable(result) else result
        return holder.value

    def count(self, cost: int, characters: int) -> None:
        meter = self.executor.meter
        self._cost += cost
        self._characters += characters
        meter.cost += cost
        meter.characters += characters
        if meter.cost > meter.next_check or meter.characters > meter.most_characters:
            meter.check()

    def info_for(self, field: _Field) -> Any:
        return self.executor.build_resolve_info(field.definition, field.nodes, field.parent, None)

    def resolve(self, field: _Field, sources: list[Any], answers: list[Any]) -> list[Any]:
        """Returns a field's answers. If some must wait, it returns Nones, and later sets `answers`."""
        executor, definition = self.executor, field.definition
        given = (
            graphql.get_argument_values(definition, field.nodes[0], executor.variable_values)
            if definition.args
            else {}
        )
        resolve = field.resolver(self.info_for(field), given, partial(field.attributes_at, executor))
        values: list[Any] = []
        self._resolved.append((field, sources, values))
        try:
            values += map(resolve, sources)
        except Exception as error:
            values.append(error)
            raise
        if not (waits := sum(map(executor.is_awaitable, values))):
            return self._completed(field, values)
        self._cost_of_waits += COST_OF_A_READ * waits
        self.count(COST_OF_A_READ * waits, 0)
        self._waiting.append((field, values, answers))
        return [None] * len(values)

    def _completed(self, field: _Field, values: list[Any]) -> list[Any]:
        if any(issubclass(each, Exception) for each in set(map(type, values))):
            raise _Unplanned
        return field.complete(self, field, values)

    def _hand_over(self, root: _Field, source: Any, path: Any) -> Any:
        """Has graphql-core answer. It is given what resolvers returned, so no mutation or read repeats."""
        executor = copy(self.executor)
        executor.meter.cost -= self._cost
        executor.meter.characters -= self._characters
        # It may never reach these.
        if unfinished := _start([values for *_, values in self._resolved], executor.is_awaitable):
            executor.settle_in_background(unfinished)
        known = {
            (id(each), *map(id, field.nodes)): value
            for field, sources, values in self._resolved
            for each, value in zip(sources, values, strict=False)
        }

        def recall(resolve: Any, source: Any, info: Any, **arguments: Any) -> Any:
            key = (id(source), *map(id, info.field_nodes))
            return known[key] if key in known else resolve(source, info, **arguments)

        executor.middleware_manager = MiddlewareManager(recall)
        return executor.execute_field(root.parent, source, root.details, path, None)


def _start(columns: list[list[Any]], is_awaitable: Callable[[Any], bool]) -> list[asyncio.Future[Any]]:
    """Turns each awaitable in these lists into a future, in place, and returns the futures."""
    futures = []
    for values in columns:
        for index in compress(count(), map(is_awaitable, values)):
            values[index] = future = asyncio.ensure_future(values[index])
            futures.append(future)
    return futures


async def _settle(columns: list[list[Any]], is_awaitable: Callable[[Any], bool]) -> None:
    """Replaces each awaitable in these lists with its result, or with what it raised."""
    # One alone needs no task. Nor does the wait need `gather`, which takes a turn of the loop for each.
    futures = [] if len(columns) == len(columns[0]) == 1 else _start(columns, is_awaitable)
    try:
        for values in columns:
            for index in compress(count(), map(is_awaitable, values)):
                try:
                    values[index] = await values[index]
                except Exception as error:
                    values[index] = error
    except BaseException:
        for future in futures:
            future.cancel()
        raise
