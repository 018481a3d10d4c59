"""The board's screens, with the required scenarios of WIP limits."""

import pytest
from playwright.async_api import expect

from support.board import step
from support.watches import Plugin, Source, item, polled_watch, titles

at_a_desk = pytest.mark.parametrize("device", ["desk"], indirect=True)


@pytest.fixture
async def source():
    return Source()


@pytest.fixture
async def client(servers, source):
    return await servers.start(Plugin(source))


async def open_board(screen, board):
    await screen.open(f"/workflows/{board.workflow_id}")


async def create_on_screen(screen, title):
    await screen.press(screen.button("New task"))
    await screen.page.get_by_label("Title").fill(title)
    await screen.press(screen.button("Create"))


async def test_a_limited_column_shows_its_load_and_its_queue_in_promotion_order(screen, board):
    review, done = await board.steps(step("Review", limit=2), "Done")
    first, *_ = await board.create(4)
    await board.create(title="Urgent", priority="CRITICAL")

    await open_board(screen, board)

    await expect(screen.column(review).locator(".load")).to_have_text("2/2")
    await expect(screen.column(review).locator("h3")).to_have_text(["Active", "Queued 3"])
    await expect(screen.titles(review)).to_have_text(["Task 01", "Task 02"])
    await expect(screen.titles(review, "queued")).to_have_text(["Urgent", "Task 03", "Task 04"])
    await expect(screen.column(review).get_by_text("Queued for Review")).to_have_count(3)

    await board.move(first, to=done)

    await expect(screen.titles(review)).to_have_text(["Urgent", "Task 02"])
    await expect(screen.column(review).locator(".place")).to_have_text(["1 of 2", "2 of 2"])


async def test_overflow_in_a_feeder_reads_queued_for_its_step(screen, board):
    backlog, review, done = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"), "Done")
    _, parked = await board.create(2, into=review)
    await open_board(screen, board)
    await expect(screen.card(parked).get_by_text("Queued for Review")).to_be_in_viewport(ratio=1)
    await expect(screen.titles(backlog)).to_have_text([parked.title])

    await board.move(await board.create(into=done), to=review)

    await expect(screen.card(parked).locator(".place")).to_have_text("2 of 2")


async def test_seven_tasks_from_the_screen_and_the_api_are_all_visible_and_two_are_admitted(screen, board):
    (start,) = await board.steps(step("Start", limit=2))
    await open_board(screen, board)

    for number in range(3):
        await create_on_screen(screen, f"Typed {number}")
        await expect(screen.link(f"Typed {number}")).to_be_visible()
        await board.create()
    await board.create()

    await expect(screen.titles(start, "queued")).to_have_count(5)
    await expect(screen.titles(start)).to_have_text(["Typed 0", "Task 01"])


async def test_seven_items_of_a_watch_are_all_visible_and_two_run(screen, agents, board, source):
    review, done = await board.steps(step("Review", limit=2, auto_start=True), "Done")
    await open_board(screen, board)
    source.reports = [item(f"Pull {number}") for number in range(1, 8)]

    await polled_watch(board)

    await expect(screen.column(review).locator(".active .chip")).to_have_text(["Running"] * 2)
    await expect(screen.column(review).get_by_text("Queued for Review")).to_have_count(5)

    await screen.choose((await board.admitted(review))[0], "Done")

    await expect(screen.titles(done)).to_have_count(1)
    await expect(screen.column(review).locator(".active .chip")).to_have_text(["Running"] * 2)
    await expect(screen.column(review).get_by_text("Queued for Review")).to_have_count(4)


async def test_an_automatic_move_into_a_full_step_shows_in_its_queue(screen, agents, board):
    improve = step("Improve", auto_start=True, on_complete=["MOVE_TO_NEXT"])
    _, test = await board.steps(improve, step("Test", limit=1))
    await board.create(into=test)
    task = await board.create()
    await open_board(screen, board)

    (await agents.next_turn()).finish()

    await expect(screen.titles(test, "queued")).to_have_text([task.title])
    await expect(screen.column(test).locator(".load")).to_have_text("1/1")


async def test_a_refused_create_says_why_and_keeps_the_draft(screen, board):
    await board.steps(step("Backlog", limit=1), step("Review", limit=1, pull_from="Backlog", isStart=True))
    await board.create(2)
    await open_board(screen, board)

    await create_on_screen(screen, "One too many")

    await expect(screen.page.locator("#new-task").get_by_role("alert")).to_contain_text("are full")
    await expect(screen.page.get_by_label("Title")).to_have_value("One too many")
    assert len(await board.tasks()) == 2


async def test_the_menu_moves_a_card_into_a_full_steps_queue_and_out_again(screen, board):
    improve, test, done = await board.steps("Improve", step("Test", limit=1), "Done")
    await board.create(into=test)
    task = await board.create(into=improve)
    await open_board(screen, board)

    await screen.choose(task, "Test")
    await expect(screen.titles(test, "queued")).to_have_text([task.title])
    await expect(screen.column(test).locator(".load")).to_have_text("1/1")

    await screen.choose(task, "Done")
    await expect(screen.titles(done)).to_have_text([task.title])
    await expect(screen.page.get_by_text("Queued for Test")).to_have_count(0)


async def test_the_menu_reorders_holds_and_releases(screen, board):
    (todo,) = await board.steps("To do")
    first, _ = await board.create(2)
    await open_board(screen, board)

    await screen.choose(first, "Move down")
    await expect(screen.titles(todo)).to_have_text(["Task 02", "Task 01"])
    await screen.choose(first, "Hold")
    await expect(screen.card(first).locator(".chip")).to_have_text("Held")
    await screen.choose(first, "Release")
    await expect(screen.card(first).locator(".chip")).to_have_count(0)


@at_a_desk
async def test_a_card_dragged_into_a_full_step_is_queued_there(screen, board):
    _, test = await board.steps("Improve", step("Test", limit=1))
    await board.create(into=test)
    task = await board.create()
    await open_board(screen, board)

    await screen.card(task).drag_to(screen.column(test))

    await expect(screen.titles(test, "queued")).to_have_text([task.title])
    assert await board.load(test) == (1, 1)


@at_a_desk
async def test_a_dragged_card_lands_where_it_is_dropped(screen, board):
    todo, doing = await board.steps("To do", "Doing")
    first, _, third = await board.create(3)
    other = await board.create(into=doing)
    await open_board(screen, board)
    top = {"x": 60, "y": 3}

    await screen.card(third).drag_to(screen.card(first), target_position=top)
    await expect(screen.titles(todo)).to_have_text(["Task 03", "Task 01", "Task 02"])
    await screen.card(third).drag_to(screen.column(todo))
    await expect(screen.titles(todo)).to_have_text(["Task 01", "Task 02", "Task 03"])
    await screen.card(other).drag_to(screen.card(third), target_position=top)
    await expect(screen.titles(todo)).to_have_text(["Task 01", "Task 02", "Task 04", "Task 03"])


@at_a_desk
async def test_the_keyboard_alone_finds_moves_and_selects_cards(screen, board):
    todo, doing = await board.steps("To do", "Doing")
    _, second, third = await board.create(3)
    await open_board(screen, board)
    press = screen.page.keyboard.press

    for key in ("ArrowDown", "ArrowDown", "Shift+ArrowUp"):
        await press(key)
    await expect(screen.titles(todo)).to_have_text(["Task 02", "Task 01", "Task 03"])
    await expect(screen.page.locator("[aria-busy]")).to_have_count(0)
    await press("Shift+ArrowRight")
    await expect(screen.titles(doing)).to_have_text([second.title])
    await expect(screen.link(second.title)).to_be_focused()

    for key in ("ArrowLeft", "ArrowDown", "x", "m"):
        await press(key)
    await expect(screen.page.locator("#card-menu").get_by_role("button", name="Doing")).to_be_focused()
    await press("Enter")
    await expect(screen.titles(doing)).to_have_text([second.title, third.title])
    await expect(screen.card(third).get_by_role("checkbox")).to_be_checked()

    await press("c")
    await screen.page.keyboard.type("exact / text\n")
    await expect(screen.link("exact / text")).to_be_visible()


async def test_a_bulk_move_fills_the_step_and_queues_the_rest(screen, board):
    _, test = await board.steps("Improve", step("Test", limit=2))
    *chosen, _ = await board.create(4)
    await open_board(screen, board)

    for task in chosen:
        await screen.press(screen.card(task).get_by_role("checkbox"))
    await expect(screen.page.get_by_text("Selected: 3")).to_be_visible()
    await screen.press(screen.button("Move to"))
    await screen.press(screen.page.locator("#bulk-menu").get_by_role("button", name="Test"))

    await expect(screen.titles(test)).to_have_text(["Task 01", "Task 02"])
    await expect(screen.titles(test, "queued")).to_have_text(["Task 03"])
    await expect(screen.page.locator("#selection")).to_be_hidden()


async def test_an_archive_of_several_can_be_undone(screen, board):
    (todo,) = await board.steps("To do")
    *chosen, _ = await board.create(3)
    await open_board(screen, board)

    for task in chosen:
        await screen.press(screen.card(task).get_by_role("checkbox"))
    await screen.press(screen.button("Archive"))
    await expect(screen.titles(todo)).to_have_text(["Task 03"])
    await screen.press(screen.button("Undo"))

    await expect(screen.titles(todo)).to_have_count(3)


async def test_a_delete_is_asked_about_first(screen, board):
    await board.steps("To do")
    task = await board.create()
    await open_board(screen, board)

    await screen.choose(task, "Delete")
    await screen.press(screen.button("Keep it"))
    await screen.choose(task, "Delete")
    assert await board.task(task)
    await screen.press(screen.button("Delete", screen.page.get_by_role("dialog")))

    await expect(screen.card(task)).to_have_count(0)
    assert await board.task(task) is None


async def test_search_follows_the_typing_and_brings_archived_tasks_back(screen, board):
    await board.steps("To do")
    await board.create(title="Fix the login")
    await board.create(title="Other", description="The LOGIN page")
    await board.create(title="Unrelated")
    await board.archive(await board.create(title="Old login"))
    await open_board(screen, board)
    found = screen.page.locator(".row .title")

    await screen.press(screen.link("Search"))
    await screen.page.get_by_role("searchbox").press_sequentially("login")
    await expect(found).to_have_text(["Fix the login", "Other"])
    await screen.press(screen.page.get_by_role("checkbox", name="Archived"))
    await expect(found).to_have_text(["Old login"])
    await screen.press(screen.button("Unarchive"))

    await expect(found).to_have_count(0)
    assert "Old login" in titles(await board.tasks())


async def test_the_theme_that_is_chosen_outlasts_a_reload(screen, board):
    await board.steps("To do")
    await open_board(screen, board)

    await screen.press(screen.button("Menu"))
    await screen.press(screen.button("Dark"))
    await expect(screen.page.locator("html")).to_have_css("color-scheme", "dark")
    await screen.page.reload()

    await expect(screen.page.locator("html")).to_have_css("color-scheme", "dark")


async def test_long_names_leave_room_for_their_neighbours(screen, board):
    long = "A very long name " * 11
    await board.client.mutate("workspaceUpdate", id=board.id, input={"name": long})
    await board.steps(long, "Done")
    task, page = await board.create(), screen.page
    await open_board(screen, board)

    assert await page.locator(".switcher span").last.evaluate("each => each.scrollWidth <= each.clientWidth")
    if screen.is_phone:
        await expect(page.locator("#jumps a").last).to_be_in_viewport(ratio=1)
    await screen.press(screen.card(task).locator(".more"))
    assert (await page.locator("#card-menu button").first.bounding_box())["height"] <= 44
    await screen.open(f"/tasks/{task}")
    await expect(screen.button("Done")).to_be_in_viewport(ratio=1)
