"""The everyday operations take the same statements and the same work, however much the board holds."""

import pytest

from support.board import TASK, step
from support.plans import is_a_read, planner
from support.statements import statements
from wipline.domain.commands.indexing import IndexTasks
from wipline.domain.commands.moves import MoveTasks
from wipline.domain.commands.steps import UpdateStep
from wipline.domain.commands.task_trees import ArchiveTask, ArchiveTasks, DeleteTask, UndoArchive
from wipline.domain.commands.tasks import CreateTask, CreateTasks
from wipline.domain.core.actors import OWNER
from wipline.domain.core.transaction import ROWS_BETWEEN_YIELDS
from wipline.domain.model.acts import Act, ActKind
from wipline.domain.model.transcripts import EntryKind, TranscriptEntry
from wipline.domain.queries.acts import HistoryPage, history_pages
from wipline.domain.queries.transcripts import TranscriptPage, transcript_pages

FEW, MANY = 250, 1_000
CARD = f"{TASK} estimatedStart {{ median }}"


class Crowd:
    """A board with waiters, blocked and held tasks in a feeder, a chain, a tree and finished work."""

    def __init__(self, board):
        self.board = board
        self.writer = board.client.installation.writer

    async def arrange(self):
        self.inbox, self.backlog, self.build, self.review, self.done = await self.board.steps(
            "Inbox",
            "Backlog",
            step("Build", limit=1, pull_from="Backlog"),
            step("Review", limit=2),
            step("Done", completesTask=True),
        )
        self.root = await self.board.create(into=self.inbox)
        return self

    async def grow(self, count):
        await self._create(count, self.backlog, blocked_by=[str(self.root)])
        await self._create(count, self.build)
        await self._create(count, self.backlog)
        await self._create(count, self.review, parent_id=str(self.root))
        finished = await self._create(count, self.inbox)
        (self.rare,) = await self._create(1, self.inbox, description=f"Needle{count}")
        await self.writer.run(OWNER, MoveTasks(str(self.done), [task.id for task in finished]))
        while await self.writer.run(OWNER, IndexTasks(self.board.id)):
            pass

    async def _create(self, count, into, **fields):
        name = f"{await self.board.cursor()}:"
        creates = [
            CreateTask(self.board.workflow_id, "Task", str(into), external_id=f"{name}{number}", **fields)
            for number in range(count)
        ]
        return await self.writer.run(OWNER, CreateTasks(creates))

    async def operations(self):
        board = self.board
        parent, other, last = await board.create(3, into=self.inbox)
        await board.create(into=self.inbox, parentId=parent)
        await board.depend(other, on=parent)
        await board.depend(last, on=other)
        leaving = [(await board.admitted(each))[0] for each in (self.review, self.build)]
        late, mover = await board.create(2, into=self.inbox)
        await board.depend(late, on=mover)
        cursor = await board.cursor()
        scrolled = await self._scrolled_a_little(self.review, self.done)
        return {
            "create": lambda: board.create(into=self.review, externalId=f"new:{cursor}"),
            "create through a feeder": lambda: board.create(into=self.build),
            "move into a queue": lambda: board.move(mover, to=self.review),
            "hand-off": lambda: board.move(leaving[0], to=self.done),
            "hand-off from a feeder": lambda: board.move(leaving[1], to=self.done),
            "add a dependency": lambda: board.depend(other, on=late),
            "archive a small tree": lambda: board.archive(parent, cascade=True),
            "delete a small tree": lambda: board.delete(parent, cascade=True),
            "a column's page": lambda: board.client.query(
                f"query($id: ID!) {{ step(id: $id) {{ tasks(first: 50) {{ nodes {{ {CARD} }} }} }} }}",
                id=self.review,
            ),
            "find by external id": lambda: board.tasks(externalId=f"new:{cursor}"),
            "search": lambda: self._search(self.rare.short_description, "totalCount"),
            "search for a rare word and a common one": lambda: self._search("task dl", "totalCount"),
            "search for nothing": lambda: self._search("z", "totalCount"),
            "a common search": lambda: self._search("task"),
            "the last page of a common search": lambda: self._search("task", after=self.rare.id),
            "the search page": lambda: self._page(f"/workspaces/{board.id}/search?q=task"),
            "tasks to depend on": lambda: self._page(f"/tasks/{mover}?view=details&q=needle"),
            "edit an indexed task": lambda: board.update(self.rare.id, title="Task again"),
            "delete an indexed task": lambda: board.delete(self.rare.id),
            "the board's first paint": lambda: self._page(f"/workflows/{board.workflow_id}"),
            "a scrolled column": lambda: self._page(f"/workflows/{board.workflow_id}?{scrolled}"),
            "a task's page": lambda: self._page(f"/tasks/{mover}"),
            "a task's details": lambda: self._page(f"/tasks/{mover}?view=details"),
            "a wide tree's details": lambda: self._page(f"/tasks/{self.root}?view=details"),
            "needs you": lambda: self._page(f"/workspaces/{board.id}/needs-you"),
        }

    async def _scrolled_a_little(self, *steps):
        document = """query($id: ID!) {
            step(id: $id) { tasks(first: 100, newestFirst: true) { pageInfo { endCursor } } } }"""
        pages = [(await self.board.client.query(document, id=each))["step"]["tasks"] for each in steps]
        cursors = [page["pageInfo"]["endCursor"].replace(":", "=") for page in pages]
        return "&".join(f"{each}.{cursor}" for each, cursor in zip(steps, cursors, strict=True))

    async def _search(self, text, more="", after=None):
        document = f"""query($id: ID!, $text: String, $after: String) {{ workspace(id: $id) {{
            tasks(filter: {{text: $text}}, after: $after) {{ nodes {{ id }} {more} }} }} }}"""
        await self.board.client.query(document, id=self.board.id, text=text, after=after)

    async def _page(self, path):
        client = self.board.client
        headers = {"Authorization": f"Bearer {client.token}"}
        (await client.http.get(client.url + path, headers=headers)).raise_for_status()

    async def costs(self, plans):
        """For each operation, its number of statements and the work of its reads."""
        found = {}
        for name, operation in (await self.operations()).items():
            # As on a server that has just started, or that another has overtaken.
            self.writer._caches.clear()
            with statements(self.board.client) as sent:
                await operation()
            for statement in sent:
                if not statement.startswith(("BEGIN", "COMMIT")):
                    # The owner's pages list every workspace.
                    assert await plans.whole_tables_read(statement) <= {"workspaces"}, statement
            found[name] = len(sent), sum([await plans.work(each) for each in sent if is_a_read(each)])
        return found


@pytest.mark.parametrize(
    ("cluster", "statistics"),
    [("sqlite", "none"), ("postgres", "none"), ("postgres", "of an empty board"), ("postgres", "fresh")],
    indirect=["cluster"],
)
async def test_five_times_the_tasks_cost_no_more_statements_and_no_more_rows(servers, board, statistics):
    crowd = await Crowd(board).arrange()
    costs = []
    async with planner(servers, board.client) as plans:
        if statistics == "of an empty board":
            await plans.analyze()
        for count in (FEW, MANY):
            await crowd.grow(count)
            if statistics == "fresh":
                await plans.analyze()
            costs.append(await crowd.costs(plans))

    few, many = costs
    grown = {
        name: (few[name], many[name])
        for name in few
        if many[name][0] > few[name][0] or many[name][1] > few[name][1] * 1.3 + 100
    }
    assert not grown


async def test_a_short_transcript_or_history_is_read_without_a_long_one_beside_it(servers, board):
    database, ids = board.client.installation.database, [f"{board.id}-{number:04}" for number in range(MANY)]
    shared = {"workspace_id": board.id, "occurred_at": 1}
    entries = [
        TranscriptEntry(id=id, session_id="m", kind=EntryKind.MESSAGE, text="", **shared) for id in ids
    ]
    history = [Act(id=id, task_id="m", kind=ActKind.MERGED, actor=OWNER.stored, **shared) for id in ids]
    for rows in (entries, history):
        await database.write(database.upsert, rows[0].table, rows)

    async with planner(servers, board.client) as plans:
        await plans.analyze()
        with statements(board.client) as sent:
            for owner_id in "az":
                await database.read(transcript_pages, [TranscriptPage(owner_id, "", 10)])
                await database.read(history_pages, [HistoryPage(owner_id, "", 10)])

        # SQLite's first statement also reads the schema.
        await plans.work(sent[0])
        assert [await plans.work(each) < MANY / 4 for each in sent] == [True] * 4


@pytest.mark.usefixtures("servers")
async def test_a_large_command_takes_no_statement_for_each_task(board):
    (review,) = await board.steps(step("Review", limit=1))
    root = str(await board.create())
    creates = [CreateTask(board.workflow_id, "Task", parent_id=root) for _ in range(MANY)]

    for command in (
        CreateTasks(creates),
        UpdateStep(str(review), {"wip_limit": 0}),
        ArchiveTask(root, cascade=True),
        UndoArchive([root]),
        ArchiveTasks([root], cascade=True),
        DeleteTask(root, cascade=True),
    ):
        with statements(board.client) as sent:
            await board.client.installation.writer.run(OWNER, command)
        assert len(sent) < MANY / 8, type(command)


@pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
@pytest.mark.usefixtures("servers")
async def test_a_large_command_lets_the_event_loop_go_at_short_stretches(board):
    await board.steps("Backlog")
    creates = [CreateTask(board.workflow_id, "Task") for _ in range(ROWS_BETWEEN_YIELDS)]

    with statements(board.client) as sent:
        await board.client.installation.writer.run(OWNER, CreateTasks(creates))

    assert sent.count("SELECT") >= 2
