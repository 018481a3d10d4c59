"""A task that is deleted for good leaves none of its texts, and no gap in the log."""

import pytest

from support.board import Board
from support.contents import contents
from support.turns import busy_session, picture

EVERYTHING = """cursor kind alert { text }
... on TaskEvent { task { id title description url result error } }
... on SessionEvent { session { id error question { text } } }
... on MessageQueueEvent { messageQueue { entries { text attachments { name } } } }"""


def long(text):
    return f"{text} " * 100


async def talk(scripted, board, word):
    """Makes a task that has had each kind of text, short and long, with this word in all of them."""
    fields = {"title": word, "description": long(word), "url": f"https://example.com/{word}"}
    session, turn = await busy_session(scripted, board, **fields)
    for description in (word, long(f"{word}!")):
        await board.update(session.task, description=description)
    await session.enqueue(word, attachments=[picture(b"x") | {"name": f"{word}.png"}])
    await session.enqueue(long(word))
    turn.say(long(word))
    turn.finish()
    turn = await scripted.next_turn()
    turn.tell(ask={"toolCallId": "1", "title": word, "kind": "execute"})
    await session.until_state("NEEDS_ANSWER")
    return session.task


@pytest.mark.parametrize("deleted", ["task", "workflow"])
async def test_its_texts_are_in_no_table_and_no_replay(scripted, servers, deleted):
    board = await Board.new(await servers.start())
    await board.profile(scripted.command)
    start = await board.cursor()
    await talk(scripted, board, "stays")
    board.workflow_id = None
    # One that stays subscribed makes the server keep the latest events, and what it has rendered of them.
    async with (await board.as_a("VIEWER")).events(start, EVERYTHING):
        task = await talk(scripted, board, "s3cret")
        before = await (await board.as_a("VIEWER")).events_since(start, EVERYTHING)

        if deleted == "task":
            await board.delete(task)
        else:
            await board.client.mutate("workflowDelete", id=board.workflow_id, deleteTasks=True)

        from_memory = await (await board.as_a("VIEWER")).events_since(start, EVERYTHING)
    await board.client.stop()
    stored = await contents(servers.settings.database())
    from_the_database = await board.through(await servers.start()).events_since(start, EVERYTHING)

    assert "s3cret" in str(before) and "stays" in str(stored["long_texts"])
    assert [name for name, rows in stored.items() if "s3cret" in str(rows)] == []
    assert [
        file for file in servers.settings.data_dir.glob("wipline.db*") if b"s3cret" in file.read_bytes()
    ] == []
    for replay in (from_memory, from_the_database):
        assert "s3cret" not in str(replay) and long("stays") in str(replay)
        numbers = [int(event["cursor"].partition(".")[2]) for event in replay]
        assert numbers == list(range(numbers[0], numbers[0] + len(replay)))
        assert [event["kind"] for event in replay[: len(before)]] == [event["kind"] for event in before]
        assert {each["task"]["title"] for each in replay if each.get("task")} == {"stays", "(deleted)"}


@pytest.mark.parametrize("is_followed", [True, False])
async def test_a_replay_does_not_reach_it_through_another_tasks_events(board, is_followed):
    selection = "cursor ... on TaskEvent { task { dependsOn { description } } }"
    await board.steps("Todo")
    start = await board.cursor()
    blocker = await board.create(description="s3cret")
    await board.create(blockedBy=[blocker])
    # The owner's subscriptions share what has been rendered, whichever workspace they follow.
    followed = board if is_followed else await Board.new(board.client)
    async with followed.events(await followed.cursor(), selection) as staying:
        await followed.steps("Other")
        await staying.next()
        assert "s3cret" in str(await board.events_since(start, selection))

        await board.delete(blocker)

        assert "s3cret" not in str(await board.events_since(start, selection))
