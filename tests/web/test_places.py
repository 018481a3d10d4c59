"""The places that the board shows are the real order."""

from random import Random

import pytest
from playwright.async_api import expect

from support.board import step
from support.lines import admissions, random_board

pytestmark = pytest.mark.parametrize("device", ["desk"], indirect=True)


async def test_places_and_the_header_follow_the_feeders_untagged_cards(screen, board):
    backlog, review, done = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"), "Done")
    _, ahead, *_ = await board.bulk_create([board.task_input(backlog) for _ in range(34)], "id")
    parked = await board.create(into=review)
    own = await board.move(await board.create(into=done), to=review)
    await screen.open(f"/workflows/{board.workflow_id}")
    await expect(screen.card(parked).locator(".place")).to_have_text("35 of 35")
    await expect(screen.column(review).locator("h3.line")).to_have_text("Queued 35")

    await board.update(ahead, held=True)

    await expect(screen.card(parked).locator(".place")).to_have_text("34 of 34")
    await expect(screen.card(own).locator(".place")).to_have_text("1 of 34")
    await expect(screen.column(review)).to_contain_text("Waiting in Backlog: 33")

    await screen.open(f"/tasks/{own}")
    await board.create(into=backlog)
    await expect(screen.page.locator("#task .place")).to_have_text("1 of 35")


async def test_a_card_that_is_passed_over_has_no_place_and_is_ahead_of_nobody(screen, board):
    (review,) = await board.steps(step("Review", limit=1))
    admitted = await board.create()
    blocked, held = await board.create(blockedBy=[admitted]), await board.create()
    await board.update(held, held=True)
    await screen.open(f"/workflows/{board.workflow_id}")

    await expect(screen.card(blocked).locator(".place")).to_have_count(0)
    await expect(screen.card(held).locator(".place")).to_have_text("1 of 1")
    await expect(screen.column(review)).to_contain_text("Of these, passed over for now: 1")

    await screen.open(f"/tasks/{admitted}")
    tooltip = screen.page.get_by_role("tooltip")
    await screen.page.locator(f"#place-{blocked}").focus()
    await expect(tooltip).to_contain_text("Queued for Review, and passed over for now")
    await screen.page.locator(f"#place-{held}").focus()
    await expect(tooltip).to_contain_text("Position 1 of 1 in the queue for Review")
    await expect(tooltip).to_contain_text("admitted in its turn")


@pytest.mark.parametrize("seed", [0, 1])
async def test_a_random_board_shows_the_order_of_its_admissions(screen, board, seed, monkeypatch):
    monkeypatch.setattr("wipline.web.pages.tasks.TASKS_IN_A_SIDEBAR_AREA", 50)
    review, done = await random_board(board, Random(seed))
    queued = await board.queued_for(review)
    await screen.open(f"/workflows/{board.workflow_id}")
    places = [await screen.card(task).locator(".place").all_inner_texts() for task in queued]
    header = await screen.column(review).locator("h3.line .count").inner_text()
    notes = await screen.column(review).locator(".hint").all_inner_texts()
    await screen.open(f"/tasks/{queued[0]}")
    tips = [await screen.page.locator(f"#place-{task}").get_attribute("data-tip") for task in queued]

    order = await admissions(board, review, done)

    for task, place, tip in zip(queued, places, tips, strict=True):
        if task in order:
            real = f"{order.index(task) + 1} of {len(order)}"
            assert (place, tip.splitlines()[0]) == ([real], f"Position {real} in the queue for Review")
        else:
            assert (place, tip.splitlines()[0]) == ([], "Queued for Review, and passed over for now")
    here = {task for task in queued if task.workflowStepId == review}
    assert int(header) == len(here | set(order))
    assert notes == [
        f"Of these, passed over for now: {len(here - set(order))}",
        f"Waiting in Backlog: {len(set(order) - here)}",
    ]
