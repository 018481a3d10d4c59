import pytest
from playwright.async_api import expect

from support.board import step
from support.workplaces import add_repository


async def test_subtasks_are_made_on_their_parents_page_and_each_card_follows_its_relatives(screen, board):
    _, work, done = await board.steps("Plans", "Work", step("Done", completesTask=True))
    parent, page = await board.create(title="Parent"), screen.page
    await screen.open(f"/workflows/{board.workflow_id}")
    title, rows = page.get_by_label("New subtask"), page.locator("#subtasks .row")

    await screen.choose(parent, "Add a subtask")
    await expect(title).to_be_focused()
    for count, text in enumerate(("First", "Second"), 1):
        await title.fill(text)
        await page.get_by_label("Where it begins").select_option(label="Work")
        await screen.press(screen.button("Create"))
        await expect(rows).to_have_count(count)
        await expect(title).to_have_value("")
    first, second = await board.column(work)
    await board.move(first, to=done)
    await expect(rows).to_contain_text(["Done", "Work"])
    await expect(screen.link("Subtasks done: 1 of 2")).to_be_visible()
    assert await screen.misfits() == []

    await screen.press(screen.link("Second", rows))
    await board.update(parent, title="Renamed")
    await expect(screen.link("Part of Renamed")).to_have_attribute("href", f"/tasks/{parent}")

    await screen.open(f"/workflows/{board.workflow_id}")
    await board.archive(second)
    await expect(screen.card(parent)).to_contain_text("Subtasks done: 1 of 1")
    await board.update(parent, title="Whole")
    await expect(screen.card(first)).to_contain_text("Part of Whole")


@pytest.mark.parametrize("device", ["desk"], indirect=True)
async def test_a_subtask_works_in_a_repository_that_its_parent_knows_by_name(screen, board):
    await board.steps("To do")
    shop = await add_repository(board, "Shop", url="https://git.example.com/shop.git")
    parent = await board.create(repositoryId=shop)
    await board.archive(parent)
    await board.client.mutate("repositoryDelete", id=shop)
    await add_repository(board, "Shop", url="https://git.example.com/shop.git")
    await board.unarchive(parent)
    await screen.open(f"/tasks/{parent}?view=details")

    await screen.page.get_by_label("New subtask").fill("A part")
    await screen.press(screen.button("Create"))

    await screen.press(screen.link("A part", screen.page.locator("#subtasks")))
    await screen.press(screen.link("Details"))
    await expect(screen.page.locator("[name=repositoryId] option:checked")).to_have_text("Shop")


async def test_a_viewer_sees_the_subtasks_and_no_form(screen, board):
    await board.steps("To do")
    parent = await board.create()
    await board.create(title="A part", parentId=parent)
    await screen.sign_in((await board.as_a("VIEWER")).client)

    await screen.open(f"/workflows/{board.workflow_id}")
    await screen.press(screen.link("Subtasks done: 0 of 1"))

    await expect(screen.page.locator("#subtasks .title")).to_have_text(["A part"])
    await expect(screen.page.locator("#subtasks form")).to_have_count(0)


async def test_a_queued_subtasks_place_follows_the_tasks_ahead_of_it(screen, board):
    _, review = await board.steps("Plans", step("Review", limit=1))
    parent = await board.create()
    _, ahead = await board.create(2, into=review)
    await board.create(into=review, parentId=parent)
    await screen.open(f"/tasks/{parent}?view=details")
    await expect(screen.page.locator("#subtasks .place")).to_have_text("2 of 2")

    await board.delete(ahead)

    await expect(screen.page.locator("#subtasks .place")).to_have_text("1 of 1")
