"""Seeded traffic through the real writer, on a clock that jumps from one happening to the next."""

import asyncio
from heapq import heappop, heappush
from itertools import count
from random import Random
from types import SimpleNamespace

from wipline.domain.commands.moves import MoveTask
from wipline.domain.commands.tasks import CreateTask
from wipline.domain.commands.workflows import CreateWorkflow
from wipline.domain.commands.workspaces import CreateWorkspace
from wipline.domain.core.actors import OWNER
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.tasks import TaskChange
from wipline.domain.model.workflows import Step
from wipline.domain.writer import Writer

MINUTE = 60_000_000
START = 1_700_000_000_000_000


def steady(dice, mean):
    return int(mean * dice.uniform(0.8, 1.2))


def heavy_tailed(dice, mean):
    return int(mean * dice.lognormvariate(-0.72, 1.2))


class Simulation:
    """`diary` has, for each task and step, when the simulation saw it arrive, be admitted and leave."""

    def __init__(self, database, seed):
        self.database, self.dice, self.now = database, Random(seed), START
        self.diary, self._due, self._order, self._events = {}, [], count(), []
        self._writer = Writer(
            database, None, lambda notice: self._events.extend(notice.events), lambda: self.now
        )

    async def set_up(self, plans, durations):
        """`durations` draws a stay for each step but the last."""
        self.workspace = await self._writer.run(OWNER, CreateWorkspace.named("Simulation"))
        self.workflow = await self._writer.run(OWNER, CreateWorkflow(self.workspace.id, "Flow", plans))
        steps = await self.database.read(fetch_where, Step, "workflow_id", [self.workflow.id])
        self.steps = sorted(steps, key=lambda step: step.position)
        self._onward = {
            step.id: (after.id, draw)
            for step, after, draw in zip(self.steps, self.steps[1:], durations, strict=False)
        }

    async def arrive(self, how_many):
        creations = await self._run(*[CreateTask(self.workflow.id, "Task")] * how_many)
        return [creation.task for creation in creations]

    async def pass_time(self, length):
        end = self.now + length
        while self._due and self._due[0][0] <= end:
            self.now, _, move = heappop(self._due)
            await self._run(move)
        self.now = end

    async def _run(self, *commands):
        answers = await asyncio.gather(*(self._writer.run(OWNER, command) for command in commands))
        for event in self._events:
            if isinstance(event.change, TaskChange):
                self._see(event.change.task)
        self._events.clear()
        return answers

    def _see(self, task):
        entries = self.diary.setdefault(task.id, {})
        for step_id, entry in entries.items():
            if step_id != task.step_id and entry.left is None:
                entry.left = self.now
        entry = entries.setdefault(task.step_id, SimpleNamespace(arrived=self.now, admitted=None, left=None))
        if task.wip_admitted and entry.admitted is None:
            entry.admitted = self.now
            if task.step_id in self._onward:
                next_id, draw = self._onward[task.step_id]
                heappush(
                    self._due, (self.now + draw(self.dice), next(self._order), MoveTask(task.id, next_id))
                )

    def entries(self, step):
        return [entries[step.id] for entries in self.diary.values() if step.id in entries]
