"""Long columns and lists, their order, and what the board says of a move."""

import pytest
from playwright.async_api import expect

from support.board import step
from wipline.domain.commands.tasks import CreateTask, CreateTasks
from wipline.domain.core.actors import OWNER

at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)


async def fill(board, count, into=None):
    inputs = [board.task_input(into, title=f"Card {number}") for number in range(count)]
    return await board.bulk_create(inputs, "id title")


@pytest.mark.parametrize("area", ["queued", "completed"])
async def test_a_column_is_scrolled_to_its_end_and_back_and_draws_at_most_100_cards(screen, board, area):
    (column,) = await board.steps(
        step("Long", limit=1) if area == "queued" else step("Long", completesTask=True)
    )
    tasks = await fill(board, 230)
    tasks = tasks[1:] if area == "queued" else tasks[::-1]
    await screen.open(f"/workflows/{board.workflow_id}")
    titles = screen.titles(column, "queued" if area == "queued" else "active")
    await expect(titles).to_have_count(50)

    for start in (0, 50, 100, 150):
        last = tasks[start + 49]
        await screen.scroll(column, to="end")
        await expect(titles).to_have_text([task.title for task in tasks[start : start + 100]])
        await expect(screen.card(last)).to_be_in_viewport()
    for start in (100, 50, 0):
        await screen.scroll(column, to="start")
        await expect(titles).to_have_text([task.title for task in tasks[start : start + 100]])
        await expect(screen.card(tasks[start + 50])).to_be_in_viewport()
    await screen.scroll(column, to="start")
    await expect(titles).to_have_count(50)

    newcomer = await board.create(priority="HIGH")
    await expect(titles.first).to_have_text(newcomer.title)


@at_a_desk
async def test_a_scrolled_queue_follows_changes_and_opens_at_the_same_cards_again(screen, board):
    review, done = await board.steps(step("Review", limit=1), "Done")
    admitted, *queued = await fill(board, 201)
    await screen.open(f"/workflows/{board.workflow_id}")
    for last in (99, 149):
        await screen.scroll(review, to="end")
        await expect(screen.card(queued[last])).to_be_attached()

    await board.move(admitted, to=done)
    await board.archive(queued[98])

    await expect(screen.card(queued[99]).locator(".place")).to_have_text("98 of 198")
    await expect(screen.card(queued[99])).to_be_in_viewport()
    await screen.page.reload()
    await expect(screen.card(queued[100])).to_be_in_viewport()
    await screen.press(screen.link("Back to the first cards"))
    await expect(screen.card(queued[1])).to_be_in_viewport()


@at_a_desk
async def test_a_completing_step_has_the_latest_completed_first_and_no_order_by_hand(screen, board):
    _, done = await board.steps("To do", step("Done", completesTask=True))
    first, second, third = await board.create(3)
    await board.bulk_move([second, third], done)
    await screen.open(f"/workflows/{board.workflow_id}")

    await screen.choose(first, "Done")

    await expect(screen.titles(done)).to_have_text([first.title, third.title, second.title])
    await screen.press(screen.card(third).locator(".more"))
    await expect(screen.button("Hold")).to_be_visible()
    await expect(screen.button("Move up")).to_have_count(0)
    await screen.open(f"/tasks/{first}")
    await expect(screen.page.locator(f"#entries-{done} a")).to_have_text(
        [first.title, third.title, second.title]
    )


@at_a_desk
async def test_a_move_says_where_the_card_came_to_rest(screen, board):
    await board.steps("Inbox", "Ready", step("Review", limit=1, pull_from="Ready"))
    pulled, waiting, queued, blocked = await board.create(4)
    await board.depend(blocked, on=pulled)
    await screen.open(f"/workflows/{board.workflow_id}")

    for task, target, notice in (
        (pulled, "Ready", "Passed through Ready to Review"),
        (waiting, "Ready", "Moved to Ready"),
        (queued, "Review", "Queued for Review, 1 of 2"),
        (blocked, "Review", "Queued for Review"),
    ):
        await screen.choose(task, target)
        await expect(screen.page.locator("#toast span")).to_have_text(notice)
    await screen.open(f"/tasks/{queued}?view=history")
    await expect(screen.page.locator("#history .title").first).to_have_text("Queued for Review")


async def test_search_points_to_archived_tasks_that_match(screen, board):
    await board.steps("To do")
    await board.archive(await board.create(title="Old log & login"))
    await board.create(title="Unrelated")
    await screen.open(f"/workspaces/{board.id}/search?q=unrelated")
    hint = screen.link("Archived tasks match. Show them")
    await expect(hint).to_have_count(0)

    await screen.page.get_by_role("searchbox").fill("& login")
    await screen.press(hint)

    await expect(screen.page.locator(".row .title")).to_have_text(["Old log & login"])
    await expect(screen.page.get_by_role("searchbox")).to_have_value("& login")
    await expect(hint).to_have_count(0)


@at_a_desk
@pytest.mark.usefixtures("servers")
@pytest.mark.parametrize("path", ["search?q=card", "needs-you"])
async def test_a_list_pages_both_ways_and_falls_back_from_a_page_that_has_emptied(screen, board, path):
    await board.steps("To do")
    creates = [CreateTask(board.workflow_id, f"Card {number}", needs_approval=True) for number in range(101)]
    *_, last = await board.client.installation.writer.run(OWNER, CreateTasks(creates))
    await screen.open(f"/workspaces/{board.id}/{path}")
    top = screen.page.locator(".row .title").first

    for side, number in (
        ("next", 50),
        ("previous", 0),
        ("next", 50),
        ("next", 100),
        ("previous", 50),
        ("next", 100),
    ):
        await screen.press(screen.link(f"Show the {side} tasks"))
        await expect(top).to_have_text(f"Card {number}")
    await board.delete(last.id)

    await expect(top).to_have_text("Card 50")
    await expect(screen.link("Show the next tasks")).to_have_count(0)
