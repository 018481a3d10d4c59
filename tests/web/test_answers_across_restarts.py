"""An answer that is being typed outlasts its question."""

import signal

import pytest
from playwright.async_api import expect

from support.board import Board
from support.browser import DESK, Screen
from support.full_board import FORM
from support.turns import busy_session

at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
async def test_it_is_back_in_the_form_when_the_agent_asks_again(browser, scripted, servers, how):
    board = await Board.new(await servers.spawn())
    await board.profile(scripted.command)
    session, turn = await busy_session(scripted, board)
    turn.tell(elicit="Which one?", schema=FORM)
    screen = await Screen.new(browser, DESK)
    await screen.sign_in(board.client)
    await screen.open(f"/tasks/{session.task}")
    page, unsent = screen.page, screen.page.locator("#unsent-answer")
    await page.get_by_label("Database").select_option(label="SQLite")
    await page.get_by_label("Why").fill("Half an answer")

    board.client.process.send_signal(how)
    await board.client.process.wait()
    await servers.spawn("--port", board.client.url.rpartition(":")[2])

    turn = await scripted.next_turn()
    assert turn.prompt.endswith("ask again in these words:\n\nWhich one?")
    await expect(unsent.locator("pre")).to_have_text("SQLite Half an answer")
    await expect(unsent).to_be_visible()
    turn.tell(elicit="Which one?", schema=FORM)
    await expect(page.get_by_label("Why")).to_have_value("Half an answer")
    await screen.press(screen.button("Answer"))
    assert (await turn.next_answer())["content"] == {"database": "SQLite", "reason": "Half an answer"}
    await page.wait_for_function("() => !Object.values(sessionStorage).join().includes('Half')")
    await expect(unsent).to_be_hidden()


@at_a_desk
async def test_it_outlasts_a_reload_and_becomes_a_message_once_its_question_has_closed(screen, agents, board):
    session, turn = await busy_session(agents, board)
    turn.tell(elicit="Which one?", schema=FORM)
    await screen.open(f"/tasks/{session.task}")
    await screen.page.get_by_label("Why").fill("Half an answer")
    await screen.page.reload()
    await expect(screen.page.get_by_label("Why")).to_have_value("Half an answer")

    turn.tell(exit=1)
    await screen.press(screen.button("Use this text"))

    await expect(screen.page.get_by_role("textbox", name="Message")).to_have_value("Half an answer")
    await expect(screen.page.locator("#unsent-answer")).to_be_hidden()
