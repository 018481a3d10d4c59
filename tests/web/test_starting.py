"""Start, Retry, and the text that goes with a start."""

import pytest
from playwright.async_api import expect

from support.turns import idle_session, picture, pictures_in

pytestmark = pytest.mark.parametrize("device", ["desk"], indirect=True)


async def test_the_optional_prompt_is_added_to_the_title_and_description(screen, agents, board):
    await board.steps("To do")
    await screen.open(f"/tasks/{await board.create(title='Fix it', description='It is broken.')}")

    await screen.page.get_by_placeholder("Optional prompt…").fill("Be brief.")
    await screen.press(screen.button("Start agent"))

    assert (await agents.next_turn()).prompt == "Fix it\n\nIt is broken.\n\nBe brief."


async def test_retry_after_a_crash_and_start_after_a_cancel_send_the_follow_up_again(screen, agents, board):
    session = await idle_session(agents, board)
    await session.enqueue("Rename the module", attachments=[picture(b"before")])
    (await agents.next_turn()).tell(exit=1)
    await screen.open(f"/tasks/{session.task}")

    await screen.press(screen.button("Retry"))
    retried = await agents.next_turn()
    await screen.press(screen.button("Cancel"))
    await screen.press(screen.button("Start"))
    started = await agents.next_turn()

    assert retried.prompt.endswith("\n\nRename the module")
    assert (started.prompt, pictures_in(started)) == ("Rename the module", [b"before"])
    await expect(screen.page.locator(".alert")).to_have_count(0)
