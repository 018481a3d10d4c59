"""A document's size, depth, aliases and cost, and the size of its answer."""

import asyncio
import json
import re
from pathlib import Path

import graphql
import pytest

from support.board import TASK
from support.client import SubscriptionFailed, mutation_document
from support.streams import assert_unbroken, events_document, over_sse
from wipline.domain.core.limits import BULK, LONG_TEXT
from wipline.http import limits
from wipline.server import documents
from wipline.server.costs import cost_of
from wipline.server.document_limits import check_size
from wipline.server.documents import SCHEMA, Document, Rejected

ROOT = Path(__file__).parents[2]
TRANSCRIPTS = """query($tasks: Int! = 1000, $entries: Int!) { workspace(id: "") { tasks(first: $tasks) {
    nodes { ...Talk } } } }
    fragment Talk on Task { sessions { transcript(first: $entries) { nodes { text } } } }"""


@pytest.fixture
def cluster():
    """Runs on one database only, since these limits are applied above it."""


def aliases(count, field="__typename"):
    return " ".join(f"a{number}: {field}" for number in range(count))


def nested(depth):
    return '{ __type(name: "Task") { ' + "ofType { " * (depth - 2) + "name" + " }" * depth


def doubling_fragments(count):
    doubling = (f"fragment F{n} on Query {{ ...F{n + 1} ...F{n + 1} }}" for n in range(count))
    return f"{{ ...F0 }} {' '.join(doubling)} fragment F{count} on Query {{ __typename }}"


def message_of(response):
    body = response.json()
    (error,) = body["errors"]
    assert (error["extensions"]["code"], body.get("data")) == ("LIMIT_EXCEEDED", None)
    return error["message"]


OVER = {
    "characters": ("{ __typename }".ljust(limits.DOCUMENT + 1), limits.DOCUMENT),
    "tokens": ("{" + " id" * limits.DOCUMENT_TOKENS + "}", limits.DOCUMENT_TOKENS),
    "comments": ("#\n" * (limits.DOCUMENT_TOKENS + 1) + "{ __typename }", limits.DOCUMENT_TOKENS),
    "depth": (nested(limits.DEPTH + 1), limits.DEPTH),
    "depth past the parser's": (nested(3_000), limits.DEPTH),
    "depth through fragments": (
        '{ task(id: "") { ...F0 } } fragment F30 on Task { id } '
        + " ".join(f"fragment F{n} on Task {{ dependsOn {{ ...F{n + 1} }} }}" for n in range(30)),
        limits.DEPTH,
    ),
    "aliases": (f"{{ {aliases(limits.ALIASES + 1)} }}", limits.ALIASES),
    "aliases through fragments": (
        f"{{ {aliases(40, 'workspaces { ...F }')} }} fragment F on Workspace {{ {aliases(40)} }}",
        limits.ALIASES,
    ),
    "fragment bomb": (doubling_fragments(60), limits.SELECTIONS),
    "operations": (
        " ".join(f"query Q{n} {{ __typename }}" for n in range(limits.DOCUMENT_OPERATIONS + 1)),
        limits.DOCUMENT_OPERATIONS,
    ),
    "pages in pages": (TRANSCRIPTS.replace("$entries: Int!", "$entries: Int! = 1000"), limits.COST),
    "pages side by side": (
        f"{{ workspace(id: 1) {{ {aliases(101, 'tasks(first: 1000) { totalCount }')} }} }}",
        limits.COST,
    ),
    "introspection, many times": (
        f"{{ {aliases(500, '__schema { types { fields { args { name description } } } }')} }}",
        limits.COST,
    ),
    "lists in lists": ('{ task(id: "") { ' + "dependsOn { " * 10 + "id" + " }" * 12, limits.COST),
}


async def test_a_document_over_a_limit_is_refused_with_that_limit(client):
    for name, (document, limit) in OVER.items():
        assert f" {limit:,}" in message_of(await client.post(document)), name


async def test_a_document_at_a_limit_runs(client):
    assert len(await client.query(f"{{ {aliases(limits.ALIASES)} }}")) == limits.ALIASES
    assert await client.query(nested(limits.DEPTH)) == {"__type": {"ofType": None}}
    assert await client.query("{ __typename }".ljust(limits.DOCUMENT)) == {"__typename": "Query"}


async def test_sockets_and_streams_refuse_the_same_documents(client):
    document, limit = OVER["fragment bomb"]

    async with client.subscribe(document) as socket, over_sse(client, document) as stream:
        with pytest.raises(SubscriptionFailed, match=f"{limit:,}"):
            await socket.next()
        assert f"{limit:,}" in (await stream.result())["errors"][0]["message"]


async def test_the_cost_follows_the_variables_of_each_request(client):
    assert await client.query(TRANSCRIPTS, entries=10) == {"workspace": None}
    assert "1,000,000" in message_of(await client.post(TRANSCRIPTS, entries=1_000))
    assert await client.query(TRANSCRIPTS, entries=1_000, tasks=10) == {"workspace": None}


def test_validation_that_compares_fields_in_pairs_gives_up():
    pairs = " ".join(f"task(id: 1) {{ ...F{n} }}" for n in range(600))
    fragments = " ".join(f"fragment F{n} on Task {{ id }}" for n in range(600))

    with pytest.raises(Rejected) as raised:
        Document(f"{{ {pairs} }} {fragments}")

    assert f"{limits.COMPARISONS:,}" in raised.value.errors[0].message


def test_an_error_has_the_location_that_the_library_would_give_it():
    text = "{\r\n  workspaces {\r\n\tnone }\r other\n\n last }"

    with pytest.raises(Rejected) as raised:
        Document(text)

    expected = graphql.validate(SCHEMA, graphql.parse(text))
    assert [each.locations for each in raised.value.errors] == [each.locations for each in expected]


async def test_a_cached_document_is_neither_measured_nor_priced_again(client, monkeypatch):
    document = "query($first: Int!) { workspaces { tasks(first: $first) { nodes { id } } } }"
    await client.query(document, first=1)
    for name in ("check_size", "cost_of"):
        monkeypatch.delattr(documents, name)

    assert await client.query(document, first=2) == {"workspaces": []}


def test_only_so_much_text_is_cached(monkeypatch):
    monkeypatch.setattr(documents, "BYTES_CACHED", 10 * 3 * documents.LONGEST_CACHED)
    first, *others = (f"query Q{n} {{ __typename }}".ljust(documents.LONGEST_CACHED) for n in range(20))
    cached = documents.document_of(first)
    assert documents.document_of(first) is cached

    for text in others:
        documents.document_of(text)

    assert documents.document_of(first) is not cached


async def test_a_number_too_long_for_python_is_the_documents_fault(client):
    (error,) = (
        await client.post(f"{{ workspaces {{ tasks(first: {'9' * 5_000}) {{ totalCount }} }} }}")
    ).json()["errors"]

    assert "Int" in error["message"] and "extensions" not in error


async def test_a_list_far_over_the_limit_is_refused_before_its_entries_are_read(client):
    document = mutation_document("taskBulkCreate", "", ("inputs",))

    assert "at most 10,000" in message_of(await client.post(document, inputs=[None] * 50_000))


async def test_a_variable_counts_once_for_each_use(board):
    await board.steps("Todo")
    creates = aliases(40, "taskCreate(input: $input) { task { id } }")
    document = f"mutation($input: TaskCreateInput!) {{ {creates} }}"

    refused = await board.client.post(document, input=board.task_input(description="x" * LONG_TEXT))

    assert "$input" in message_of(refused)
    assert await board.tasks() == []
    assert len(await board.client.query(document, input=board.task_input())) == 40


async def test_an_answer_stops_where_a_list_is_longer_than_was_guessed(board, monkeypatch):
    await board.steps(*(f"Step {number}" for number in range(100)))
    document = f"{{ workspaces {{ workflows {{ steps {{ {aliases(600, 'id')} }} }} }} }}"
    monkeypatch.setattr(limits, "ANSWER_COST", 55_000)

    assert "55,000" in message_of(await board.client.post(document))


async def test_large_answers_at_once_share_one_limit_and_give_it_back(board, monkeypatch):
    await board.steps(*(f"Step {number}" for number in range(100)))
    document = f"{{ workspaces {{ workflows {{ steps {{ {aliases(600, 'id')} }} }} }} }}"

    monkeypatch.setattr(limits, "ANSWER_COST_AT_ONCE", 55_000)
    assert "together" in message_of(await board.client.post(document))
    monkeypatch.setattr(limits, "ANSWER_COST_AT_ONCE", 65_000)
    for _ in range(2):
        assert await board.client.query(document)


async def test_a_long_text_or_alias_cannot_be_multiplied_into_a_huge_answer(board):
    await board.steps("Todo")
    selection = f"task {{ {aliases(65, 'description')} }}"
    create = mutation_document("taskCreate", selection, ("input",))
    await board.bulk_create([board.task_input() for _ in range(70)], "id")

    of_texts, of_aliases = await asyncio.gather(
        board.client.post(create, input=board.task_input(title="Long", description="x" * LONG_TEXT)),
        board.client.post(f"{{ workspaces {{ tasks {{ nodes {{ {'a' * 1_000_000}: id }} }} }} }}"),
    )

    assert "64,000,000" in message_of(of_aliases)
    assert re.search("64,000,000 .* were made", message_of(of_texts))
    assert len(await board.tasks(text="Long")) == 1


async def test_events_too_large_for_one_answer_come_in_several_and_one_that_is_too_large_ends_it(
    board, monkeypatch
):
    await board.steps("Todo")
    after = await board.cursor()
    await board.bulk_create([board.task_input(description="x" * 30_000) for _ in range(50)], "id")
    monkeypatch.setattr(limits, "ANSWER_CHARACTERS", 200_000)

    def following(copies):
        selection = f"cursor ... on TaskEvent {{ task {{ {aliases(copies, 'description')} }} }}"
        return board.client.subscribe(events_document(selection), id=board.id, after=after)

    async with following(1) as fitting, following(7) as too_large:
        assert_unbroken(await fitting.take(50), after)
        with pytest.raises(SubscriptionFailed, match="200,000"):
            await too_large.next()


def what_clients_send():
    guides = "".join(page.read_text() for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    yield from re.findall(r"```graphql\n(.*?)```", guides, re.DOTALL)
    yield graphql.get_introspection_query(
        specified_by_url=True, directive_is_repeatable=True, input_value_deprecation=True
    )
    yield f"{{ workspace(id: 1) {{ tasks(first: 1000) {{ nodes {{ {TASK} }} }} }} }}"
    yield f"{{ workflow(id: 1) {{ steps {{ tasks(first: 1000) {{ nodes {{ {TASK} }} }} }} }} }}"


def test_the_guides_introspection_and_whole_pages_are_well_inside_the_limits():
    for text in what_clients_send():
        node = graphql.parse(text, max_lexical_tokens=limits.DOCUMENT_TOKENS // 10)
        extent = check_size(node)
        assert extent.depth <= limits.DEPTH - 10, text
        assert extent.selections <= limits.SELECTIONS // 10, text
        assert cost_of(SCHEMA, node, node.definitions[0], None) <= limits.COST // 2, text


@pytest.mark.slow
async def test_the_largest_bulk_create_is_answered_with_whole_tasks(board):
    await board.steps("Todo")
    inputs = [board.task_input(description="One, two, three. " * 20) for _ in range(BULK)]
    assert json.dumps(inputs).count(",") > limits.JSON_VALUES

    assert len(await board.bulk_create(inputs)) == BULK
