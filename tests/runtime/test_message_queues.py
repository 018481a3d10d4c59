"""What goes into a session's queue, who may change it there, and when it is taken."""

import asyncio
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.board import Board, refused, step
from support.client import Refused
from support.moves import let_agents_change_the_board
from support.turns import (
    WORK,
    as_its_agent,
    at_rest,
    busy_session,
    finish_turns,
    idle_session,
    limit_queues,
    picture,
    pictures_in,
)
from wipline.domain.core import limits


def changes_to(session, entries):
    """Each mutation of a queue, with arguments that would do."""
    entry = {"sessionId": session.id, "entryId": entries["B"]}
    return {
        "messageEnqueue": {"input": {"sessionId": session.id, "text": "C"}},
        "messageEdit": {**entry, "text": "C"},
        **dict.fromkeys(("messageMerge", "messageRemove", "messageSendNow"), entry),
        "messageQueueReorder": {"sessionId": session.id, "entryIds": [entries["B"], entries["A"]]},
        "autoRunSet": {"sessionId": session.id, "enabled": False},
        **{
            name: {"sessionId": session.id}
            for name in ("messageQueueClear", "messageQueueDrain", "sessionCancel")
        },
    }


async def test_a_message_to_an_idle_session_is_taken_in_the_same_command(agents, board):
    session = await idle_session(agents, board)

    assert await session.enqueue("A") == {}

    first, second = agents.turns[0], await agents.next_turn()
    assert (second.prompt, second.pid, second.session) == ("A", first.pid, first.session)


async def test_a_message_that_arrives_as_a_turn_ends_runs_with_no_further_trigger(agents, board, servers):
    session, turn = await busy_session(agents, board)
    elsewhere = session.through(board.through(await servers.beside(board.client)))

    for number in range(15):
        turn.finish()
        # Each query lets the end of the turn get a little further ahead.
        for _ in range(number % 5):
            await board.cursor()
        await elsewhere.enqueue(str(number))
        turn = await agents.next_turn()
        assert turn.prompt == str(number)


async def test_a_retried_enqueue_makes_one_entry_even_after_it_has_run(agents, board, servers):
    session, turn = await busy_session(agents, board)
    elsewhere = session.through(board.through(await servers.beside(board.client)))
    await limit_queues(board, 1)

    await asyncio.gather(*(each.enqueue("A", idempotencyKey="key") for each in [session, elsewhere] * 3))
    assert await session.waiting() == ["A"]
    turn.finish()
    await finish_turns(agents, 1)
    await session.enqueue("A", idempotencyKey="key")

    assert await at_rest(session) == (True, [])
    assert agents.prompts[1:] == ["A"]


async def test_an_idempotency_key_belongs_to_its_session_and_a_refusal_does_not_use_it(agents, board):
    (one, _), (other, _) = await busy_session(agents, board), await busy_session(agents, board)
    with refused("INVALID", "input.text"):
        await one.enqueue(" ", idempotencyKey="key")

    for session in (one, other):
        await session.enqueue("A", idempotencyKey="key")
    await other.enqueue("A", "A")

    assert (await one.waiting(), await other.waiting()) == (["A"], ["A"] * 3)


async def test_an_edit_keeps_the_entrys_place_and_its_new_text_runs(agents, board):
    session, turn = await busy_session(agents, board)
    entries = await session.enqueue("A", "B", "C")
    long_text = "Détails. " * 10_000

    assert await session.change("messageEdit", entryId=entries["B"], text=long_text) == ["A", long_text, "C"]
    with refused("INVALID", "text"):
        await session.change("messageEdit", entryId=entries["B"], text=" ")

    turn.finish()
    assert await finish_turns(agents, 3) == ["A", long_text, "C"]


async def test_a_merge_joins_an_entry_and_its_attachments_onto_the_one_before(agents, board):
    session, turn = await busy_session(agents, board)
    await session.enqueue("A", attachments=[picture(b"a")])
    await session.enqueue("B", attachments=[picture(b"b")])
    entries = await session.enqueue("C")
    with refused("INVALID", "entryId"):
        await session.change("messageMerge", entryId=entries["A"])

    assert await session.change("messageMerge", entryId=entries["B"]) == ["A\n\nB", "C"]

    turn.finish()
    assert pictures_in(await agents.next_turn()) == [b"a", b"b"]


async def test_only_the_person_who_sent_a_message_edits_or_merges_it_but_any_member_removes_it(agents, board):
    await let_agents_change_the_board(board)
    owner, turn = await busy_session(agents, board)
    member, agent = owner.through(await board.as_a("MEMBER")), as_its_agent(owner, turn)
    await owner.enqueue("Owner's")
    await member.enqueue("Member's")
    entries = await agent.enqueue("Agent's", "Agent's too")

    for caller, text in [(member, "Owner's"), (owner, "Member's"), (owner, "Agent's"), (agent, "Agent's")]:
        with refused("FORBIDDEN", None if caller is agent else "entryId"):
            await caller.change("messageEdit", entryId=entries[text], text="Changed")
    for caller, text in [(member, "Member's"), (owner, "Member's"), (agent, "Agent's too")]:
        with refused("FORBIDDEN", None if caller is agent else "entryId"):
            await caller.change("messageMerge", entryId=entries[text])

    await member.change("messageEdit", entryId=entries["Member's"], text="Mine")
    assert await member.change("messageRemove", entryId=entries["Owner's"]) == [
        "Mine",
        "Agent's",
        "Agent's too",
    ]


async def test_a_reorder_must_list_exactly_the_present_entries(agents, board):
    session, turn = await busy_session(agents, board)
    a, b, c = (await session.enqueue("A", "B", "C")).values()

    for wrong in ([], [c, a], [c, a, a], [c, a, b, b], [c, a, b, session.id]):
        with refused("QUEUE_CHANGED", "entryIds"):
            await session.change("messageQueueReorder", entryIds=wrong)
    assert await session.change("messageQueueReorder", entryIds=[c, a, b]) == ["C", "A", "B"]
    await session.enqueue("D")

    turn.finish()
    assert await finish_turns(agents, 4) == ["C", "A", "B", "D"]


async def test_an_entry_that_has_been_taken_can_no_longer_be_edited_or_removed(agents, board):
    session, turn = await busy_session(agents, board)
    entries = await session.enqueue("A")
    turn.tell(exit=1)
    await session.until_state("FAILED")
    agents.may_start.clear()
    await session.set_auto_run(True)

    with refused("ENTRY_NOT_FOUND", "entryId"):
        await session.change("messageEdit", entryId=entries["A"], text="Changed")
    with refused("ENTRY_NOT_FOUND", "entryId"):
        await session.change("messageRemove", entryId=entries["A"])

    agents.may_start.set()
    assert (await agents.next_turn()).prompt.endswith("\n\nA")


async def test_an_edit_that_races_the_take_is_either_run_or_refused(agents, board):
    session, turn = await busy_session(agents, board)

    for number in range(12):
        entry_id, code = (await session.enqueue("Old"))["Old"], None
        turn.finish()
        for _ in range(number % 4):
            await board.cursor()
        try:
            await session.change("messageEdit", entryId=entry_id, text="New")
        except Refused as refusal:
            code = refusal.code
        turn = await agents.next_turn()
        assert (turn.prompt, code) in [("New", None), ("Old", "ENTRY_NOT_FOUND")]


async def test_a_queue_holds_a_hundred_messages(agents, board):
    session, _ = await busy_session(agents, board)
    document = "mutation($input: MessageEnqueueInput!) { messageEnqueue(input: $input) { errors { code } } }"

    answers = await asyncio.gather(
        *(board.client.query(document, input={"sessionId": session.id, "text": "A"}) for _ in range(103))
    )

    assert [error["code"] for each in answers for error in each["messageEnqueue"]["errors"]] == [
        "QUEUE_FULL"
    ] * 3
    assert len(await session.waiting()) == 100


async def test_a_workspace_sets_its_own_limit_and_lowering_it_drops_nothing(agents, board):
    session, _ = await busy_session(agents, board)
    entries = await session.enqueue("A", "B", "C")

    await limit_queues(board, 2)

    for text in ("A", "B"):
        with refused("QUEUE_FULL"):
            await session.enqueue("D")
        await session.change("messageRemove", entryId=entries[text])
    assert list(await session.enqueue("D")) == ["C", "D"]


async def test_a_restart_keeps_the_entries_their_order_their_attachments_and_auto_run(agents, board, servers):
    session = await idle_session(agents, board)
    await session.set_auto_run(False)
    await session.enqueue("A")
    a, b = (await session.enqueue("B", attachments=[picture(b"kept")], idempotencyKey="key")).values()
    await session.change("messageQueueReorder", entryIds=[b, a])
    before = (await session.now()).messageQueue

    await board.client.stop()
    session = session.through(board.through(await servers.start()))
    await session.enqueue("B", idempotencyKey="key")

    assert (await session.now()).messageQueue == before
    await session.set_auto_run(True)
    assert pictures_in(await agents.next_turn()) == [b"kept"]


async def test_no_message_is_taken_while_the_task_is_queued(agents, board):
    _, review, done = await board.steps(WORK, step("Review", limit=1), "Done")
    in_the_way = await board.create(into=review)
    session = await idle_session(agents, board)
    await board.move(session.task, to=review)

    entries = await session.enqueue("A")

    assert await session.set_auto_run(True) is False
    with refused("TASK_QUEUED"):
        await session.send_now(entries["A"])
    assert await at_rest(session) == (True, ["A"])
    await board.move(in_the_way, to=done)
    assert await finish_turns(agents, 1) == ["A"]


async def test_cancel_before_the_hand_over_puts_the_message_back(agents, board):
    session, turn = await busy_session(agents, board)
    await agents.next_start()
    turn.tell(exit=1)
    await session.until_state("FAILED")
    agents.may_start.clear()
    await session.enqueue("A", "B")
    process_id = await agents.next_start()

    await session.cancel()

    await agents.start_ended(process_id)
    assert await at_rest(session) == (False, ["A", "B"])


async def test_an_archived_tasks_messages_wait_for_its_return(agents, board):
    session, _ = await busy_session(agents, board)
    await session.enqueue("A")
    await board.archive(session.task)
    with refused("SESSION_NOT_PROMPTABLE", "input.sessionId"):
        await session.enqueue("B")

    await board.unarchive(session.task)

    (await agents.next_turn()).finish()
    assert (await agents.next_turn()).prompt.endswith("A")


async def test_messages_and_cancel_reach_the_runner_on_another_server(agents, board, servers):
    session = await idle_session(agents, board)
    elsewhere = session.through(board.through(await servers.beside(board.client)))

    entries = await elsewhere.enqueue("A", "B", "C")
    assert (await agents.next_turn()).prompt == "A"
    await elsewhere.send_now(entries["C"])
    assert (await agents.next_turn()).prompt == "C"
    await elsewhere.cancel()

    assert await at_rest(elsewhere) == (False, ["B"])
    assert [turn.cancelled.is_set() for turn in agents.turns] == [False, True, True]
    assert len(agents.started) == 1


async def test_a_viewer_reads_a_queue_and_changes_nothing(agents, board):
    session, _ = await busy_session(agents, board)
    entries = await session.enqueue("A", "B")
    viewer = await board.as_a("VIEWER")

    for mutation, arguments in changes_to(session, entries).items():
        with refused("FORBIDDEN"):
            await viewer.client.mutate(mutation, **arguments)

    assert await at_rest(session.through(viewer), "RUNNING") == (True, ["A", "B"])


async def test_another_workspaces_session_is_refused_in_the_words_for_one_that_is_gone(agents, board):
    session, _ = await busy_session(agents, board)
    entries = await session.enqueue("A", "B")
    stranger = await (await Board.new(board.client)).as_a("ADMIN")

    async def refusals(client):
        for mutation, arguments in changes_to(session, entries).items():
            with refused("NOT_FOUND") as caught:
                await client.mutate(mutation, **arguments)
            yield str(caught.value)

    unseen = [words async for words in refusals(stranger.client)]
    assert await at_rest(session, "RUNNING") == (True, ["A", "B"])
    await board.delete(session.task)
    assert [words async for words in refusals(board.client)] == unseen


async def test_attachments_reach_the_agent_as_pictures_or_as_files(agents, board):
    session, turn = await busy_session(agents, board)
    log = {"name": "../build.log", "mimeType": "text/plain", "base64": "RmFp\nbGVk\n"}
    await session.enqueue("Look", attachments=[picture(b"\x89PNG\0"), log])
    (entry,) = (await session.now()).messageQueue["entries"]
    assert [(each["name"], each["size"]) for each in entry["attachments"]] == [
        ("shot.png", 5),
        ("../build.log", 6),
    ]

    turn.finish()

    image, link = (await agents.next_turn()).blocks
    assert (image["type"], image["data"]) == ("image", picture(b"\x89PNG\0")["base64"])
    assert (link["name"], Path(urlsplit(link["uri"]).path).read_text()) == ("build.log", "Failed")


async def test_a_deferred_launch_keeps_its_attachments_through_a_restart(agents, board, servers):
    _, done = await board.steps(step("Work", limit=1), "Done")
    in_the_way = await board.create()
    await board.create(launch={"attachments": [picture(b"kept")]})

    await board.client.stop()
    await board.through(await servers.start()).move(in_the_way, to=done)

    assert pictures_in(await agents.next_turn()) == [b"kept"]


async def test_bad_attachments_are_refused_on_a_message_and_on_a_launch(agents, board):
    session, _ = await busy_session(agents, board)
    good = picture(b"good")

    for code, field, attachments in [
        ("INVALID", "attachments.1.base64", [good, good | {"base64": "not base64!"}]),
        ("INVALID", "attachments.0.base64", [good | {"base64": "é"}]),
        ("INVALID", "attachments.0.name", [good | {"name": " "}]),
        ("INVALID", "attachments.0.name", [good | {"name": "a\0b"}]),
        ("INVALID", "attachments.0.mimeType", [good | {"mimeType": ""}]),
        ("LIMIT_EXCEEDED", "attachments", [good] * (limits.ATTACHMENTS + 1)),
        ("LIMIT_EXCEEDED", "attachments.0.base64", [picture(bytes(limits.ATTACHMENT_BYTES + 1))]),
    ]:
        with refused(code, f"input.{field}"):
            await session.enqueue("Look", attachments=attachments)
        with refused(code, f"input.launch.{field}"):
            await board.create(launch={"attachments": attachments})

    assert (await session.waiting(), await board.tasks()) == ([], [session.task])


@pytest.mark.parametrize(
    ("text", "code"),
    [(" \n", "INVALID"), ("a\0b", "INVALID"), ("x" * (limits.LONG_TEXT + 1), "LIMIT_EXCEEDED")],
    ids=["blank", "NUL", "too long"],
)
async def test_bad_text_is_refused(agents, board, text, code):
    session, _ = await busy_session(agents, board)

    with refused(code, "input.text"):
        await session.enqueue(text)

    assert await session.waiting() == []
