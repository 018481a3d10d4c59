"""What the HTTP endpoint does with requests that are unusual or wrong."""

import codecs
import json

import pytest
from websockets.exceptions import ConnectionClosed

from support.streams import events_document, over_sse, receive, send_subscribe
from wipline.http import limits

pytestmark = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)

QUERY = "{ workspaces { id } }"
PAGE_ORIGIN = "https://board.example"


async def post(client, content, **headers):
    headers = {"Authorization": f"Bearer {client.token}", "Content-Type": "application/json", **headers}
    return await client.http.post(f"{client.url}/graphql", content=content, headers=headers)


@pytest.mark.parametrize("accept", ["application/json", "text/event-stream"])
async def test_a_request_without_a_valid_token_is_told_how_to_send_one(client, accept):
    for authorization in (
        b"",
        b"Bearer",
        b"Bearer wrong",
        b"Bearer \xff",
        client.token,
        f"Basic {client.token}",
    ):
        response = await post(
            client, json.dumps({"query": QUERY}), Authorization=authorization, Accept=accept
        )

        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
        assert "Authorization: Bearer" in response.json()["errors"][0]["message"]


async def test_a_token_in_the_address_or_a_cookie_is_not_taken(client):
    response = await client.http.get(
        f"{client.url}/graphql",
        params={"query": QUERY, "token": client.token},
        headers={"Cookie": f"token={client.token}"},
    )

    assert response.status_code == 401


async def test_a_browser_gets_graphiql_and_no_data_without_a_token(board):
    client, browser = board.client, {"Accept": "text/html"}

    page = await client.http.get(f"{client.url}/graphql", headers=browser)
    with_a_query = await client.http.get(f"{client.url}/graphql", params={"query": QUERY}, headers=browser)

    assert page.status_code == 200
    assert "GraphiQL" in page.text
    assert with_a_query.text == page.text


async def test_health_needs_no_token(client):
    response = await client.http.get(f"{client.url}/health")

    assert (response.status_code, response.json()) == (200, {"status": "ok"})


async def test_a_body_that_is_not_a_request_is_refused_with_an_example(client):
    for body in (
        b"null",
        b"",
        b"{}",
        b'[{"query": "{ __typename }"}]',
        b'{"query": 1}',
        b'{"query": "{ __typename }", "variables": []}',
        b'{"query": "\xff"}',
        b'{"query": "\\ud800"}',
        b'{"query": "{ __typename }", "variables": {"a": ' + b"[" * 100_000,
        '{"query": "{ __typename }"}'.encode("utf-16"),
    ):
        response = await post(client, body)

        assert response.status_code == 400, body
        assert '{"query": "..."}' in response.json()["errors"][0]["message"]


async def test_a_body_with_a_byte_order_mark_is_read(client):
    response = await post(client, codecs.BOM_UTF8 + json.dumps({"query": QUERY}).encode())

    assert response.json() == {"data": {"workspaces": []}}


async def test_a_form_that_any_page_could_post_is_refused(client):
    response = await post(client, json.dumps({"query": QUERY}), **{"Content-Type": "text/plain"})

    assert response.status_code == 415


async def test_the_largest_body_is_read_and_one_byte_more_is_refused(client):
    largest = json.dumps({"query": QUERY}).encode().ljust(limits.REQUEST_BYTES)

    async def with_no_length():
        yield largest
        yield b" "

    assert (await post(client, largest)).status_code == 200
    for body in (largest + b" ", with_no_length()):
        response = await post(client, body)
        assert response.status_code == 413
        assert "32 MB" in response.json()["errors"][0]["message"]


async def test_a_document_nested_too_deeply_is_an_error_and_not_a_crash(client):
    response = await client.post("{ a " * 5_000 + "}" * 5_000)

    assert "nested too deeply" in response.json()["errors"][0]["message"]


async def test_a_mutation_by_get_changes_nothing(client):
    mutation = 'mutation { workspaceCreate(input: {name: "Team"}) { errors { code } } }'

    response = await client.http.get(
        f"{client.url}/graphql",
        params={"query": mutation},
        headers={"Authorization": f"Bearer {client.token}"},
    )

    assert (response.status_code, response.headers["allow"]) == (405, "POST")
    assert await client.query(QUERY) == {"workspaces": []}


async def test_a_subscription_that_asks_for_json_is_told_which_transports_serve_it(board):
    response = await board.client.post(events_document(), id=board.id)

    assert response.status_code == 406
    assert "text/event-stream" in response.json()["errors"][0]["message"]


@pytest.fixture
def break_the_database(client, monkeypatch):
    async def fail(*_):
        raise RuntimeError("a private detail")

    return lambda: monkeypatch.setattr(client.installation.database, "read", fail)


def assert_masked(errors):
    assert [(error["message"], error["extensions"]) for error in errors] == [
        ("The server failed. Its log says why.", {"code": "INTERNAL"})
    ]


@pytest.mark.parametrize("document", [QUERY, "{ workspaces { cursor } }"])
async def test_an_unexpected_error_is_logged_and_masked_on_every_transport(
    client, break_the_database, capsys, document
):
    break_the_database()

    assert_masked((await client.post(document)).json()["errors"])
    async with over_sse(client, document) as stream:
        assert_masked((await stream.result())["errors"])
    async with client.socket() as socket:
        await send_subscribe(socket, "1", document)
        message = await receive(socket)
        assert_masked(message["payload"] if message["type"] == "error" else message["payload"]["errors"])
    assert capsys.readouterr().err.count("RuntimeError: a private detail") >= 3


async def test_a_token_that_cannot_be_checked_is_a_masked_error_and_not_a_refusal(board, break_the_database):
    viewer, other = await board.as_a("VIEWER"), await board.as_a("VIEWER")
    async with viewer.client.socket() as socket:
        await board.client.mutate("tokenRevoke", id=other.token_id)
        break_the_database()

        response = await viewer.client.post(QUERY)
        await send_subscribe(socket, "1", QUERY)

        assert response.status_code == 500
        assert_masked(response.json()["errors"])
        assert_masked((await receive(socket))["payload"])
    with pytest.raises(ConnectionClosed, match="try again later"):
        await viewer.client.socket().__aenter__()


async def test_only_an_allowed_origins_pages_may_read_answers(servers):
    client = await servers.start(allowed_origins=[PAGE_ORIGIN])
    preflight = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type",
    }

    async def allowed_for(origin):
        asked = await client.http.options(f"{client.url}/graphql", headers={"Origin": origin, **preflight})
        answered = await post(client, json.dumps({"query": QUERY}), Origin=origin)
        return asked.is_success, answered.headers.get("access-control-allow-origin")

    assert await allowed_for(PAGE_ORIGIN) == (True, PAGE_ORIGIN)
    assert await allowed_for("https://other.example") == (False, None)
