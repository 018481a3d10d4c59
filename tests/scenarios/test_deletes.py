"""Each delete refuses, or says what depends on it and mends that."""

import pytest

from support.board import Board, refused, step
from support.git import new_repository
from support.queues import Session
from support.sessions import launch_failed, task_once
from support.watches import Plugin, Source, connect, item, listed, poll, polled_watch, titles
from support.workplaces import add_repository, executor_profile, work_in, workplace_of
from wipline.plugins import Repository

NOWHERE = "https://git.example.com/shop.git"
DONE = step("Done", completesTask=True)


@pytest.fixture
async def source():
    return Source()


@pytest.fixture
def plugins(request):
    return [Plugin(request.getfixturevalue("source"))] if "source" in request.fixturenames else []


async def dependents(board, row):
    """What stands in the way, and what would change, each as one text."""
    document = "query($id: ID!) { dependents(id: $id) { message blocks } }"
    found = (await board.client.query(document, id=row))["dependents"]
    return [" ".join(each["message"] for each in found if each["blocks"] is it) for it in (True, False)]


async def refusal_of(board, mutation, row):
    """Its message, which must be what `dependents` said beforehand."""
    obstacles, _ = await dependents(board, row)
    with refused("INVALID") as refusal:
        await board.client.mutate(mutation, id=row)
    assert obstacles and refusal.value.message.endswith(obstacles)
    return obstacles


async def source_of(board, task):
    document = "query($id: ID!) { task(id: $id) { source { repositoryId repositoryName baseBranch ref } } }"
    found = (await board.client.query(document, id=task))["task"]["source"]
    return found and {field: value for field, value in found.items() if value}


async def test_a_repository_that_a_queued_task_names_stays_until_the_task_has_another(
    agents, board, tmp_path
):
    _, work, done = await board.steps("Backlog", step("Work", limit=1, auto_start=True), DONE)
    old = await add_repository(board, "Old", url=NOWHERE)
    new = await add_repository(board, "New", path=str(new_repository(tmp_path / "new")))
    first = await board.create(into=work)
    (await agents.next_turn()).finish()
    queued = await board.create(into=work, title="Waiting", repositoryId=old, baseBranch="of-the-old")

    assert "Tasks work in it: Waiting." in await refusal_of(board, "repositoryDelete", old)
    await board.update(queued, repositoryId=new)
    await board.client.mutate("repositoryDelete", id=old)
    await board.move(first, to=done)

    await agents.next_turn()
    assert (await workplace_of(board, queued))["repositoryId"] == new
    for change in ({"repositoryId": None}, {"baseBranch": "other"}):
        with refused("INVALID", f"input.{next(iter(change))}"):
            await board.update(queued, **change)
    await board.update(queued, repositoryId=new, title="The same one is no change")


async def test_a_task_takes_a_repository_a_base_or_none_and_never_another_workspaces(board):
    await board.steps("Backlog")
    shop, task = await add_repository(board, url=NOWHERE), await board.create()
    foreign = await add_repository(await Board.new(board.client), url=NOWHERE)

    with refused("INVALID", "input.baseBranch"):
        await board.update(task, baseBranch="develop")
    with refused("NOT_FOUND", "input.repositoryId"):
        await board.update(task, repositoryId=foreign)
    await board.update(task, repositoryId=shop, baseBranch="develop")
    assert await source_of(board, task) == {"repositoryId": shop, "baseBranch": "develop"}
    await board.update(task, repositoryId=None)
    assert await source_of(board, task) is None


async def test_an_archived_task_whose_repository_was_deleted_goes_on_with_another(agents, board, tmp_path):
    await board.steps("Backlog")
    old = await add_repository(board, "Old", url=NOWHERE)
    task = await board.create(title="Shelved", repositoryId=old)
    await board.archive(task)
    obstacles, effects = await dependents(board, old)
    assert (obstacles, "Archived tasks name it: Shelved." in effects) == ("", True)

    await board.client.mutate("repositoryDelete", id=old)
    await board.unarchive(task)
    await board.start(task)

    assert "no repository named Old" in (await launch_failed(board, task)).launch["error"]
    new = await add_repository(board, "New", path=str(new_repository(tmp_path / "new")))
    await board.update(task, repositoryId=new)
    await board.start(task)
    await agents.next_turn()
    assert (await workplace_of(board, task))["repositoryId"] == new


async def test_an_items_task_holds_its_repository_by_name_and_keeps_the_one_that_a_person_chose(
    board, source
):
    await board.steps("Backlog")
    named, fork = [await add_repository(board, name, url=NOWHERE) for name in ("Größe", "Fork")]
    source.reports = [item("a", repository=Repository(name="GRÖSSE", ref="refs/pull/1/head"))]
    watch = await polled_watch(board)
    (task,) = await board.tasks()

    assert "Tasks work in it: a." in await refusal_of(board, "repositoryDelete", named)
    with refused("INVALID", "input.repositoryId"):
        await board.update(task, repositoryId=None)
    await board.update(task, repositoryId=fork)
    await poll(board, watch)

    assert await source_of(board, task) == {"repositoryId": fork, "ref": "refs/pull/1/head"}
    await board.client.mutate("repositoryDelete", id=named)


async def test_a_repository_that_is_renamed_keeps_the_tasks_that_know_it_by_name(
    agents, board, source, tmp_path
):
    _, work = await board.steps("Backlog", step("Work", limit=1, auto_start=True))
    shop = await add_repository(board, "Shop", path=str(new_repository(tmp_path / "shop")))
    source.reports = [
        item(key, repository=Repository(name=name)) for key, name in (("a", "shop"), ("b", "x"))
    ]
    watch = await polled_watch(board)
    task, other = await board.tasks()

    await board.client.mutate("repositoryUpdate", id=shop, input={"name": "Store"})
    await poll(board, watch)

    assert await source_of(board, task) == {"repositoryId": shop}
    assert await source_of(board, other) == {"repositoryName": "x"}
    await board.move(task, to=work)
    await agents.next_turn()


async def test_a_step_that_a_watch_feeds_or_a_step_moves_to_goes_only_with_an_heir(board, source):
    work, review, heir = await board.steps(
        step("Work", on_complete=[{"kind": "MOVE_TO_STEP", "step": "Review"}], failureStep="Review"),
        "Review",
        "Heir",
    )
    watch = await polled_watch(board, review)
    (elsewhere,) = await board.through(board.client).steps("Elsewhere")

    obstacles = await refusal_of(board, "stepDelete", review)
    assert "Watches send tasks to it" in obstacles and "Steps move tasks to it: Work." in obstacles
    for no_heir in (elsewhere, work):
        with refused("INVALID", "moveTasksToStepId"):
            await board.delete_step(review, no_heir)
    await board.delete_step(review, heir)

    source.reports = [item("a")]
    assert (await poll(board, watch)).lastError is None
    assert titles(await board.column(heir)) == ["a"]
    document = "query($id: ID!) { step(id: $id) { failureStepId onTurnComplete { stepId } } }"
    links = (await board.client.query(document, id=work))["step"]
    assert links == {"failureStepId": heir, "onTurnComplete": [{"stepId": heir}]}


async def test_a_step_says_what_its_delete_changes_and_the_last_stays_while_it_is_a_next_step(board):
    backlog, _, review, done = await board.steps(
        "Backlog",
        step(
            "Work",
            pull_from="Backlog",
            on_complete=["MOVE_TO_NEXT"],
            backPressureStep="Review",
            backPressureAt=1,
        ),
        step("Review", limit=1),
        DONE,
    )

    assert await dependents(board, backlog) == [
        "",
        "Steps pull from it, and will have no feeder: Work. New tasks start in it, and will start in Work.",
    ]
    _, effects = await dependents(board, review)
    assert "will skip it: Work." in effects and "back-pressure: Work." in effects
    await board.delete_step(review)
    assert "Steps move tasks to it: Work." in await refusal_of(board, "stepDelete", done)


async def test_a_workflow_file_cannot_drop_a_step_that_a_watch_feeds(board, source):
    _, inbox = await board.steps("Work", "Inbox")
    await polled_watch(board, inbox)
    (flow,) = await listed(board, "workflows", "id export")

    with refused("INVALID") as refusal:
        await board.client.mutate(
            "workflowApply", workspaceId=board.id, document=flow.export.replace("Inbox", "Other")
        )

    assert "was: Inbox" in refusal.value.message
    assert await board.step(inbox)


async def test_a_profile_stays_while_it_is_the_default_or_a_task_runs_or_waits_to_run_with_it(agents, board):
    (work,) = await board.steps(step("Work", limit=1))
    (default,) = await listed(board, "agentProfiles")
    own = await board.profile(agents.command, name="Own")
    running, queued = [
        await board.create(title=title, launch={"agentProfileId": own}) for title in ("Running", "Queued")
    ]
    turn = await agents.next_turn()

    assert "default profile of Team" in await refusal_of(board, "agentProfileDelete", default)
    assert "about to: Running, Queued." in await refusal_of(board, "agentProfileDelete", own)
    await board.delete(queued)
    turn.finish()
    await task_once(board, running, "IDLE")
    assert "have had turns with it: Running." in (await dependents(board, own))[1]
    await board.client.mutate("agentProfileDelete", id=own)

    await (await Session.of(board, running)).enqueue("Go on")
    assert (await agents.next_turn()).prompt.endswith("Go on")
    assert await board.load(work) == (1, 0)


async def test_an_executor_profile_stays_while_a_task_runs_in_it_and_a_connection_while_it_is_used(
    agents, board
):
    await board.steps("Work")
    executor, connection = await executor_profile(board), await connect(board, "https://git.example.com")
    await add_repository(board, "Shop", url=NOWHERE, connectionId=connection)
    task = await board.create(title="Remote", launch={"executorProfileId": executor})
    await agents.next_turn()

    assert "Repositories use it: Shop." in await refusal_of(board, "connectionDelete", connection)
    assert "sessions run in it: Remote." in await refusal_of(board, "executorProfileDelete", executor)
    await board.archive(task)
    assert "Archived tasks ran in it: Remote." in (await dependents(board, executor))[1]
    await board.client.mutate("executorProfileDelete", id=executor)


async def test_a_workflow_names_the_tasks_of_others_that_its_delete_frees(board):
    _, done = await board.steps("Work", DONE)
    gone, open_task, finished = board.workflow_id, await board.create(), await board.create(into=done)
    await board.create(title="Its own", parentId=open_task, blockedBy=[open_task])
    await board.steps("Elsewhere")
    blocked = await board.create(title="Blocked", blockedBy=[open_task])
    child = await board.create(title="Child", parentId=open_task, blockedBy=[finished])

    _, effects = await dependents(board, gone)
    await board.client.mutate("workflowDelete", id=gone, deleteTasks=True)

    assert "stop waiting: Blocked." in effects and "lose their parent: Child." in effects
    assert ((await board.task(blocked)).blockedBy, (await board.task(child)).parentId) == ([], None)


async def test_only_an_admin_of_the_workspace_sees_dependents_and_a_long_list_is_cut(board):
    await board.steps("Backlog")
    shop = await add_repository(board, url=NOWHERE)
    await work_in(board, shop)
    await board.create(7)

    assert "Task 05 (+2)." in (await dependents(await board.as_a("ADMIN"), shop))[0]
    for reader, code in (
        (await board.as_a("MEMBER"), "FORBIDDEN"),
        (await (await Board.new(board.client)).as_a("ADMIN"), "NOT_FOUND"),
    ):
        for field in (
            f'dependents(id: "{shop}") {{ blocks }}',
            f'keptFolders(workspaceId: "{board.id}") {{ id }}',
        ):
            (error,) = (await reader.client.post(f"{{ {field} }}")).json()["errors"]
            assert error["extensions"]["code"] == code


@pytest.mark.parametrize("deleted_first", ["nothing", "tasks", "watch"])
async def test_a_workflow_that_is_made_again_gets_its_open_items_back(board, source, deleted_first):
    source.reports = [item("a"), item("b")]
    await board.steps("Work")
    watch = await polled_watch(board)
    if deleted_first == "watch":
        await board.client.mutate("watchDelete", id=watch)
    for task in await board.tasks() if deleted_first == "tasks" else ():
        await board.delete(task)

    await board.client.mutate("workflowDelete", id=board.workflow_id, deleteTasks=True)
    (work,) = await board.steps("Work")
    await polled_watch(board)

    assert titles(await board.column(work)) == ["a", "b"]


async def test_a_deleted_workflows_item_keeps_a_task_that_was_moved_out_and_counts_it_in_flight(
    board, source
):
    source.reports = [item("moved")]
    (elsewhere,) = await board.steps("Elsewhere")
    await board.steps("Work")
    await polled_watch(board)
    await board.move(*await board.tasks(), to=elsewhere)

    await board.client.mutate("workflowDelete", id=board.workflow_id)
    await board.steps("Work")
    source.reports = [item("new"), item("moved")]
    await polled_watch(board, maxInflight=1)

    assert titles(await board.tasks()) == ["moved"]


async def test_a_task_that_goes_with_another_workflow_is_not_made_again_by_its_watch(board, source):
    source.reports = [item("a")]
    await board.steps("Work")
    watch = await polled_watch(board)
    await board.move(*await board.tasks(), to=(await board.steps("Elsewhere"))[0])

    await board.client.mutate("workflowDelete", id=board.workflow_id, deleteTasks=True)
    await poll(board, watch)

    assert await board.tasks() == []


async def test_an_agent_cannot_give_a_task_another_repository(board, working):
    turn = await working.begin()
    made, other = await turn.board.create(into=working.steps[1]), await add_repository(board, url=NOWHERE)

    with refused("FORBIDDEN", "input.repositoryId"):
        await turn.board.update(made, repositoryId=other)
