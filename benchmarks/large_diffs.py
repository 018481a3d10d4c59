"""Opening a task's changes, with 2,000 files and with 20."""

from difflib import unified_diff
from functools import partial

import httpx2
from playwright.async_api import Page

from benchmarks import servers
from benchmarks.board import new_board
from benchmarks.measuring import Trial, expect, milliseconds, take_turns
from benchmarks.results import Figures
from benchmarks.targets import smaller
from tests.support.browser import DESK, Screen, chromium
from wipline.domain.commands.tasks import CreateTask
from wipline.domain.core.actors import OWNER
from wipline.domain.core.command import Command
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.diffs import Diff
from wipline.domain.model.tasks import Task
from wipline.domain.operations import cards, diffs

MANY, FEW = 2_000, 20
SAMPLES = 30
FIRST_FILES = f"""query($id: ID!) {{ task(id: $id) {{ changes {{
  fileCount files(first: {FEW}) {{ nodes {{ path added removed patch }} }} }} }} }}"""
_PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


class StoreDiff(Command[None], frozen=True):
    """Stores a diff as the end of a turn does."""

    about = Task
    id: str
    diff: Diff

    def run(self, tx: Transaction) -> None:
        cards.save(tx, diffs.record(tx, tx.get(Task, self.id), self.diff))


def diff_of(files: int) -> Diff:
    """Python files, in each of which 5 lines of 40 have changed."""
    before = [f'    total_{line} = add("part {line}", {line})  # A remark.\n' for line in range(40)]
    after = [text.replace("add", "join") if line % 8 == 4 else text for line, text in enumerate(before)]
    paths = (f"src/part{number // 50:02}/module{number:04}.py" for number in range(files))
    lines = (line for path in paths for line in unified_diff(before, after, f"a/{path}", f"b/{path}"))
    return Diff.parse("".join(lines), f"of {files} files")


async def beside_a_small_one(trial: Trial) -> Figures:
    sizes = {}
    async with new_board(trial) as board:
        writer = board.installation.writer
        for files in (max(trial.size(MANY), FEW), FEW):
            task = (await writer.run(OWNER, CreateTask(board.ids.workflow_id, "Changes"))).task
            await writer.run(OWNER, StoreDiff(task.id, diff_of(files)))
            sizes[task.id] = files
    async with servers.wipline_on(trial, board.ids) as server, chromium() as browser:
        url, headers = f"http://{servers.HOST}:{server.port}", {"Authorization": f"Bearer {server.secret}"}
        page = (await Screen.new(browser, DESK, extra_http_headers=headers)).page
        async with httpx2.AsyncClient(base_url=url, headers=headers, trust_env=False) as http:
            figures = {}
            for name, read in (("page", partial(_open, page, url)), ("files", partial(_query, http))):
                sides = [partial(read, task_id, files) for task_id, files in sizes.items()]
                figures[name], figures[smaller(name)] = await take_turns(trial.size(SAMPLES), *sides)
    return figures


async def _open(page: Page, url: str, task_id: str, files: int) -> float:
    async def open_and_paint() -> None:
        await page.goto(f"{url}/tasks/{task_id}?view=changes")
        await page.evaluate(_PAINTED)

    await page.goto("about:blank")
    time = await milliseconds(open_and_paint())
    expect(
        "The count of files", await page.locator(".names p > span").first.inner_text(), f"Files: {files:,}"
    )
    expect("Coloured lines", await page.locator(".line.added:has(.s)").count(), 5 * FEW)
    return time


async def _query(http: httpx2.AsyncClient, task_id: str, files: int) -> float:
    async def ask() -> None:
        answer = await http.post("/graphql", json={"query": FIRST_FILES, "variables": {"id": task_id}})
        changes = answer.json()["data"]["task"]["changes"]
        expect("Files", (changes["fileCount"], len(changes["files"]["nodes"])), (files, FEW))

    return await milliseconds(ask())
