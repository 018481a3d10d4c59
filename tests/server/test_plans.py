"""An answer from a plan is the one that graphql-core gives alone. `DOCUMENTS=5000` tries more documents."""

import json
import os
from collections import Counter, defaultdict
from functools import partial
from inspect import isawaitable
from random import Random

import graphql

from support.documents import RandomDocument
from support.full_board import fill
from support.statements import statements
from wipline.domain.core.actors import hash_of
from wipline.domain.core.events import Head
from wipline.domain.core.ids import wall_clock
from wipline.domain.core.rows import fetch, fetch_where
from wipline.domain.model.sessions import Session
from wipline.domain.queries import estimates
from wipline.domain.queries.log import events_after
from wipline.internals import graphql_plans
from wipline.schema import context as contexts
from wipline.server.documents import SCHEMA, Rejected
from wipline.server.operations import Operation, Request
from wipline.server.results import encoded

DOCUMENTS = int(os.environ.get("DOCUMENTS", "120"))
MUTATIONS = ("taskMarkRead", "taskUpdate", "stepUpdate")
"""They are given what changes nothing the second time."""


class Arguments:
    """The values for each argument: mostly good ones, and some that find nothing or are refused."""

    def __init__(self, board, full, session_ids):
        tasks = [str(each) for each in (full.finished, full.busy, full.asking, full.failed, full.queued)]
        steps = [str(each) for each in full.steps]
        ids = {"workspace": [board.id], "workflow": [board.workflow_id], "watch": [str(full.watch)]}
        ids |= dict.fromkeys(("step", "dependents", "stepUpdate"), steps) | {"session": session_ids}
        self._ids, self._tasks, self._missing = ids, tasks, f"{board.id}-0"
        self._others = {
            "first": [0, 1, 2, 3, 100, 100, 100, 100, 100, -1],
            "area": ["ACTIVE", "QUEUED", None, None],
            "newestFirst": [True, False],
            "after": [None] * 15 + ["QUEUED:0"],
            "filter": [None, {"text": "the"}, {"archived": None, "priorities": ["NONE", "HIGH"]}],
            "taskIds": [tasks],
            "workspaceId": [board.id],
            "path": ["README.md", "nowhere"],
            "input": [{}],
            "name": ["PageInfo", "Priority", "Nothing"],
        }

    def __call__(self, _parent, field, argument):
        if argument in ("id", "taskId"):
            return [*self._ids.get(field, self._tasks) * 10, self._missing]
        return self._others.get(argument)


async def answer_of(executor, event):
    """The data with its keys in order, and the errors by the place of the null that each has caused."""
    result = executor.build_per_event_executor(event).execute_operation()
    text = encoded(await result if isawaitable(result) else result)
    answer, errors = json.loads(text), defaultdict(set)
    for error in answer.get("errors", ()):
        value, depth = answer["data"], 0
        while value is not None:
            value, depth = value[error["path"][depth]], depth + 1
        errors[tuple(error["path"][:depth])].add(json.dumps(error))
    return json.dumps(answer["data"]), errors


async def compare(text, variables, context, event):
    """Returns whether there were errors. It asks again if the board changes, as a mutation's does once."""
    heads = partial(context.installation.database.read, fetch, Head, Head.table.select())
    before, operation = await heads(), Operation(Request(text, variables=variables), context)
    stock = graphql.Executor.build(SCHEMA, operation.document.node, None, context, variables)
    (wanted, possible), (found, errors) = [
        await answer_of(each, event) for each in (stock, operation.executor)
    ]
    nulls = set(possible)
    if errors != possible:
        # Of several errors under one null, graphql-core reports whichever come first.
        stock.error_propagation = False
        _, possible = await answer_of(stock, event)
    if await heads() != before:
        return await compare(text, variables, context, event)

    assert found == wanted, (text, variables)
    assert set(errors) == nulls, (text, variables)
    assert set().union(*errors.values()) <= set().union(*possible.values()), (text, variables)
    return bool(errors)


async def test_random_documents_get_graphql_cores_answers_with_its_keys_in_its_order(
    board, agents, tmp_path, monkeypatch
):
    full, installation = await fill(board, agents, tmp_path), board.client.installation
    sessions = await installation.database.read(fetch_where, Session, "task_id", [full.finished, full.busy])
    events = await installation.database.read(events_after, board.id, 0, 1_000)
    arguments, now = Arguments(board, full, [each.id for each in sessions]), wall_clock()
    for module in (contexts, estimates):
        monkeypatch.setattr(module, "wall_clock", lambda: now)
    member = await board.as_a("MEMBER")
    callers = [
        await contexts.Contexts(installation).of(hash_of(each.client.token)) for each in (board, member)
    ]
    hand_over, seen = graphql_plans._Run._hand_over, Counter()

    def counted(*given):
        seen["hand-overs"] += 1
        return hand_over(*given)

    monkeypatch.setattr(graphql_plans._Run, "_hand_over", counted)

    for seed in range(DOCUMENTS):
        dice = Random(seed)
        document = RandomDocument(SCHEMA, dice, arguments)
        kind = dice.choice(["query"] * 4 + ["mutation", "subscription"])
        text = document.of(kind, {"mutation": dice.choice(MUTATIONS), "subscription": "events"}.get(kind))
        for _ in range(3):
            variables, before = document.variables(), seen["hand-overs"]
            event = dice.choice(events) if kind == "subscription" else None
            try:
                has_errors = await compare(text, variables, dice.choice(callers), event)
            except Rejected:
                seen["rejected"] += 1
                break
            assert has_errors or seen["hand-overs"] == before, text
            seen["errors" if has_errors else kind] += 1

    assert seen["rejected"] < DOCUMENTS / 10
    assert min(seen[each] for each in ("errors", "query", "mutation", "subscription")) > DOCUMENTS / 20, seen


async def test_only_the_selected_columns_are_read_unless_a_resolver_needs_the_row(servers, board):
    (todo,) = await board.steps("Todo")
    task = await board.create(into=todo)

    async def reads_the_priority(selection, **variables):
        with statements(board.client) as sent:
            await board.client.query(f"query($id: ID!) {{ {selection} }}", **variables)
        return any("tasks.priority" in each for each in sent)

    for document, owner in (
        ("task(id: $id) { %s }", task),
        ("step(id: $id) { tasks { nodes { %s } } }", todo),
    ):
        assert not await reads_the_priority(document % "title held __typename", id=owner)
        assert await reads_the_priority(document % "title priority", id=owner)
        assert await reads_the_priority(document % "title waitReason", id=owner)
