"""A task that waits at a gate with changes, and its review through the GraphQL API."""

from pathlib import Path

from support.board import Thing, step
from support.git import git, new_repository, sh
from support.workplaces import add_repository, work_in

FILE = (
    "path oldPath status added removed oldMode newMode binary submodule generated cut includesReviewed patch"
)
CHANGES = f"version fileCount added removed files(first: 1000) {{ nodes {{ {FILE} }} }}"
COMMENT = "id path line side quote text"


class Reviewed:
    """One task on a board of Work, Review with a gate, and Done. Its agent's work is a shell script."""

    @classmethod
    async def after(cls, board, agents, folder, work, base="true"):
        self = cls()
        self.board, self.agents, self.project = board, agents, new_repository(folder / "project")
        self.commit_to_base(base)
        self.work, self.review, self.done = await board.steps(
            step("Work", auto_start=True, on_complete=["MOVE_TO_NEXT"]),
            step("Review", requiresApproval=True, onEnter=[{"kind": "MOVE_TO_NEXT"}]),
            "Done",
        )
        await work_in(board, await add_repository(board, path=str(self.project)))
        self.task = await board.create(title="Retry uploads")
        await self.next_turn(work)
        return self

    def commit_to_base(self, script):
        sh(self.project, script)
        git(self.project, "add", "--all")
        git(self.project, "commit", "--allow-empty", "-m", "Base")

    async def next_turn(self, script):
        """Has the agent do this, waits until the task is at the gate, and returns the turn's prompt."""
        turn = await self.agents.next_turn()
        self.folder = Path(turn.cwd)
        sh(self.folder, script)
        turn.finish()
        await self.board.until_task(self.task, lambda now: now.waitReason == "NEEDS_APPROVAL")
        return turn.prompt


async def changes_of(board, task, selection=CHANGES):
    document = f"query($id: ID!) {{ task(id: $id) {{ changes {{ {selection} }} }} }}"
    return (await board.client.query(document, id=task))["task"]["changes"]


async def version_of(board, task):
    return (await changes_of(board, task, "version"))["version"]


async def review_of(board, task):
    selection = f"comments {{ {COMMENT} }} changesSince {{ {CHANGES} }}"
    document = f"query($id: ID!) {{ review(taskId: $id) {{ {selection} }} }}"
    return (await board.client.query(document, id=task))["review"]


async def comment(board, task, path, text, **more):
    input = {"taskId": task, "path": path, "text": text, **more}
    return Thing(
        (await board.client.mutate("commentCreate", f"comment {{ {COMMENT} }}", input=input))["comment"]
    )


def by_path(changes):
    return {file["path"]: file for file in changes["files"]["nodes"]}
