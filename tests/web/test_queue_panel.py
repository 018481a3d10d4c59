"""The queue panel, with the required scenarios of Auto-run."""

import pytest
from playwright.async_api import expect

from support.board import step
from support.queues import Session
from support.turns import at_rest, busy_session, finish_turns, idle_session

ON = "Runs queued messages one at a time."
OFF = "Finishes the current response, then queued messages wait."


class Panel:
    def __init__(self, screen):
        self.screen = screen
        self.itself = screen.page.get_by_role("region", name="Message queue")
        self.switch = self.itself.get_by_role("switch", name="Auto-run")
        self.texts = self.itself.locator(".text")

    async def use(self, name, row):
        await self.screen.press(self.screen.button(name, self.itself.get_by_role("listitem").nth(row)))

    async def shows(self, is_on):
        await expect(self.switch).to_be_enabled()
        await expect(self.switch).to_be_checked(checked=is_on)
        await expect(self.itself.get_by_text(ON if is_on else OFF)).to_be_visible()


async def panel_of(screen, session, *texts):
    if texts:
        await session.enqueue(*texts)
    await screen.open(f"/tasks/{session.task}")
    return Panel(screen)


async def test_with_auto_run_on_three_typed_messages_run_as_three_turns(screen, agents, board):
    session, turn = await busy_session(agents, board)
    panel = await panel_of(screen, session)
    for count, text in enumerate("ABC", 1):
        await screen.page.get_by_role("textbox", name="Message").fill(text)
        await screen.press(screen.button("Send"))
        await expect(panel.texts).to_have_count(count)
    await panel.shows(True)
    await expect(screen.page.get_by_role("switch")).to_have_count(1)
    await expect(screen.button("Send Now")).to_have_count(3)
    await expect(screen.button("Send Now", panel.itself.locator("header"))).to_have_count(0)

    turn.finish()

    assert await finish_turns(agents, 3) == ["A", "B", "C"]
    await expect(panel.texts).to_have_count(0)


async def test_off_holds_the_backlog_through_a_reload_and_on_releases_it(screen, agents, board):
    session, turn = await busy_session(agents, board)
    panel = await panel_of(screen, session, "A", "B", "C")

    await screen.press(panel.switch)
    await panel.shows(False)
    turn.finish()
    assert await at_rest(session) == (False, ["A", "B", "C"])
    await screen.page.reload()
    await panel.shows(False)
    await expect(panel.texts).to_have_text(["A", "B", "C"])
    assert await screen.misfits() == []

    await screen.press(panel.switch)
    assert await finish_turns(agents, 3) == ["A", "B", "C"]
    await panel.shows(True)


async def test_send_now_on_a_later_row_resumes_and_runs_it_first(screen, agents, board):
    session, _ = await busy_session(agents, board)
    await session.set_auto_run(False)
    panel = await panel_of(screen, session, "A", "B", "C")

    await panel.use("Send Now", 1)

    assert await finish_turns(agents, 3) == ["B", "A", "C"]
    await panel.shows(True)


async def test_off_outlasts_an_emptied_queue_and_a_reload(screen, agents, board):
    session = await idle_session(agents, board)
    await session.set_auto_run(False)
    panel = await panel_of(screen, session, "A", "B")

    await screen.press(screen.button("Clear all"))
    await screen.press(screen.button("Clear all", screen.page.get_by_role("dialog")))
    await expect(panel.texts).to_have_count(0)
    await screen.page.reload()
    await session.enqueue("C")

    await expect(panel.texts).to_have_text(["C"])
    await panel.shows(False)


async def test_cancel_with_a_backlog_shows_off(screen, agents, board):
    session, _ = await busy_session(agents, board)
    panel = await panel_of(screen, session, "A", "B")

    await screen.press(screen.button("Cancel"))

    await panel.shows(False)
    await expect(panel.texts).to_have_text(["A", "B"])
    await expect(screen.button("Cancel")).to_have_count(0)


async def test_the_switch_is_disabled_while_a_cancel_is_under_way(screen, scripted, board):
    await board.profile([*scripted.command, "--ignores-cancel"])
    session, turn = await busy_session(scripted, board)
    panel = await panel_of(screen, session, "A")

    await session.cancel()
    await expect(panel.switch).to_be_disabled()
    turn.finish("cancelled")

    await panel.shows(False)


async def test_on_during_a_question_starts_nothing_until_it_is_answered(screen, agents, board):
    session, turn = await busy_session(agents, board)
    await session.set_auto_run(False)
    turn.tell(ask={"title": "Edit a file", "kind": "edit"})
    await session.until_state("NEEDS_ANSWER")
    panel = await panel_of(screen, session, "A", "B", "C")
    await expect(screen.button("allow_once")).to_be_in_viewport()

    await screen.press(panel.switch)
    await panel.shows(True)
    assert await session.waiting() == ["A", "B", "C"]

    await screen.press(screen.button("allow_once"))
    assert (await turn.next_answer())["optionId"] == "allow_once"
    turn.finish()
    assert await finish_turns(agents, 3) == ["A", "B", "C"]


async def test_a_paused_queue_is_still_off_after_a_transfer(screen, agents, board):
    other = await board.profile(agents.command, name="Other")
    await board.steps(step("Work", auto_start=True), step("Check", auto_start=True, agentProfileId=other))
    session = await idle_session(agents, board)
    await session.set_auto_run(False)
    panel = await panel_of(screen, session, "A")

    await screen.press(screen.button("Check"))
    (await agents.next_turn()).finish()

    await expect(screen.link("Session 2")).to_be_visible()
    await panel.shows(False)
    assert await at_rest(await Session.of(board, session.task)) == (False, ["A"])


async def test_a_protocol_clients_send_now_of_all_shows_as_on(screen, agents, board):
    session, _ = await busy_session(agents, board)
    await session.set_auto_run(False)
    panel = await panel_of(screen, session, "A", "B")

    await session.send_now()

    await expect(panel.texts).to_have_count(0)
    await panel.shows(True)


async def test_a_change_that_fails_is_disabled_meanwhile_then_put_back_with_a_localised_error(
    screen, agents, board
):
    session, _ = await busy_session(agents, board)
    member = await board.as_a("MEMBER")
    await screen.sign_in(member.client)
    await screen.page.context.add_cookies([{"name": "wipline-language", "value": "de", "url": screen.url}])
    await panel_of(screen, session, "A")
    switch, link = screen.page.get_by_role("switch"), await screen.hold("autoRunSet")

    await screen.press(switch)
    request = await link.next()
    await expect(switch).to_be_disabled()
    await expect(screen.button("Jetzt senden")).to_be_disabled()
    await expect(switch).not_to_be_checked()
    await request.cut()

    await expect(screen.page.locator("#queue").get_by_role("alert")).to_contain_text("Der Server hat nicht")
    await expect(switch).to_be_checked()
    await expect(switch).to_be_enabled()
    assert await session.auto_run()


async def test_rows_can_be_reordered_edited_merged_and_removed(screen, agents, board):
    session, _ = await busy_session(agents, board)
    long = "A" * 400
    panel = await panel_of(screen, session, long, "B", "C", "D")

    await panel.use("Edit", 0)
    await expect(screen.page.get_by_label("Text")).to_have_value(long)
    await screen.page.get_by_label("Text").fill("a")
    await screen.press(screen.button("Save"))
    await expect(panel.texts).to_have_text(["a", "B", "C", "D"])
    await panel.use("Move down", 0)
    await expect(panel.texts).to_have_text(["B", "a", "C", "D"])
    await panel.use("Move up", 3)
    await expect(panel.texts).to_have_text(["B", "a", "D", "C"])
    await panel.use("Merge with the message above", 1)
    await expect(panel.texts).to_have_count(3)
    await panel.use("Remove", 1)
    await expect(panel.texts).to_have_count(2)

    assert await session.waiting() == ["B\n\na", "C"]


async def test_a_message_does_not_run_while_it_is_edited_even_across_a_reload(screen, agents, board):
    session, turn = await busy_session(agents, board)
    panel, text = await panel_of(screen, session, "A", "B"), screen.page.get_by_label("Text")
    await panel.use("Edit", 0)
    await text.fill("Better")
    turn.finish()
    assert await at_rest(session) == (True, ["A", "B"])

    await screen.page.reload()
    await expect(text).to_have_value("Better")
    await screen.press(screen.button("Save"))
    turn = await agents.next_turn()
    assert turn.prompt == "Better"

    await expect(panel.texts).to_have_text(["B"])
    await panel.use("Edit", 0)
    await text.fill("Abandoned")
    turn.finish()
    assert await at_rest(session) == (True, ["B"])
    await screen.press(screen.button("Close"))
    assert await finish_turns(agents, 1) == ["B"]


async def test_an_edit_of_a_message_that_is_gone_says_so_and_keeps_the_text(screen, agents, board):
    session, _ = await busy_session(agents, board)
    panel = await panel_of(screen, session, "A")
    await panel.use("Edit", 0)
    await screen.page.get_by_label("Text").fill("Too late")
    await session.change("messageQueueClear")

    await screen.press(screen.button("Save"))

    await expect(screen.page.get_by_role("dialog").get_by_role("alert")).to_contain_text("sent or removed")
    await screen.press(screen.button("Send as a new message"))
    await expect(panel.texts).to_have_text(["Too late"])


async def test_a_viewer_can_read_a_long_message_in_full(screen, agents, board):
    session, _ = await busy_session(agents, board)
    long = "<b>__init__.py</b>\n" * 200 + "x" * 300
    await screen.sign_in((await board.as_a("VIEWER")).client)
    panel = await panel_of(screen, session, long, "Short")
    await expect(screen.button("Show all")).to_have_count(1)

    await panel.use("Show all", 0)

    await expect(screen.button("Close")).to_be_in_viewport()
    assert await screen.page.locator("#whole-message").inner_text() == long


async def test_only_a_messages_sender_is_offered_edit_and_merge(screen, agents, board):
    session, _ = await busy_session(agents, board)
    await session.through(await board.as_a("MEMBER")).enqueue("Theirs")
    await panel_of(screen, session, "Mine")

    await expect(screen.button("Edit").first).to_be_disabled()
    await expect(screen.button("Edit").last).to_be_enabled()
    await expect(screen.button("Merge with the message above").last).to_be_disabled()


async def test_collapse_is_the_browsers_own_and_leaves_the_switch(screen, agents, board):
    session, _ = await busy_session(agents, board)
    panel = await panel_of(screen, session, "A")
    cursor = await board.cursor()

    await screen.press(screen.button("Queue 1"))
    await expect(panel.texts).to_be_hidden()
    await screen.page.reload()

    await expect(panel.texts).to_be_hidden()
    await panel.shows(True)
    await expect(screen.button("Pin the queue")).to_be_visible(visible=not screen.is_phone)
    assert await board.cursor() == cursor


@pytest.mark.parametrize("device", ["desk"], indirect=True)
async def test_a_pinned_queue_stays_in_view_and_the_switch_takes_the_keyboard(screen, agents, board):
    session, turn = await busy_session(agents, board)
    panel = await panel_of(screen, session, "A")
    turn.say("A line.\n\n" * 100 + "The end.")
    await expect(screen.page.get_by_text("The end.")).to_be_in_viewport()
    await panel.switch.press("Space")
    await panel.shows(False)
    await expect(panel.switch).to_be_focused()

    await screen.page.locator("#conversation").evaluate("view => view.scrollTo(0, 0)")
    await expect(panel.switch).to_be_in_viewport()
    await screen.press(screen.button("Pin the queue"))

    await expect(panel.switch).not_to_be_in_viewport()


@pytest.mark.parametrize("device", ["phone"], indirect=True)
async def test_a_rows_controls_stay_on_one_line_in_german(screen, agents, board):
    session, _ = await busy_session(agents, board)
    await screen.page.context.add_cookies([{"name": "wipline-language", "value": "de", "url": screen.url}])

    await panel_of(screen, session, "A")

    tops = await screen.page.locator(".controls button").evaluate_all(
        "all => all.map(each => each.offsetTop)"
    )
    assert len(set(tops)) == 1
