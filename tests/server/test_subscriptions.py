"""A subscriber gets each event once, in order, for as long as it may."""

import asyncio

import pytest

from support.board import Board, step
from support.client import SubscriptionFailed
from support.streams import assert_unbroken, events_document, number_of, over_sse
from wipline.domain.core.events import events
from wipline.runtime.feeds import PAGE, RECENT

TITLE = "cursor kind ... on TaskEvent { task { title } }"


def titles(events):
    return [event["task"]["title"] for event in events]


async def failure_of(subscription):
    with pytest.raises(SubscriptionFailed) as failure:
        await subscription.next()
    return failure.value


async def refusal_of(subscribing):
    async with subscribing as subscription:
        return await failure_of(subscription)


async def test_a_change_between_a_query_and_its_subscription_arrives(board):
    await board.steps("Todo")
    cursor = await board.cursor()
    missed = await board.create()

    async with board.events(cursor) as subscription:
        assert (await subscription.next())["task"]["id"] == missed


async def test_what_a_query_lacks_comes_after_its_cursor_while_others_write(board):
    await board.steps("Todo")
    document = "query($id: ID!) { workspace(id: $id) { tasks(first: 1000) { nodes { id } } cursor } }"
    writing = asyncio.gather(*(board.create(10) for _ in range(4)))
    answers = []
    while not writing.done():
        answers.append((await board.client.query(document, id=board.id))["workspace"])
    created = {task for tasks in await writing for task in tasks}

    for answer in answers:
        later = await board.events_since(answer["cursor"], "cursor ... on TaskEvent { task { id } }")
        assert {task["id"] for task in [*answer["tasks"]["nodes"], *(e["task"] for e in later)]} == created


async def test_a_replay_runs_into_the_live_events_with_no_gap_or_repeat(servers, board):
    await board.steps("Todo")
    elsewhere = board.through(await servers.beside(board.client))
    cursor = await board.cursor()
    stored = await board.bulk_create([board.task_input() for _ in range(RECENT + PAGE + 1)], "id title")

    async with elsewhere.events(cursor, TITLE) as subscription:
        received, *live = await asyncio.gather(
            subscription.take(len(stored) + 40), board.create(20), elsewhere.create(20)
        )
        last = await board.create()
        assert titles([await subscription.next()]) == [last.title]

    assert_unbroken(received, cursor)
    assert sorted(titles(received)) == sorted(task.title for task in [*stored, *live[0], *live[1]])


async def test_a_subscription_with_no_cursor_gets_nothing_from_before_it(board):
    await board.steps("Todo")
    await board.create()
    cursor = await board.cursor()

    async with board.events(selection="cursor") as subscription:
        first = asyncio.create_task(subscription.next())
        while not first.done():
            await board.create()

    assert number_of(first.result()["cursor"]) > number_of(cursor)


async def test_each_rename_shows_its_own_title_live_and_replayed(board):
    await board.steps("Todo")
    cursor = await board.cursor()
    async with board.events(cursor, TITLE) as subscription:
        task = await board.create(title="First")
        await subscription.next()
        await board.update(task, title="Second")
        await board.update(task, title="Third")

        assert titles(await subscription.take(2)) == ["Second", "Third"]
    assert titles(await board.events_since(cursor, TITLE)) == ["First", "Second", "Third"]


async def test_a_long_description_arrives_whole_on_another_server(servers, board):
    await board.steps("Todo")
    elsewhere = board.through(await servers.beside(board.client))
    description = "".join(f'{number}: naïve "quotes" \\ \u2028 🙂\n' for number in range(5_000))
    selection, cursor = "... on TaskEvent { task { description } }", await board.cursor()
    assert len(description) > 100_000

    async with elsewhere.events(cursor, selection) as subscription:
        await board.create(description=description)

        assert (await subscription.next())["task"]["description"] == description


async def test_a_workflow_filter_leaves_out_the_other_workflows(board):
    await board.steps("Mine")
    mine, cursor = board.workflow_id, await board.cursor()
    await board.steps("Theirs")
    await board.create()

    async with board.events(cursor, TITLE, workflowId=mine) as subscription:
        wanted = await board.create(workflowId=mine)

        assert titles([await subscription.next()]) == [wanted.title]


async def test_a_kinds_filter_leaves_out_the_other_kinds(board):
    cursor = await board.cursor()
    _, done = await board.steps("Todo", "Done")

    async with board.events(cursor, "kind", kinds=["TASK_MOVED", "TASK_ARCHIVED"]) as subscription:
        task = await board.create()
        await board.move(task, to=done)
        await board.update(task, title="Renamed")
        await board.archive(task)

        assert await subscription.take(2) == [{"kind": "TASK_MOVED"}, {"kind": "TASK_ARCHIVED"}]


async def test_a_move_between_workflows_reaches_the_subscribers_of_both(board):
    (origin,) = await board.steps("Origin")
    left, task = board.workflow_id, await board.create()
    (destination,) = await board.steps("Destination")
    cursor = await board.cursor()

    async with (
        board.events(cursor, workflowId=left) as leaving,
        board.events(cursor, workflowId=board.workflow_id) as arriving,
    ):
        await board.move(task, to=destination)
        event = await leaving.next()

        assert event == await arriving.next()
        assert (event["fromStepId"], event["task"]["workflowStepId"]) == (origin, destination)


@pytest.mark.parametrize("kept", [0, 2])
@pytest.mark.usefixtures("servers")
async def test_a_cursor_older_than_the_log_is_an_error_and_never_a_gap(board, kept):
    await board.steps("Todo")
    too_old = await board.cursor()
    await board.create()
    oldest_good = await board.cursor()
    remaining = await board.create(kept)
    prune = events.delete().where(events.c.number <= number_of(oldest_good))
    await board.client.installation.database.write(lambda connection: connection.execute(prune))

    assert (await refusal_of(board.events(too_old))).code == "CURSOR_EXPIRED"
    async with over_sse(board.client, events_document(), id=board.id, after=too_old) as stream:
        assert (await stream.result())["errors"][0]["extensions"] == {"code": "CURSOR_EXPIRED"}
        assert await stream.result() is None
    assert titles(await board.events_since(oldest_good)) == [task.title for task in remaining]


async def test_a_foreign_garbled_or_future_cursor_is_refused(board):
    foreign = await (await Board.new(board.client)).cursor()
    own = await board.cursor()

    for cursor in (foreign, "", "nonsense", f"{own}9", f"{own}\n", f"{board.id}.-1", own + "9" * 5_000):
        failure = await refusal_of(board.events(cursor))
        assert failure.code == "INVALID"
        assert "Query Workspace.cursor" in str(failure)


async def test_another_workspace_is_refused_in_the_words_for_one_that_does_not_exist(board):
    other = await Board.new(board.client)
    await other.steps("Secret")
    viewer = await board.as_a("VIEWER")

    hidden = await refusal_of(other.through(viewer.client).events())
    missing = await refusal_of(Board(viewer.client, "no such\0workspace").events())

    assert (hidden.code, hidden.args) == ("NOT_FOUND", missing.args)
    assert (await refusal_of(board.events(workflowId=other.workflow_id))).code == "NOT_FOUND"


async def test_revoking_a_token_ends_its_subscriptions_on_every_server_and_no_others(servers, board):
    await board.steps("Todo")
    revoked, kept = await board.as_a("VIEWER"), await board.as_a("VIEWER")
    elsewhere = (await servers.beside(board.client)).with_token(revoked.client.token)
    cursor = await board.cursor()

    async with (
        revoked.events(cursor) as here,
        board.through(elsewhere).events(cursor) as there,
        over_sse(elsewhere, events_document(), id=board.id, after=cursor) as stream,
        kept.events(cursor) as untouched,
    ):
        await board.create()
        await asyncio.gather(here.next(), there.next(), stream.next(), untouched.next())
        await board.client.mutate("tokenRevoke", id=revoked.token_id)

        assert (await failure_of(here)).code == (await failure_of(there)).code == "FORBIDDEN"
        assert (await stream.result())["errors"][0]["extensions"] == {"code": "FORBIDDEN"}
        assert await stream.result() is None
        task = await board.create()
        assert titles([await untouched.next()]) == [task.title]
    assert (await elsewhere.post("{ workspaces { id } }")).status_code == 401


async def test_lowering_a_tokens_role_ends_the_subscriptions_it_began_with_more_rights(board):
    admin, cursor = await board.as_a("ADMIN"), await board.cursor()
    async with admin.events(cursor) as subscription:
        await board.client.mutate("workspaceUpdate", id=board.id, input={"name": "Renamed"})
        await subscription.next()

        await board.client.mutate("tokenUpdate", id=admin.token_id, input={"role": "VIEWER"})

        assert (await failure_of(subscription)).code == "FORBIDDEN"


async def test_deleting_a_workspace_ends_its_subscriptions_on_every_server(servers, board):
    await board.steps(step("Todo", limit=1))
    viewer, elsewhere = await board.as_a("VIEWER"), board.through(await servers.beside(board.client))
    selection, cursor = "kind ... on WorkspaceEvent { deleted }", await board.cursor()

    async with (
        board.events(cursor, selection) as here,
        elsewhere.events(cursor, selection, workflowId=board.workflow_id) as there,
        elsewhere.events(cursor, selection, kinds=["TASK_CREATED"]) as filtered,
        viewer.events(cursor, selection) as with_its_token,
    ):
        await board.create()
        await asyncio.gather(here.next(), there.next(), filtered.next(), with_its_token.next())
        await board.client.mutate("workspaceDelete", id=board.id)

        last_words = [{"kind": "WORKSPACE_CHANGED", "deleted": True}, None]
        assert await here.take(2) == await there.take(2) == last_words
        assert await filtered.next() is None
        assert (await failure_of(with_its_token)).code == "FORBIDDEN"
