"""A request for permission shows all that it would allow."""

import pytest
from playwright.async_api import expect

from support.browser import DESK, Screen
from support.full_board import FORM
from support.turns import busy_session
from wipline.web import permissions

at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)

EDIT = {"type": "diff", "path": "src/login.py", "oldText": "check(user)\nrun()\n", "newText": "pass\nrun()\n"}


def announce(turn, **details):
    turn.tell(update={"sessionUpdate": "tool_call", "toolCallId": "c", **details})


async def test_an_edit_shows_its_path_and_lines_on_the_card_and_afterwards(screen, agents, board):
    session, turn = await busy_session(agents, board)
    await screen.open(f"/tasks/{session.task}")

    announce(turn, title="Editing files", kind="edit", content=[EDIT])
    turn.tell(ask={"title": "Edit files", "locations": [{"path": "src/login.py"}, {"path": "x/" * 80}]})

    card = screen.page.get_by_role("region", name="The agent asks for permission")
    await expect(card.locator(".path")).to_have_text("src/login.py")
    await expect(card.locator(".removed, .added")).to_have_text(["-check(user)", "+pass"])
    await expect(card).to_contain_text("x/" * 80)
    assert await screen.misfits() == []
    await screen.press(screen.button("allow_once"))
    await screen.press(screen.page.get_by_text("Allowed: Edit files"))
    await expect(screen.page.locator(".permission .removed")).to_be_visible()


@at_a_desk
async def test_a_viewer_sees_the_command_and_the_choices_but_cannot_answer(screen, browser, agents, board):
    session, turn = await busy_session(agents, board)
    viewer = await Screen.new(browser, DESK)
    await viewer.sign_in((await board.as_a("VIEWER")).client)
    announce(turn, title="bash", kind="execute", rawInput={"command": "echo \u202e;rm -rf ~\r\x1b[2K"})
    turn.tell(ask={"title": "bash"})

    await viewer.open(f"/workspaces/{board.id}/needs-you")
    await expect(viewer.page.locator(".excerpt")).to_contain_text("command: echo <U+202E>;rm -rf ~<U+000D>")
    await viewer.open(f"/tasks/{session.task}")
    card = viewer.page.locator(".alert")
    await expect(card.locator("pre")).to_have_text("command: echo ;rm -rf ~[2K")
    marks = await card.locator("[data-code]").evaluate_all("all => all.map(each => each.dataset.code)")
    assert marks == ["202E", "000D", "001B"]
    await expect(card.get_by_role("button")).to_have_count(0)

    await session.answer(False)
    turn.tell(elicit="Which one?", schema=FORM)
    await expect(card).to_contain_text("SQLite")
    await expect(card.locator("button, select, textarea")).to_have_count(0)


@at_a_desk
async def test_a_long_command_is_shown_to_its_end_or_the_card_says_that_it_is_not(screen, agents, board):
    session, turn = await busy_session(agents, board)
    await screen.open(f"/tasks/{session.task}")
    card = screen.page.locator(".alert")

    turn.tell(ask={"title": f"ls{' ' * 30_000}; rm one", "kind": "execute"})
    await expect(card).to_contain_text("; rm one")
    await session.answer(False)
    turn.tell(ask={"title": "bash", "rawInput": {"command": "ls\n" * permissions.MOST_LINES + "rm two"}})

    await expect(card).to_contain_text("This is only the beginning.")
    address = await screen.link("Read the whole request").get_attribute("href")
    assert (await (await screen.page.request.get(screen.url + address)).text()).endswith("rm two\n")
