"""The `notify` listener, through the real Apprise to a service on this machine."""

import asyncio
import json
import sys
from queue import Queue

import pytest
from httpx2 import Response

from support.board import Board, refused, step
from support.watches import listed
from wipline.plugins.testing import local_service

pytestmark = [pytest.mark.slow, pytest.mark.one_database]

TOKEN = "s3cr3tT0kenOfTheService"


class Service:
    def __init__(self):
        self.refusals, self.accepted = [], Queue()

    def __call__(self, request):
        if self.refusals:
            return self.refusals.pop(0)
        self.accepted.put(json.loads(request.content))
        return Response(200)

    async def next(self):
        return await asyncio.to_thread(self.accepted.get, timeout=60)


@pytest.fixture
def service(monkeypatch):
    with local_service(service := Service()) as url:
        service.url = f"{url.replace('http', 'json')}/{TOKEN}"
        monkeypatch.setenv("NOTIFY", service.url)
        yield service


def number_of(cursor):
    return int(cursor.partition(".")[2])


async def notify(board, **settings):
    input = {"workspaceId": board.id, "kind": "notify", "settings": settings, "secretVariable": "NOTIFY"}
    await board.client.mutate("listenerCreate", input=input)


async def gated(board):
    """Every new task waits for approval to leave."""
    await board.steps(step("Review", requiresApproval=True, onEnter=[{"kind": "MOVE_TO_NEXT"}]), "Done")


async def listener_once(board, holds):
    async def check():
        (listener,) = await listed(board, "listeners", "id cursor lastError")
        return holds(listener) and listener

    return await board.until(check)


async def test_each_alert_is_sent_once_with_a_link_across_an_outage_and_a_restart(servers, service):
    board = await Board.new(await servers.start())
    await gated(board)
    await notify(board)
    service.refusals = [Response(500)]

    first, second = await board.create(title="First"), await board.create(title="Second")
    await board.update(first, priority="HIGH")

    for task in (first, second):
        sent = await service.next()
        assert sent["title"] == f"Needs approval: {task.title}"
        assert sent["message"] == f"Approve it to move it on to Done.\n\n{board.client.url}/tasks/{task}"
    # The cursor moves with no event, so it is polled.
    end = number_of(await board.cursor())
    async with asyncio.timeout(60):
        while number_of((await listed(board, "listeners", "id cursor"))[0].cursor) < end:
            pass
    await board.client.stop()
    board = board.through(await servers.start())
    await board.create(title="Third")
    assert (await service.next())["title"] == "Needs approval: Third"


async def test_a_strangers_title_mentions_nobody_and_the_link_is_the_boards(board, service):
    await gated(board)
    await notify(board, board_url="https://board.example.com")

    task = await board.create(title="@everyone <!channel> <@U1> mail me@example.com")

    sent = await service.next()
    assert not any(mention in sent["title"] for mention in ("@everyone", "<!channel", "<@U1"))
    assert sent["title"].replace("\u200b", "").endswith(task.title) and "me@example.com" in sent["title"]
    assert sent["message"].endswith(f"\nhttps://board.example.com/tasks/{task}")


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("{}", "did not accept the notification. Failed to send JSON POST notification"),
        ("no{}", "not one Apprise URL"),
        ("{0} {0}/2", "not one Apprise URL"),
    ],
    ids=["refused", "unknown", "two"],
)
async def test_a_failure_is_shown_without_the_url(board, service, monkeypatch, capfd, caplog, url, reason):
    monkeypatch.setenv("NOTIFY", url.format(service.url))
    service.refusals = [Response(401, text=TOKEN)] * 100
    await gated(board)
    await notify(board)

    await board.create()

    listener = await listener_once(board, lambda now: now.lastError)
    assert reason in listener.lastError and service.accepted.empty()
    assert TOKEN not in listener.lastError + "".join(capfd.readouterr()) + caplog.text


async def test_a_redirect_is_not_followed(board, service):
    await gated(board)
    await notify(board)
    with local_service(elsewhere := Service()) as url:
        service.refusals = [Response(307, headers={"location": url})] * 100

        await board.create()

        assert "307" in (await listener_once(board, lambda now: now.lastError)).lastError
    assert elsewhere.accepted.empty()


async def test_without_apprise_the_listener_is_refused_with_the_remedy(board, monkeypatch):
    monkeypatch.setitem(sys.modules, "apprise", None)

    with refused("INVALID") as refusal:
        await notify(board)

    assert "wipline[notify]" in str(refusal.value)
