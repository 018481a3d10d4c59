"""A message does not run while it is being edited, and an editor that vanishes does not stop the queue."""

from support.board import refused, step
from support.queues import Session
from support.turns import as_its_agent, at_rest, busy_session, finish_turns


async def until_it_waits_for_the_edit(board, task):
    await board.until_task(task, lambda now: now.waitReason == "MESSAGE_BEING_EDITED")


async def test_a_message_that_is_being_edited_keeps_its_place_and_runs_when_it_is_saved(agents, board):
    work, _ = await board.steps(step("Work", auto_start=True, on_complete=["MOVE_TO_NEXT"]), "Done")
    session, turn = await busy_session(agents, board)
    entries = await session.enqueue("A", "B", "C")
    await session.change("messageEditBegin", entryId=entries["B"])

    turn.finish()

    assert await finish_turns(agents, 1) == ["A"]
    await until_it_waits_for_the_edit(board, session.task)
    assert await at_rest(session) == (True, ["B", "C"])
    assert await board.admitted(work) == [session.task]
    await session.change("messageEdit", entryId=entries["B"], text="b")
    assert await finish_turns(agents, 2) == ["b", "C"]


async def test_the_end_of_an_edit_leaves_auto_run_as_it_is(agents, board):
    session, turn = await busy_session(agents, board)
    entry = (await session.enqueue("A"))["A"]
    await session.change("messageEditBegin", entryId=entry)
    turn.finish()
    await until_it_waits_for_the_edit(board, session.task)
    assert not await session.set_auto_run(True)
    await session.set_auto_run(False)

    await session.change("messageEditCancel", entryId=entry)

    assert await at_rest(session) == (False, ["A"])
    assert await session.set_auto_run(True)


async def test_edits_run_out_one_by_one_also_after_a_transfer(agents, board):
    other = await board.profile(agents.command, name="Other")
    _, check = await board.steps(step("Work", auto_start=True), step("Check", agentProfileId=other))
    first, turn = await busy_session(agents, board)
    entries = await first.enqueue("A", "B")
    await first.change("messageEditBegin", entryId=entries["B"], seconds=600)
    await first.change("messageEditBegin", entryId=entries["A"], seconds=1)

    await board.move(first.task, to=check)
    turn.finish()

    assert (await finish_turns(agents, 1))[0].endswith("A")
    await until_it_waits_for_the_edit(board, first.task)
    second = await Session.of(board, first.task)
    assert (second.id != first.id, await second.waiting()) == (True, ["B"])


async def test_send_now_ends_an_edit(agents, board):
    session, _ = await busy_session(agents, board)
    entry = (await session.enqueue("A"))["A"]
    await session.change("messageEditBegin", entryId=entry)

    await session.send_now(entry)

    assert await finish_turns(agents, 1) == ["A"]
    with refused("ENTRY_NOT_FOUND"):
        await session.change("messageEditBegin", entryId=entry)


async def test_only_its_sender_can_keep_a_message_back_and_not_for_long(agents, board):
    session, turn = await busy_session(agents, board)
    entries = await session.enqueue("A", "B")
    await session.change("messageEditBegin", entryId=entries["A"])

    for stranger in (session.through(await board.as_a("MEMBER")), as_its_agent(session, turn)):
        for mutation in ("messageEditBegin", "messageEditCancel"):
            with refused("FORBIDDEN"):
                await stranger.change(mutation, entryId=entries["A"])
    with refused("INVALID", "seconds"):
        await session.change("messageEditBegin", entryId=entries["A"], seconds=601)
    with refused("INVALID", "entryId"):
        await session.change("messageMerge", entryId=entries["B"])
