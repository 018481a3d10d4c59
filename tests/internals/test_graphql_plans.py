"""What wipline.internals.graphql_plans relies on, and the values that our own resolvers never return."""

import asyncio
from dataclasses import dataclass
from enum import Enum
from inspect import isawaitable
from types import SimpleNamespace

import graphql
import msgspec
import pytest
import strawberry
from strawberry.scalars import JSON

from wipline.internals.graphql_core import MeteredExecutor
from wipline.internals.graphql_plans import PlannedExecutor
from wipline.internals.strawberry import attributes_read, graphql_schema_of


@strawberry.enum
class Kind(Enum):
    PLAIN = "plain"


@strawberry.type
class Item:
    text: str
    kind: Kind
    done: bool
    number: int | None
    words: list[str] | None
    json: JSON | None

    @strawberry.field
    def later(root: SimpleNamespace, info: strawberry.Info, the_suffix: str = "") -> str | None:
        info.context.calls.append(root.text)
        return _later(root, the_suffix)


async def _later(item, suffix):
    await item.gate.wait()
    if item.text == "fails":
        raise ValueError("It failed.")
    return item.text + suffix


@strawberry.type
class Root:
    @strawberry.field
    def items(info: strawberry.Info) -> list[Item | None]:
        info.context.calls.append(attributes_read(info))
        return info.context.items()


@strawberry.type
class Mutation(Root):
    pass


SCHEMA = graphql_schema_of(strawberry.Schema(Root, Mutation))
EVERYTHING = '{ items { json words later(theSuffix: "!") number text kind done } }'


@dataclass
class Meter:
    cost: int = 0
    characters: int = 0
    next_check: int = 10**6
    most_characters: int = 10**6

    def check(self):
        pass


def item(**fields):
    (gate := asyncio.Event()).set()
    return SimpleNamespace(
        **{
            "text": "a",
            "kind": Kind.PLAIN,
            "done": False,
            "number": 1,
            "words": ["b"],
            "json": {"c": 2},
            "gate": gate,
        }
        | fields
    )


async def run(kind, text, items):
    context = SimpleNamespace(items=items, calls=[])
    executor = kind.build(SCHEMA, graphql.parse(text), None, context)
    executor.meter, executor.plans = Meter(), {}
    result = executor.execute_operation()
    result = await result if isawaitable(result) else result
    return SimpleNamespace(
        json=msgspec.json.encode(result.formatted), meter=executor.meter, calls=context.calls
    )


@pytest.mark.parametrize(
    "odd",
    [
        {},
        {"number": None, "words": None, "json": None},
        {"text": "fails"},
        {"text": None},
        {"number": 2**31},
        {"number": True},
        {"kind": None},
        {"kind": "NO_SUCH"},
        {"done": None},
        {"words": ["b", None]},
        {"words": [1, True]},
        {"words": "b"},
        {"words": {"b"}},
        {"words": []},
    ],
    ids=str,
)
async def test_an_odd_value_gets_graphql_cores_answer_and_no_resolver_is_called_again(odd):
    text = f"mutation {EVERYTHING}"
    stock, planned = [
        await run(kind, text, lambda: [item(), None, item(**odd), item()])
        for kind in (MeteredExecutor, PlannedExecutor)
    ]

    assert planned.json == stock.json
    assert planned.calls == stock.calls
    assert planned.meter == stock.meter


async def test_a_list_that_can_be_read_only_once_is_left_whole_for_graphql_core():
    planned = await run(PlannedExecutor, "{ items { text } }", lambda: iter([item(), item()]))

    assert planned.json == b'{"data":{"items":[{"text":"a"},{"text":"a"}]}}'


@pytest.mark.parametrize(
    ("selection", "read"), [("text n: number __typename", {"text", "number"}), ("text later", None)]
)
async def test_a_resolver_is_told_which_attributes_are_read(selection, read):
    assert (await run(PlannedExecutor, f"{{ items {{ {selection} }} }}", list)).calls == [read]


async def test_cancelling_an_answer_cancels_all_that_it_waits_for():
    before, items = asyncio.all_tasks(), [item(gate=asyncio.Event()) for _ in range(3)]
    answering = asyncio.create_task(run(PlannedExecutor, EVERYTHING, lambda: items))
    await asyncio.sleep(0)
    started = asyncio.all_tasks() - before

    answering.cancel()
    await asyncio.wait(started, timeout=5)

    assert [each.cancelled() for each in started] == [True] * 4


async def test_a_key_inside_introspection_is_not_taken_for_a_root_fields():
    text = """{ a: __type(name: "Item") { items: name fields { name } }
                b: __type(name: "Item") { fields { isDeprecated } } items { text } }"""
    stock, planned = [await run(kind, text, lambda: [item()]) for kind in (MeteredExecutor, PlannedExecutor)]

    assert planned.json == stock.json
