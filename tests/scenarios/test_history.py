"""Events name who caused them, and a task's history says who did what."""

import pytest

from support.alerts import alerts_since, history_of
from support.board import step
from support.git import git, new_repository
from support.turns import busy_session

ACTOR = "cursor kind actor { cause isOwner tokenId tokenName taskId } ... on TaskEvent { cause }"


async def test_events_name_the_token_that_caused_them_even_after_it_is_revoked(board):
    _, done = await board.steps(step("Work", limit=1), "Done")
    first, _ = await board.create(2)
    member, cursor = await board.as_a("MEMBER"), await board.cursor()

    await member.move(first, to=done)
    await board.client.mutate("tokenRevoke", id=member.token_id)
    await board.update_step(done, name="Finished")

    move, promotion, renaming = await (await board.as_a("VIEWER")).events_since(cursor, ACTOR)
    assert (move["actor"]["tokenId"], move["actor"]["tokenName"]) == (member.token_id, "MEMBER")
    assert (promotion["cause"], promotion["actor"]) == ("WIP_PULL", move["actor"])
    assert (move["actor"]["isOwner"], renaming["actor"]["isOwner"]) == (False, True)


async def test_a_history_tells_a_move_that_only_queued_from_the_admission_that_follows(board):
    todo, work = await board.steps("To do", step("Work", limit=1))
    first, second = await board.bulk_move(await board.create(2), work)

    await board.update(second, priority="HIGH")
    await board.move(first, to=todo)

    assert await history_of(board, first) == [("owner", "MOVED", "Work"), ("owner", "MOVED", "To do")]
    assert await history_of(board, second) == [("owner", "QUEUED", "Work"), ("WIP_PULL", "ADMITTED", "Work")]


async def test_a_history_says_who_moved_edited_and_archived_and_what_the_workflow_did(board):
    _, work, done = await board.steps("Backlog", step("Work", limit=1, pull_from="Backlog"), "Done")
    member = await board.as_a("MEMBER")
    first, second = await member.create(2, into=work)

    await member.move(first, to=done)
    await board.update(second, title="Better")
    await board.update(second, priority="HIGH")
    await member.archive(second)
    await board.unarchive(second)
    await board.update_step(done, name="Finished")

    assert await history_of(board, first) == [("MEMBER", "MOVED", "Done")]
    assert await history_of(board, second) == [
        ("WIP_PULL", "MOVED", "Work"),
        ("owner", "EDITED", None),
        ("MEMBER", "ARCHIVED", None),
        ("owner", "UNARCHIVED", None),
    ]
    made = await board.client.query("query($id: ID!) { task(id: $id) { createdBy { tokenName } } }", id=first)
    assert made["task"]["createdBy"] == {"tokenName": "MEMBER"}


async def test_a_history_is_read_in_pages_from_the_newest(board):
    steps = await board.steps("A", "B", "C", "D")
    task = await board.create()
    for each in steps[1:]:
        await board.move(task, to=each)
    document = """query($id: ID!, $after: String) { task(id: $id) {
      history(first: 2, after: $after) { nodes { detail } pageInfo { hasNextPage endCursor } } } }"""

    first = (await board.client.query(document, id=task))["task"]["history"]
    last = (await board.client.query(document, id=task, after=first["pageInfo"]["endCursor"]))["task"][
        "history"
    ]

    assert [act["detail"] for act in first["nodes"] + last["nodes"]] == ["D", "C", "B"]
    assert (first["pageInfo"]["hasNextPage"], last["pageInfo"]["hasNextPage"]) == (True, False)


async def test_a_history_says_who_answered_cancelled_and_started(board, agents):
    session, turn = await busy_session(agents, board)
    task, as_member = session.task, session.through(await board.as_a("MEMBER"))
    form = {"type": "object", "properties": {"colour": {"type": "string"}}}
    for order, answer in (
        ({"ask": {"title": "rm -r build", "kind": "execute"}}, True),
        ({"ask": {"title": "rm -r src", "kind": "execute"}}, False),
        ({"elicit": "Which colour?", "schema": form}, "Red"),
        ({"elicit": "And the other?", "schema": form}, False),
    ):
        turn.tell(**order)
        await session.until_state("NEEDS_ANSWER")
        await as_member.answer(answer)
        await turn.next_answer()

    await as_member.cancel()
    await board.until_task(task, lambda now: now.waitReason == "TURN_CANCELLED")
    await board.start(task)
    await agents.next_turn()
    await board.start(task)

    assert await history_of(board, task) == [
        ("MEMBER", "ALLOWED", "rm -r build"),
        ("MEMBER", "DENIED", "rm -r src"),
        ("MEMBER", "ANSWERED", "Which colour?"),
        ("MEMBER", "DECLINED", "And the other?"),
        ("MEMBER", "CANCELLED", None),
        ("owner", "STARTED", None),
    ]


async def test_an_agents_change_names_its_task(board, working):
    turn = await working.begin()
    task, cursor = turn.task, await board.cursor()

    await turn.board.update(task, title="Clearer")

    actor = (await board.events_since(cursor, ACTOR))[0]["actor"]
    assert (actor["cause"], actor["taskId"], actor["isOwner"]) == ("AGENT", task, False)


@pytest.mark.slow
async def test_from_a_failing_check_to_the_base_there_is_one_alert_and_every_act(board, merging, tmp_path):
    project = new_repository(tmp_path / "project")
    await merging.begin("test -f good", path=str(project))
    member, cursor = await board.as_a("MEMBER"), await board.cursor()
    task = await merging.started("Mend it", {"bad": ""})
    await merging.work({"good": ""})
    await merging.reviewable(task)

    await member.approve(task)
    await merging.finished(task)

    assert await history_of(board, task) == [
        ("WORKFLOW", "SENT_BACK", "check"),
        ("WORKFLOW", "MOVED", "Review"),
        ("MEMBER", "APPROVED", "Merge"),
        ("WORKFLOW", "MOVED", "Merge"),
        ("WORKFLOW", "MERGED", git(project, "rev-parse", "main")),
        ("WORKFLOW", "MOVED", "Done"),
    ]
    assert await alerts_since(board, cursor) == [("APPROVAL", "Approve it to move it on to Merge.")]
