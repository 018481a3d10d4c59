"""All unattended work ends, and a spent budget loses nothing."""

import asyncio
from dataclasses import replace

import pytest

from support.board import refused, step
from support.moves import arrived, ended, move_to, waiting_for, work
from support.queues import Session
from support.servers import QUICK
from support.turns import say_and_store, turn_states, update_profile
from support.working_agents import report_cost, report_tokens
from wipline.domain.commands.jobs import ClaimJob
from wipline.domain.commands.turn_budgets import RecordUsage
from wipline.domain.commands.turn_ends import EndTurn, Outcome, ReleaseSession
from wipline.domain.core.actors import SERVER
from wipline.domain.core.ids import DAY, wall_clock
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.budgets import SharedBudget
from wipline.domain.model.jobs import Job
from wipline.domain.model.sessions import Session as SessionRow, Usage
from wipline.domain.operations import profiles
from wipline.domain.operations.prompts import AFTER_A_SPENT_BUDGET

ONE_AT_A_TIME = step("Work", limit=1, auto_start=True)
SPENDING = """query($id: ID!) { task(id: $id) {
    attention spent { turns inputTokens costs { amount currency } } budgetUsed { turns tokens cost } } }"""
COST_OF_THE_WORKFLOW = "query($id: ID!) { workflow(id: $id) { flow { spending { cost } } } }"


async def spending_of(board, task):
    return (await board.client.query(SPENDING, id=task))["task"]


async def page_of(board, path):
    client = board.client
    page = await client.http.get(client.url + path, headers={"Authorization": f"Bearer {client.token}"})
    assert page.status_code == 200
    return page.text


async def message_itself(working, turn, times):
    """Ends so many turns, each with a message for the next."""
    for number in range(times):
        turn = await working.next_turn() if number else turn
        await turn.session.enqueue(f"Again {number}")
        turn.finish()


async def test_an_agent_that_messages_itself_stops_after_fifty_turns(board, scripted, working):
    turn = await working.begin(ONE_AT_A_TIME)

    await message_itself(working, turn, 50)

    task = await waiting_for(board, turn.task, "BUDGET_SPENT")
    assert len(scripted.turns) == 50 and "50 turns" in task.waitMessage
    assert (await spending_of(board, task))["attention"] == "FAILURE"


@pytest.mark.parametrize("act", ["message", "start", "update", "raise"])
async def test_a_spent_budget_frees_the_slot_and_a_person_takes_the_work_up_again(board, working, act):
    turn = await working.begin(ONE_AT_A_TIME, maxTurns=2)
    session, waiter = await Session.of(board, turn.task), await board.create()
    await message_itself(working, turn, 2)

    assert (await working.next_turn()).task == waiter
    assert (await board.task(turn.task)).waitReason == "BUDGET_SPENT"
    await {
        "message": lambda: session.enqueue("Go on"),
        "start": lambda: board.start(turn.task),
        "update": lambda: board.update(turn.task),
        "raise": lambda: update_profile(board, working.default, maxTurns=3),
    }[act]()
    assert (await board.task(turn.task)).waitReason == "STEP_FULL"
    await board.archive(waiter)

    assert (await working.next_turn()).prompt == "Again 1"


@pytest.mark.parametrize("first_task", ["kept", "archive", "delete"])
async def test_a_chain_of_follow_ups_stops_at_the_one_budget_that_they_share(board, working, first_task):
    first = turn = await working.begin(work(limit=1), step("Done", completesTask=True), maxTurns=3)
    for number in range(3):
        turn = await working.next_turn() if number else turn
        if number == 1 and first_task != "kept":
            await getattr(board, first_task)(first.task)
        last = await turn.board.create(parentId=None, launch={"prompt": f"Part {number}"})
        turn.finish()

    assert (await waiting_for(board, last, "BUDGET_SPENT")).sessions == []
    assert (await spending_of(board, last))["budgetUsed"]["turns"] == 3
    await board.update(turn.task, priority="LOW")
    assert (await working.next_turn()).prompt == "Part 2"


@pytest.mark.usefixtures("servers")
async def test_tasks_made_at_once_take_no_more_turns_than_are_left_and_their_budget_goes_with_them(
    board, working
):
    turn = await working.begin(maxTurns=2)
    read = board.client.installation.database.read

    made = await turn.board.bulk_create([turn.board.task_input()] * 3)

    assert [task.waitReason for task in made] == [None, "BUDGET_SPENT", "BUDGET_SPENT"]
    with refused("FORBIDDEN"):
        await turn.board.start(made[1])
    await board.start(made[2], {"prompt": "My own words"})
    prompts = [(await working.next_turn()).prompt for _ in made]
    assert "My own words" in prompts
    for task in (turn.task, *made):
        assert await read(fetch_where, SharedBudget, "id", [turn.task])
        await board.delete(task)
    assert await read(fetch_where, SharedBudget, "id", [turn.task]) == []


async def test_cancel_sets_no_task_going_that_shares_the_budget(board, working):
    turn = await working.begin(maxTurns=1)
    made = await turn.board.create()

    await turn.session.through(board).cancel()

    assert (await board.task(made)).waitReason == "BUDGET_SPENT"


async def test_a_turn_that_is_taken_back_before_its_prompt_leaves_room_for_another(board, scripted, working):
    turn = await working.begin(maxTurns=2)
    scripted.may_start.clear()
    first, second = await turn.board.create(2)
    assert second.waitReason == "BUDGET_SPENT"

    await turn.board.archive(first)

    assert (await board.task(second)).waitReason is None


async def test_the_servers_own_turns_count_too(board, working):
    turn = await working.begin(
        work("A", requiresSignal=True, failureStep="B"), work("B", on_complete=[move_to("A")]), maxTurns=3
    )
    turn.finish()
    for _ in range(2):
        (await working.next_turn()).finish()

    assert (await waiting_for(board, turn.task, "BUDGET_SPENT")).launch["state"] == "READY"


@pytest.mark.parametrize(
    ("field", "report", "words"),
    [("maxTokensPerTask", report_tokens, "10 tokens"), ("maxCostPerTask", report_cost, "cost budget of 10")],
)
async def test_tokens_and_cost_are_not_refilled_but_can_be_raised(board, working, field, report, words):
    turn = await working.begin(**{field: 10})
    session = await Session.of(board, turn.task)
    report(turn, 12)
    assert (await ended(board, turn.task, turn)).waitReason is None

    await session.enqueue("More")

    assert words in (await board.start(turn.task)).waitMessage
    assert "Raise the budget" in await page_of(board, f"/workspaces/{board.id}/needs-you")
    assert "Raise the budget" in await page_of(board, f"/tasks/{turn.task}")
    with refused("SESSION_NOT_PROMPTABLE"):
        await session.send_now()
    await session.change("messageQueueClear")
    assert (await board.task(turn.task)).waitReason is None
    await session.enqueue("More")
    await update_profile(board, working.default, **{field: 20})
    assert (await working.next_turn()).prompt == "More"


async def test_a_task_shows_what_it_has_spent_and_what_is_used_of_its_shared_budget(board, working):
    turn = await working.begin()
    made = await turn.board.create()
    for each in (turn, await working.next_turn()):
        report_tokens(each, 700)
        report_cost(each, 0.25)
        await ended(board, each.task, each)

    found = await spending_of(board, made)

    assert found["spent"] == {"turns": 1, "inputTokens": 700, "costs": [{"amount": 0.25, "currency": "USD"}]}
    assert found["budgetUsed"] == {"turns": 2, "tokens": 1400, "cost": 0.5}
    page = await page_of(board, f"/tasks/{made}?view=details")
    assert "$0.25" in page and "Tokens: 1,400" in page


async def test_a_cost_too_large_to_add_up_spends_the_budget_and_breaks_nothing(board, working):
    turn = await working.begin(maxCostPerTask=1)
    await turn.board.create()
    for each in (turn, await working.next_turn()):
        report_cost(each, 1e308)
        await ended(board, each.task, each)

    assert (await board.start(turn.task)).waitReason == "BUDGET_SPENT"
    assert (await spending_of(board, turn.task))["budgetUsed"]["cost"] > 1


@pytest.mark.parametrize("way", ["midnight", "resume", "raise"])
async def test_a_daily_budget_pauses_its_profile_until_the_next_day(board, working, monkeypatch, way):
    today = wall_clock() // DAY + 1
    monkeypatch.setattr(profiles, "wall_clock", lambda: today * DAY)
    turn = await working.begin(maxTokensPerDay=10)
    report_tokens(turn, 10)
    await ended(board, turn.task, turn)

    waiter = await board.create()

    assert waiter.waitReason == "PROFILE_PAUSED" and "budget for the day" in waiter.waitMessage
    installation = board.client.installation
    (timer,) = await installation.database.read(fetch_where, Job, "subject_id", [str(working.default)])
    assert timer.due_at == (today + 1) * DAY
    if way == "midnight":
        today += 1
        await installation.writer.run(SERVER, ClaimJob(timer.id, timer.due_at, 1))
    elif way == "resume":
        await board.client.mutate("agentProfileResume", id=working.default)
    else:
        await update_profile(board, working.default, maxTokensPerDay=11)
    assert (await working.next_turn()).task == waiter


async def test_a_budget_that_could_not_apply_is_refused(board):
    for preset in ("codex", "gemini"):
        for field in ("maxCostPerTask", "maxCostPerDay"):
            with refused("INVALID", f"input.{field}") as refusal:
                await board.profile(preset=preset, **{field: 5})
            assert "budget of tokens" in refusal.value.message
    profile = await board.profile(preset="claude-code", maxCostPerTask=5)
    for change in ({"preset": "codex"}, {"maxTurns": 0}, {"maxTokensPerDay": 0}, {"maxCostPerDay": -1}):
        with refused("INVALID"):
            await update_profile(board, profile, **change)


@pytest.mark.parametrize(
    ("field", "words"), [("maxCostPerDay", "of tokens"), ("maxTokensPerTask", "no tokens")]
)
async def test_an_agent_that_reports_nothing_to_count_pauses_its_profile_at_its_first_turn(
    board, working, field, words
):
    turn = await working.begin(**{field: 5})
    await ended(board, turn.task, turn)

    waiter = await board.create()

    assert waiter.waitReason == "PROFILE_PAUSED"
    assert words in await page_of(board, f"/workspaces/{board.id}/needs-you")
    await update_profile(board, working.default, **{field: None})
    assert (await working.next_turn()).task == waiter


class TestATurnThatNeverEnds:
    @pytest.fixture
    def longest_turn(self):
        return QUICK.longest_turn

    @pytest.fixture
    async def client(self, servers, longest_turn):
        return await servers.start(timing=replace(QUICK, usage_report=0, longest_turn=longest_turn))

    @pytest.mark.parametrize(
        ("field", "report", "reason"),
        [
            ("maxTokensPerTask", report_tokens, "BUDGET_SPENT"),
            ("maxCostPerTask", report_cost, "BUDGET_SPENT"),
            ("maxTokensPerDay", report_tokens, "PROFILE_PAUSED"),
        ],
    )
    async def test_it_is_stopped_at_its_budget_and_taken_up_later(
        self, board, working, field, report, reason
    ):
        turn = await working.begin(work(cancelCompletesTurn=True), "Done", **{field: 10})

        report(turn, 12)

        task = await waiting_for(board, turn.task, reason)
        used = (await spending_of(board, task))["budgetUsed"]
        assert task.workflowStepId == working.steps[0] and used["tokens"] + used["cost"] == 12
        assert await turn_states(await Session.of(board, task)) == ["INTERRUPTED"]
        await update_profile(board, working.default, **{field: None})
        again = await working.next_turn()
        assert again.prompt == AFTER_A_SPENT_BUDGET
        again.finish()
        await arrived(board, task, working.steps[1])

    @pytest.mark.parametrize("loss", ["lease", "archive"])
    async def test_what_it_had_cost_when_it_was_lost_is_counted_once(self, board, scripted, working, loss):
        await board.profile([*scripted.command, "--resumes"], maxCostPerTask=10)
        await board.steps(ONE_AT_A_TIME)
        await board.create()
        turn = await working.next_turn()
        report_cost(turn, 4)
        async with asyncio.timeout(30):
            while not (await spending_of(board, turn.task))["budgetUsed"]["cost"]:
                pass
        if loss == "lease":
            installation = board.client.installation
            (session,) = await installation.database.read(fetch_where, SessionRow, "task_id", [turn.task])
            await installation.writer.run(SERVER, ReleaseSession(session.id, session.fence))
        else:
            await board.archive(turn.task)
            await board.unarchive(turn.task)

        again = await working.next_turn()
        report_cost(again, 5)
        await ended(board, turn.task, again)

        found = await spending_of(board, turn.task)
        assert again.resumed and found["budgetUsed"]["cost"] == found["spent"]["costs"][0]["amount"] == 5
        flow = await board.client.query(COST_OF_THE_WORKFLOW, id=board.workflow_id)
        assert flow["workflow"]["flow"]["spending"] == [{"cost": 5}]

    async def test_one_that_had_just_finished_is_not_taken_up_again(self, board, working):
        turn = await working.begin(work(), "Done", maxTokensPerTask=10)
        installation = board.client.installation
        (session,) = await installation.database.read(fetch_where, SessionRow, "task_id", [turn.task])
        report = (session.id, session.fence, session.turn_id)

        await asyncio.gather(
            installation.writer.run(SERVER, RecordUsage(*report, Usage(12))),
            installation.writer.run(SERVER, EndTurn(*report, Outcome(usage=Usage(12)))),
        )

        assert (await board.task(turn.task)).workflowStepId == working.steps[1]
        assert (await spending_of(board, turn.task))["budgetUsed"]["tokens"] == 12

    @pytest.mark.slow
    @pytest.mark.parametrize("longest_turn", [2])
    async def test_a_persons_answer_begins_its_time_again(self, board, working):
        asking = await working.begin(otherTools="ASK")
        session = await Session.of(board, asking.task)
        asking.tell(ask={"kind": "execute"})
        # It began later, so it has worked for less long.
        await board.create()
        busy = await working.next_turn()
        async with asyncio.timeout(30):
            while not busy.cancelled.is_set():
                await busy.answer_to(ask={"kind": "other"})

        await session.answer(True)
        await asking.next_answer()
        await say_and_store(session, asking, "Going on")

        await ended(board, asking.task, asking)
        assert await turn_states(session) == ["DONE"]

    @pytest.mark.parametrize("longest_turn", [0])
    async def test_it_is_stopped_when_it_has_worked_too_long(self, board, working):
        await working.profile()
        await board.steps(ONE_AT_A_TIME)
        task = await board.create()
        (await working.scripted.next_turn()).say("Still at it")

        assert "too long" in (await waiting_for(board, task, "BUDGET_SPENT")).waitMessage
        await board.start(task)
        assert (await working.scripted.next_turn()).prompt == AFTER_A_SPENT_BUDGET
