"""Pages that stay open."""

import asyncio

import pytest
from playwright.async_api import expect

from support.agents import in_time
from support.board import step
from support.turns import idle_session, say_and_store
from wipline.domain.core.events import events

OFFLINE = "Connection lost. Trying again…"
at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)


async def away(screen, servers, client, change):
    """Stops the server, makes a change through one that the page does not know, and brings the first back."""
    await client.stop()
    await expect(screen.page.get_by_text(OFFLINE)).to_be_visible()
    other = await servers.start()
    await change(other)
    await other.stop()
    back = await servers.start(port=int(client.url.rpartition(":")[2]))
    await expect(screen.page.get_by_text(OFFLINE)).to_be_hidden()
    return back


async def test_the_board_catches_up_after_a_restart_and_keeps_draft_focus_and_scroll(
    screen, servers, client, board
):
    (todo,) = await board.steps("To do")
    tasks = await board.bulk_create([board.task_input() for _ in range(40)], "id title")
    await screen.open(f"/workflows/{board.workflow_id}")
    await screen.press(screen.card(tasks[30]).get_by_role("checkbox"))
    areas, title = screen.column(todo).locator(".areas"), screen.page.get_by_label("Title")
    await screen.press(screen.button("New task"))
    await title.fill("Half a tho")
    scrolled = await areas.evaluate("each => each.scrollTop")

    await away(screen, servers, client, lambda other: board.through(other).create(title="While away"))

    await expect(screen.titles(todo).last).to_have_text("While away")
    await screen.page.keyboard.type("ught")
    await expect(title).to_have_value("Half a thought")
    await expect(screen.card(tasks[30]).locator("input")).to_be_checked()
    assert await areas.evaluate("each => each.scrollTop") == scrolled > 0
    screen.forgive("WebSocket", "ERR_CONNECTION")


async def test_a_task_page_catches_up_and_leaves_a_reader_where_they_are(
    screen, servers, client, board, agents
):
    async def one_more_turn(other):
        elsewhere = session.through(board.through(other))
        await elsewhere.enqueue("Go on")
        await say_and_store(elsewhere, turn := await agents.next_turn(), "Said while away.")
        turn.finish()
        await elsewhere.until_state("IDLE")

    session = await idle_session(agents, board, description="A line.\n\n" * 80)
    await screen.open(f"/tasks/{session.task}")
    view, box = screen.page.locator("#conversation"), screen.page.get_by_role("textbox", name="Message")
    await box.fill("A draft")
    await view.evaluate("each => each.scrollTo(0, 200)")

    await away(screen, servers, client, one_more_turn)

    await expect(screen.page.locator(".message")).to_have_text(["Said while away."])
    await expect(screen.page.locator(".prompt")).to_have_count(2)
    await expect(box).to_be_focused()
    await expect(box).to_have_value("A draft")
    assert await view.evaluate("each => each.scrollTop") == 200
    screen.forgive("WebSocket", "ERR_CONNECTION", "ERR_EMPTY")


@at_a_desk
async def test_a_page_whose_cursor_has_expired_is_drawn_again_and_goes_on(screen, servers, client, board):
    async def create_and_forget(other):
        await board.through(other).create(2)
        await other.installation.database.write(lambda connection: connection.execute(events.delete()))

    (todo,) = await board.steps("To do")
    await screen.open(f"/workflows/{board.workflow_id}")

    back = await away(screen, servers, client, create_and_forget)
    await expect(screen.titles(todo)).to_have_count(2)
    await board.through(back).create()

    await expect(screen.titles(todo)).to_have_count(3)
    screen.forgive("WebSocket", "ERR_CONNECTION")


@at_a_desk
async def test_a_burst_of_a_thousand_events_costs_a_few_requests(screen, board):
    review, _ = await board.steps(step("Review", limit=2), "Done")
    await screen.open(f"/workflows/{board.workflow_id}")
    requests = []
    screen.page.on("request", lambda request: requests.append(request))

    await board.bulk_create([board.task_input() for _ in range(1000)], "id")
    await expect(screen.column(review).locator("h3").last).to_have_text("Queued 998")

    assert 0 < len(requests) < 20


@at_a_desk
async def test_only_the_column_that_changed_is_sent_again(screen, board):
    todo, done = await board.steps("To do", "Done")
    await board.create(into=done, title="At rest")
    await screen.open(f"/workflows/{board.workflow_id}")

    async with screen.page.expect_response(screen.page.url) as answer:
        await board.create(title="New")

    await expect(screen.titles(todo)).to_have_text(["New"])
    await expect(screen.titles(done)).to_have_text(["At rest"])
    assert "At rest" not in await (await answer.value).text()


@at_a_desk
async def test_new_steps_and_limits_appear_without_a_reload(screen, board):
    (todo,) = await board.steps("To do")
    await board.create(2)
    await screen.open(f"/workflows/{board.workflow_id}")

    await board.update_step(todo, wipLimit=1)
    await board.client.mutate("stepCreate", workflowId=board.workflow_id, input={"name": "First"}, position=0)

    await expect(screen.page.locator(".column h2")).to_have_text(["First", "To do"])
    await expect(screen.column(todo).locator(".load")).to_have_text("2/1")


@at_a_desk
async def test_a_revoked_token_is_signed_out_at_once(screen, board):
    await board.steps("To do")
    member = await board.as_a("MEMBER")
    await screen.sign_in(member.client)
    await screen.open(f"/workflows/{board.workflow_id}")

    await board.client.mutate("tokenRevoke", id=member.token_id)

    await expect(screen.page.get_by_role("heading", level=1)).to_have_text("Sign in")
    screen.forgive("401")


@at_a_desk
async def test_a_dialog_and_a_menu_catch_up_once_they_are_closed(screen, board):
    await board.steps("To do", "Done")
    task, page = await board.create(), screen.page
    await screen.open(f"/workflows/{board.workflow_id}")
    choice = page.locator("[name=stepId]")
    await screen.press(screen.button("New task"))
    await page.get_by_label("Title").fill("A draft")
    await choice.select_option(label="Done")

    await board.client.mutate("stepCreate", workflowId=board.workflow_id, input={"name": "First"}, position=0)
    await expect(page.locator(".column")).to_have_count(3)
    await page.keyboard.press("Escape")

    await expect(choice.locator("option")).to_have_text(["First", "To do", "Done"])
    await expect(choice.locator(":checked")).to_have_text("Done")
    await expect(page.get_by_label("Title")).to_have_value("A draft")

    await screen.press(screen.card(task).locator(".more"))
    await board.create(into=task.workflowStepId)
    await expect(page.locator(".card")).to_have_count(2)
    await page.keyboard.press("Escape")

    await expect(page.locator("#card-menu .count")).to_have_text(["0", "2", "0"])


@at_a_desk
async def test_a_page_goes_on_after_a_request_that_is_never_answered(screen, board):
    (todo,) = await board.steps("To do")
    await screen.page.clock.install()
    await screen.open(f"/workflows/{board.workflow_id}")
    held = asyncio.Queue()
    await screen.page.route(screen.page.url, held.put, times=1)
    await board.create()
    await in_time(held.get())

    await screen.page.clock.fast_forward("01:00")

    await expect(screen.titles(todo)).to_have_count(1)
