"""Signing out ends one browser's cookie, everywhere and for good."""

import json
import re
from contextlib import aclosing, asynccontextmanager

import pytest
from websockets.asyncio.client import connect

from support.backups import back_up, restore
from support.board import Board
from support.client import Subscription, SubscriptionFailed
from support.contents import run_sql
from support.full_board import set_clock
from support.servers import Servers
from support.statements import statements
from wipline.domain.core.ids import DAY, wall_clock


class Browser:
    """Holds one cookie, and sends it to any server whatever it has been told since."""

    @classmethod
    async def signed_in(cls, client, earlier=None):
        browser = cls()
        headers = earlier.headers_for(client) if earlier else {"Origin": client.url}
        response = await client.http.post(
            f"{client.url}/sign-in", data={"token": client.token}, headers=headers
        )
        client.http.cookies.clear()
        (browser.cookie,) = response.cookies.values()
        page = await browser.open(client, "/workspaces/none")
        browser.key = "Page " + re.search(r'"key": "([^"]+)', page.text)[1]
        return browser

    def headers_for(self, client):
        return {"Origin": client.url, "Cookie": f"wipline-{client.url.rpartition(':')[2]}={self.cookie}"}

    async def open(self, client, path):
        return await client.http.get(f"{client.url}{path}", headers=self.headers_for(client))

    async def ask(self, client):
        headers = self.headers_for(client) | {"Authorization": self.key}
        return await client.http.post(
            f"{client.url}/graphql", json={"query": "{__typename}"}, headers=headers
        )

    async def is_let_in(self, client):
        statuses = (await self.open(client, "/")).status_code, (await self.ask(client)).status_code
        assert statuses in ((303, 200), (401, 401))
        return statuses == (303, 200)

    async def sign_out(self, client, **headers):
        await client.http.post(f"{client.url}/sign-out", headers=self.headers_for(client) | headers)

    @asynccontextmanager
    async def following(self, board):
        url, headers = f"{board.client.url.replace('http', 'ws')}/graphql", self.headers_for(board.client)
        query = f'subscription {{ events(workspaceId: "{board.id}", after: "{board.id}.0") {{ kind }} }}'
        async with connect(
            url, proxy=None, additional_headers=headers, subprotocols=["graphql-transport-ws"]
        ) as socket:
            await socket.send(json.dumps({"type": "connection_init", "payload": {"authorization": self.key}}))
            await socket.recv()
            await socket.send(json.dumps({"id": "1", "type": "subscribe", "payload": {"query": query}}))
            events = Subscription(socket)
            assert await events.next() == {"kind": "WORKSPACE_CHANGED"}
            yield events


@pytest.mark.parametrize("role", ["OWNER", "VIEWER"])
async def test_signing_out_ends_one_browser_on_every_server_and_after_a_restart(servers, client, role):
    board = await Board.new(client)
    here = board if role == "OWNER" else await board.as_a(role)
    second = await servers.beside(client)
    there = here.through(second.with_token(here.client.token))
    leaving, staying = [await Browser.signed_in(here.client) for _ in range(2)]

    async with leaving.following(there) as ending, staying.following(there) as going_on:
        await leaving.sign_out(client)

        with pytest.raises(SubscriptionFailed, match="signed out"):
            await ending.next()
        await board.steps("Work")
        assert await going_on.next() == {"kind": "WORKFLOW_CHANGED"}
    for server in (client, second):
        assert (await leaving.is_let_in(server), await staying.is_let_in(server)) == (False, True)
    await client.stop()
    restarted = await servers.start()
    assert (await leaving.is_let_in(restarted), await staying.is_let_in(restarted)) == (False, True)


async def test_signing_out_ends_each_cookie_that_the_browser_has_had_and_it_can_sign_in_again(client):
    first = await Browser.signed_in(client)
    second = await Browser.signed_in((await (await Board.new(client)).as_a("MEMBER")).client, earlier=first)

    await second.sign_out(client)
    third = await Browser.signed_in(client, earlier=second)

    assert [await each.is_let_in(client) for each in (first, second, third)] == [False, False, True]


async def test_another_site_cannot_sign_a_browser_out(client):
    browser = await Browser.signed_in(client)

    await browser.sign_out(client, Origin="https://other.example")

    assert await browser.is_let_in(client)


async def test_a_request_with_a_known_cookie_reads_nothing_to_check_it(client):
    browser = await Browser.signed_in(client)

    with statements(client) as sent:
        assert (await browser.ask(client)).status_code == 200

    assert sent == []


async def test_a_sign_out_is_forgotten_only_once_its_cookie_has_expired(servers, client):
    counts = []
    for days in (0, 30, 32):
        set_clock(client, wall_clock() + days * DAY)
        await (await Browser.signed_in(client)).sign_out(client)
        counts += await run_sql(servers.settings.database(), "SELECT count(*) FROM sign_outs")

    assert counts == [(1,), (2,), (2,)]


@pytest.mark.slow
async def test_a_restore_does_not_undo_a_later_sign_out(servers, client, tmp_path):
    browser = await Browser.signed_in(client)
    backup = await back_up(servers, tmp_path / "backup")
    await browser.sign_out(client)

    async with aclosing(Servers(tmp_path / "elsewhere", None)) as elsewhere:
        await restore(elsewhere, backup)
        restored = await elsewhere.start()

        assert not await browser.is_let_in(restored)
        assert await (await Browser.signed_in(restored)).is_let_in(restored)


@pytest.mark.slow
async def test_a_restore_under_a_fast_clock_neither_locks_browsers_out_nor_outlives_the_next(
    servers, client, tmp_path, a_day_fast
):
    backup = await back_up(servers, tmp_path / "backup")
    async with (
        aclosing(Servers(tmp_path / "a", None)) as first,
        aclosing(Servers(tmp_path / "b", None)) as second,
    ):
        with a_day_fast():
            await restore(first, backup)
        await restore(second, backup)

        browser = await Browser.signed_in(restored := await first.start())

        assert await browser.is_let_in(restored)
        assert not await browser.is_let_in(await second.start())
