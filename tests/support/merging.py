"""A board from the template review-and-merge, on a real repository, with agents that only edit files."""

from pathlib import Path

from support.board import STEP, Thing
from support.git import git
from support.moves import waiting_for
from support.workplaces import add_repository

STANDING = """
id workflowStepId waitReason waitMessage error attention diff check { state output } conflicts mergedCommit
"""


def write(folder, files):
    for name, text in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink() if text is None else path.write_text(text)


def first_parents(folder, branch="main"):
    """The subjects of the commits that were added to a branch, oldest first."""
    return git(folder, "log", "--first-parent", "--reverse", "--format=%s", branch).splitlines()[1:]


class Merging:
    def __init__(self, board, agents):
        self.board, self.agents = board, agents

    async def begin(self, check, **repository):
        self.repository = await add_repository(self.board, checkCommand=check, **repository)
        input = {
            "workspaceId": self.board.id,
            "template": "review-and-merge",
            "repositoryId": self.repository,
        }
        made = await self.board.client.mutate(
            "workflowFromTemplate", f"workflow {{ id steps {{ {STEP} }} }}", input=input
        )
        self.board.workflow_id = made["workflow"]["id"]
        steps = map(Thing, made["workflow"]["steps"])
        self.backlog, self.implement, self.review, self.merge, self.done, self.needs_attention = steps

    async def set_check(self, check, **more):
        input = {"checkCommand": check, **more}
        await self.board.client.mutate("repositoryUpdate", id=self.repository, input=input)

    async def work(self, files):
        """Has the next agent write these files, and end its turn."""
        turn = await self.agents.next_turn()
        write(turn.cwd, files)
        turn.finish()
        return turn

    async def started(self, title, files):
        task = await self.board.create(title=title)
        task.folder = Path((await self.work(files)).cwd)
        return task

    async def in_review(self, title, files):
        await self.reviewable(task := await self.started(title, files))
        return task

    async def reviewable(self, task):
        await self.until(task, lambda now: now.workflowStepId == self.review)
        await waiting_for(self.board, task, "NEEDS_APPROVAL")
        return await self.now(task)

    async def approved(self, task):
        """Approves it once it is in Review, and answers with it once it is done."""
        await self.reviewable(task)
        await self.board.approve(task)
        return await self.finished(task)

    async def finished(self, task):
        now = await self.until(task, lambda now: now.workflowStepId in (self.done, self.needs_attention))
        assert now.workflowStepId == self.done, now.error
        return now

    async def failed(self, task):
        return await self.until(task, lambda now: now.workflowStepId == self.needs_attention)

    async def now(self, task):
        document = f"query($id: ID!) {{ task(id: $id) {{ {STANDING} }} }}"
        now = Thing((await self.board.client.query(document, id=task))["task"])
        now.state, now.output = (now.check["state"], now.check["output"]) if now.check else (None, "")
        return now

    async def until(self, task, holds):
        async def check():
            return holds(now := await self.now(task)) and now

        return await self.board.until(check)

    async def refresh(self, task):
        await self.board.client.mutate("taskRefreshDiff", id=task)
