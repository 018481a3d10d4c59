"""Wait reasons, estimated starts and flow figures, as a client sees them."""

from datetime import UTC, datetime

import pytest

from support.board import Board, step
from support.full_board import HOUR, set_clock
from support.statements import statements
from wipline.domain.core.ids import wall_clock
from wipline.domain.model.tasks import WaitReason
from wipline.domain.queries.wait_sentences import Sentence

DONE = step("Done", completesTask=True)
CARDS = """query($id: ID!) { workspace(id: $id) { tasks(filter: {queued: true}, first: 100) { nodes {
    id waitReason waitMessage estimatedStart { median p85 } } } } }"""


async def estimates(board):
    cards = (await board.client.query(CARDS, id=board.id))["workspace"]["tasks"]["nodes"]
    return {card["id"]: card["estimatedStart"] for card in cards}


async def pass_through(board, work, done, count):
    tasks = await board.bulk_create([board.task_input(work) for _ in range(count)], "id")
    for task in tasks:
        await board.move(task, to=done)


async def flow(board, selection, **period):
    document = f"""query($id: ID!, $since: DateTime, $until: DateTime) {{
        workflow(id: $id) {{ flow(since: $since, until: $until) {{ {selection} }} }} }}"""
    answer = (await board.client.post(document, id=board.workflow_id, **period)).json()
    return answer["errors"][0]["message"] if "errors" in answer else answer["data"]["workflow"]["flow"]


def test_every_reason_has_a_sentence():
    assert set(WaitReason) - Sentence.__members__.keys() == {WaitReason.STEP_FULL}


async def test_a_sentence_names_what_the_task_waits_for(board):
    backlog, review = await board.steps("Backlog", step("Review", 1, "Backlog", requiresSignal=True))
    admitted, queued = await board.create(2, into=review)
    untagged, held = await board.create(2, into=backlog)
    held = await board.update(held, held=True)

    assert [
        (task.waitReason, task.waitMessage.split(". ")[0]) for task in (admitted, queued, untagged, held)
    ] == [
        ("NEEDS_SIGNAL", "Review waits for the signal that its work is complete"),
        ("STEP_FULL", "Queued for Review, which is at its limit of 1"),
        ("STEP_FULL", "It waits to be pulled into Review, which is at its limit of 1"),
        ("HELD", "It is held in Backlog"),
    ]


async def test_a_full_profile_is_named(board, scripted):
    await board.profile(scripted.command, name="Coder", maxConcurrentSessions=1)
    await board.steps(step("Work", auto_start=True))

    running, waiting = await board.create(2)

    assert running.waitMessage is None
    assert waiting.waitMessage.startswith("The profile Coder is at its cap of 1.")


async def test_there_is_no_estimate_until_ten_stays_have_ended(board):
    work, done = await board.steps(step("Work", limit=1), DONE)
    await pass_through(board, work, done, 9)
    tenth, _, second, third = await board.create(4)
    assert list((await estimates(board)).values()) == [None] * 3

    await board.move(tenth, to=done)

    before = datetime.now(UTC).isoformat()
    told = await estimates(board)
    assert before < told[second]["median"] < told[third]["median"] <= told[third]["p85"]


async def test_a_blocked_task_has_no_estimate_and_delays_no_one_behind_it(board):
    work, done = await board.steps(step("Work", limit=1), DONE)
    await pass_through(board, work, done, 10)
    admitted, first, second = await board.create(3)
    await board.bulk_create(
        [board.task_input(blockedBy=[admitted], priority="HIGH") for _ in range(60)], "id"
    )
    far = await board.bulk_create([board.task_input() for _ in range(30)], "id")

    told = {
        key: each and datetime.fromisoformat(each["median"]) for key, each in (await estimates(board)).items()
    }

    assert list(told.values()).count(None) == 60
    assert told[first] - datetime.now(UTC) < told[far[-1]] - told[second]


async def test_estimates_go_on_rising_far_back_in_a_queue_and_its_feeder(board):
    _, work, done = await board.steps("Backlog", step("Work", 1, "Backlog"), DONE)
    await pass_through(board, work, done, 10)

    made = await board.bulk_create(
        [board.task_input(work) for _ in range(600)], "id estimatedStart { median }"
    )

    medians = [task.estimatedStart["median"] for task in made[1:]]
    assert medians == sorted(set(medians))


@pytest.mark.usefixtures("servers")
async def test_a_page_of_100_queued_cards_takes_as_many_statements_as_a_page_of_two(board, client):
    *steps, done = await board.steps(*(step(f"Work {number}", limit=1) for number in range(4)), DONE)
    for work in steps:
        await pass_through(board, work, done, 10)
    counts = []
    for new_cards in ([steps[0]] * 2, steps * 25):
        made = await board.bulk_create([board.task_input(work) for work in new_cards], "id")
        await board.create(into=steps[0], blockedBy=made[:1])
        with statements(client) as seen:
            told = await estimates(board)
        counts.append((len(told), len(seen)))

    assert counts == [(2, counts[0][1]), (100, counts[0][1])]
    assert sum(map(bool, told.values())) == 98


async def test_work_in_progress_is_what_has_been_begun_and_not_finished(board):
    backlog, work, done = await board.steps("Backlog", step("Work", limit=3), DONE)
    await board.create(into=backlog)
    oldest, finished, newest, promoted, _ = await board.create(5, into=work)
    await board.move(finished, to=done)
    await board.delete(finished)

    figures = await flow(
        board, "workInProgressAge { count } workInProgress { task { id } } completions { taskId task { id } }"
    )

    assert figures == {
        "workInProgressAge": {"count": 3},
        "workInProgress": [{"task": {"id": task}} for task in (oldest, newest, promoted)],
        "completions": [{"taskId": finished, "task": None}],
    }


async def test_a_task_that_left_done_counts_once_and_only_when_it_is_back(board):
    work, done = await board.steps(step("Work", limit=3), DONE)
    returning, other = await board.create(2)
    selection = "completed completedCounts completions { taskId seconds }"
    await board.bulk_move([returning, other], to=done)
    at_first = (await flow(board, selection))["completions"][1]

    await board.move(returning, to=work)
    reopened = await flow(board, selection)
    await board.move(returning, to=done)
    back = await flow(board, selection)

    assert [each["taskId"] for each in reopened["completions"]] == [other]
    assert [each["taskId"] for each in back["completions"]] == [returning, other]
    assert (back["completed"], back["completedCounts"][-1]) == (2, 2)
    assert back["completions"][0]["seconds"] > at_first["seconds"]


@pytest.mark.usefixtures("servers")
@pytest.mark.parametrize(
    ("limits", "hours_with_two", "share_full"),
    [((2, 2), 0.01, 0.001), ((0, 2), 4, 0), ((5, 2), 4, 0), ((2, 5), 4, 0.4)],
    ids=["passed through", "limited later", "lowered later", "raised later"],
)
async def test_a_bottleneck_stayed_at_the_limit_that_it_then_had(client, limits, hours_with_two, share_full):
    began = wall_clock() - 10 * HOUR
    set_clock(client, began)
    board = await Board.new(client)
    work, done = await board.steps(step("Work", limit=limits[0]), DONE)
    first, _ = await board.create(2)
    set_clock(client, began + int(hours_with_two * HOUR))
    await board.move(first, to=done)
    await board.update_step(work, wipLimit=limits[1])

    figures = await flow(board, "bottleneckStepId steps { shareFull }")

    assert figures["steps"] == [{"shareFull": pytest.approx(share_full, rel=0.01)}]
    assert figures["bottleneckStepId"] == (work if share_full > 0.01 else None)


async def test_parked_tasks_fill_their_feeder_and_are_drawn_once(board):
    _, review = await board.steps(step("Backlog", limit=1), step("Review", 1, "Backlog"))
    await board.create(2, into=review)

    backlogs, reviews = (await flow(board, "steps { shareFull counts }"))["steps"]

    assert backlogs["shareFull"] > 0
    assert (backlogs["counts"][-1], reviews["counts"][-1]) == (0, 2)


async def test_tokens_and_cost_are_summed_by_task_and_outlive_it(board, agents):
    await board.steps("Work")
    cheap, dear = await board.create(2)
    for task, total_so_far in ((cheap, 0.25), (dear, 0.5), (dear, 1.5)):
        await board.start(task)
        turn = await agents.next_turn()
        cost = {"amount": total_so_far, "currency": "USD"}
        turn.tell(update={"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": cost})
        turn.tell(finish="end_turn", usage={"inputTokens": 2**31 - 1, "outputTokens": 5, "totalTokens": 0})
        await board.until_sessions(task, "IDLE")
    await board.delete(cheap)

    amounts = "inputTokens outputTokens cost currency"
    figures = await flow(board, f"spending {{ {amounts} }} spendingByTask {{ taskId cost outputTokens }}")

    assert figures["spending"] == [
        {"inputTokens": 3 * (2**31 - 1), "outputTokens": 15, "cost": 1.75, "currency": "USD"}
    ]
    assert [tuple(each.values()) for each in figures["spendingByTask"]] == [(dear, 1.5, 10), (cheap, 0.25, 5)]


@pytest.mark.parametrize(
    ("period", "complaint"),
    [
        ({"since": "yesterday"}, "ISO 8601"),
        ({"since": "2027-02-01", "until": "2027-01-01"}, "ends before it begins"),
    ],
)
async def test_a_period_that_makes_no_sense_is_refused(board, period, complaint):
    await board.steps("Work")

    assert complaint in await flow(board, "completed", **period)


@pytest.mark.parametrize("period", [{}, {"until": "0001-01-01"}, {"since": "9999-01-01T00:00+02:00"}])
async def test_with_no_history_the_figures_are_empty(board, period):
    await board.steps(DONE)

    figures = await flow(board, "completed cycleTime { count } bottleneckStepId steps { name }", **period)

    assert figures == {"completed": 0, "cycleTime": None, "bottleneckStepId": None, "steps": []}
