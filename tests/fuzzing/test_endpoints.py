"""Whatever arrives at a real server, it answers or refuses, and logs no failure of its own."""

import asyncio
import json
import logging
import re
from contextlib import suppress
from urllib.parse import quote

import pytest
from hypothesis import strategies as st
from websockets import ConnectionClosed

from support.board import step
from support.client import PATIENCE_SECONDS, mutation_document
from support.fuzzing import TEXT, altered, as_bytes, edited, fuzz_a_server, made_of, written
from support.streams import bare_socket, events_document, receive
from wipline.mcp.calls import TOOLS

MARKS = (
    *"{}()[]:$@!#",
    "...",
    "... on Task",
    "@skip(if: true)",
    "@defer",
    '"""',
    "\\u{",
    "fragment F on Task",
)


@pytest.fixture
def cluster(postgres):
    """Runs only on PostgreSQL, which is the stricter of the two about the values that reach it."""
    return postgres


@pytest.fixture
async def ids(board, agents):
    """What the examples' capitals stand for. Real ids are random, and the examples must not be."""
    (work, _) = await board.steps("Work", step("Review", limit=1))
    await board.create(2)
    task = await board.create(launch={})
    (await agents.next_turn()).finish()
    return {
        "WORKSPACE": board.id,
        "WORKFLOW": board.workflow_id,
        "STEP": work,
        "TASK": task,
        "SESSION": task.sessionId,
        "TOKEN": (await board.as_a("ADMIN")).client.token,
    }


def with_ids(data, ids):
    return re.sub("|".join(ids).encode(), lambda name: ids[name[0].decode()].encode(), data)


def assert_no_failure(answer, caplog):
    failures = [record for record in caplog.records if record.levelno >= logging.ERROR]
    caplog.clear()
    assert not failures, [(each.getMessage(), each.exc_info) for each in failures]
    assert "INTERNAL" not in answer


PAGES = """query Q($after: String, $first: Int! = 2, $text: String, $since: DateTime) {
  step(id: "STEP") { tasks(area: ACTIVE, first: $first, after: $after) { nodes { ...F } totalCount } }
  workspace(id: "WORKSPACE") { cursor tasks(filter: {text: $text}, after: $after) { nodes { id } } }
  session(id: "SESSION") { transcript(after: $after) { nodes { text } } }
  workflow(id: "WORKFLOW") { flow(since: $since) { completions(first: 1) { task { id } } } }
} fragment F on Task { a: title }"""
CREATE = mutation_document("taskCreate", "task { id }", ("input",))
NEW_TASK = {"workflowId": "WORKFLOW", "stepId": "STEP", "title": "T", "position": 1, "url": "http://a"}
PAGE_VARIABLES = {"after": None, "first": 1, "text": "a", "since": "2027-01-01"}
REQUESTS = st.one_of(
    altered(
        {"query": PAGES, "operationName": "Q", "variables": PAGE_VARIABLES, "extensions": {}},
        {"query": CREATE, "variables": {"input": NEW_TASK}},
        {"query": events_document(), "variables": {"id": "WORKSPACE", "after": "WORKSPACE.1"}},
    ),
    edited(PAGES, pieces=MARKS).map(lambda text: {"query": text}),
    st.builds(
        lambda after, since: {"query": PAGES, "variables": {"after": after, "since": since}},
        edited("TASK", "SESSION", "0" * 40, pieces=("f" * 14, "-", ".")),
        edited("2027-01-01T00:00Z", "0001-01-01T00:00+23:59", "9999-12-31T23:59-23:59"),
    ),
)


async def test_graphql_over_http(client, ids, caplog):
    headers = {"Authorization": f"Bearer {ids['TOKEN']}", "Content-Type": "application/json"}

    async def check(body):
        response = await client.http.post(
            f"{client.url}/graphql", content=with_ids(body, ids), headers=headers
        )

        assert response.json().keys() & {"data", "errors"}
        assert_no_failure(response.text, caplog)

    await fuzz_a_server(check, written(REQUESTS), examples=150)


INIT = {"type": "connection_init", "payload": {"authorization": "Bearer TOKEN"}}
MESSAGES = st.one_of(
    altered(INIT, {"type": "ping", "payload": {}}, {"type": "complete", "id": "1"}),
    altered({"type": "subscribe", "id": "1", "payload": {"query": "{ __typename }", "variables": {}}}),
    REQUESTS.map(lambda request: {"type": "subscribe", "id": "1", "payload": request}),
)
LAST = {"type": "subscribe", "id": "the last", "payload": {"query": "{ workspaces { id } }"}}


async def test_graphql_over_a_socket(client, ids, caplog):
    async def check(first, messages):
        received, close = [], None
        async with bare_socket(client) as socket:
            with suppress(ConnectionClosed):
                for message in (first, *messages, json.dumps(LAST).encode()):
                    await socket.send(with_ids(message, ids).decode(errors="replace"))
            try:
                while (answer := await receive(socket)).get("id") != LAST["id"]:
                    received.append(answer)
            except ConnectionClosed as closed:
                close = closed.rcvd
        # Hanging up on unread messages can overtake the close frame. 1009 is a greeting that is too long.
        assert close is None or close.code == 1009 or 4400 <= close.code < 4500
        assert_no_failure(str(received), caplog)

    greetings = st.just(json.dumps(INIT).encode()) | written(altered(INIT))
    await fuzz_a_server(check, greetings, st.lists(written(MESSAGES), max_size=2))


ARGUMENTS = {
    "create_task": {"workflow_id": "WORKFLOW", "title": "T", "description": "D", "priority": "HIGH"},
    "get_board": {"workflow_id": "WORKFLOW"},
    "get_task": {"task_id": "TASK"},
    "get_changes": {"task_id": "TASK"},
    "add_comment": {"task_id": "TASK", "path": "P", "text": "T", "line": 1},
    "get_flow": {"workflow_id": "WORKFLOW"},
    "update_task": {"task_id": "TASK", "title": "T"},
    "move_task": {"task_id": "TASK", "step_id": "STEP"},
    "update_step": {"step_id": "STEP", "wip_limit": 5},
    "create_workflow": {"name": "W", "steps": [{"name": "A", "wip_limit": 1}]},
}


@st.composite
def tool_calls(draw):
    name = draw(st.sampled_from(list(ARGUMENTS)))
    another = st.dictionaries(st.sampled_from(TOOLS[name].__struct_fields__), altered(1, "STEP"), max_size=1)
    parameters = {"name": name, "arguments": ARGUMENTS[name] | draw(another)}
    return draw(altered({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}))


async def test_mcp_calls(client, ids, caplog):
    headers = {
        "Authorization": f"Bearer {ids['TOKEN']}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "Mcp-Protocol-Version": "2025-06-18",
    }

    async def check(body):
        response = await client.http.post(f"{client.url}/mcp", content=with_ids(body, ids), headers=headers)

        assert response.status_code in (200, 202, 400)
        assert_no_failure(response.text, caplog)

    await fuzz_a_server(check, written(tool_calls()))


PATHS = (
    "/workflows/WORKFLOW?STEP.ACTIVE=",
    "/workflows/WORKFLOW/insights?days=",
    "/workspaces/WORKSPACE/search?q=",
    "/workspaces/WORKSPACE/search?after=",
    "/workspaces/WORKSPACE/needs-you?question=",
    "/workspaces/WORKSPACE/settings/workflows?edit=",
    "/tasks/TASK?session=",
    "/tasks/TASK/changes?files_after=",
    "/tasks/TASK/diff?diff=",
    "/tasks/TASK?view=dependencies&q=",
    "/sessions/SESSION/transcript?after=",
    "/sessions/SESSION/transcript?before=",
    "/tasks/",
    "/static/",
    "/sign-in?ticket=",
    "/graphql?query={__typename}&variables=",
)
FORMS = ("/sign-in", "/sign-out", "/webhooks/TASK")
HEADERS = st.dictionaries(
    st.sampled_from(
        ["accept-language", "authorization", "cookie", "host", "origin", "wipline-changed", "range"]
    ),
    made_of(
        *",;=-.[]:*", "de", "Page ", "Bearer ", "wipline-language=", "wipline-PORT=", "localhost", most=5
    ),
    max_size=2,
)


async def test_the_boards_addresses_headers_and_forms(client, ids, caplog):
    port = client.url.rpartition(":")[2]
    usual = {"host": "localhost:PORT", "origin": "http://localhost:PORT", "authorization": "Bearer TOKEN"}

    async def check(path, value, headers, form):
        line = f"POST {path}" if path in FORMS else f"GET {path}{quote(as_bytes(value))}"
        body = as_bytes(form) if path in FORMS else b""
        fields = usual | headers | {"content-length": len(body), "connection": "close"}
        lines = [f"{line} HTTP/1.1", *(f"{name}: {each}" for name, each in fields.items())]
        head = "".join(re.sub("[\r\n]", "", each) + "\r\n" for each in lines)
        reader, writer = await asyncio.open_connection("127.0.0.1", int(port))
        try:
            writer.write(with_ids(as_bytes(head), ids | {"PORT": port}) + b"\r\n" + body)
            status = (await asyncio.wait_for(reader.readline(), PATIENCE_SECONDS)).split()[1]
        finally:
            writer.close()

        assert_no_failure("", caplog)
        assert int(status) < 500

    forms = made_of("token=", "&destination=/a", "%ff", "%0d%0a", most=5)
    await fuzz_a_server(
        check, st.sampled_from(PATHS + FORMS), TEXT | edited("TASK"), HEADERS, forms, examples=150
    )
