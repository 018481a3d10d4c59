"""A phone whose keyboard is open leaves the page 340 pixels."""

import pytest
from playwright.async_api import expect

from support.board import step
from support.turns import busy_session

pytestmark = pytest.mark.parametrize("device", ["phone"], indirect=True)


async def test_the_conversation_can_be_read_and_answered_above_a_keyboard(screen, agents, board):
    session, turn = await busy_session(agents, board, title="A title that needs more than one line " * 3)
    await session.enqueue("A", "B")
    await screen.open(f"/tasks/{session.task}")
    page, box = screen.page, screen.page.get_by_role("textbox", name="Message")
    turn.say("A line.\n\n" * 50 + "The end.")
    await expect(page.get_by_text("The end.")).to_be_in_viewport()

    await screen.press(box)
    await page.set_viewport_size({"width": 360, "height": 340})

    await expect(screen.button("Steps and views")).to_be_visible()
    await expect(page.get_by_text("The end.")).to_be_in_viewport(ratio=0.95)
    assert (await page.locator("#conversation").bounding_box())["height"] > 220
    await box.fill("Many\n" * 10)
    turn.say("\n\nAnd more.")
    for each in (page.get_by_text("And more."), box, screen.button("Send"), screen.button("Cancel")):
        await expect(each).to_be_in_viewport(ratio=0.95)
    await screen.press(screen.button("Send"))
    await expect(page.locator("#messages li")).to_have_count(3)
    await expect(page.get_by_text("And more.")).to_be_in_viewport(ratio=0.95)
    assert await screen.misfits() == []

    await screen.press(screen.button("Steps and views"))
    for each in (page.locator("#needs-you"), screen.button("Work"), screen.link("Details"), box):
        await expect(each).to_be_in_viewport(ratio=0.95)
    await screen.press(box)
    await expect(screen.link("Details")).to_be_hidden()

    turn.tell(ask={"title": "Edit a file", "kind": "edit"})
    await expect(page.get_by_text("The agent asks for permission")).to_be_in_viewport()
    await screen.press(screen.button("allow_once"))
    assert (await turn.next_answer())["optionId"] == "allow_once"


async def test_a_dialog_fits_above_a_keyboard_and_shows_the_field_that_was_refused(screen, board):
    await board.steps(step("Backlog", limit=1), step("Review", limit=1, pull_from="Backlog", isStart=True))
    await board.create(2)
    await screen.open(f"/workflows/{board.workflow_id}")
    await screen.press(screen.button("New task"))
    await screen.page.set_viewport_size({"width": 360, "height": 340})
    dialog, link = screen.page.locator("#new-task"), await screen.hold("taskCreate")

    await dialog.get_by_label("Title").fill("One too many")
    await screen.press(screen.button("Create"))
    await (await link.next()).cut()
    await expect(screen.button("Discard")).to_be_in_viewport()
    assert await screen.misfits() == []
    await link.restore()

    for each in (dialog, dialog.locator("[name=stepId][aria-invalid]"), dialog.get_by_role("alert")):
        await expect(each).to_be_in_viewport(ratio=0.95)
