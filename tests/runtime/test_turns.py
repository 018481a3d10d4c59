"""An agent at work: what it is given, what is kept of it, and how it ends."""

from pathlib import Path

import pytest

from support.board import step
from support.sessions import launch_failed, task_once, transcript, transcript_pages
from support.turns import board_with
from support.watches import connect

pytestmark = pytest.mark.one_database

WORK = step("Work", auto_start=True)


async def running_task(agents, board):
    await board.steps(WORK)
    return await board.create(), await agents.next_turn()


async def test_the_transcript_keeps_every_entry_in_order_and_is_read_in_pages(agents, board):
    task, turn = await running_task(agents, board)
    call = {"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Read it", "kind": "read"}
    pieces = [f"Piece {number}" for number in range(1200)]

    turn.tell(update={"sessionUpdate": "agent_thought_chunk", "content": {"type": "text", "text": "Hm"}})
    turn.tell(update=call)
    turn.tell(update={"sessionUpdate": "plan", "entries": []})
    for piece in pieces:
        turn.say(piece)
    turn.finish()

    await board.until_sessions(task, "IDLE")
    pages = await transcript_pages(board, task, size=500)
    assert [len(page) for page in pages] == [500, 500, 204]
    assert call.items() <= pages[0][2]["update"].items()
    assert [(entry["kind"], entry["text"]) for page in pages for entry in page] == [
        *[("PROMPT", task.title), ("THOUGHT", "Hm"), ("TOOL_CALL", "Read it"), ("PLAN", "")],
        *[("MESSAGE", piece) for piece in pieces],
    ]


async def test_odd_text_is_kept_with_only_what_cannot_be_stored_replaced(agents, board):
    task, turn = await running_task(agents, board)
    kept = ["", "null", '{"a": 1}', "\\u0000", "🙂\u2028\x1b[0m\r\n", "x" * 300_000]

    for text in [*kept, "a\0b", "a\ud83db"]:
        turn.say(text)
    for text in ("a\0b", "a\ud83db"):
        turn.tell(update={"sessionUpdate": "tool_call", "toolCallId": "1", "title": text, "rawOutput": text})
    turn.finish()

    await board.until_sessions(task, "IDLE")
    (entries,) = await transcript_pages(board, task)
    assert [entry["text"] for entry in entries] == [task.title, *kept, *["a\ufffdb"] * 4]
    assert [entry["update"]["rawOutput"] for entry in entries[-2:]] == ["a\ufffdb"] * 2


async def test_agents_that_speak_together_each_get_their_own_transcript(agents, board):
    await board.steps(WORK)
    tasks = await board.create(3)
    turns = await agents.next_turns(3)

    for number in range(20):
        for turn in turns:
            turn.say(f"{turn.prompt}/{number}")
    for turn in turns:
        turn.finish()

    for task in tasks:
        await board.until_sessions(task, "IDLE")
        assert (await transcript(board, task))[1:] == [("MESSAGE", f"{task.title}/{n}") for n in range(20)]


async def test_an_agent_gets_a_secret_only_if_its_profile_names_it(scripted, board, monkeypatch):
    secrets = {"WIPLINE_TOKEN", "WIPLINE_DATABASE_URL", "DATABASE_URL", "PGPASSWORD", "TRACKER_TOKEN"}
    for name in secrets:
        monkeypatch.setenv(name, f"secret of {name}")
    await connect(board, board.client.url, "TRACKER_TOKEN")
    await board.profile(scripted.command)
    naming = await board.profile(scripted.command, environment=["TRACKER_TOKEN", "NOT_SET_ANYWHERE"])
    await board.steps(WORK)

    await board.create()
    await board.create(launch={"agentProfileId": naming})

    plain, named = await scripted.next_turns(2)
    assert "PATH" in plain.environment
    assert [value for value in plain.environment.values() if "secret of" in value] == []
    assert [value for value in named.environment.values() if "secret of" in value] == [
        "secret of TRACKER_TOKEN"
    ]


async def test_a_token_or_key_that_an_agent_prints_is_not_shown(scripted, board, monkeypatch):
    monkeypatch.setenv("MODEL_API_KEY", key := 'a key with a " in it')
    monkeypatch.setenv("MODEL_NAME", name := "a name that is no secret")
    await board.profile(scripted.command, environment=["MODEL_API_KEY", "MODEL_NAME"])
    task, turn = await running_task(scripted, board)

    turn.say(f"{turn.environment['WIPLINE_AGENT_TOKEN']}, {key}, {name}")
    await turn.answer_to(shell='echo "$WIPLINE_AGENT_TOKEN, $MODEL_API_KEY"')
    turn.tell(exit=1)

    assert (await task_once(board, task, "FAILED")).error == "The agent exited with status 1. ***, ***"
    assert (await transcript(board, task))[-1] == ("MESSAGE", f"***, ***, {name}")


async def test_each_task_has_an_empty_private_folder_outside_the_data_folder(agents, board, servers):
    await board.steps(WORK)
    await board.create(2)

    folders = {Path(turn.cwd) for turn in await agents.next_turns(2)}

    assert len(folders) == 2
    for folder in folders:
        assert not folder.is_relative_to(servers.settings.data_dir.resolve())
        assert (list(folder.iterdir()), folder.stat().st_mode & 0o777) == ([], 0o700)


@pytest.mark.parametrize("ending", [{"finish": "end_turn"}, {"exit": 1}], ids=["finishes", "crashes"])
@pytest.mark.parametrize(
    "order",
    [{"spawn": {}}, {"spawn": {"start_new_session": True}}, {"shell": "trap '' TERM; sleep 60 &"}],
    ids=["a child", "a child in its own group", "a daemon that ignores SIGTERM"],
)
async def test_a_process_that_an_agent_leaves_running_ends_with_it(scripted, servers, order, ending):
    board = await board_with(servers, scripted.command, idle=0)
    task, turn = await running_task(scripted, board)
    await board.create()
    bystander = await scripted.next_turn()
    await turn.answer_to(**order)

    turn.tell(**ending)

    await turn.process_ended()
    await board.until_sessions(task, "IDLE" if "finish" in ending else "FAILED")
    assert await bystander.answer_to(shell="true") == {"status": 0}


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ({"finish": "refusal"}, "refused the prompt"),
        ({"finish": "max_tokens"}, "limit of tokens"),
        ({"error": "Out of\0order"}, "Out of\ufffdorder"),
        ({"exit": 3}, "exited with status 3"),
    ],
    ids=["refusal", "token limit", "error", "crash"],
)
async def test_a_turn_that_ends_badly_keeps_its_task_from_being_pulled_until_one_ends_well(
    agents, board, ending, words
):
    work, review = await board.steps(WORK, step("Review", limit=1, pull_from="Work"))
    task = await board.create()
    turn = await agents.next_turn()

    turn.say("Last words")
    turn.tell(**ending)

    task = await task_once(board, task, "FAILED")
    assert words in task.sessions[0]["error"]
    assert (task.workflowStepId, task.waitReason, task.launch) == (work, "TURN_FAILED", None)
    assert (await transcript(board, task))[-1] == ("MESSAGE", "Last words")
    assert (await board.start(task)).workflowStepId == work
    (await agents.next_turn()).finish()
    assert (await task_once(board, task, "IDLE")).workflowStepId == review


async def test_a_failed_launch_keeps_its_task_from_being_pulled(board):
    await board.profile(["no-such-agent"])
    work, _ = await board.steps(WORK, step("Review", limit=1, pull_from="Work"))

    assert (await launch_failed(board, await board.create())).workflowStepId == work


@pytest.mark.parametrize("act", ["move", "archive", "delete"])
async def test_a_task_that_leaves_during_its_start_gets_no_prompt_and_frees_its_slot(agents, board, act):
    _, done = await board.steps(step("Work", limit=1, auto_start=True), "Done")
    agents.may_start.clear()
    leaving, waiting = await board.create(2)
    process_id = await agents.next_start()

    await (board.move(leaving, to=done) if act == "move" else getattr(board, act)(leaving))

    await agents.start_ended(process_id)
    agents.may_start.set()
    await agents.next_turn()
    assert agents.prompts == [waiting.title]
    if act != "delete":
        assert (await task_once(board, leaving, "IDLE" if act == "move" else "ENDED")).launch is None


@pytest.mark.parametrize("act", ["archive", "delete"])
async def test_archive_or_delete_during_a_turn_ends_the_agent_from_any_server(agents, board, servers, act):
    await board.steps(step("Work", limit=1, auto_start=True))
    task, waiting = await board.create(2)
    turn = await agents.next_turn()
    await turn.answer_to(spawn={})
    session_id = (await board.task(task)).sessions[0]["id"]

    await getattr(board.through(await servers.beside(board.client)), act)(task)

    await turn.process_ended()
    assert (await agents.next_turn()).prompt == waiting.title
    found = await board.client.query("query($id: ID!) { session(id: $id) { state } }", id=session_id)
    assert found["session"] == ({"state": "ENDED"} if act == "archive" else None)


@pytest.mark.parametrize("reason", ["end_turn", "refusal"])
async def test_a_move_during_a_turn_lets_it_finish_before_the_next_steps_turn_starts(agents, board, reason):
    _, review = await board.steps(WORK, step("Review", auto_start=True, prompt="Review:"))
    task = await board.create()
    turn = await agents.next_turn()

    moved = await board.move(task, to=review)
    assert (moved.workflowStepId, moved.launch["state"]) == (review, "READY")
    later = await board.create()
    assert (await agents.next_turn()).prompt == later.title
    turn.finish(reason)

    assert (await agents.next_turn()).prompt == f"Review:\n\n{task.title}"
    assert (await task_once(board, task, "RUNNING")).waitReason is None


async def test_a_turn_that_fails_after_its_task_moved_on_does_not_hold_the_task_back(agents, board):
    _, ready, review = await board.steps(WORK, "Ready", step("Review", limit=1, pull_from="Ready"))
    task = await board.create()
    turn = await agents.next_turn()
    assert (await board.move(task, to=ready)).workflowStepId == ready

    turn.finish("refusal")

    task = await task_once(board, task, "FAILED")
    assert (task.workflowStepId, task.waitReason) == (review, None)
