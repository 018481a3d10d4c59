"""The HTTP client of a poll: signing in, redirects, retries and rate limits."""

import base64
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from httpx2 import Response

from support.board import refused
from support.watches import Plugin, Source, listed, polled_watch
from wipline.plugins import Failed, Service, json_of
from wipline.plugins.http import LONGEST_QUOTE, Client
from wipline.plugins.testing import local_service

SIGN_INS = [
    ({}, "authorization", "Bearer s3cret"),
    (
        {"sign_in": "BASIC", "username": "me"},
        "authorization",
        f"Basic {base64.b64encode(b'me:s3cret').decode()}",
    ),
    ({"sign_in": "HEADER", "header": "X-Api-Key"}, "x-api-key", "s3cret"),
]


@pytest.fixture
def cluster():
    """What is sent to a service is the same on both databases."""


def answering(*responses):
    """The last response is given for ever."""

    def handle(request):
        handle.requests.append(request)
        return responses[min(len(handle.requests), len(responses)) - 1]

    handle.requests = []
    return handle


async def get(handle, waits=(), secret="s3cret", **sign_in):
    with local_service(handle) as url:
        async with Client(Service(url=url, **sign_in), secret, waits) as http:
            return json_of(await http.get("/"))


@pytest.mark.parametrize(("sign_in", "header", "value"), SIGN_INS)
async def test_a_redirect_is_followed_with_the_secret_on_its_own_address_and_to_no_other(
    sign_in, header, value
):
    with local_service(elsewhere := answering(Response(200, json="there"))) as url:
        own = answering(*(Response(307, headers={"location": each}) for each in ("/moved", f"{url}/a?key=1")))

        with pytest.raises(Failed, match=f"redirected to {url}, which.*correct the URL"):
            await get(own, waits=(0, 0), **sign_in)

    assert [request.headers.get(header) for request in own.requests] == [value, value]
    assert elsewhere.requests == []


async def test_a_circle_of_redirects_ends():
    with pytest.raises(Failed, match="without end"):
        await get(answering(Response(302, headers={"location": "/"})))


async def test_a_servers_error_is_tried_again_and_then_given_up_on():
    assert await get(answering(Response(502), Response(500), Response(200, json=1)), waits=(0, 0)) == 1

    with pytest.raises(Failed, match="HTTP 503"):
        await get(broken := answering(Response(503)), waits=(0, 0))
    assert len(broken.requests) == 3


def in_ten_minutes():
    return datetime.now(UTC) + timedelta(minutes=10)


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [
        (429, lambda: {"Retry-After": "600"}, 600),
        (503, lambda: {"Retry-After": "600"}, 600),
        (429, lambda: {"Retry-After": format_datetime(in_ten_minutes(), usegmt=True)}, 600),
        (429, lambda: {"RateLimit-Reset": str(int(time.time()) + 600)}, 600),
        (429, lambda: {"X-RateLimit-Requests-Reset": str(int(time.time() + 600) * 1000)}, 600),
        (429, lambda: {"X-RateLimit-Reset": in_ten_minutes().isoformat()}, 600),
        (429, lambda: {"X-RateLimit-Reset": "600", "X-RateLimit-Remaining": "9"}, 60),
        (429, lambda: {"Retry-After": "soon"}, 60),
    ],
)
async def test_a_service_that_says_to_wait_is_not_asked_again(status, headers, wait):
    with pytest.raises(Failed) as caught:
        await get(limited := answering(Response(status, headers=headers())), waits=(0, 0))

    assert (round(caught.value.retry_after, -1), len(limited.requests)) == (wait, 1)


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (Response(401, json={"error": "expired"}), "HTTP 401.*expired.*valid secret"),
        (Response(404, html="<h1>No</h1>"), r"HTTP 404\)\. Check the settings"),
        (Response(200, html="<h1>Sign in</h1>"), "not JSON"),
    ],
)
async def test_a_refusal_says_what_to_do(response, words):
    with pytest.raises(Failed, match=words):
        await get(answering(response))


@pytest.mark.parametrize(
    "quoted",
    [
        "." * (LONGEST_QUOTE - 10) + r"top/secret=\"1",
        r"top\/secret\u003d\"1",
    ],
    ids=["across the cut", "escaped"],
)
async def test_no_part_of_a_secret_is_quoted_from_a_refusal(quoted):
    refusal = Response(401, content=f'"{quoted}"', headers={"content-type": "application/json"})

    with pytest.raises(Failed, match=r"\[secret\]") as caught:
        await get(answering(refusal), secret='top/secret="1')

    assert "top" not in str(caught.value)


async def connection(board, url, **fields):
    input = {"workspaceId": board.id, "name": "Desk", "url": url, "secretVariable": "DESK_SECRET", **fields}
    return (await board.client.mutate("connectionCreate", "connection { id }", input=input))["connection"][
        "id"
    ]


class TestThroughAWatch:
    @pytest.fixture
    async def client(self, servers):
        async def ask(context):
            json_of(await context.http.get("/"))

        return await servers.start(Plugin(Source(ask)))

    async def test_a_password_that_the_service_quotes_back_is_neither_shown_nor_logged(
        self, board, monkeypatch, capfd
    ):
        monkeypatch.setenv("DESK_SECRET", "s3cret")
        await board.steps("Work")
        with local_service(
            lambda request: Response(400, json=[request.headers["authorization"], "s3cret"])
        ) as url:
            watch = await polled_watch(
                board, connectionId=await connection(board, url, signIn="BASIC", username="me")
            )

        assert '["Basic [secret]","[secret]"]' in watch.lastError
        assert "s3cret" not in capfd.readouterr().err

    @pytest.mark.parametrize(
        ("fields", "field"),
        [
            ({"signIn": "BASIC"}, "username"),
            ({"signIn": "BASIC", "username": "a:b"}, "username"),
            ({"username": "me"}, "username"),
            ({"signIn": "HEADER", "header": "X\r\nHost"}, "header"),
        ],
    )
    async def test_a_sign_in_that_cannot_work_is_refused(self, board, fields, field):
        with refused("INVALID", f"input.{field}"):
            await connection(board, "https://example.com", **fields)
        assert await listed(board, "connections") == []
