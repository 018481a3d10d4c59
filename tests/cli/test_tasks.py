"""Tasks, their agents and their message queues, from the command line."""

import os

import pytest

from support.board import Board, step
from support.turns import busy_session, pictures_in

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]

HOSTILE = "\x1b]0;owned\x07\x9b2J\u202eevil\x7f [bold red]x[/] [/nothing] :smile: 日本"
OBEYED = set("\x1b\x07\x9b\u202e\x7f\r")


async def test_creates_obey_the_limit_and_the_board_says_so(user, board):
    await board.steps(step("Review", limit=1), "Done")

    first = await user.reads("task create One")
    second = await user.runs("task create Two --priority HIGH")

    assert first["wipAdmitted"]
    assert "queued for Review, 1 of 1" in second
    assert "Review 1/1, 1 queued" in await user.runs("board")
    assert [task["title"] for task in await user.reads("task list --queued")] == ["Two"]
    await user.runs("task move ONE done")
    assert [task["title"] for task in await user.reads("task search --step review --not-queued")] == ["Two"]


async def test_the_board_gives_real_places_and_none_to_a_task_that_is_passed_over(user, board):
    backlog, review = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"))
    admitted, *_ = await board.create(4, into=backlog)
    await board.create(into=review)
    await board.create(into=review, blockedBy=[admitted])

    printed = await user.runs("board")

    assert "Review 1/1, 2 queued, 4 in line" in printed
    assert "queued for Review, 4 of 4" in printed
    assert "queued for Review, blocked" in printed


async def test_a_refusal_is_the_servers_own_line(user, board):
    await board.steps(step("Backlog", limit=1), step("Review", limit=1, pull_from="Backlog"))
    await board.create(2)

    assert "Review (1/1) and its feeder Backlog (1/1) are full." in await user.is_refused(
        "task create More --step review --json"
    )


async def test_an_ambiguous_name_lists_the_candidates_and_an_id_settles_it(user, board):
    await board.steps("Todo", "Done")
    one, other = await board.create(title="Straße"), await board.create(title="straße")
    await board.create(title="Straße and more")

    complaint = await user.is_refused("task delete straße --yes")

    assert (one in complaint, other in complaint, "more" in complaint) == (True, True, False)
    assert (await user.reads(f"task show {other.upper()}"))["id"] == other
    assert "Choose one of: Todo" in await user.is_refused(f"task move {one} doing")
    assert "no task" in await user.is_refused("task delete '' --yes")
    assert len(await board.tasks()) == 3


async def test_only_the_only_workspace_or_workflow_is_the_default(user, board, client):
    await board.steps("Todo")
    other = await Board.new(client)
    await other.steps("Todo")

    assert other.workflow_id in await user.is_refused("task create One")
    assert other.id in await user.is_refused("token create mine")
    assert other.id in await user.is_refused("board --workspace team")
    await user.runs("task create One", WIPLINE_WORKSPACE=other.id)
    (task,) = await other.tasks()
    assert "no task" in await user.is_refused(f"task archive {task} --workspace {board.id}")


async def test_a_list_goes_through_every_page_and_says_when_it_is_cut(user, board):
    await board.steps("Todo")
    await board.bulk_create([board.task_input() for _ in range(1_001)], "id")

    cut = await user.tries("task list --limit 2")

    assert (cut.output.count("\n"), "first 2" in cut.errors) == (3, True)
    assert len(await user.reads("task list --limit 0")) == 1_001
    assert "and 991 more" in await user.runs("board")


async def test_deleting_asks_first_and_needs_yes_without_a_terminal(user, board):
    await board.steps("Todo")
    task = await board.create(title="Keep")

    assert "--yes" in await user.is_refused("task delete keep")
    for answer, status, remains in (("", 1, task), ("\x04", 1, task), ("y", 0, None)):
        async with user.at_a_terminal("task delete keep") as terminal:
            await terminal.answer("for good? [y/N]", answer)
            assert (await terminal.status(), await board.task(task)) == (status, remains)


async def test_nothing_from_the_server_is_obeyed_by_a_terminal_and_json_is_exact(user, board, agents):
    await board.steps(step(HOSTILE, auto_start=True))
    cursor = await board.cursor()
    session, turn = await busy_session(agents, board, title=HOSTILE, description=f"{HOSTILE}\rover")
    turn.say(HOSTILE)
    turn.tell(ask={"title": HOSTILE, "kind": "execute"})
    await session.until_state("NEEDS_ANSWER")
    await session.enqueue(HOSTILE)
    task = session.task

    for line in (
        *("board", "task list", "workflow list", "workflow export", f"events --after {cursor}"),
        *(f"task show {task}", f"task transcript {task}", f"queue list {task}", f"task show {task} --json"),
    ):
        output = await user.runs(line)
        assert not OBEYED & set(output), line
        assert "[bold red]x[/] [/nothing] :smile:" in output, line
    assert not OBEYED & set(await user.is_refused(f"task move {task} nowhere"))
    assert not OBEYED & set(await user.is_refused(f"task delete {task}"))
    assert (await user.reads(f"task show {task}"))["description"] == f"{HOSTILE}\rover"
    assert "\\u65e5" in await user.runs("board", PYTHONIOENCODING="ascii")


@pytest.mark.parametrize("line", ["board", "task list --json", "workflow export", "board --watch", "--help"])
async def test_a_closed_pipe_is_no_traceback(user, board, line):
    await board.steps("Todo")
    os.mkfifo(user.folder / "pipe")

    # The shell opens both ends, then closes the only reader before the program starts.
    assert await user.tries(f"{line} 3<>pipe >pipe 3<&-") == (1, "", "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_file_or_standard_input_is_read_without_its_byte_order_mark(user, board, encoding):
    await board.steps("Todo")
    (user.folder / "text").write_text("Größe", encoding)

    await user.runs("task create One --description-file text")
    await user.runs("task create Two --description-file - < text")

    assert [task.description for task in await board.tasks()] == ["Größe", "Größe"]


async def test_a_file_that_cannot_be_read_is_one_line(user, board):
    await board.steps("Todo")
    (user.folder / "latin").write_text("Größe", "latin-1")

    assert "not UTF-8" in await user.is_refused("task create One --description-file latin")
    assert "No such file" in await user.is_refused("task create One --description-file missing")


async def test_a_gated_move_is_approved(user, board, agents):
    _, done = await board.steps(step("Work", on_complete=["MOVE_TO_NEXT"], requiresApproval=True), "Done")
    task = (await user.reads("task create One --start"))["id"]
    (await agents.next_turn()).finish()
    await board.until_task(task, lambda now: now.waitReason == "NEEDS_APPROVAL")

    assert "One" in await user.runs("task list --needs-approval")
    assert (await user.reads("task approve one"))["workflowStepId"] == done


async def test_an_answer_is_read_as_its_question_asks(user, board, agents):
    session, turn = await busy_session(agents, board, title="One")
    assert "not waiting" in await user.is_refused("task answer one yes")
    turn.tell(ask={"title": "Run the tests", "kind": "execute"})
    await session.until_state("NEEDS_ANSWER")
    assert "Run the tests" in await user.runs("task show one")
    await user.is_refused("task answer one allow --question an-earlier-one")
    await user.runs("task answer one DENY")
    assert (await turn.next_answer())["optionId"] == "reject_once"

    for type, typed, meant in (("string", "2024", "2024"), ("integer", "7", 7), ("boolean", "no", False)):
        turn.tell(elicit="Which?", schema={"type": "object", "properties": {"it": {"type": type}}})
        await session.until_state("NEEDS_ANSWER")
        await user.runs(f"task answer one {typed}")
        assert (await turn.next_answer())["content"] == {"it": meant}


async def test_messages_wait_are_changed_and_reach_the_agent_with_their_files(user, board, agents):
    session, _ = await busy_session(agents, board, title="One")
    (user.folder / "shot.png").write_bytes(b"\xef\xbb\xbfpixels")
    await session.enqueue("First", "Second")

    await user.runs("queue add one Third --attach shot.png")
    await user.runs("queue edit one 1 Changed")
    assert "--yes" in await user.is_refused("queue remove one 2")
    assert "--yes" in await user.is_refused("queue clear one")
    assert "no message" in await user.is_refused("queue remove one 9 --yes")
    await user.runs("queue remove one 2 --yes")
    assert (await user.reads("queue auto-run one OFF"))["autoRun"] is False
    assert (await user.reads("queue send-now one all"))["sentCount"] == 2

    turn = await agents.next_turn()
    assert (turn.prompt.split(), pictures_in(turn)) == (["Changed", "Third"], [b"\xef\xbb\xbfpixels"])
