"""Selecting many cards, of which only some are drawn."""

import asyncio

import pytest
from playwright.async_api import expect

from support.board import step
from wipline.domain.core import limits

at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)


async def open_with(screen, board, count):
    tasks = await board.bulk_create([board.task_input() for _ in range(count)], "id")
    await screen.open(f"/workflows/{board.workflow_id}")
    return tasks


async def tick(screen, *tasks, **options):
    for task in tasks:
        await screen.card(task).get_by_role("checkbox").click(**options)


async def scroll_past_the_first_cards(screen, column, tasks):
    for last in (99, 149):
        await screen.scroll(column, to="end")
        await expect(screen.card(tasks[last])).to_be_attached()
    await expect(screen.card(tasks[0])).to_have_count(0)


async def move_selection(screen, name):
    await screen.press(screen.button("Move to"))
    await screen.press(screen.page.locator("#bulk-menu").get_by_role("button", name=name))


async def expect_selected(screen, count):
    await expect(screen.page.locator("#selection span")).to_have_text(f"Selected: {count}")


@at_a_desk
async def test_cards_ticked_before_and_after_scrolling_all_move_in_the_boards_order(screen, board):
    todo, review = await board.steps("To do", step("Review", limit=2))
    tasks = await open_with(screen, board, 160)

    await tick(screen, *tasks[4::-1])
    await scroll_past_the_first_cards(screen, todo, tasks)
    await tick(screen, *tasks[95:97])
    await move_selection(screen, "Review")

    await expect(screen.page.locator("#toast span")).to_have_text("Moved to Review: 2 · Queued for Review: 5")
    await expect(screen.page.locator("#selection")).to_be_hidden()
    assert await board.column(review) == tasks[:5] + tasks[95:97]


@at_a_desk
async def test_cards_that_go_while_they_are_not_drawn_leave_the_selection(screen, board):
    (elsewhere,) = await board.steps("Elsewhere")
    todo, doing = await board.steps("To do", "Doing")
    tasks = await open_with(screen, board, 160)
    await tick(screen, *tasks[:5])
    await scroll_past_the_first_cards(screen, todo, tasks)

    await board.archive(tasks[0])
    await board.delete(tasks[1])
    await board.move(tasks[2], to=elsewhere)
    await board.move(tasks[3], to=doing)

    await expect_selected(screen, 2)
    await expect(screen.card(tasks[3]).get_by_role("checkbox")).to_be_checked()
    await screen.press(screen.link("Back to the first cards"))
    await expect(screen.card(tasks[4]).get_by_role("checkbox")).to_be_checked()


@at_a_desk
async def test_a_card_that_goes_while_the_move_is_on_its_way_does_not_stop_the_others(screen, board):
    _, doing = await board.steps("To do", "Doing")
    tasks = await open_with(screen, board, 4)
    await tick(screen, *tasks)
    link = await screen.hold("taskBulkMove")
    await move_selection(screen, "Doing")
    request = await link.next()

    await board.delete(tasks[1])
    await board.archive(tasks[2])
    await link.restore()
    await request.release()

    await expect(screen.page.locator("#toast span")).to_have_text("Moved to Doing: 2")
    assert await board.column(doing) == [tasks[0], tasks[3]]


async def test_select_all_takes_the_active_and_queued_cards_that_are_not_drawn(screen, board):
    review, done = await board.steps(step("Review", limit=60), "Done")
    tasks = await open_with(screen, board, 130)
    every = screen.page.get_by_label("Select every card in Review")

    await screen.press(every)
    await expect_selected(screen, 130)
    await screen.press(every)
    await expect(screen.page.locator("#selection")).to_be_hidden()
    await screen.press(every)
    await expect_selected(screen, 130)
    await tick(screen, tasks[0])
    await expect(every).to_be_checked(indeterminate=True)
    await move_selection(screen, "Done")

    await expect(screen.titles(review)).to_have_count(1)
    assert await board.column(done) == tasks[1:]


@at_a_desk
async def test_select_all_stops_at_the_limit_and_says_so(screen, board, monkeypatch):
    await board.steps("To do")
    tasks = await open_with(screen, board, 6)
    monkeypatch.setattr(limits, "BULK", 4)
    await screen.page.reload()

    await screen.link("Task 01").press("a")

    await expect_selected(screen, 4)
    await expect(screen.page.locator("#toast span")).to_have_text("At most 4 cards can be selected.")
    await expect(screen.card(tasks[4]).get_by_role("checkbox")).not_to_be_checked()


@at_a_desk
async def test_a_shift_click_selects_or_clears_a_range_also_across_cards_that_are_not_drawn(screen, board):
    done, again = await board.steps(step("Done", completesTask=True), "Again")
    tasks = (await open_with(screen, board, 160))[::-1]

    await tick(screen, tasks[2])
    await scroll_past_the_first_cards(screen, done, tasks)
    await tick(screen, tasks[98], modifiers=["Shift"])
    await expect_selected(screen, 97)
    await screen.card(tasks[95]).locator(".title").press("Shift+X")
    await expect_selected(screen, 93)
    await move_selection(screen, "Again")

    await expect(screen.page.locator("#selection")).to_be_hidden()
    assert set(await board.column(again)) == set(tasks[2:95])


@at_a_desk
async def test_a_move_waits_for_a_slow_range_and_a_cut_one_is_told(screen, board):
    _, doing = await board.steps("To do", "Doing")
    tasks = await open_with(screen, board, 5)
    requests = asyncio.Queue()
    await screen.page.route("**/steps/*/cards?*", requests.put)

    await screen.press(screen.page.get_by_label("Select every card in To do"))
    await (await requests.get()).abort("connectionreset")
    await expect(screen.page.locator("#problem")).to_contain_text("The server did not answer")
    await expect(screen.page.get_by_label("Select every card in To do")).not_to_be_checked()

    await tick(screen, tasks[0])
    await tick(screen, tasks[3], modifiers=["Shift"])
    await move_selection(screen, "Doing")
    await (await requests.get()).continue_()
    await expect(screen.titles(doing)).to_have_count(4)


@at_a_desk
async def test_a_move_that_waited_for_a_range_which_was_cut_moves_nothing(screen, board):
    _, doing, done = await board.steps("To do", "Doing", "Done")
    tasks = await open_with(screen, board, 4)
    requests = asyncio.Queue()
    await screen.page.route("**/steps/*/cards?*", requests.put)
    await tick(screen, tasks[0])
    await tick(screen, tasks[3], modifiers=["Shift"])
    await move_selection(screen, "Doing")

    await (await requests.get()).abort("connectionreset")

    await expect(screen.page.locator("#problem")).to_contain_text("The server did not answer")
    await move_selection(screen, "Done")
    await expect(screen.titles(done)).to_have_count(2)
    assert await board.column(doing) == []


@at_a_desk
async def test_a_select_all_that_is_taken_back_on_a_slow_link_selects_nothing(screen, board):
    _, doing, done = await board.steps("To do", "Doing", "Done")
    other = await board.create(into=doing)
    await open_with(screen, board, 3)
    requests = asyncio.Queue()
    await screen.page.route("**/steps/*/cards?*", requests.put)
    await tick(screen, other)

    for _ in range(2):
        await screen.press(screen.page.get_by_label("Select every card in To do"))
    await move_selection(screen, "Done")
    await (await requests.get()).continue_()

    await expect(screen.titles(doing)).to_have_count(0)
    assert await board.column(done) == [other]


async def test_the_selection_bar_leaves_the_last_card_in_full_view(screen, board):
    todo, *_ = await board.steps("To do", "Doing", "Done")
    *_, last = await open_with(screen, board, 30)
    await screen.scroll(todo, to="end")

    await screen.press(screen.card(last).get_by_role("checkbox"))

    await expect(screen.card(last)).to_be_in_viewport(ratio=0.99)
    card, bar = await screen.card(last).bounding_box(), await screen.page.locator("#selection").bounding_box()
    assert card["y"] + card["height"] <= bar["y"]
