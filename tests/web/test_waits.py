"""Why a task waits, and what a person can do about it."""

import pytest
from playwright.async_api import expect

from support.board import step
from support.git import new_repository
from support.queues import Session
from support.workplaces import add_repository, work_in


async def test_a_dependency_is_added_by_title_marked_when_finished_and_removed(screen, board):
    _, done = await board.steps("To do", step("Done", completesTask=True))
    task, other = await board.create(title="Release"), await board.create(title="Write <b>notes</b>")
    await screen.open(f"/tasks/{task}?view=details")
    wait, listed = screen.page.locator("#wait"), screen.page.locator("#depended-on")

    await screen.page.get_by_role("searchbox").fill("notes")
    await screen.press(screen.button(f"Add a dependency on {other.title}"))

    await expect(wait).to_contain_text("Blocked by “Write <b>notes</b>”.")
    await board.move(other, to=done)
    await expect(listed).to_contain_text("Completed")
    await expect(wait).to_have_count(0)
    await screen.press(screen.button(f"Remove the dependency on {other.title}"))
    await expect(listed).to_have_count(0)


async def test_a_cycle_is_refused_with_its_tasks(screen, board):
    await board.steps("To do")
    egg = await board.create(title="Egg")
    await board.create(title="Hen", blockedBy=[egg])
    await screen.open(f"/tasks/{egg}?view=details")

    await screen.page.get_by_role("searchbox").fill("hen")
    await screen.press(screen.button("Add a dependency on Hen"))

    refusal = screen.page.locator("#dependencies").get_by_role("alert")
    await expect(refusal).to_contain_text("“Egg” would depend on “Hen”, which depends on “Egg”")


async def test_a_blocked_task_offers_no_start_until_it_is_free(screen, board):
    await board.steps("To do")
    blocker = await board.create()
    await screen.open(f"/tasks/{await board.create(blockedBy=[blocker])}")
    await expect(screen.page.locator("#task .chip")).to_have_text("Blocked")
    await expect(screen.button("Start agent")).to_have_count(0)

    await board.delete(blocker)

    await expect(screen.button("Start agent")).to_be_visible()


async def test_back_pressure_is_set_in_the_editor_and_followed_on_the_board(screen, board):
    build, review, done = await board.steps("Build", step("Review", limit=1), "Done")
    reviewed, *_ = await board.create(3, into=review)
    await screen.open(f"/workspaces/{board.id}/settings/steps?edit={build}")
    await screen.page.get_by_label("Back-pressure from").select_option(label="Review")
    await screen.page.get_by_label("Queued there").fill("2")
    async with screen.page.expect_navigation():
        await screen.press(screen.button("Save"))
    waiting = await board.create(into=build)
    await screen.open(f"/workflows/{board.workflow_id}")
    header, card = screen.column(build).locator("header"), screen.card(waiting)

    await expect(header).to_contain_text("Admits nothing while Review has 2 or more queued")
    await expect(screen.titles(build, "queued")).to_have_text([waiting.title])
    await expect(card).to_contain_text("Back-pressure")
    await screen.press(card.locator(".tip"))
    await board.update_step(review, name="Check")
    await expect(screen.page.get_by_role("tooltip")).to_contain_text("Move tasks on from Check")
    await board.move(reviewed, to=done)
    await expect(header).not_to_contain_text("Admits nothing")
    await expect(screen.titles(build)).to_have_text([waiting.title])


async def test_a_person_gives_the_signal_that_a_step_waits_for(screen, board):
    work = step("Work", on_complete=["MOVE_TO_NEXT"], requiresSignal=True)
    _, done = await board.steps(work, "Done")
    task = await board.create()
    await screen.open(f"/tasks/{task}")

    await screen.press(screen.button("Give the signal"))

    await board.until_task(task, lambda now: now.workflowStepId == done)


@pytest.mark.parametrize("device", ["desk"], indirect=True)
async def test_an_admin_gives_up_a_folder_whose_host_is_offline(screen, board, agents, servers, tmp_path):
    await board.steps(step("Work", auto_start=True))
    await work_in(board, await add_repository(board, "a/b", path=str(new_repository(tmp_path / "shop"))))
    task = await board.create()
    (await agents.next_turn()).finish()
    await board.until_sessions(task, "IDLE")
    await board.client.stop()
    board = board.through(await servers.start(work_dir=tmp_path / "other-host"))
    await (await Session.of(board, task)).enqueue("Go on")
    wait, give_up = screen.page.locator("#wait"), screen.button("Give up the folder")
    for visitor, offers in ((await board.as_a("MEMBER"), 0), (board, 1)):
        await screen.sign_in(visitor.client)
        await screen.open(f"/tasks/{task}")
        await expect(wait).to_contain_text("where no server is running")
        await expect(give_up).to_have_count(offers)

    await screen.press(give_up)
    await screen.press(screen.button("Give up the folder", screen.page.get_by_role("dialog")))

    await expect(screen.page.get_by_text("where no server is running")).to_have_count(0)
