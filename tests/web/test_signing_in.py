"""The sign-in link, the cookie, and who else's pages can use them."""

import json
import re

import pytest
from itsdangerous import TimestampSigner
from playwright.async_api import expect
from websockets.asyncio.client import connect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from support.browser import DESK, Screen
from support.client import OWNER_TOKEN
from support.watches import recording_service
from wipline.http.keys import COOKIE_SECONDS, TICKET_SECONDS

CREATE = {"query": 'mutation { workspaceCreate(input: {name: "Forged"}) { errors { code } } }'}
POST = """async ([url, authorization, body]) => fetch(url, {
    method: "POST", credentials: "include", body: JSON.stringify(body),
    headers: { "content-type": "application/json", ...(authorization && { authorization }) },
}).then((response) => response.status, () => "refused")"""


async def page_key(client):
    await client.http.get(client.sign_in_link)
    page = await client.http.get(f"{client.url}/start")
    return "Page " + re.search(r'"key": "([^"]+)', page.text)[1]


async def test_the_link_becomes_a_cookie_that_scripts_cannot_read_and_that_is_no_token(client):
    response = await client.http.get(client.sign_in_link)

    assert (response.status_code, response.headers["location"]) == (303, "/")
    assert {"HttpOnly", "SameSite=lax"} <= set(response.headers["set-cookie"].split("; "))
    (cookie,) = response.cookies.values()
    assert OWNER_TOKEN not in cookie + client.sign_in_link
    for stolen in (cookie, cookie.partition(".")[0], client.sign_in_link.partition("=")[2]):
        assert (await client.with_token(stolen).post("{ __typename }")).status_code == 401


async def test_behind_tls_the_cookie_is_secure(client):
    response = await client.http.get(client.sign_in_link, headers={"X-Forwarded-Proto": "https"})

    assert "Secure" in response.headers["set-cookie"]


async def test_a_link_lasts_a_day_and_a_cookie_a_month(client, monkeypatch):
    async def statuses_after(seconds):
        monkeypatch.setattr(TimestampSigner, "get_timestamp", lambda _: now + seconds + 60)
        return [
            (await client.http.get(url)).status_code for url in (client.sign_in_link, f"{client.url}/start")
        ]

    now = TimestampSigner("").get_timestamp()
    await client.http.get(client.sign_in_link)

    assert await statuses_after(TICKET_SECONDS) == [401, 200]
    assert await statuses_after(COOKIE_SECONDS) == [401, 401]


@pytest.mark.parametrize(
    "ticket", ["nonsense", "a.b.c", "é" * 2000, "\0"], ids=["word", "parts", "long", "nul"]
)
async def test_a_link_that_the_server_did_not_make_signs_nobody_in(client, ticket):
    response = await client.http.get(f"{client.url}/sign-in", params={"ticket": ticket})

    assert (response.status_code, dict(response.cookies)) == (401, {})


async def test_the_form_needs_our_origin_and_leads_only_to_our_own_pages(client):
    async def sign_in(origin, destination="/", token=OWNER_TOKEN):
        form, headers = {"token": token, "destination": destination}, {"Origin": origin}
        response = await client.http.post(f"{client.url}/sign-in", data=form, headers=headers)
        return response.status_code, response.headers.get("location")

    assert await sign_in("http://127.0.0.1:1") == (403, None)
    assert await sign_in(client.url, token="wrong") == (401, None)
    assert await sign_in(client.url, "/tasks/1?view=changes") == (303, "/tasks/1?view=changes")
    for elsewhere in ("//example.com", "/\\example.com", "https://example.com"):
        assert await sign_in(client.url, elsewhere) == (303, "/")


async def test_the_api_takes_the_cookie_only_with_our_origin_and_a_pages_key(client):
    async def status(**headers):
        return (await client.http.post(f"{client.url}/graphql", json=CREATE, headers=headers)).status_code

    key = await page_key(client)

    assert await status(origin=client.url, authorization=key) == 200
    assert await status(origin=client.url) == 401
    assert await status(origin=client.url, authorization="Page wrong") == 401
    assert await status(origin="http://127.0.0.1:1", authorization=key) == 401
    assert await status(authorization=key) == 401
    client.http.cookies.clear()
    assert await status(origin=client.url, authorization=key) == 401


async def test_a_socket_takes_the_cookie_only_with_our_origin_even_if_another_is_allowed(servers):
    async def greeting(origin):
        cookie = {"Cookie": "; ".join(map("=".join, client.http.cookies.items()))}
        options = {"origin": origin, "additional_headers": cookie, "subprotocols": ["graphql-transport-ws"]}
        async with connect(f"{client.url.replace('http', 'ws')}/graphql", proxy=None, **options) as socket:
            await socket.send(json.dumps({"type": "connection_init", "payload": {"authorization": key}}))
            return json.loads(await socket.recv())["type"]

    client = await servers.start(allowed_origins=["https://allowed.example"])
    key = await page_key(client)

    assert await greeting(client.url) == "connection_ack"
    for origin in ("https://allowed.example", "https://other.example", None):
        with pytest.raises((ConnectionClosed, InvalidStatus)):
            await greeting(origin)


async def test_only_addresses_and_our_own_names_are_answered(servers):
    async def status(host, path="/sign-in"):
        return (await client.http.get(f"{client.url}{path}", headers={"Host": host})).status_code

    client = await servers.spawn("--allow-host", "Board.Example")

    for host in ("localhost:1", "192.0.2.1", "[::1]:8420", "board.example", "BOARD.example:443"):
        assert await status(host) == 200, host
    for host in ("other.example", "localhost.other.example", "localhost:port", "[", ""):
        assert (await status(host), await status(host, "/graphql")) == (421, 421), host
    assert await status("other.example", "/health") == 200


async def test_serve_prints_a_link_that_signs_in(servers):
    client = await servers.spawn()
    await client.process.stdout.readuntil(b"Open the board: ")

    link = (await client.process.stdout.readline()).decode().strip()

    assert (await client.http.get(link, follow_redirects=True)).url == f"{client.url}/start"


async def test_a_page_on_another_port_cannot_use_the_cookie(browser, client):
    screen = await Screen.new(browser, DESK)
    await screen.sign_in(client)
    with recording_service() as other:
        await screen.page.goto(other.url)

        assert (
            await screen.page.evaluate(POST, [f"{client.url}/graphql", await page_key(client), CREATE])
            == "refused"
        )
    assert await client.query("{ workspaces { id } }") == {"workspaces": []}


async def test_scripts_on_graphiqls_page_can_use_a_token_but_not_the_cookie_or_a_board_page(browser, client):
    screen = await Screen.new(browser, DESK)
    await screen.sign_in(client)
    await screen.page.route("https://**", lambda route: route.abort())
    await screen.open("/graphql")
    evaluate = screen.page.evaluate

    assert await evaluate(POST, ["/graphql", f"Bearer {OWNER_TOKEN}", {"query": "{ __typename }"}]) == 200
    assert await evaluate(POST, ["/graphql", None, CREATE]) == 401
    assert await evaluate("fetch('/start').then(() => 'read', () => 'refused')") == "refused"
    assert await evaluate("window.open('/start')") is None


async def test_signing_out_closes_the_browsers_other_tabs(browser, client, board):
    await board.steps("Work")
    screen = await Screen.new(browser, DESK)
    await screen.sign_in(client)
    await screen.open(f"/workflows/{board.workflow_id}")
    await expect(screen.card(await board.create())).to_be_visible()

    await screen.page.context.request.post(f"{client.url}/sign-out", headers={"Origin": client.url})

    await expect(screen.button("Sign in")).to_be_visible()
