import pytest

from support.board import TASK, step
from support.statements import statements

PAGE = "nodes { id queuePlace { position size } } totalCount pageInfo { hasNextPage endCursor }"
COLUMN = f"""query($id: ID!, $after: String, $first: Int!) {{
    step(id: $id) {{ tasks(first: $first, after: $after) {{ {PAGE} }} }} }}"""
SEARCH = f"""query($id: ID!, $after: String, $first: Int!) {{
    workspace(id: $id) {{ tasks(filter: {{queued: true}}, first: $first, after: $after) {{ {PAGE} }} }} }}"""


async def all_pages(board, document, owner_id, first):
    pages, after = [], None
    while not pages or pages[-1]["pageInfo"]["hasNextPage"]:
        (owner,) = (await board.client.query(document, id=owner_id, after=after, first=first)).values()
        pages.append(owner["tasks"])
        after = pages[-1]["pageInfo"]["endCursor"]
    return pages


async def test_pages_go_through_the_active_cards_and_then_the_queue(board):
    (review,) = await board.steps(step("Review", limit=4))
    tasks = await board.create(9)

    pages = await all_pages(board, COLUMN, review, 3)

    assert [[node["id"] for node in page["nodes"]] for page in pages] == [tasks[:3], tasks[3:6], tasks[6:]]
    assert {page["totalCount"] for page in pages} == {9}


async def test_a_search_comes_in_pages_with_its_total(board):
    await board.steps(step("Review", limit=2))
    queued = (await board.create(7))[2:]

    pages = await all_pages(board, SEARCH, board.id, 2)

    assert [node["id"] for page in pages for node in page["nodes"]] == queued
    assert [page["totalCount"] for page in pages] == [5, 5, 5]


async def test_places_are_right_all_through_a_long_queue_and_its_feeder(board):
    backlog, review = await board.steps("Backlog", step("Review", limit=1, pull_from="Backlog"))
    _, *parked = await board.bulk_create([board.task_input(review) for _ in range(701)], "id")
    own = await board.bulk_move(
        await board.bulk_create([board.task_input(backlog) for _ in range(800)], "id"), review, "id"
    )

    pages = await all_pages(board, SEARCH, board.id, 100)

    places = {node["id"]: node["queuePlace"] for page in pages for node in page["nodes"]}
    assert places == {task: {"position": n, "size": 1500} for n, task in enumerate(own + parked, 1)}
    assert (await board.task(own[400])).queuePlace == {"position": 401, "size": 1500}
    assert (await board.create(into=review)).queuePlace == {"position": 1501, "size": 1501}


async def test_a_completing_step_is_paged_newest_first_on_request_unless_it_is_a_feeder(board):
    _, done, ship = await board.steps("To do", step("Done", completesTask=True), step("Ship", limit=1))
    await board.create(into=ship)
    tasks = await board.create(6)
    finished = await board.bulk_move([tasks[n] for n in (2, 5, 0, 4, 1, 3)], done)
    await board.archive(finished.pop(2))
    newest = f"""query($id: ID!, $first: Int!, $after: String) {{
        owner: step(id: $id) {{ tasks(first: $first, after: $after, newestFirst: true) {{ {PAGE} }} }} }}"""

    async def listed():
        return [node["id"] for page in await all_pages(board, newest, done, 2) for node in page["nodes"]]

    assert await listed() == finished[::-1]
    assert await board.column(done) == tasks[1:]
    await board.update_step(ship, pullFromStepId=done)
    assert await listed() == tasks[1:]


async def test_a_search_finds_each_word_in_any_case_in_titles_and_descriptions(board):
    await board.steps("Inbox")
    in_title = await board.create(title="Über login fails")
    in_short = await board.create(title="Login", description="über 100% sure")
    in_long = await board.create(description="filler " * 200 + "ÜBER LOGIN")
    await board.create(title="login only, 1000")

    assert await board.tasks(text="LOGIN  über") == [in_title, in_short, in_long]
    assert await board.tasks(text="100%") == [in_short]
    assert await board.tasks(text="_") == []


async def test_filters_narrow_a_search(board):
    await board.steps("Other")
    elsewhere = await board.create()
    inbox, review = await board.steps("Inbox", step("Review", limit=1))
    parent = await board.create(priority="HIGH", externalId="x")
    admitted, queued = await board.create(2, into=review, parentId=parent)
    archived = await board.create()
    await board.archive(archived)
    await board.update(parent, held=True)

    assert await board.tasks() == [elsewhere, parent, admitted, queued]
    assert await board.tasks(workflowId=board.workflow_id, queued=False) == [parent, admitted]
    assert await board.tasks(parentId=parent) == await board.tasks(stepId=review) == [admitted, queued]
    assert await board.tasks(priorities=["HIGH", "LOW"]) == await board.tasks(externalId="x") == [parent]
    assert await board.tasks(held=True) == [parent]
    assert await board.tasks(archived=True) == [archived]
    assert await board.tasks(archived=None, stepId=inbox) == [parent, archived]
    assert await board.tasks(priorities=[]) == []


@pytest.mark.usefixtures("servers")
async def test_a_query_takes_the_same_statements_however_many_rows_it_returns(board):
    document = f"""{{ workspaces {{
        cursor watches {{ id }} tokens {{ id }} agentProfiles {{ id }} connections {{ id }}
        workflows {{ steps {{ tasks {{ totalCount nodes {{ {TASK} }} }} }} }} }} }}"""

    async def statements_with(workflows, tasks):
        for _ in range(workflows):
            other = await type(board).new(board.client)
            steps = await other.steps(step("A", limit=1), step("B", limit=1))
            long = {"description": "long " * 100}
            await other.bulk_create([other.task_input(each, **long) for each in steps * tasks], "id")
        with statements(board.client) as sent:
            await board.client.query(document)
        return len(sent)

    assert await statements_with(workflows=1, tasks=2) == await statements_with(workflows=6, tasks=30)
