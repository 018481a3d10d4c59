"""The places that the board shows are the real order."""

import pytest
from playwright.async_api import expect

from support.board import step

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
