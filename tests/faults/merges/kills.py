"""Kills the processes that run merges, at moments that are seen from outside, and starts them again."""

import asyncio
from collections import Counter

MOMENTS = ("any time", "a candidate is checked out", "the base has moved", "a folder is brought up")
MOVES_PER_TASK = 3
"""The fewest that take a task to Done. Kills are spread over these, so a slow machine has as many."""
MOVES_TO_WAIT = 4
"""After this many, a kill no longer waits for its moment."""


async def supervise(server):
    while True:
        if not server.process.is_alive():
            await server.kill()
            await server.start()
        await asyncio.sleep(0.05)


class Kills:
    def __init__(self, workers, project, reviewer, tell):
        self.moments = Counter()
        self._workers = workers
        self._base = project.base / ("" if project.base != project.checkout else ".git") / "refs/heads/main"
        self._reviewer = reviewer
        self._tell = tell

    async def inflict(self, count, tasks, chance):
        due = 0
        for number in range(count):
            while self._reviewer.moves < max(due, number * MOVES_PER_TASK * tasks / count):
                await asyncio.sleep(0.05)
            victims = chance.sample(self._workers, chance.choice([1, 1, len(self._workers)]))
            moment, delay = chance.choice(MOMENTS), chance.random() * 3
            while not all(each.clients_link.connect and each.process.is_alive() for each in victims):
                await asyncio.sleep(0.05)
            if moment == "any time":
                await asyncio.sleep(delay)
            elif not await self._comes(moment, victims):
                moment = "any time"
            for victim in victims:
                victim.clients_link.connect = None
                victim.process.kill()
            self.moments[moment] += 1
            due = self._reviewer.moves + 1
            self._tell(f"Kill {number + 1}, of {' and '.join(each.name for each in victims)}: {moment}")

    async def _comes(self, moment, victims):
        before, too_late = self._signs(moment, victims), self._reviewer.moves + MOVES_TO_WAIT
        while self._reviewer.moves < too_late:
            if self._signs(moment, victims) - before:
                return True
            await asyncio.sleep(0.02)
        return False

    def _signs(self, moment, victims):
        if moment == "the base has moved":
            return {self._base.read_text()} if self._base.exists() else set()
        pattern = "*-merge-*/.git" if moment == "a candidate is checked out" else "*/.git/MERGE_HEAD"
        try:
            return {path for each in victims for path in each.work_dir.glob(pattern)}
        except FileNotFoundError:
            return set()
