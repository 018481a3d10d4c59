"""Dependencies, back-pressure, reasons, estimates and `wipline insights`."""

import re

import pytest

from support.board import step

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]


async def test_a_blocked_task_says_by_what_and_a_cycle_is_refused(user, board):
    (review,) = await board.steps(step("Review", limit=2))
    await board.create(title="Schema")

    assert "blocked" in await user.runs("task create Endpoint --blocked-by schema")
    assert "Blocked by “Schema”." in await user.runs("task show endpoint")
    assert "cycle" in await user.is_refused("task depend schema endpoint")
    await user.runs("task undepend endpoint schema")
    assert await board.load(review) == (2, 0)


async def test_back_pressure_is_set_and_ended(user, board):
    build, review = await board.steps("Build", step("Review", limit=1))
    await board.create(3, into=review)

    told = await user.runs("workflow step build --back-pressure review --back-pressure-at 2")

    assert "stops at 2 queued for Review" in told
    assert "back pressure" in await user.runs("task create Next")
    await user.runs("workflow step build --back-pressure-at 0")
    assert await board.load(build) == (1, 0)


async def test_history_gives_estimates_and_insights(user, board):
    _, done = await board.steps(step("Review", limit=1), step("Done", completesTask=True))
    *finished, _, _ = await board.create(12)
    for task in finished:
        await board.move(task, to=done)

    assert re.search(r"Task 12 +queued for Review, 1 of 1, starts in about \d+ s", await user.runs("board"))
    shown = await user.runs("insights")
    assert re.search(r"Completed +10 .*Bottleneck +Review\n.*Review +10 .*Task 11", shown, re.DOTALL)
    assert (await user.reads("insights --until 2020-01-01"))["completed"] == 0
