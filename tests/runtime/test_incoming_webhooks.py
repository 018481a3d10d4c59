"""Webhooks that come in."""

import asyncio
import codecs
import json
import threading
from functools import partial

import pytest

from support.board import Board, refused, step
from support.servers import fail_once
from support.watches import (
    Latch,
    Plugin,
    Source,
    create_watch,
    item,
    poll,
    polled_watch,
    titles,
    update_watch,
)
from support.webhooks import SECRET, signed
from wipline.domain.commands.intake import TakeItems
from wipline.plugins import Failed
from wipline.runtime.watches import webhooks

TASK = json.dumps({"title": "Disk full", "description": "On db1.", "url": "https://example.com/1"}).encode()


class Hastened(Source):
    def receive(self, settings, delivery):
        return [] if delivery.body else 1 / 0


@pytest.fixture
async def source():
    return Hastened()


@pytest.fixture
async def client(servers, source, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    return await servers.start(Plugin(source))


@pytest.fixture
async def watch(board):
    await board.steps(step("Work", limit=1))
    return await create_watch(board, kind="webhook", webhookSecretVariable="HOOK_SECRET")


async def post(client, watch, body=TASK, headers=None, id="msg_1"):
    headers = signed(id, body) if headers is None else headers
    return await client.http.post(f"{client.url}{watch.webhookPath}", content=body, headers=headers)


async def test_a_post_that_cannot_be_stored_is_to_be_sent_again(board, watch, monkeypatch):
    fail_once(board.client, monkeypatch, TakeItems)

    first, second = await post(board.client, watch), await post(board.client, watch)

    assert (first.status_code, second.status_code) == (503, 201)
    assert first.json() == {"message": "The server could not store it. Send it again later."}


async def test_a_signed_post_becomes_a_task_that_waits_for_approval_unless_its_sender_vouches(board, watch):
    vouched = codecs.BOM_UTF8 + json.dumps({"title": "Vouched", "trusted": True}).encode()

    answers = [await post(board.client, watch), await post(board.client, watch, vouched, id="msg_2")]

    first, second = await board.tasks()
    assert [(each.status_code, each.json()["message"]) for each in answers] == [
        (201, f"Created {each}.") for each in (first, second)
    ]
    assert (first.title, first.description, first.url) == ("Disk full", "On db1.", "https://example.com/1")
    assert (first.waitReason, second.wipAdmitted) == ("NEEDS_APPROVAL", True)


async def test_a_wrong_missing_or_old_signature_creates_nothing(board, watch):
    for headers in (
        {},
        signed("msg_1", TASK, key=b"another key"),
        signed("msg_1", b"another body"),
        signed("msg_1", TASK, age=600),
        signed("msg_1", TASK) | {"Webhook-Id": "msg_2"},
        signed("msg_1", TASK) | {"Webhook-Timestamp": "nan"},
    ):
        assert (await post(board.client, watch, headers=headers)).status_code == 401, headers

    assert await board.tasks() == []


async def test_a_replay_creates_nothing_through_any_server_or_after_a_delete(board, watch, servers):
    other, headers = await servers.beside(board.client), signed("msg_1", TASK)

    answers = await asyncio.gather(
        *(post(each, watch, headers=headers) for each in (board.client, other) * 3)
    )
    (task,) = await board.tasks()
    await board.delete(task)
    answers.append(await post(other, watch, headers=headers))

    assert sorted(answer.status_code for answer in answers) == [200] * 6 + [201]
    assert await board.tasks() == []


async def test_the_senders_own_id_joins_different_messages(board, watch):
    for number, id in enumerate((7, "7")):
        await post(board.client, watch, json.dumps({"id": id, "title": "Once"}).encode(), id=f"msg_{number}")

    assert titles(await board.tasks()) == ["Once"]


@pytest.mark.parametrize("vouching", [{"trusted": True}, {"author": "ada"}])
async def test_a_trusted_message_does_not_approve_the_text_of_an_earlier_one(board, watch, vouching):
    await update_watch(board, watch, trustedAuthors=["ada"])

    for number, fields in enumerate(({"title": "A stranger's"}, {"title": "A reply", **vouching})):
        await post(board.client, watch, json.dumps({"id": 7, **fields}).encode(), id=f"msg_{number}")

    (task,) = await board.tasks()
    assert (task.title, task.waitReason) == ("A stranger's", "NEEDS_APPROVAL")


async def test_a_body_that_cannot_be_used_is_refused_with_its_fault(board, watch):
    for body, fault in (
        (b"not json", "Invalid JSON"),
        (b"[" * 100_000, "Invalid JSON"),
        (b"{}", "title: Field required"),
        (b'{"title": "A", "titel": "B"}', "titel"),
        (b'{"title": " "}', "blank"),
        (b'{"title": "A", "url": "javascript:1"}', "url"),
    ):
        answer = await post(board.client, watch, body)
        assert (answer.status_code, fault in answer.text) == (400, True), answer.text

    assert await board.tasks() == []


async def test_a_sender_is_told_to_come_again_while_there_is_no_room_or_the_watch_is_paused(board, watch):
    await post(board.client, watch)
    statuses = []
    for changes in ({"maxInflight": 1}, {"maxInflight": 0, "paused": True}, {"paused": False}):
        await update_watch(board, watch, **changes)
        statuses.append((await post(board.client, watch, id="msg_2")).status_code)

    assert (statuses, len(await board.tasks())) == ([429, 503, 201], 2)


async def test_a_secret_that_is_missing_shows_on_the_watch_and_lets_nothing_in(board, watch, monkeypatch):
    monkeypatch.delenv("HOOK_SECRET")

    assert (await post(board.client, watch, headers=signed("msg_1", TASK, key=b""))).status_code == 503
    assert "HOOK_SECRET is not set" in (await poll(board, watch)).lastError
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    assert (await poll(board, watch)).lastError is None


async def test_a_sender_is_told_to_come_again_if_the_secret_is_no_key(board, watch, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", "password")

    answer = await post(board.client, watch)

    assert (answer.status_code, "openssl rand" in answer.text) == (503, True)


async def test_a_key_is_checked_when_its_variable_is_named_and_by_each_poll(board, watch, monkeypatch):
    monkeypatch.setenv("NO_KEY", "hunter2")
    for variable, advice in (("NOT_SET", "NOT_SET is not set"), ("NO_KEY", "openssl rand")):
        for saving in (partial(create_watch, board, kind="webhook"), partial(update_watch, board, watch)):
            with refused("INVALID", "input.webhookSecretVariable") as refusal:
                await saving(webhookSecretVariable=variable)
            assert advice in refusal.value.message

    monkeypatch.setenv("HOOK_SECRET", "hunter2")

    assert "is not a key" in (await poll(board, watch)).lastError
    assert (await update_watch(board, watch, paused=True)).paused


async def test_a_sender_is_told_to_come_again_if_the_plugin_hangs(board, watch, source, monkeypatch):
    hanging, released = await create_watch(board, webhookSecretVariable="HOOK_SECRET"), threading.Event()
    monkeypatch.setattr(webhooks, "RECEIVE_SECONDS", 0.01)
    monkeypatch.setattr(source, "receive", lambda *_: released.wait(30) and [])

    statuses = [(await post(board.client, hanging)).status_code for _ in range(2)]
    released.set()

    assert statuses == [503, 503]


async def test_only_a_watch_with_a_secret_has_an_address(board, watch):
    plain = await create_watch(board)

    assert plain.webhookPath is None
    for id in (plain, board.id, "nonsense%00"):
        assert (await board.client.http.post(f"{board.client.url}/webhooks/{id}")).status_code == 404


async def test_only_the_owner_names_the_secret_and_the_kind_must_fit(board, watch):
    admin, field = await board.as_a("ADMIN"), "input.webhookSecretVariable"

    await update_watch(admin, watch, priority="HIGH")
    with refused("FORBIDDEN", field):
        await update_watch(admin, watch, webhookSecretVariable="WIPLINE_TOKEN")
    with refused("FORBIDDEN", field):
        await create_watch(admin, kind="webhook")
    with refused("INVALID", field):
        await create_watch(board, kind="webhook")
    with refused("INVALID", field):
        settings = {"cron": "* * * * *", "title": "A"}
        await create_watch(board, kind="schedule", settings=settings, webhookSecretVariable="HOOK_SECRET")


async def test_a_webhook_hastens_the_poll_also_when_it_comes_during_one(board, source):
    await board.steps("Work")
    watch = await polled_watch(board, webhookSecretVariable="HOOK_SECRET")
    await source.polls_begun(len(source.contexts))

    with Latch() as latch:
        source.reports = [latch]
        assert (await post(board.client, watch)).status_code == 202
        await source.polls_begun()
        source.reports = [item("Late")]
        await post(board.client, watch)

    assert titles(await board.until(board.tasks)) == ["Late"]


async def test_a_webhook_cuts_no_back_off_short_and_a_plugins_crash_is_not_shown_to_the_sender(board, source):
    await board.steps("Work")
    source.reports = [Failed("Slow down.", retry_after=9000)]
    watch = await polled_watch(board, webhookSecretVariable="HOOK_SECRET")

    await post(board.client, watch)
    crashed = await post(board.client, watch, b"")

    now = await board.client.query("query($id: ID!) { watch(id: $id) { nextPollAt } }", id=watch)
    assert now["watch"]["nextPollAt"] == watch.nextPollAt
    assert (crashed.status_code, "division" in crashed.text) == (500, False)


@pytest.mark.parametrize("variable", ["HOOK_SECRET", "THE_SAME_KEY"])
async def test_watches_that_share_a_secret_take_only_the_messages_that_name_them(
    board, watch, variable, monkeypatch
):
    monkeypatch.setenv("THE_SAME_KEY", SECRET.removeprefix("whsec_"))
    elsewhere = await Board.new(board.client)
    await elsewhere.steps("Work")
    other = await create_watch(elsewhere, kind="webhook", webhookSecretVariable=variable)
    named = json.dumps({"title": "Named", "watch": watch}).encode()

    answers = [await post(board.client, each, body) for body in (TASK, named) for each in (watch, other)]

    assert [each.status_code for each in answers] == [503, 503, 201, 401]
    assert "Give each its own" in answers[0].text
    assert (titles(await board.tasks()), await elsewhere.tasks()) == (["Named"], [])


async def test_a_watch_with_a_secret_of_its_own_needs_no_name_in_the_message(board, watch, monkeypatch):
    monkeypatch.setenv("ANOTHER_KEY", f"whsec_{'A' * 43}=")
    await create_watch(board, kind="webhook", webhookSecretVariable="ANOTHER_KEY")

    assert (await post(board.client, watch)).status_code == 201


async def test_a_webhook_watchs_health_is_that_of_its_last_delivery(board, watch):
    async def health_after(*message, **options):
        await post(board.client, watch, *message, **options)
        now = await poll(board, watch)
        assert now.lastPolledAt
        return now.lastCounts["seen"], now.lastCounts["created"], now.lastError

    unused = await poll(board, watch)
    assert (unused.lastPolledAt, unused.lastCounts) == (None, None)

    assert await health_after() == (1, 1, None)
    assert "title: Field required" in (await health_after(b"{}"))[2]
    assert await health_after(headers={}) == (0, 0, webhooks.WRONG_SIGNATURE)
    assert await health_after() == (1, 0, None)


async def test_a_run_of_wrong_signatures_is_recorded_once(board, watch):
    await post(board.client, watch, headers={})
    cursor, first = await board.cursor(), await poll(board, watch)

    await post(board.client, watch, headers=signed("msg_1", TASK, age=600))

    assert (await board.cursor(), (await poll(board, watch)).lastPolledAt) == (cursor, first.lastPolledAt)
