"""The person at the repository, who commits to the base and keeps uncommitted changes in their checkout."""

import asyncio
import re
from contextlib import suppress

from faults.waiting import PATIENCE_SECONDS

from support.git import git
from support.merging import write

_UNCOMMITTED = {"README.md": "first\nmine\n", "staged.txt": "staged\nand more\n", "untracked.txt": "mine\n"}
_IN_THE_WAY = "# Mine.\n"


class User:
    def __init__(self, project, reviewer):
        self.commits = []
        self.in_the_way = None
        """A file of theirs that a task also adds: what they wrote, and what they found when it waited."""
        self._project = project
        self._reviewer = reviewer
        self._clone = project.checkout
        if project.base != project.checkout:
            self._clone = project.base.with_name("other-checkout")
            git(project.base.parent, "clone", project.base, self._clone)
        write(project.checkout, {"staged.txt": "staged\n"})
        git(project.checkout, "add", "staged.txt")
        write(project.checkout, _UNCOMMITTED)
        self.uncommitted = {"files": _UNCOMMITTED, "staged": {"staged.txt": "staged\n"}}
        self.uncommitted["status"] = git(project.checkout, "status", "--porcelain").splitlines()

    async def keep_committing(self, chance, stopping):
        """Commits after every few moves on the board, when a task is in the queue."""
        reviewer = self._reviewer
        while True:
            due = reviewer.moves + (chance.randint(4, 12) if self.commits else 0)
            while reviewer.moves < due or all(card["step"] != "Merge" for card in reviewer.cards.values()):
                if stopping.is_set():
                    return
                await asyncio.sleep(0.05)
            await asyncio.sleep(chance.random() * 2)
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not (commit := await asyncio.to_thread(self._commit, f"mine-{len(self.commits)}.txt")):
                    await asyncio.sleep(0.1)
            self.commits.append(commit)

    def get_in_the_way(self, task):
        """Writes a file that a task adds too. Returns the work of removing it once the card asks for that."""
        file = self._project.checkout / f"{task['name']}.py"
        file.write_text(_IN_THE_WAY)
        self.in_the_way = {"path": file.name, "written": _IN_THE_WAY, "found": None}

        async def give_way():
            while file.name not in (self._reviewer.cards.get(task["name"], {}).get("waitMessage") or ""):
                await asyncio.sleep(0.05)
            self.in_the_way["found"] = file.read_text()
            file.unlink()

        return give_way()

    def _commit(self, name):
        """Returns None if a merge came first, or had the index locked."""
        has_remote = self._clone != self._project.checkout
        with suppress(AssertionError):
            if has_remote:
                git(self._clone, "fetch")
                git(self._clone, "reset", "--hard", "origin/main")
            write(self._clone, {name: "mine\n"})
            git(self._clone, "add", name)
            said = git(self._clone, "-c", "core.abbrev=40", "commit", "-m", f"Write {name}", "--", name)
            if has_remote:
                git(self._clone, "push")
            return {"id": re.search("[0-9a-f]{40}", said)[0], "path": name}
        return None
