"""What the board says before a delete, and what it shows after one."""

from pathlib import Path

import pytest
from playwright.async_api import expect

from support.board import step
from support.watches import create_watch, listed
from support.workplaces import add_repository

NOWHERE = "https://git.example.com/shop.git"


async def confirm(screen):
    await screen.press(screen.page.locator("#confirm .danger"))


async def test_a_delete_names_what_depends_on_it_and_goes_through_once_that_is_mended(screen, board):
    _, inbox, heir = await board.steps("Backlog", "Inbox", "Heir")
    await create_watch(board, inbox, "schedule", settings={"cron": "0 9 1 1 *", "title": "Yearly"})
    old, new = [await add_repository(board, name, url=NOWHERE) for name in ("Old", "New")]
    task = await board.create(title="<b>Waiting</b>", repositoryId=old)
    page, settings = screen.page, f"/workspaces/{board.id}/settings"

    await screen.open(f"{settings}/repositories?edit={old}")
    await expect(page.locator("#dependents")).to_contain_text("Tasks work in it: <b>Waiting</b>.")
    await screen.press(screen.button("Delete"))
    await expect(page.locator("#confirm")).to_contain_text("Tasks work in it: <b>Waiting</b>.")
    await confirm(screen)
    await expect(page.get_by_text("Old cannot be deleted yet.")).to_be_visible()

    await screen.open(f"/tasks/{task}?view=details")
    await page.get_by_label("Repository").select_option(label="New")
    async with page.expect_response("**/graphql"):
        await screen.press(screen.button("Save"))
    await screen.open(f"{settings}/repositories?edit={old}")
    await expect(page.locator("#dependents")).to_be_hidden()
    await screen.press(screen.button("Delete"))
    async with page.expect_navigation():
        await confirm(screen)
    assert await listed(board, "repositories") == [new]

    await screen.open(f"{settings}/steps?edit={inbox}")
    await screen.press(screen.button("Delete step"))
    await expect(page.locator("#confirm")).to_contain_text("Watches send tasks to it")
    await confirm(screen)
    await expect(page.get_by_label("Move its tasks to")).to_have_attribute("aria-invalid", "true")
    await page.get_by_label("Move its tasks to").select_option(label="Heir")
    await screen.press(screen.button("Delete step"))
    async with page.expect_navigation():
        await confirm(screen)
    assert [each.stepId for each in await listed(board, "watches", "id stepId")] == [heir]


@pytest.mark.parametrize("device", ["phone"], indirect=True)
async def test_deleting_a_workspace_shows_the_folders_that_were_kept_until_none_is_left(
    screen, board, agents
):
    await board.steps(step("Work", auto_start=True))
    await board.create(3)
    empty, *with_work = await agents.next_turns(3)
    for turn in with_work:
        Path(turn.cwd, "notes").write_text("mine")
    page = screen.page

    await screen.open(f"/workspaces/{board.id}/settings/workspace")
    await screen.press(screen.button("Delete workspace"))
    await expect(page.locator("#confirm")).to_contain_text("folders are removed: Task 01, Task 02, Task 03.")
    await confirm(screen)

    rows = page.locator("#folders .row")
    await expect(rows).to_have_count(2)
    await expect(rows).to_contain_text([f"{turn.cwd} is kept" for turn in with_work])
    assert await screen.misfits() == []
    Path(with_work[0].cwd, "notes").unlink()
    await screen.press(screen.button("Check again", rows.first))
    await expect(rows).to_have_count(1)
    await screen.press(screen.button("Leave it there"))
    await page.wait_for_url("**/start")
    assert [Path(turn.cwd).exists() for turn in (empty, *with_work)] == [False, False, True]
