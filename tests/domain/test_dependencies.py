from itertools import pairwise

import pytest

from support.board import Board, refused, step
from support.statements import statements
from wipline.domain.commands.dependencies import AddDependency
from wipline.domain.core.actors import OWNER
from wipline.domain.core.command import Command

DONE = step("Done", completesTask=True)


async def test_the_admitted_places_never_go_to_tasks_that_depend_on_a_queued_one(board):
    review, done = await board.steps(step("Review", limit=2), DONE)
    first, second, blocker = await board.create(3)
    newcomers = await board.create(2, blockedBy=[blocker], priority="CRITICAL")

    await board.depend(first, on=blocker)
    await board.depend(second, on=blocker)

    assert await board.admitted(review) == [blocker]
    assert [task.waitReason for task in await board.queued_for(review)] == ["BLOCKED"] * 4
    await board.move(blocker, to=done)
    assert await board.admitted(review) == newcomers


@pytest.mark.parametrize("ending", ["complete", "archive", "delete", "remove"])
async def test_losing_the_last_blocker_promotes_in_the_same_command(board, ending):
    backlog, review, done = await board.steps("Backlog", step("Review", limit=1), DONE)
    one, last = await board.create(2, into=backlog)
    task = await board.create(into=review, blockedBy=[one, last, one])
    await board.move(one, to=done)
    waiting = await board.task(task)
    assert (waiting.dependsOnIds, waiting.blockedBy, waiting.wipAdmitted) == ([one, last], [last], False)
    assert waiting.waitMessage.startswith(f"Blocked by “{last.title}”.")

    await {
        "complete": lambda: board.move(last, to=done),
        "archive": lambda: board.archive(last),
        "delete": lambda: board.delete(last),
        "remove": lambda: board.stop_depending(task, on=last),
    }[ending]()

    (admitted,) = await board.admitted(review)
    assert (admitted, admitted.blockedBy, admitted.waitReason) == (task, [], None)
    assert admitted.dependsOnIds == ([one] if ending in ("delete", "remove") else [one, last])


async def test_a_dependent_has_its_turn_at_the_slot_that_its_blocker_leaves(board):
    review, done = await board.steps(step("Review", limit=1), DONE)
    blocker = await board.create()
    dependent = await board.create(blockedBy=[blocker])
    later = await board.create()

    await board.move(blocker, to=done)

    assert (await board.admitted(review), await board.queued_for(review)) == ([dependent], [later])


async def test_a_blocker_that_is_reopened_blocks_again_but_leaves_completed_tasks_alone(board):
    backlog, review, done = await board.steps("Backlog", step("Review", limit=1), DONE | {"wipLimit": 9})
    blocker = await board.create(into=done)
    working, finished = [await board.create(into=each, blockedBy=[blocker]) for each in (review, done)]

    await board.move(blocker, to=backlog)

    assert await board.queued_for(review) == [working]
    assert await board.admitted(done) == [finished]
    assert (await board.task(finished)).waitReason is None


async def test_a_blocked_task_queues_in_its_step_and_never_in_the_feeder(board):
    backlog, review = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"))
    blocker, parked = await board.create(2, into=review)
    assert parked.workflowStepId == backlog

    born_blocked = await board.create(into=review, blockedBy=[blocker])
    recalled = await board.depend(parked, on=blocker)

    assert await board.column(review, "QUEUED") == [recalled, born_blocked]
    assert recalled.queuedAt == parked.queuedAt


async def test_a_blocked_task_in_a_feeder_is_passed_over(board):
    backlog, review, done = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"), "Done")
    first = await board.create(into=review)
    await board.create(into=backlog, blockedBy=[first])
    free = await board.create(into=backlog)

    await board.move(first, to=done)

    assert await board.admitted(review) == [free]


@pytest.mark.parametrize("ephemeral", [False, True])
async def test_with_no_limit_it_still_starts_no_agent_until_it_is_free(board, agents, ephemeral):
    backlog, work = await board.steps("Backlog", step("Work", auto_start=True))
    blocker = await board.create(into=backlog)
    task = await board.create(into=None if ephemeral else work, ephemeral=ephemeral, blockedBy=[blocker])
    assert (task.waitReason, task.sessions) == ("BLOCKED", [])
    with refused("INVALID", "id"):
        await board.start(task)

    await board.archive(blocker)

    assert (await agents.next_turn()).prompt == task.title


async def test_a_running_task_rejoins_the_queue_when_its_turn_ends_and_does_not_enter_again(board, agents):
    work, done = await board.steps(step("Work", limit=1, auto_start=True, on_complete=["MOVE_TO_NEXT"]), DONE)
    task, blocker = await board.create(2)
    turn = await agents.next_turn()
    assert (await board.depend(task, on=blocker)).wipAdmitted

    turn.finish()

    blockers_turn = await agents.next_turn()
    assert await board.queued_for(work) == [task]
    blockers_turn.finish()
    await board.until_task(task, lambda now: now.workflowStepId == done)
    assert agents.prompts == [task.title, blocker.title]


async def test_a_restored_tree_does_not_admit_a_child_before_the_sibling_it_depends_on(board):
    backlog, review = await board.steps("Backlog", step("Review", limit=2))
    parent = await board.create(into=backlog)
    dependent, blocker = await board.create(2, into=review, parentId=parent)
    await board.depend(dependent, on=blocker)
    await board.archive(parent, cascade=True)
    cursor = await board.cursor()

    await board.unarchive(parent)

    its_events = [
        event["task"] for event in await board.events_since(cursor) if event["task"]["id"] == dependent
    ]
    assert [each["wipAdmitted"] for each in its_events] == [False]


async def test_a_cycle_is_invalid_and_the_message_lists_it(board):
    await board.steps("Backlog")
    a = await board.create(title="A")
    b = await board.create(title="B", blockedBy=[a])
    c = await board.create(title="C", blockedBy=[b])

    with refused("INVALID", "dependsOnId") as caught:
        await board.depend(a, on=c)
    with refused("INVALID", "dependsOnId"):
        await board.depend(a, on=a)

    assert "“A” would depend on “C”, which depends on “B”, which depends on “A”" in caught.value.message
    assert (await board.task(a)).dependsOnIds == []


async def test_a_task_of_another_workspace_cannot_be_depended_on(board, client):
    other = await Board.new(client)
    await board.steps("Backlog"), await other.steps("Backlog")
    theirs = await other.create()

    with refused("NOT_FOUND", "dependsOnId"):
        await board.depend(await board.create(), on=theirs)
    with refused("NOT_FOUND", "input.blockedBy.0"):
        await board.create(blockedBy=[theirs])


class Chain(Command[None], frozen=True):
    workspace_id: str
    task_ids: list[str]

    def run(self, tx):
        for earlier, later in pairwise(self.task_ids):
            AddDependency(later, earlier).run(tx)


@pytest.mark.usefixtures("servers")
@pytest.mark.slow
async def test_a_chain_of_10_000_is_checked_and_released_in_a_few_statements(board, client):
    _, done = await board.steps("Backlog", DONE)
    chain = await board.bulk_create([board.task_input() for _ in range(10_000)], "id")
    await client.installation.writer.run(OWNER, Chain(board.id, list(map(str, chain))))

    with statements(client) as seen:
        with refused("INVALID") as caught:
            await board.depend(chain[0], on=chain[-1])
        await board.move(chain[0], to=done)

    assert "a chain of 9,981 more" in caught.value.message
    assert [(await board.task(task)).waitReason for task in chain[1:3]] == [None, "BLOCKED"]
    assert len(seen) < 100
