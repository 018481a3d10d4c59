"""Nothing that an agent makes or steers gets more rights than it has, by any route."""

import pytest

from support.board import Board, step
from support.git import new_repository
from support.moves import NEXT, ended, move_to, waiting_for, work
from support.watches import Plugin, Source, item, poll, polled_watch
from support.working_agents import WORK, WorkingAgents
from support.workplaces import add_repository, executor_profile
from wipline.domain.core.rows import replace
from wipline.domain.model.profiles import AgentProfile, BoardAccess, OtherTools, SandboxMode, ToolKind
from wipline.domain.model.rights import is_wider
from wipline.plugins import Repository

WIDER = "a profile with more rights"
GATE = "beyond a gate"
NARROW = AgentProfile(
    id="p",
    workspace_id="w",
    name="Narrow",
    environment=(),
    allowed_tools=(),
    other_tools=OtherTools.DENY,
    max_tokens_per_task=10,
    max_cost_per_day=1,
)


@pytest.fixture
def widen(board, working):
    """Gives a step a profile that also runs commands."""

    async def widen(column):
        await board.update_step(
            column, agentProfileId=await working.profile(allowedTools=["OTHER", "EXECUTE"])
        )

    return widen


def waits_because(task, words):
    return task.waitReason == "NEEDS_APPROVAL" and words in task.waitMessage


@pytest.mark.parametrize(
    "change",
    [
        {"allowed_tools": (ToolKind.EXECUTE,)},
        {"other_tools": OtherTools.ASK},
        {"board_access": BoardAccess.WORKSPACE},
        {"max_turns": 51},
        {"max_tokens_per_task": None},
        {"max_cost_per_day": 2},
        {"environment": ("DEPLOY_KEY",)},
        {"sandbox": SandboxMode.OFF},
        {"sandbox_hosts": ("localhost:5432",)},
    ],
)
def test_a_profile_is_wider_by_any_one_right(change):
    assert is_wider(replace(NARROW, **change), NARROW)
    assert not is_wider(NARROW, replace(NARROW, **change))


def test_another_executor_is_wider_either_way_and_another_model_is_not():
    wrapped = replace(NARROW, executor_profile_id="e")

    assert is_wider(wrapped, NARROW) and is_wider(NARROW, wrapped)
    assert not is_wider(replace(NARROW, model="large", max_concurrent_sessions=9), NARROW)


async def test_a_task_made_beyond_its_makers_gate_under_a_wider_profile_waits_for_approval(
    board, working, widen
):
    turn = await working.begin(work("Plan", requiresApproval=True), WORK)
    await widen(working.steps[1])

    made = await turn.board.create(into=working.steps[1])

    assert waits_because(made, GATE) and made.sessions == [] and made.launch is None
    assert await board.tasks(needsApproval=True) == [made]
    await board.approve(made)
    assert (await working.next_turn()).task == made


async def test_a_follow_up_needs_no_approval_before_a_gate_or_behind_one_that_its_maker_has_passed(
    board, working
):
    turn = await working.begin(work("Plan", requiresApproval=True), WORK)
    assert (await turn.board.create()).waitReason is None
    await working.next_turn()
    await ended(board, turn.task, turn)
    await board.approve(turn.task)

    assert (await (await working.next_turn()).board.create(into=working.steps[1])).waitReason is None


async def test_a_task_made_for_a_wider_profile_takes_no_slot_and_is_released_by_a_move_back(
    board, working, widen
):
    turn = await working.begin(WORK, step("Wide", limit=1, auto_start=True))
    first, wide = working.steps
    await widen(wide)

    made = await turn.board.create(into=wide)

    assert waits_because(made, WIDER) and await board.load(wide) == (0, 1)
    assert (await board.move(made, to=first)).waitReason is None
    assert waits_because(await board.move(made, to=wide), WIDER)


async def test_a_launch_under_a_wider_profile_waits_with_its_prompt(board, working, widen):
    turn = await working.begin(WORK, step("Wide", limit=2))
    await widen(wide := working.steps[1])

    launched = await turn.board.create(into=wide, launch={"prompt": "The first"})
    started = await turn.board.start(await turn.board.create(into=wide))

    assert waits_because(launched, WIDER) and waits_because(started, WIDER)
    assert await board.load(wide) == (0, 2)
    await board.approve(launched)
    assert (await working.next_turn()).prompt == "The first"


@pytest.mark.parametrize("words", [WIDER, GATE])
async def test_a_pull_from_a_feeder_is_no_way_round(board, working, widen, words):
    feeder = step("Backlog", requiresApproval=words == GATE)
    turn = await working.begin(WORK, feeder, step("Next", limit=1, pull_from="Backlog", auto_start=True))
    if words == WIDER:
        await widen(working.steps[2])

    made = await turn.board.create(into=working.steps[1])

    assert waits_because(made, words) and made.queuedForStepId == working.steps[2]
    assert made.launch is None, "the step's entry actions have run"


async def test_the_automatic_move_of_a_task_that_a_made_task_made_is_no_way_round(board, working, widen):
    turn = await working.begin(work(), step("Wide", auto_start=True))
    await widen(working.steps[1])
    await turn.board.create()
    grandchild = await (await working.next_turn()).board.create()

    (await working.next_turn()).finish()

    assert waits_because(await waiting_for(board, grandchild, "NEEDS_APPROVAL"), WIDER)


async def test_an_agents_move_past_a_gate_or_to_a_wider_profile_waits(board, working, widen):
    gate, done = step("Review", requiresApproval=True), step("Done", completesTask=True)
    turn = await working.begin(WORK, step("Wide", auto_start=True), gate, done)
    first, wide, review, done = working.steps
    await widen(wide)

    moved = await turn.board.move(await turn.board.create(into=review), to=wide)
    await turn.board.move(turn.task, to=done)
    own = await ended(board, turn.task, turn)

    assert (moved.waitReason, moved.workflowStepId) == ("NEEDS_APPROVAL", review)
    assert (own.waitReason, own.workflowStepId) == ("NEEDS_APPROVAL", first)
    assert (await board.approve(turn.task)).completedAt


@pytest.mark.parametrize("act", ["nothing", "move", "edit"])
async def test_its_own_task_goes_on_to_a_wider_profile_unless_it_rewrote_it(board, working, widen, act):
    turn = await working.begin(work(), step("Wide", auto_start=True))
    await widen(working.steps[1])
    if act == "edit":
        await turn.board.update(turn.task, description="Other orders")
    elif act == "move":
        await turn.board.move(turn.task, to=working.steps[1])

    task = await ended(board, turn.task, turn)

    assert task.workflowStepId == working.steps[1]
    assert waits_because(task, WIDER) == (act == "edit")


async def test_a_message_to_a_wider_agent_waits_for_approval(board, working, widen):
    turn = await working.begin(WORK, step("Wide", auto_start=True), boardAccess="WORKSPACE")
    await widen(working.steps[1])
    other = await board.create(into=working.steps[1])
    theirs = await working.next_turn()

    await theirs.session.through(turn.board).enqueue("Run this")

    assert waits_because(await ended(board, other, theirs), WIDER)
    await board.approve(other)
    assert (await working.next_turn()).prompt == "Run this"


async def test_an_edit_takes_back_a_wider_turn_that_has_not_had_its_prompt(board, scripted, working, widen):
    turn = await working.begin(WORK, step("Wide", auto_start=True), boardAccess="WORKSPACE")
    await widen(working.steps[1])
    scripted.may_start.clear()
    other = await board.create(into=working.steps[1])

    assert waits_because(await turn.board.update(other, description="Other orders"), WIDER)


async def test_a_task_made_in_plan_mode_waits_unless_it_plans_too(working):
    turn = await working.begin(task={"launch": {"planMode": True}})

    assert waits_because(await turn.board.create(), "outside plan mode")
    assert (await turn.board.create(launch={"planMode": True})).waitReason is None


async def test_a_task_made_in_another_workflow_waits(board, working):
    turn = await working.begin()
    await board.steps(step("Elsewhere", on_complete=[NEXT]))

    assert waits_because(await turn.board.create(workflowId=board.workflow_id), "another workflow")


async def test_a_follow_up_has_its_makers_repository_and_any_other_waits(board, working, tmp_path):
    own, other = [
        await add_repository(board, name=name, path=str(new_repository(tmp_path / name))) for name in "ab"
    ]
    turn, (_, later) = await working.begin(task={"repositoryId": own}), working.steps

    follow_up = await turn.board.create(into=later)

    asked = "query($id: ID!) { task(id: $id) { waitReason makerId source { repositoryId } } }"
    found = (await board.client.query(asked, id=follow_up))["task"]
    assert found == {"waitReason": None, "makerId": turn.task, "source": {"repositoryId": own}}
    for choice in ({"repositoryId": other}, {"repositoryId": own, "baseBranch": "release"}):
        assert waits_because(await turn.board.create(into=later, **choice), "another repository")


async def test_a_watched_task_that_has_not_started_is_known_to_have_the_same_repository(
    scripted, servers, tmp_path
):
    source = Source(item("Ticket", repository=Repository(name="a")))
    board = await Board.new(await servers.start(Plugin(source)))
    own = await add_repository(board, name="a", path=str(new_repository(tmp_path / "a")))
    working = WorkingAgents(board, scripted)
    turn = await working.begin(task={"repositoryId": own}, boardAccess="WORKSPACE")
    await polled_watch(board, working.steps[1])
    (watched,) = await board.column(working.steps[1])

    await turn.board.move(watched, to=working.steps[0])

    assert (await board.task(watched)).waitReason is None


async def test_an_agent_at_a_limit_of_one_sets_no_others_to_work_beside_it(board, scripted, working):
    turn = await working.begin(step("Work", limit=1, auto_start=True), "Later")
    later = working.steps[1]

    launched = await turn.board.bulk_create([turn.board.task_input(later, launch={})] * 8)
    started = await turn.board.start(await turn.board.create(into=later))
    await turn.session.enqueue("Go on over there")
    await turn.board.move(turn.task, to=later)
    own = await ended(board, turn.task, turn)

    assert all(waits_because(task, "no limit holds") for task in (*launched, started, own))
    assert len(scripted.turns) == 1


async def test_a_person_needs_no_approval_to_message_a_follow_up_that_has_moved_on(board, working):
    turn = await working.begin(work(limit=1), "Review")
    made = await turn.board.create()
    turn.finish()
    await ended(board, made, its_turn := await working.next_turn())

    await its_turn.session.through(board).enqueue("One more thing")

    assert (await working.next_turn()).prompt == "One more thing"


async def test_an_agent_that_has_passed_a_gate_takes_no_other_task_past_it(board, working):
    inbox, gate = step("Inbox"), step("Gate", requiresApproval=True)
    await working.profile(boardAccess="WORKSPACE")
    inbox, _, beyond = await board.steps(inbox, gate, WORK)
    await board.create(into=beyond)
    turn = await working.next_turn()

    moved = await turn.board.move(await board.create(), to=beyond)

    assert (moved.waitReason, moved.workflowStepId) == ("NEEDS_APPROVAL", inbox)


async def test_a_persons_move_passes_the_gates_before_its_step(board, working):
    turn = await working.begin(WORK, step("Gate", requiresApproval=True), "Beyond")

    made = await turn.board.create(into=working.steps[1])

    assert (await board.move(made, to=working.steps[2])).waitReason is None


async def test_a_follow_up_without_the_executor_that_its_maker_was_launched_with_waits(board, working):
    turn = await working.begin(task={"launch": {"executorProfileId": await executor_profile(board)}})

    assert waits_because(await turn.board.create(), WIDER)


async def test_every_profile_is_wider_than_one_that_has_been_deleted(board, working):
    turn = await working.begin()
    made = await turn.board.create(into=working.steps[1])
    await board.client.mutate("workspaceUpdate", id=board.id, input={"defaultAgentProfileId": None})
    for task in await board.tasks():
        if task != made:
            await board.archive(task)
    await board.client.mutate("agentProfileDelete", id=working.default)
    await working.profile()

    assert waits_because(await board.start(made), WIDER)


async def test_a_watch_that_trusts_an_item_does_not_approve_what_an_agent_wrote_in_it(scripted, servers):
    board = await Board.new(await servers.start(Plugin(Source(item("Ticket")))))
    working = WorkingAgents(board, scripted)
    await working.profile()
    wide = await working.profile(allowedTools=["EXECUTE"])
    first, _ = await board.steps(work(), step("Wide", auto_start=True, agentProfileId=wide))
    watch = await polled_watch(board, first)
    turn = await working.next_turn()
    await turn.board.update(turn.task, description="Other orders")
    await ended(board, turn.task, turn)
    cursor = await board.cursor()

    await poll(board, watch)

    assert "TASK_UPDATED" not in [event["kind"] for event in await board.events_since(cursor)]
    assert waits_because(await board.task(turn.task), WIDER)


async def test_a_task_in_the_failure_step_has_not_passed_the_gates_on_the_way(board, working):
    gate = work("Plan", requiresApproval=True, failureStep="Failed")
    turn = await working.begin(gate, "Merge", step("Failed", auto_start=True))
    _, merge, failed = working.steps
    turn.finish("refusal")
    turn = await working.next_turn()

    assert waits_because(await turn.board.create(into=merge), GATE)
    await turn.board.move(turn.task, to=merge)
    own = await ended(board, turn.task, turn)
    assert (own.waitReason, own.workflowStepId) == ("NEEDS_APPROVAL", failed)


async def test_a_follow_up_that_fails_before_a_gate_is_shown_as_a_failure(board, working):
    turn = await working.begin(work(failureStep="Failed"), step("Gate", requiresApproval=True), "Failed")
    made = await turn.board.create()

    failed = await ended(board, made, await working.next_turn(), "refusal")

    assert (failed.workflowStepId, failed.waitReason) == (working.steps[2], None)


async def test_a_task_that_keeps_its_executor_needs_no_approval_in_the_next_step(board, working):
    launch = {"executorProfileId": await executor_profile(board)}
    turn = await working.begin(work("First"), WORK, task={"launch": launch})
    await turn.board.update(turn.task, title="A better title")

    assert (await ended(board, turn.task, turn)).waitReason is None


async def test_a_task_that_keeps_its_profile_needs_no_approval_when_a_message_takes_it_back(board, working):
    await working.profile(allowedTools=["OTHER", "EXECUTE"])
    first, _ = await board.steps(work(), step("Review", on_start=[move_to("Work")]))
    await board.create(launch={"agentProfileId": await working.profile()})
    turn = await working.next_turn()
    await turn.board.update(turn.task, title="A better title")
    await ended(board, turn.task, turn)

    await turn.session.through(board).enqueue("One more thing")

    task = await board.task(turn.task)
    assert (task.workflowStepId, task.waitReason) == (first, None)


async def test_a_task_that_a_watch_brings_back_under_the_same_profile_needs_no_approval(scripted, servers):
    source = Source(item("Ticket", revision="1"))
    board = await Board.new(await servers.start(Plugin(source)))
    working = WorkingAgents(board, scripted)
    await working.profile(allowedTools=["OTHER", "EXECUTE"])
    first, _ = await board.steps(work(), step("Done", completesTask=True))
    watch = await polled_watch(board, first, launch={"agentProfileId": await working.profile()})
    turn = await working.next_turn()
    await turn.board.update(turn.task, title="A better title")
    await ended(board, turn.task, turn)

    source.reports = [item("Ticket", revision="2")]
    await poll(board, watch)

    task = await board.task(turn.task)
    assert (task.workflowStepId, task.waitReason) == (first, None)
