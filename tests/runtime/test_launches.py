"""When an agent starts, with which profile and prompt, and what becomes of a start that fails."""

import asyncio
import os
import shlex
from dataclasses import replace
from itertools import groupby

import pytest

from support.board import Board, refused, step
from support.references import delete_unchecked
from support.servers import QUICK
from support.sessions import launch_failed, task_once, transcript
from support.watches import Plugin, Source, item, polled_watch
from wipline.runtime.agents.runner import STARTING_AT_ONCE

WORK = step("Work", auto_start=True)


async def use_command(board, profile, command):
    await board.client.mutate("agentProfileUpdate", id=profile, input={"command": command})


async def test_a_watcher_the_step_and_a_person_all_asking_for_a_start_get_one_session(scripted, servers):
    board = await Board.new(await servers.start(Plugin(Source(item("Ticket")))))
    await board.profile(scripted.command)
    (work,) = await board.steps(WORK)
    scripted.may_start.clear()

    await polled_watch(board, work, launch={})
    task = await board.create(into=work, externalId="Ticket", launch={})
    await board.start(task)
    scripted.may_start.set()

    (await scripted.next_turn()).finish()
    assert (await task_once(board, task, "IDLE")).launch is None
    assert len(scripted.started) == 1


async def test_two_servers_start_each_launch_once(agents, board, servers):
    (work,) = await board.steps(WORK)
    await servers.beside(board.client)

    tasks = await board.bulk_create([board.task_input(work, launch={}) for _ in range(10)])

    for turn in await agents.next_turns(10):
        turn.finish()
    for task in tasks:
        await board.until_sessions(task, "IDLE")
    assert sorted(agents.prompts) == [task.title for task in tasks]
    assert len(agents.started) == 10


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["no-such-agent"], "Cannot run no-such-agent: No such file or directory. Install it"),
        (["sh", "-c", "echo Sign in first >&2; exit 7"], "The agent exited with status 7. Sign in first"),
        (["true"], "The agent exited with status 0."),
    ],
    ids=["missing", "fails at once", "ends at once"],
)
async def test_a_broken_agent_is_tried_three_times_and_its_error_is_shown(board, command, words):
    await board.profile(command)
    await board.steps(step("Work", limit=1, auto_start=True))
    cursor = await board.cursor()

    task = await launch_failed(board, await board.create())

    assert task.wipAdmitted
    assert task.launch["attempts"] == 3
    assert task.launch["error"].startswith(words)
    assert [(each["state"], each["error"]) for each in task.sessions] == [("FAILED", task.launch["error"])]
    await launch_failed(board, await board.create(ephemeral=True))
    changes = [event["task"] for event in await board.events_since(cursor) if "task" in event]
    states = [
        state for state, _ in groupby(each["launch"]["state"] for each in changes if each["id"] == task)
    ]
    assert states == [*["READY", "STARTING"] * 3, "FAILED"]


async def test_a_program_that_never_answers_fails_its_launch(servers):
    board = await Board.new(await servers.start(timing=replace(QUICK, agent_start=0.1)))
    await board.profile(["sleep", "60"])
    await board.steps(WORK)

    task = await launch_failed(board, await board.create())

    assert "command did not speak the Agent Client Protocol within 0.1 s" in task.launch["error"]


async def test_a_launch_with_no_profile_says_so(board):
    await board.steps(WORK)

    task = await launch_failed(board, await board.create())

    assert task.launch["error"].startswith("There is no agent profile.")


@pytest.mark.usefixtures("servers")
async def test_a_launch_whose_profile_was_deleted_says_so(agents, board):
    _, done = await board.steps(step("Work", limit=1), "Done")
    profile, in_the_way = await board.profile(agents.command), await board.create()
    task = await board.create(launch={"agentProfileId": profile})
    await delete_unchecked(board, "AgentProfile", profile)

    await board.move(in_the_way, to=done)

    assert "agent profile was deleted" in (await launch_failed(board, task)).launch["error"]
    await board.start(task, {})
    assert (await agents.next_turn()).prompt == task.title


async def test_start_tries_a_failed_launch_again_with_its_prompt(scripted, board):
    profile = await board.profile(["no-such-agent"])
    await board.steps("Work")
    task = await launch_failed(board, await board.create(launch={"prompt": "As first asked"}))
    await use_command(board, profile, scripted.command)

    await board.start(task)

    assert (await scripted.next_turn()).prompt == "As first asked"
    task = await task_once(board, task, "RUNNING")
    assert (task.launch, task.waitReason, task.sessions[0]["error"]) == (None, None, None)


async def test_start_can_replace_a_failed_launch(scripted, board):
    await board.profile(["no-such-agent"])
    working = await board.profile(scripted.command)
    await board.steps(WORK)
    task = await launch_failed(board, await board.create())

    await board.start(task, {"agentProfileId": working, "prompt": "Another way"})

    assert (await scripted.next_turn()).prompt == "Another way"
    await board.until_sessions(task, "ENDED", "RUNNING")


async def test_start_is_refused_for_a_queued_or_archived_task(agents, board):
    _, work = await board.steps("Backlog", step("Work", limit=1, pull_from="Backlog"))
    admitted, parked = await board.create(2, into=work)
    queued = await board.move(await board.create(into=work), to=work)

    for task in (parked, queued):
        with refused("TASK_QUEUED", "id"):
            await board.start(task)
    await board.archive(admitted)
    with refused("INVALID", "id"):
        await board.start(admitted)

    assert [(task.launch, task.sessions) for task in await board.tasks(archived=None)] == [(None, [])] * 3


async def test_start_works_after_the_automatic_run_and_in_the_same_folder(agents, board):
    await board.steps(WORK)
    task = await board.create()
    automatic = await agents.next_turn()
    automatic.finish()
    await board.until_sessions(task, "IDLE")

    await board.start(task, {"prompt": "Once more"})

    again = await agents.next_turn()
    assert (again.prompt, again.cwd) == ("Once more", automatic.cwd)
    await board.until_sessions(task, "RUNNING")


async def test_start_makes_no_second_session_while_one_is_starting_or_running(agents, board):
    await board.steps("Work")
    task = await board.create()

    await asyncio.gather(*(board.start(task) for _ in range(5)))
    turn = await agents.next_turn()
    await board.start(task)
    with refused("INVALID", "launch"):
        await board.start(task, {"prompt": "This would be lost"})

    turn.finish()
    assert (await task_once(board, task, "IDLE")).launch is None
    assert len(agents.started) == 1


async def test_the_profile_is_the_launchs_then_the_steps_then_the_workspaces(scripted, board):
    _, of_step, of_launch = [
        await board.profile([*scripted.command, name]) for name in ("workspace", "step", "launch")
    ]
    plain, particular = await board.steps(WORK, step("Particular", auto_start=True, agentProfileId=of_step))

    await board.create(into=plain)
    await board.create(into=particular)
    await board.create(into=particular, launch={"agentProfileId": of_launch})

    assert [turn.arguments for turn in await scripted.next_turns(3)] == [["workspace"], ["step"], ["launch"]]


async def test_a_profile_of_another_workspace_cannot_be_launched(scripted, board):
    foreign = await (await Board.new(board.client)).profile(scripted.command)
    await board.steps("Work")

    with refused("NOT_FOUND", "input.launch.agentProfileId"):
        await board.create(launch={"agentProfileId": foreign})

    assert await board.tasks() == []


async def test_the_prompt_is_the_launchs_or_the_tasks_text_inside_the_steps(agents, board):
    plain, wrapping, leading = await board.steps(
        WORK,
        step("WrappingCommand", auto_start=True, prompt="Before. {{task_prompt}} After."),
        step("Leading", auto_start=True, prompt="Be brief."),
    )
    long_text = "Détails. " * 20_000 + "End."

    for into, fields, prompt in [
        (plain, {}, "Fix"),
        (plain, {"description": long_text}, f"Fix\n\n{long_text}"),
        (plain, {"description": "Unused", "launch": {"prompt": "Mine"}}, "Mine"),
        (wrapping, {"description": "{{task_prompt}} \\1"}, "Before. Fix\n\n{{task_prompt}} \\1 After."),
        (wrapping, {"launch": {"prompt": "Mine."}}, "Before. Mine. After."),
        (leading, {}, "Be brief.\n\nFix"),
    ]:
        await board.create(into=into, title="Fix", **fields)
        assert (await agents.next_turn()).prompt == prompt


async def test_plan_mode_comes_from_the_launch_or_from_a_steps_action(agents, board):
    plain, planning = await board.steps(WORK, step("Plan", auto_start=True, on_enter=["ENABLE_PLAN_MODE"]))

    await board.create(into=plain)
    await board.create(into=plain, launch={"planMode": True})
    await board.create(into=planning)

    assert [turn.mode for turn in await agents.next_turns(3)] == [None, "plan", "plan"]


async def test_the_transcript_says_when_an_agent_has_no_plan_mode(scripted, board):
    await board.profile([*scripted.command, "--no-plan-mode"])
    await board.steps("Work")
    task = await board.create(launch={"planMode": True})

    (await scripted.next_turn()).finish()

    await board.until_sessions(task, "IDLE")
    assert ("OTHER", "Plan mode was asked for, and this agent has none.") in await transcript(board, task)


async def test_a_launch_travels_through_feeders_and_fires_where_the_task_comes_to_rest(agents, board):
    inbox, ready, work = await board.steps(
        step("Inbox", prompt="Inbox:"),
        step("Ready", limit=1, pull_from="Inbox", prompt="Ready:"),
        step("Work", limit=1, pull_from="Ready", prompt="Work:"),
    )

    tasks = await board.create(3, into=inbox, launch={"prompt": "Go"})

    assert [task.workflowStepId for task in tasks] == [work, ready, inbox]
    assert [turn.prompt for turn in await agents.next_turns(3)] == [
        "Inbox:\n\nGo",
        "Ready:\n\nGo",
        "Work:\n\nGo",
    ]
    assert [len(task.sessions) for task in await board.tasks()] == [1, 1, 1]


async def test_a_queued_launch_outlasts_a_restart_and_fires_on_promotion(agents, board, servers):
    work, done = await board.steps(step("Work", limit=1), "Done")
    first = await board.create()
    queued = await board.create(launch={"prompt": "Kept", "planMode": True})

    await board.client.stop()
    board = board.through(await servers.start())
    waiting = await board.task(queued)
    assert (waiting.queuedForStepId, waiting.launch["state"], waiting.sessions) == (work, "DEFERRED", [])
    await board.move(first, to=done)

    turn = await agents.next_turn()
    assert (turn.prompt, turn.mode, len(agents.started)) == ("Kept", "plan", 1)


async def test_an_ephemeral_task_starts_at_once_though_the_board_is_full(agents, board):
    (work,) = await board.steps(step("Work", limit=1))
    await board.create(2)

    task = await board.create(ephemeral=True)

    turn = await agents.next_turn()
    assert turn.prompt == task.title
    turn.finish()
    assert (await task_once(board, task, "IDLE")).workflowStepId is None
    assert await board.load(work) == (1, 1)


@pytest.mark.parametrize(
    ("preset", "program", "arguments", "key"),
    [
        ("claude-code", "claude-agent-acp", [], "ANTHROPIC_API_KEY"),
        ("codex", "codex-acp", [], "OPENAI_API_KEY"),
        ("gemini", "gemini", ["--acp"], "GEMINI_API_KEY"),
        ("opencode", "opencode", ["acp"], "OPENCODE_CONFIG"),
    ],
)
async def test_a_preset_runs_its_program_with_only_its_own_key(
    scripted, board, tmp_path, monkeypatch, preset, program, arguments, key
):
    keys = {"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENCODE_CONFIG"}
    for name in keys:
        monkeypatch.setenv(name, "a value")
    stand_in = tmp_path / program
    stand_in.write_text(f'#!/bin/sh\nexec {shlex.join(scripted.command)} "$@"\n')
    stand_in.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    await board.profile(preset=preset)
    await board.steps(WORK)

    await board.create()

    turn = await scripted.next_turn()
    assert (turn.arguments, turn.environment.keys() & keys) == (arguments, {key})


async def test_the_socket_answers_before_two_hundred_due_launches_have_started(agents, board, servers):
    (work,) = await board.steps(WORK)
    agents.may_start.clear()
    await board.bulk_create([board.task_input() for _ in range(200)], "id")
    await board.client.stop()

    board = board.through(await asyncio.wait_for(servers.start(), 60))

    async def launches_once_starting():
        states = [task.launch["state"] for task in await board.column(work)]
        return "STARTING" in states and states

    states = await board.until(launches_once_starting)
    assert states.count("READY") >= 200 - STARTING_AT_ONCE
    assert (len(states), agents.prompts) == (200, [])
