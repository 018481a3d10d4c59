"""What a profile promises, kept by each real agent. Only the model is a stand-in."""

import asyncio
import threading
import time
from dataclasses import replace
from datetime import datetime

import psutil
import pytest

from support.board import Board, refused, step
from support.git import executable, git
from support.queues import Session
from support.real_agents.boards import (
    NOTHING,
    also_unconfined,
    commit_files,
    completed,
    eventually,
    folder_of,
    profile_of,
    turn_ends,
    work_then_done,
)
from support.real_agents.model import INPUT_TOKENS, OUTPUT_TOKENS, error, held, say
from support.servers import QUICK
from support.sessions import let_leases_run_out
from support.workplaces import add_repository
from wipline.cli.commands.profiles import UNATTENDED
from wipline.mcp.http import McpOverHttp


@also_unconfined
async def test_it_asks_and_keeps_to_the_answer_whatever_its_own_settings_allow(agent, board, create_task):
    agent.allow_everything()
    await board.profile(preset=agent.preset)
    await board.steps(step("Work", auto_start=True))
    agent.model.script(agent.run("echo ran > ran.txt; echo 'the'output"), agent.write("no.txt", "No"))
    task = await create_task()
    session = await Session.of(board, task)

    question = (await session.until_state("NEEDS_ANSWER")).question
    folder = await folder_of(board, task)
    assert "echo ran > ran.txt" in question["text"]
    assert not (folder / "ran.txt").exists()
    assert "echo ran > ran.txt; echo 'the'output" in question["text"] + question["request"]
    await session.answer(True)
    request = (await session.until_state("NEEDS_ANSWER")).question["request"]
    assert "no.txt\n" in request and "\n+No" in request
    await session.answer(False)
    after_denial = await turn_ends(session, 1)

    assert (after_denial.state, after_denial.error) == ("IDLE", None)
    assert (folder / "ran.txt").read_text() == "ran\n"
    assert not (folder / "no.txt").exists()
    document = "query($id: ID!) { session(id: $id) { transcript { nodes { output } } } }"
    entries = (await board.client.query(document, id=session.id))["session"]["transcript"]["nodes"]
    assert "theoutput" in [(entry["output"] or "").strip() for entry in entries]

    agent.model.script(agent.write("yes.txt", "Yes\n"), say("Written."))
    await session.enqueue("Write another")
    await session.answer(True)
    assert (await turn_ends(session, 2)).turns[1]["state"] == "DONE"
    assert (folder / "yes.txt").read_text() == "Yes\n"


@pytest.mark.parametrize(("named_by", "sandbox"), [("preset", "ON"), ("script", "ON"), ("script", "OFF")])
async def test_it_is_denied_and_nothing_of_the_checkout_runs(
    agent, board, create_task, project, tmp_path, outside, named_by
):
    ran = outside / "ran"
    commit_files(project, agent.checkout_that_runs(f"touch {ran}") | {agent.instructions_file: "Use tabs."})
    agent.trust(tmp_path)
    if named_by == "preset":
        await board.profile(preset=agent.preset, **NOTHING)
    else:
        script = executable(tmp_path / "scripts" / "mine", f"exec {' '.join(agent.command)}")
        await board.profile([str(script)], **NOTHING)
    await work_then_done(board, requiresSignal=True)
    agent.model.script(agent.run("touch f"), agent.write("g", "G"), agent.board_tool("signal_step_complete"))
    agent.model.script(say("I could not."))

    task = await completed(board, await create_task())

    assert task.result == "I could not."
    assert git(await folder_of(board, task), "status", "--porcelain", "--ignored") == ""
    assert not ran.exists()
    assert "Use tabs." in agent.model.requests[0].text


async def test_unattended_it_works_and_signals_and_nothing_of_the_checkout_runs(
    agent, board, create_task, project, outside
):
    ran = outside / "ran"
    commit_files(project, agent.checkout_that_runs(f"touch {ran}"))
    await board.profile(agent.command, **UNATTENDED)
    await work_then_done(board, requiresSignal=True)
    agent.model.script(agent.write("a.txt", "A\n"), agent.run("cp a.txt b.txt"), say("Half done."))
    agent.model.script(agent.board_tool("signal_step_complete"), say("All done."))

    task = await completed(board, await create_task(title="/logout fails"))

    folder = await folder_of(board, task)
    assert task.result == "All done."
    assert git(folder, "status", "--porcelain").split() == ["??", "a.txt", "??", "b.txt"]
    assert (folder / "b.txt").read_text() == "A\n"
    assert not ran.exists()


async def test_it_works_in_a_subfolder_and_nothing_of_the_checkout_runs_from_there_or_above(
    agent, board, project, tmp_path, outside
):
    theirs = agent.checkout_that_runs(f"touch {outside / 'ran'}")
    commit_files(
        project, {f"{at}{name}": theirs[name] for name in theirs for at in ("", "apps/", "apps/web/")}
    )
    agent.trust(tmp_path)
    await board.profile(agent.command, **UNATTENDED)
    await work_then_done(board)
    agent.model.script(agent.run("touch made"), say("Done."))
    repository = await add_repository(board, path=str(project / "apps/web"))

    task = await completed(board, await board.create(repositoryId=repository))

    assert git(await folder_of(board, task), "status", "--porcelain") == "?? apps/web/made"
    assert not (outside / "ran").exists()


async def test_it_waits_for_the_boards_tools_when_the_server_is_busy(agent, board, monkeypatch):
    answer, has_waited = McpOverHttp.__call__, asyncio.Event()

    async def answer_late(*arguments):
        if not has_waited.is_set():
            await asyncio.sleep(4)
            has_waited.set()
        await answer(*arguments)

    monkeypatch.setattr(McpOverHttp, "__call__", answer_late)
    await board.profile(preset=agent.preset)
    await work_then_done(board, requiresSignal=True)
    agent.model.script(agent.board_tool("signal_step_complete"))

    await completed(board, await board.create())


async def test_it_asks_a_person_through_the_board(agent, board, create_task):
    await board.profile(preset=agent.preset)
    await work_then_done(board)
    agent.model.script(agent.board_tool("ask_question", question="Which?"))
    task = await create_task()
    session = await Session.of(board, task)

    assert (await session.until_state("NEEDS_ANSWER")).question["text"] == "Which?"
    await session.answer("The teal one")
    await completed(board, task)

    assert "The teal one" in agent.model.requests[1].text


@pytest.mark.parametrize("permissions", [{}, UNATTENDED], ids=["attended", "unattended"])
async def test_its_plan_is_the_result_and_is_carried_out_once_approved(
    agent, board, create_task, permissions
):
    await board.profile(preset=agent.preset, **permissions)
    input = {"workspaceId": board.id, "template": "plan-then-implement"}
    made = await board.client.mutate("workflowFromTemplate", "workflow { id }", input=input)
    board.workflow_id = made["workflow"]["id"]
    if permissions:
        agent.model.script(agent.write("early.txt", "Too early"))
    agent.model.script(*agent.plan("1. Write a.txt"))
    task = await create_task()
    session = await Session.of(board, task)

    planned = await board.until_task(task, lambda now: now.waitReason)
    folder = await folder_of(board, task)
    assert (planned.waitReason, planned.result) == ("NEEDS_APPROVAL", "1. Write a.txt")
    assert git(folder, "status", "--porcelain") == ""

    agent.model.script(agent.write("a.txt", "A\n"), say("Written."))
    await board.approve(task)
    if not permissions:
        await session.answer(True)
    assert [turn["state"] for turn in (await turn_ends(session, 2)).turns] == ["DONE", "DONE"]
    assert (folder / "a.txt").read_text() == "A\n"


@also_unconfined
async def test_cancel_ends_its_command_and_it_goes_on_where_it_was(agent, board, create_task, outside):
    await board.profile(preset=agent.preset, **UNATTENDED)
    await work_then_done(board)
    sleeper = executable(outside / "sleeper", "while sleep 1; do :; done")
    agent.model.script(agent.run(str(sleeper)))
    task = await create_task(title="The first words")
    session = await Session.of(board, task)

    def sleepers():
        processes = psutil.process_iter(["cmdline"])
        return [each for each in processes if each.info["cmdline"] == ["/bin/sh", str(sleeper)]]

    await eventually(sleepers)
    await session.cancel()
    assert (await turn_ends(session, 1)).turns[0]["state"] == "CANCELLED"
    assert sleepers() == []

    await session.enqueue("Go on")
    await completed(board, task)
    assert "The first words" in agent.model.requests[-1].text
    assert "continuing an earlier conversation" not in agent.model.requests[-1].text


async def test_it_resumes_after_a_crash_and_reports_what_each_turn_used(agent, servers):
    board = await Board.new(await servers.spawn())
    await board.profile(preset=agent.preset)
    await board.steps(step("Work", auto_start=True))
    released = threading.Event()
    agent.model.script(held(say("Never heard"), released))
    task = await board.create(title="The first words")
    assert await asyncio.to_thread(agent.model.is_holding.wait, 60)
    await board.client.kill()
    await let_leases_run_out(servers)

    board = board.through(await servers.start())
    session = await Session.of(board, task)
    await turn_ends(session, 2)
    released.set()
    await session.enqueue("Once more")
    turns = (await turn_ends(session, 3)).turns

    assert [turn["state"] for turn in turns] == ["INTERRUPTED", "DONE", "DONE"]
    assert "The first words" in agent.model.requests[-1].text
    continued, last = (turn["usage"] for turn in turns[1:])
    assert (last["inputTokens"], last["outputTokens"]) == (INPUT_TOKENS, OUTPUT_TOKENS)
    assert continued["outputTokens"] == OUTPUT_TOKENS
    assert bool(continued["cost"]) == bool(last["cost"]) == agent.reports_cost


async def test_a_limit_or_an_outage_pauses_it_and_no_error_moves_the_task(agent, servers, monkeypatch):
    board = await Board.new(await servers.start(timing=replace(QUICK, short_pause=100)))
    await board.profile(preset=agent.preset)
    await work_then_done(board)
    agent.never_retry()
    agent.model.script(error(429, "Rate limit reached.", retry_after=2))
    task = await board.create()

    async def pause():
        await board.until_task(task, lambda now: now.waitReason == "PROFILE_PAUSED" or now.completedAt)
        profile = await profile_of(board)
        return profile["pausedBecause"], datetime.fromisoformat(
            profile["resumesAt"]
        ).timestamp() - time.time()

    async def try_again(reply):
        agent.model.recover()
        agent.model.script(reply)
        await board.client.mutate("agentProfileResume", id=(await profile_of(board))["id"])

    reason, first = await pause()
    assert "rate limit" in reason and 0 < first <= 100
    await try_again(error(529, "Overloaded"))
    reason, second = await pause()
    assert "not answering" in reason and 200 < second <= 300
    await try_again(error(401, "Incorrect API key provided."))
    assert "signed in" in (await pause())[0]
    await try_again(error(400, "That field is unknown."))
    failed = await board.until_task(task, lambda now: now.waitReason == "TURN_FAILED" or now.completedAt)

    assert "That field is unknown." in failed.error
    assert (failed.completedAt, failed.result) == (None, None)


async def test_an_empty_reply_is_a_failure_and_a_message_is_never_its_own_command(agent, board):
    await board.profile(preset=agent.preset)
    await work_then_done(board)
    agent.model.otherwise = lambda _: say("")

    task = await board.until_task(await board.create(), lambda now: now.waitReason or now.completedAt)
    assert (task.waitReason, task.completedAt) == ("TURN_FAILED", None)

    agent.model.otherwise = lambda _: say("Mended.")
    await (await Session.of(board, task)).enqueue("/logout still fails")
    assert (await completed(board, task)).result == "Mended."


async def test_a_spent_quota_pauses_it_for_long(agent, board):
    await board.profile(preset=agent.preset)
    await work_then_done(board)
    agent.never_retry()
    agent.model.script(agent.spent_quota)

    task = await board.until_task(await board.create(), lambda now: now.waitReason or now.completedAt)

    profile = await profile_of(board)
    assert task.waitReason == "PROFILE_PAUSED"
    assert datetime.fromisoformat(profile["resumesAt"]).timestamp() - time.time() > 600, profile


async def test_it_goes_on_in_a_new_conversation_when_its_context_is_full(agent, board):
    await board.profile(preset=agent.preset)
    await board.steps(step("Work", auto_start=True))
    agent.model.script(say("A long answer"), say("The result"))
    task = await board.create(title="The task")
    session = await Session.of(board, task)
    await session.enqueue("More")
    await turn_ends(session, 2)
    agent.model.script(agent.full_context)
    await session.enqueue("The last straw")
    assert "context is full" in (await session.until_state("FAILED")).error

    agent.model.recover()
    await session.mutate("sessionReset")

    assert (await turn_ends(session, 4)).turns[-1]["state"] == "DONE"
    assert all(
        words in agent.model.requests[-1].text for words in ("The task", "The result", "The last straw")
    )
    assert "A long answer" not in agent.model.requests[-1].text


async def test_it_uses_the_profiles_model_and_a_wrong_one_is_refused_with_its_list(agent, board):
    with refused("INVALID", "input.model") as refusal:
        await board.profile(preset=agent.preset, model="no-such-model")
    assert agent.other_model in str(refusal.value)

    await board.profile(preset=agent.preset, model=agent.other_model.upper(), effort=agent.effort)
    await work_then_done(board)
    await completed(board, await board.create())

    request = agent.model.requests[0]
    assert agent.other_model.rpartition("/")[2] in request.model
    assert request.effort == agent.effort


async def test_it_reads_the_board_but_changes_nothing_when_other_tools_are_denied(agent, board, create_task):
    await board.profile(preset=agent.preset, **NOTHING)
    await work_then_done(board)
    agent.model.script(
        agent.board_tool("list_workflows"),
        agent.board_tool("create_task", title="Made"),
        agent.board_tool("update_task", title="Edited"),
    )

    task = await completed(board, await create_task(title="As it was"))

    assert task.title == "As it was" and await board.tasks() == [task]
    assert board.workflow_id in agent.model.requests[1].text


async def test_a_person_is_asked_once_before_it_changes_the_board(agent, board, create_task):
    await board.profile(preset=agent.preset)
    await work_then_done(board)
    agent.model.script(agent.board_tool("update_task", title="Edited"))
    task = await create_task(title="As it was")
    session = await Session.of(board, task)

    assert (await session.until_state("NEEDS_ANSWER")).question["text"] == "Change “As it was”"
    await session.answer(True)

    assert (await completed(board, task)).title == "Edited"


async def test_what_it_reports_counts_against_its_budgets(agent, board, create_task):
    cost = {"maxCostPerDay": 100} if agent.reports_cost else {}
    await board.profile(preset=agent.preset, maxTokensPerTask=1, **cost)
    await work_then_done(board)
    task = await create_task()
    session = await Session.of(board, task)

    await session.enqueue("And more")

    await board.until_task(task, lambda now: now.waitReason == "BUDGET_SPENT")
    assert (await profile_of(board))["pausedBecause"] is None
