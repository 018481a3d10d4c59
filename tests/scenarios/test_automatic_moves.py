"""A workflow moves tasks by itself: its actions, gates and guards."""

import asyncio

import pytest

from support.actions import note
from support.board import Board, refused, step
from support.moves import (
    NEXT,
    arrived,
    as_the_agent,
    ended,
    let_agents_change_the_board,
    move_to,
    waiting_for,
    work,
)
from support.queues import Session


@pytest.mark.parametrize("feeder", [None, "Backlog"])
async def test_an_automatic_move_into_a_full_step_queues_there_and_enters_at_admission(
    agents, board, notes, feeder
):
    _, improve, test, done = await board.steps(
        "Backlog",
        work("Improve", on_exit=[note("left Improve")]),
        step("Test", limit=1, pull_from=feeder, on_enter=[note("entered Test"), "ENABLE_PLAN_MODE"]),
        step("Done", on_enter=[note("entered Done")]),
    )
    occupant = await board.create(into=test)
    await notes.up_to("entered Test")
    task = await board.create(into=improve)

    queued = await ended(board, task, await agents.next_turn())

    assert (queued.workflowStepId, queued.queuedForStepId, queued.wipAdmitted) == (test, test, False)
    assert (queued.waitReason, queued.planMode) == ("STEP_FULL", False)
    assert await notes.up_to("left Improve") == ["entered Test", "left Improve"]

    await board.archive(occupant)
    assert (await board.task(task)).planMode
    await board.move(task, to=done)
    assert await notes.up_to("entered Done") == [
        "entered Test",
        "left Improve",
        "entered Test",
        "entered Done",
    ]


async def test_a_full_steps_agent_and_completion_wait_for_admission(agents, board):
    _, last = await board.steps(work(), step("Last", limit=1, auto_start=True, completesTask=True))
    occupant = await board.create(into=last)
    await agents.next_turn()
    task = await board.create()

    queued = await ended(board, task, await agents.next_turn())
    assert (queued.queuedForStepId, queued.launch, queued.completedAt) == (last, None, None)
    await board.archive(occupant)

    assert (await agents.next_turn()).prompt == task.title
    assert (await board.task(task)).completedAt


async def test_a_task_that_only_queued_in_a_step_runs_neither_its_entry_nor_its_exit_actions(board, notes):
    _, full, done = await board.steps(
        "Backlog",
        step("Full", limit=1, pull_from="Backlog", on_enter=[note("in")], on_exit=[note("out")]),
        step("Done", on_enter=[note("done")]),
    )
    await board.create(into=full)
    await notes.up_to("in")

    await board.move(await board.move(await board.create(), to=full), to=done)

    assert await notes.up_to("done") == ["in", "done"]


async def test_an_automatic_move_frees_its_slot_and_goes_behind_those_that_wait(agents, board):
    first_step, second_step = await board.steps(work(limit=1), step("Test", limit=1))
    _, waiter = await board.create(2, into=second_step)
    task, follower = await board.create(2)
    cursor = await board.cursor()

    (await agents.next_turn()).finish()

    assert (await agents.next_turn()).prompt == follower.title
    assert await board.queued_for(second_step) == [waiter, task]
    moves = [each for each in await board.events_since(cursor) if each["kind"] == "TASK_MOVED"]
    assert [(each["cause"], each["fromStepId"]) for each in moves] == [("WORKFLOW", first_step)]


async def test_a_step_that_requires_approval_keeps_its_task_until_a_person_approves(agents, board):
    gated, test = await board.steps(work(requiresApproval=True), step("Test", limit=1))
    await board.create(into=test)
    task = await board.create()

    waiting = await ended(board, task, await agents.next_turn())
    assert (waiting.workflowStepId, waiting.pendingStepId) == (gated, test)
    assert waiting.waitReason == "NEEDS_APPROVAL"
    assert await board.tasks(needsApproval=True) == [task]

    approved = await board.approve(task)
    assert (approved.queuedForStepId, approved.pendingStepId, approved.waitReason) == (
        test,
        None,
        "STEP_FULL",
    )


async def test_more_work_takes_back_a_move_that_awaited_approval(agents, board):
    gated, done = await board.steps(work(requiresApproval=True), "Done")
    task = await board.create()
    await ended(board, task, await agents.next_turn())

    await (await Session.of(board, task)).enqueue("One more thing")
    turn = await agents.next_turn()
    assert (await board.approve(task)).pendingStepId is None

    again = await ended(board, task, turn)
    assert (again.workflowStepId, again.pendingStepId, again.waitReason) == (gated, done, "NEEDS_APPROVAL")


async def test_a_persons_move_needs_no_approval(board):
    _, done = await board.steps(step("Gated", requiresApproval=True), "Done")

    assert (await board.move(await board.create(), to=done)).workflowStepId == done


async def test_moves_lead_back_to_a_named_step_and_nowhere_past_the_end(agents, board):
    *_, last = await board.steps(
        work("First", on_complete=[move_to("Third")], prompt="First"),
        work("Second", on_complete=[move_to("last")], prompt="Second"),
        work("Third", on_complete=["MOVE_TO_PREVIOUS"], prompt="Third"),
        work("Last", prompt="Last"),
    )
    task = await board.create()

    for _ in range(4):
        now = await ended(board, task, await agents.next_turn())

    assert [prompt.split()[0] for prompt in agents.prompts] == ["First", "Third", "Second", "Last"]
    assert (now.workflowStepId, now.pendingStepId, len(now.sessions)) == (last, None, 1)


async def test_completion_is_a_steps_setting_and_not_its_name(board):
    done, shipped = await board.steps("Done", step("Shipped", completesTask=True))
    task = await board.create()

    assert task.completedAt is None
    assert (await board.move(task, to=shipped)).completedAt
    assert (await board.move(task, to=done)).completedAt is None


async def test_a_message_that_moves_its_task_at_turn_start_is_the_new_steps_only_prompt(agents, board):
    _, review = await board.steps(work(), step("Review", on_start=["MOVE_TO_PREVIOUS"]))
    task = await board.create()
    await ended(board, task, await agents.next_turn())

    await (await Session.of(board, task)).enqueue("Rename it")
    turn = await agents.next_turn()

    assert (await board.task(task)).workflowStepId != review
    back = await ended(board, task, turn)
    assert (back.workflowStepId, back.launch, agents.prompts) == (review, None, [task.title, "Rename it"])


@pytest.mark.parametrize("waits_for", ["STEP_FULL", "PROFILE_FULL"])
async def test_a_step_starts_its_agent_after_all_if_the_message_that_brought_the_task_is_removed(
    agents, board, waits_for
):
    capped = await board.profile(agents.command, maxConcurrentSessions=1)
    _, _, rework = await board.steps(
        work(),
        step("Review", on_start=[NEXT]),
        step("Rework", limit=int(waits_for == "STEP_FULL"), auto_start=True, agentProfileId=capped),
    )
    task = await board.create()
    await ended(board, task, await agents.next_turn())
    occupant = await board.create(into=rework)
    await agents.next_turn()
    await (await Session.of(board, task)).enqueue("Never mind")
    assert (await board.task(task)).waitReason == waits_for

    await (await Session.of(board, task)).change("messageQueueClear")
    await board.archive(occupant)

    assert (await board.task(task)).sessions[-1]["state"] in ("STARTING", "RUNNING")
    assert (await agents.next_turn()).prompt == task.title


async def test_a_turn_start_move_into_a_full_step_keeps_the_launch_until_admission(agents, board):
    _, doing = await board.steps(step("To do", on_start=[NEXT]), step("Doing", limit=1))
    occupant, task = await board.create(into=doing), await board.create()

    queued = await board.start(task, {"prompt": "Go"})
    assert (queued.queuedForStepId, queued.launch["state"], queued.sessions) == (doing, "DEFERRED", [])
    await board.archive(occupant)

    assert (await agents.next_turn()).prompt == "Go"


async def test_turn_start_actions_run_for_each_turn_and_turn_complete_ones_when_no_message_waits(
    agents, board, notes
):
    await board.steps(work(on_start=[note("start")], on_complete=[note("complete")]))
    task = await board.create()
    first = await agents.next_turn()
    await (await Session.of(board, task)).enqueue("And this")

    first.finish()
    (await agents.next_turn()).finish()

    assert await notes.up_to("complete") == ["start", "start", "complete"]


async def test_removing_the_waiting_messages_completes_the_turn(agents, board):
    working, done = await board.steps(work(), "Done")
    task = await board.create()
    turn, session = await agents.next_turn(), await Session.of(board, task)
    await session.set_auto_run(False)
    await session.enqueue("Later")
    assert (await ended(board, task, turn)).workflowStepId == working

    await session.change("messageQueueClear")

    assert (await board.task(task)).workflowStepId == done


@pytest.mark.parametrize("reason", ["refusal", "max_tokens"])
async def test_a_turn_that_ends_badly_moves_nothing(agents, board, reason):
    working, _ = await board.steps(work(), "Done")
    task = await board.create()

    now = await ended(board, task, await agents.next_turn(), reason)

    assert (now.workflowStepId, now.pendingStepId, now.waitReason) == (working, None, "TURN_FAILED")


async def test_a_persons_move_applies_at_once_and_the_turn_it_overtakes_fires_nothing(agents, board, notes):
    await let_agents_change_the_board(board)
    _, _, aside, end = await board.steps(
        work(on_complete=[note("Work complete"), NEXT], on_exit=[note("left Work")]),
        "Next",
        step("Aside", on_complete=[note("Aside complete"), NEXT]),
        step("End", on_enter=[note("end")]),
    )
    task = await board.create()
    turn = await agents.next_turn()

    assert (await board.move(task, to=aside)).workflowStepId == aside
    with refused("STALE"):
        await as_the_agent(board, turn).move(task, to=end)

    assert (await ended(board, task, turn)).workflowStepId == aside
    assert not turn.cancelled.is_set()
    await board.move(task, to=end)
    assert await notes.up_to("end") == ["left Work", "end"]


async def test_the_new_steps_agent_waits_for_the_turn_that_was_overtaken(agents, board):
    _, review = await board.steps(work(), step("Review", auto_start=True, prompt="Review: {{task_prompt}}"))
    task = await board.create()
    first = await agents.next_turn()

    assert (await board.move(task, to=review)).launch["state"] == "READY"
    first.finish()

    second = await agents.next_turn()
    assert (second.prompt, second.pid) == (f"Review: {task.title}", first.pid)


async def test_an_agents_own_move_applies_when_its_turn_ends_in_place_of_the_steps(agents, board):
    await let_agents_change_the_board(board)
    working, _, aside = await board.steps(work(), "Next", "Aside")
    task = await board.create()
    turn, cursor = await agents.next_turn(), await board.cursor()

    recorded = await as_the_agent(board, turn).move(task, to=aside)
    assert (recorded.workflowStepId, recorded.pendingStepId) == (working, aside)

    assert (await ended(board, task, turn)).workflowStepId == aside
    events = await board.events_since(cursor)
    assert [each["cause"] for each in events if each["kind"] == "TASK_MOVED"] == ["AGENT"]


async def test_an_agent_cannot_move_its_task_past_an_approval(agents, board):
    await let_agents_change_the_board(board)
    gated, done = await board.steps(step("Gated", auto_start=True, requiresApproval=True), "Done")
    task = await board.create()
    turn = await agents.next_turn()
    await as_the_agent(board, turn).move(task, to=done)

    waiting = await ended(board, task, turn)

    assert (waiting.workflowStepId, waiting.waitReason) == (gated, "NEEDS_APPROVAL")
    assert (await board.approve(task)).workflowStepId == done


@pytest.mark.parametrize("removal", [Board.archive, Board.delete])
async def test_archive_and_delete_end_the_process_and_free_the_slot(agents, board, removal):
    await board.steps(work(limit=1), "Done")
    task, follower = await board.create(2)
    turn = await agents.next_turn()

    await removal(board, task)

    await turn.process_ended()
    assert (await agents.next_turn()).prompt == follower.title


async def test_a_turn_that_says_nothing_leaves_the_result_as_it_was(agents, board):
    await board.steps(work(requiresSignal=True), "Done")
    task = await board.create()
    first = await agents.next_turn()
    first.say("I renamed it.")
    first.finish()
    reminder = await agents.next_turn()
    await as_the_agent(board, reminder).client.mutate("taskSignal", id=task)

    assert (await ended(board, task, reminder)).result == "I renamed it."


@pytest.mark.parametrize("backlog", [[], ["Later"]])
@pytest.mark.parametrize("counts", [True, False])
async def test_cancel_completes_the_turn_only_where_the_step_says_so(agents, board, counts, backlog):
    working, done = await board.steps(work(cancelCompletesTurn=counts), "Done")
    task = await board.create()
    await agents.next_turn()
    session = await Session.of(board, task)
    for text in backlog:
        await session.enqueue(text)

    await session.cancel()
    await session.until_state("IDLE")

    assert (await board.task(task)).workflowStepId == (done if counts else working)
    assert await session.waiting() == backlog


@pytest.mark.parametrize("fault", ["launch", "turn", "crash", "signal", "action"])
async def test_a_task_that_fails_goes_to_the_failure_step_and_frees_its_slot(agents, board, notes, fault):
    broken = await board.profile(["no-such-agent"])
    working, _, failed = await board.steps(
        step(
            "Work",
            limit=1,
            on_complete=[note("push"), NEXT],
            requiresSignal=fault == "signal",
            requiresApproval=True,
            failureStep="Failed",
        ),
        "Done",
        "Failed",
    )
    notes.failures["push"] = 3
    task = await board.create(launch={"agentProfileId": broken if fault == "launch" else None})
    follower = await board.create()

    for _ in range({"launch": 0, "signal": 2}.get(fault, 1)):
        turn = await agents.next_turn()
        turn.tell(exit=7) if fault == "crash" else turn.finish("refusal" if fault == "turn" else "end_turn")

    now = await arrived(board, task, failed)
    told = {"launch": "no-such-agent", "turn": "refus", "crash": "7", "signal": "signal", "action": "push"}
    assert told[fault] in now.error
    assert await board.admitted(working) == [follower]


async def test_the_loop_guard_stops_the_twenty_sixth_move_until_a_person_acts(agents, board):
    ping, pong = await board.steps(work("Ping"), work("Pong", on_complete=["MOVE_TO_PREVIOUS"]))
    task = await board.create()

    for _ in range(26):
        (await agents.next_turn()).finish()
    stopped = await waiting_for(board, task, "LOOP_GUARD")
    assert (stopped.workflowStepId, stopped.pendingStepId, len(agents.turns)) == (pong, ping, 26)

    assert (await board.approve(task)).workflowStepId == ping
    (await agents.next_turn()).finish()
    await arrived(board, task, pong)


async def test_a_turn_starts_once_however_its_steps_would_pass_it_back_and_forth(agents, board):
    _, pong = await board.steps(step("Ping", on_start=[NEXT]), step("Pong", on_start=["MOVE_TO_PREVIOUS"]))
    task = await board.create(launch={})

    await agents.next_turn()

    assert (await board.task(task)).workflowStepId == pong


async def test_a_pull_between_two_steps_that_undo_each_other_ends_at_the_loop_guard(scripted, board):
    await board.profile(scripted.command, maxTurns=100)
    await board.steps(
        work("Fix", on_complete=[]), work("Check", limit=1, pull_from="Fix", on_complete=["MOVE_TO_PREVIOUS"])
    )
    task = await board.create()

    async def finish_every_turn():
        while True:
            (await scripted.next_turn()).finish()

    finishing = asyncio.create_task(finish_every_turn())
    await waiting_for(board, task, "LOOP_GUARD")
    finishing.cancel()

    assert len(scripted.turns) <= 2 * 26


async def test_only_the_workflow_ends_plan_mode_and_nobody_is_asked(agents, board):
    await board.steps(work("Plan", on_enter=["ENABLE_PLAN_MODE"]), work("Implement"))
    task = await board.create()
    leave_plan_mode = {"kind": "switch_mode", "title": "Ready to code?"}

    planning = await agents.next_turn()
    assert (await planning.answer_to(ask=leave_plan_mode))["optionId"] == "reject_once"
    planning.finish()

    implementing = await agents.next_turn()
    assert (planning.mode, implementing.mode, implementing.pid) == ("plan", "default", planning.pid)
    assert (await implementing.answer_to(ask=leave_plan_mode))["optionId"] == "allow_once"
    assert not (await board.task(task)).planMode


async def test_after_a_context_reset_the_agent_knows_only_the_task_and_the_last_result(scripted, board):
    await board.profile([*scripted.command, "--resumes"])
    await board.steps(work(prompt="Build it."), work("Review", on_enter=["RESET_AGENT_CONTEXT"]))
    task = await board.create()
    building = await scripted.next_turn()
    building.say("It is built.")
    building.finish()

    reviewing = await scripted.next_turn()

    assert reviewing.session != building.session and reviewing.resumed is None
    assert "It is built." in reviewing.prompt and task.title in reviewing.prompt
    assert "Build it." not in reviewing.prompt
    assert len((await board.task(task)).sessions) == 1


async def test_a_steps_last_message_is_the_result_that_the_next_profile_is_given(agents, board):
    reviewer = await board.profile([*agents.command, "reviewer"])
    await board.steps(work(), work("Review", agentProfileId=reviewer))
    task = await board.create()
    building = await agents.next_turn()
    building.say("Let me look.")
    building.tell(update={"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Edit"})
    building.say("It is ")
    building.say("built.")
    building.finish()

    reviewing = await agents.next_turn()

    assert (await board.task(task)).result == "It is built."
    assert reviewing.arguments == ["reviewer"]
    assert "It is built." in reviewing.prompt and "Let me look." not in reviewing.prompt
    await building.process_ended()
