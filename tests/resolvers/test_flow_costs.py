"""What waits and flow figures read."""

from unittest.mock import patch

import pytest

from support.board import step
from support.full_board import HOUR, Spend, set_clock
from support.statements import statements
from wipline.domain.core import limits
from wipline.domain.core.actors import SERVER
from wipline.domain.core.ids import wall_clock
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.history import open_visits
from wipline.domain.model.sessions import Usage
from wipline.domain.model.tasks import Task
from wipline.domain.queries import waits
from wipline.domain.queries.flow import flow_of
from wipline.domain.queries.flow_records import SAMPLES, Period, Visits, records_of

pytestmark = pytest.mark.usefixtures("servers")

PAGE = "query($id: ID!) {{ step(id: $id) {{ tasks {{ nodes {{ {} }} }} }} }}"


@pytest.mark.parametrize("hours", [(0, 50), (10, 30)])
async def test_waiting_cards_are_read_as_a_few_rows_that_give_the_same_figures(board, client, hours):
    backlog, review = await board.steps("Backlog", step("Review", 2, "Backlog"))
    began, read = wall_clock() + HOUR, client.installation.database.read
    for hour in range(0, 40, 2):
        set_clock(client, began + hour * HOUR + hour**3)
        await board.bulk_create([board.task_input(each) for each in (backlog, review) * 25], "id")
        await board.bulk_move(await board.create(5, into=backlog), review, "id")
    period = Period(*(began + hour * HOUR for hour in hours))

    records = await read(records_of, str(board.workflow_id), period, period.until)

    cards = await read(fetch_where, Task, "workflow_id", [str(board.workflow_id)])
    one_by_one = [Visits(*visit) for card in cards for visit in open_visits(card)]
    ended = [each for each in records.visits if each.ended_at < period.until]
    assert len(records.visits) - len(ended) < 2 * SAMPLES < len(cards) == 1_100
    expected = flow_of(records._replace(visits=one_by_one + ended)).steps
    for figures, exact in zip(flow_of(records).steps, expected, strict=True):
        assert (figures.counts, figures.share_full) == (exact.counts, exact.share_full)
        assert figures.mean_queued == pytest.approx(exact.mean_queued, rel=1e-9)
        assert figures.mean_admitted == pytest.approx(exact.mean_admitted, rel=1e-9)
    assert expected[1].mean_queued > 100


async def test_a_wait_is_worked_out_once_for_its_reason_and_its_message(board, client):
    (work,) = await board.steps(step("Work", limit=1))
    await board.create(4)
    wait_of = waits._RelatedRows.wait_of

    with patch.object(waits._RelatedRows, "wait_of", autospec=True, side_effect=wait_of) as counted:
        page = await client.query(PAGE.format("waitReason waitMessage"), id=work)

    assert [bool(each["waitMessage"]) for each in page["step"]["tasks"]["nodes"]] == [False, True, True, True]
    assert counted.call_count <= 4


async def test_a_reason_that_the_task_itself_tells_costs_no_read(board, client):
    (ideas,) = await board.steps("Ideas")
    await board.update(await board.create(), held=True)
    counts = []
    for selection in ("id", "waitReason"):
        with statements(client) as seen:
            page = await client.query(PAGE.format(selection), id=ideas)
        counts.append(len(seen))

    assert page["step"]["tasks"]["nodes"] == [{"waitReason": "HELD"}]
    assert counts[0] == counts[1]


async def test_only_a_page_of_the_dearest_tasks_is_read_and_the_total_counts_all(board, client):
    await board.steps("Work")
    tasks, database = await board.create(3), client.installation.database
    for task, cost in zip(tasks, (2.0, None, 3.0), strict=True):
        await client.installation.writer.run(SERVER, Spend(str(task), Usage(10, None, cost, "USD")))
    period = Period(0, wall_clock() + HOUR)

    with patch.object(limits, "PAGE", 2):
        records = await database.read(records_of, str(board.workflow_id), period, period.until)

    assert [each.task_id for each in records.spending_by_task] == [tasks[2], tasks[0]]
    assert records.spending == [(None, 30, None, 5.0, "USD")]
