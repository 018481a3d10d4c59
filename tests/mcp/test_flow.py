"""Dependencies, back-pressure, reasons, estimates and flow figures, through the official client."""

import pytest

from support.board import step
from support.statements import statements

pytestmark = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)


async def test_a_dependency_blocks_until_it_is_removed(board, tools_of):
    await board.steps(step("Review", limit=2))
    blocker = await board.create(title="Schema")
    async with tools_of(board.client) as tools:
        task = await tools.call("create_task", workflow_id=board.workflow_id, title="T", blocked_by=[blocker])
        refusal = await tools.refusal("set_dependency", task_id=blocker, depends_on_id=task["id"])
        freed = await tools.call("set_dependency", task_id=task["id"], depends_on_id=blocker, depends=False)

    assert (task["wait_reason"], task["blocked_by"]) == ("BLOCKED", [blocker])
    assert task["wait_message"].startswith("Blocked by “Schema”.")
    assert refusal.startswith("INVALID: That would close a cycle")
    assert freed["wip_admitted"]


async def test_back_pressure_is_configured_and_given_as_the_reason(board, tools_of):
    (review,) = await board.steps(step("Review", limit=1))
    await board.create(2)
    async with tools_of(board.client) as tools:
        build = await tools.call(
            "create_step",
            workflow_id=board.workflow_id,
            name="Build",
            position=0,
            back_pressure_step_id=review,
        )
        task = await tools.call("create_task", workflow_id=board.workflow_id, title="T")
        changed = await tools.call("update_step", step_id=build["id"], back_pressure_at=2)

    assert (build["backed_up"], task["wait_reason"]) == (True, "BACK_PRESSURE")
    assert (changed["backed_up"], changed["admitted_count"]) == (False, 1)


async def test_history_gives_estimates_and_figures(board, tools_of):
    review, done = await board.steps(step("Review", limit=1), step("Done", completesTask=True))
    *finished, admitted, queued = await board.create(12)
    for task in finished:
        await board.move(task, to=done)
    async with tools_of((await board.as_a("VIEWER")).client) as tools:
        task = await tools.call("get_task", task_id=queued)
        cards = (await tools.call("get_board", workflow_id=board.workflow_id))["steps"][0]["tasks"]
        flow = await tools.call("get_flow", workflow_id=board.workflow_id, since="2020-01-01T00:00:00Z")

    assert task["queued_at"] < task["estimated_start"]["median"] <= task["estimated_start"]["p85"]
    assert [bool(card["estimated_start"]) for card in cards] == [False, True]
    assert (flow["completed"], flow["bottleneck_step_id"], flow["steps"][0]["departures"]) == (10, review, 10)
    assert [each["title"] for each in flow["work_in_progress"]] == [admitted.title]


@pytest.mark.usefixtures("servers")
async def test_a_write_tells_why_the_task_waits_without_a_read(board, client, tools_of):
    await board.steps(step("Work", limit=1))
    await board.create(2)
    async with tools_of(client) as tools:
        with statements(client) as seen:
            task = await tools.call("create_task", workflow_id=board.workflow_id, title="Third")

    assert task["wait_message"].startswith("Queued for Work, which is at its limit of 1.")
    assert [sql for sql in seen if sql.startswith("SELECT")] == []
