"""Archiving from the board, and its Undo."""

from playwright.async_api import expect

from support.board import step
from support.moves import work
from support.queues import Session


async def test_undo_gives_a_card_its_place_back_even_after_a_cut_connection(screen, board):
    (review,) = await board.steps(step("Review", limit=1))
    _, first, *_ = await board.create(5)
    await screen.open(f"/workflows/{board.workflow_id}")
    link = await screen.hold("taskUndoArchive")

    await screen.choose(first, "Archive")
    await expect(screen.card(first)).to_have_count(0)
    await screen.press(screen.button("Undo"))
    await (await link.next()).cut()
    await expect(screen.page.locator("#problem")).to_contain_text("did not answer")
    await link.restore()
    await screen.press(screen.button("Undo"))

    await expect(screen.card(first).locator(".place")).to_have_text("1 of 4")
    await expect(screen.titles(review, "queued")).to_have_text([f"Task 0{n}" for n in (2, 3, 4, 5)])


async def test_undo_starts_a_running_task_again_and_a_cancelled_one_is_in_needs_you(screen, board, agents):
    await board.steps(work(limit=1), "Done")
    task = await board.create()
    await agents.next_turn()
    await screen.open(f"/workflows/{board.workflow_id}")

    await screen.choose(task, "Archive")
    await screen.press(screen.button("Undo"))
    turn = await agents.next_turn()
    await expect(screen.card(task).locator(".chip")).to_have_text("Running")

    await screen.open(f"/workspaces/{board.id}/needs-you")
    await (await Session.of(board, task)).cancel()
    turn.finish("cancelled")
    stalled = screen.page.get_by_role("region", name="Stalled in a slot")
    await screen.press(screen.button("Start again", stalled))

    assert (await agents.next_turn()).prompt.endswith(task.title)
    await expect(screen.page.get_by_text("Nothing needs you")).to_be_visible()
