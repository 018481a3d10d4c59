"""The tab's title, the browser's notifications, and a task's history."""

import pytest
from playwright.async_api import expect

from support.board import step
from support.browser import DESK, Screen, chromium
from support.sessions import take_over
from support.turns import busy_session

# The real Notification, watched. Nobody is looking at the page.
WATCHING = """
window.shown = [];
window.Notification = class extends Notification {
  constructor(...given) { super(...given); shown.push(this); }
  close() { this.isClosed = true; super.close(); }
};
document.hasFocus = () => false;
"""


async def gated(board):
    return await board.steps(
        step("Review", requiresApproval=True, onEnter=[{"kind": "MOVE_TO_NEXT"}]), "Done"
    )


@pytest.mark.parametrize("device", ["desk"], indirect=True)
async def test_the_title_counts_what_needs_you_on_every_page(screen, board):
    await gated(board)
    await screen.open(f"/workspaces/{board.id}/search")
    await expect(screen.page).to_have_title("Search · Wipline")

    first, _ = await board.create(2)
    await expect(screen.page).to_have_title("(2) Search · Wipline")

    await board.approve(first)
    await expect(screen.page).to_have_title("(1) Search · Wipline")


@pytest.mark.usefixtures("browser")
async def test_a_notification_comes_once_even_after_a_cut_and_goes_when_it_is_dealt_with(client, board):
    await gated(board)
    # The headless shell denies all notifications.
    async with chromium() as whole_browser:
        screen = await Screen.new(whole_browser, DESK, permissions=["notifications"])
        page = screen.page
        await page.add_init_script(WATCHING)
        await screen.sign_in(client)
        await screen.open(f"/workflows/{board.workflow_id}")
        await screen.press(screen.button("Menu"))
        await screen.press(screen.button("Notify me"))
        await expect(page.locator("#notify")).to_have_attribute("aria-pressed", "true")
        await page.reload()

        first = await board.create(title="<b>First</b>")
        await page.wait_for_function("() => shown.length")
        await page.context.set_offline(True)
        await expect(page.locator("#offline")).to_be_visible()
        await board.update(first, priority="HIGH")
        await board.approve(first)
        second = await board.create(title="Second")
        await page.context.set_offline(False)
        await page.wait_for_function("() => shown.length > 1")

        assert await page.evaluate("shown.map((each) => [each.title, each.body, !!each.isClosed])") == [
            ["Needs approval: <b>First</b>", "Approve it to move it on to Done.", True],
            ["Needs approval: Second", "Approve it to move it on to Done.", False],
        ]
        async with page.expect_popup() as opened:
            await page.evaluate("shown[1].dispatchEvent(new Event('click'))")
        await expect(await opened.value).to_have_url(f"{client.url}/tasks/{second}")


@pytest.mark.usefixtures("browser", "servers")
async def test_a_question_that_is_asked_again_after_a_restart_comes_back_silently(client, board, agents):
    session, turn = await busy_session(agents, board)
    async with chromium() as whole_browser:
        screen = await Screen.new(whole_browser, DESK, permissions=["notifications"])
        await screen.page.add_init_script(f"{WATCHING} localStorage.setItem('notifications', '');")
        await screen.sign_in(client)
        await screen.open(f"/workflows/{board.workflow_id}")
        turn.tell(ask={"title": "make"})
        await screen.page.wait_for_function("() => shown.length")

        await take_over(session)
        (await agents.next_turn()).tell(ask={"title": "make"})

        await screen.page.wait_for_function("() => shown.length > 1")
        shown = await screen.page.evaluate("shown.map((each) => [each.body, !!each.isClosed, !!each.silent])")
        assert shown == [["make", True, False], ["make", False, True]]


@pytest.mark.parametrize("device", ["desk"], indirect=True)
async def test_blocked_notifications_are_explained(screen, board):
    await gated(board)
    await screen.page.context.grant_permissions([])
    await screen.open(f"/workflows/{board.workflow_id}")

    await screen.press(screen.button("Menu"))
    await screen.press(screen.button("Notify me"))

    await expect(screen.page.locator("#problem")).to_contain_text("The browser blocks notifications")
    await expect(screen.page.locator("#notify")).to_have_attribute("aria-pressed", "false")


async def test_a_tasks_page_has_its_history_live_and_in_pages(screen, board, monkeypatch):
    monkeypatch.setattr("wipline.web.pages.tasks.ACTS_ON_A_PAGE", 2)
    review, _ = await gated(board)
    member, task = await board.as_a("MEMBER"), await board.create()
    await screen.sign_in((await board.as_a("VIEWER")).client)
    await screen.open(f"/tasks/{task}")
    what, who = screen.page.locator("#history .title"), screen.page.locator("#history .who")

    await screen.press(screen.link("History"))
    await expect(what).to_have_text(["Created"])
    await member.approve(task)
    await member.move(task, to=review)

    await expect(what).to_have_text(["Moved to Review", "Moved to Done"])
    await expect(who).to_have_text(["MEMBER", "The workflow"])
    await screen.press(screen.link("Show earlier"))
    await expect(what).to_have_text(["Approved the move to Done", "Created"])
    await expect(who).to_have_text(["MEMBER", "The owner"])
