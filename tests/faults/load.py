"""What the clients do to the board. They choose from what a subscriber has seen, which may be old."""

import asyncio
import sys
from itertools import count, cycle
from pathlib import Path

from faults.checker.replay import source_of
from faults.waiting import PATIENCE_SECONDS

CARDS = 30
THINKING_SECONDS = 0.2

_STEPS = [
    {"name": "Backlog"},
    {
        "name": "Work",
        "wipLimit": 3,
        "pullFrom": "Backlog",
        "onEnter": [{"kind": "AUTO_START_AGENT"}],
        "onTurnComplete": [{"kind": "MOVE_TO_NEXT"}],
    },
    {"name": "Review", "wipLimit": 3},
    {"name": "Approve", "wipLimit": 2, "pullFrom": "Review"},
    {"name": "Done", "completesTask": True},
]


class Load:
    def __init__(self, calls):
        self._calls = calls
        self._numbers = count(1)
        self._cards = {}
        self._events_seen = 0

    async def set_up(self, client, agents_folder):
        made = await client.mutate("workspaceCreate", "workspace { id }", input={"name": "Faults"})
        self.workspace_id = made["workspace"]["id"]
        named = {"workspaceId": self.workspace_id, "name": "Faults"}
        command = [sys.executable, "-IS", str(Path(__file__).with_name("agent.py")), str(agents_folder)]
        profile = {"command": command, "environment": ["FAULTS_SERVER"], "maxConcurrentSessions": 4}
        profile |= {"otherTools": "DENY", "sandboxWritePaths": [str(agents_folder)], "sandboxInternet": False}
        await client.mutate("agentProfileCreate", input=named | profile)
        made = await client.mutate(
            "workflowCreate", "workflow { id steps { id name } }", input=named | {"steps": _STEPS}
        )
        self._workflow_id = made["workflow"]["id"]
        self._steps = {step["name"]: step["id"] for step in made["workflow"]["steps"]}

    async def create(self, server, step):
        task = {"workflowId": self._workflow_id, "stepId": self._steps[step]}
        task["title"] = f"task-{next(self._numbers)}"
        return await self._calls.send(server, "taskCreate", "task { id }", input=task)

    async def create_for_certain(self, servers):
        """Tries each in turn until one acknowledges a create, and answers with the task's title."""
        in_turn = cycle(servers)
        async with asyncio.timeout(PATIENCE_SECONDS):
            while (call := await self.create(next(in_turn), "Done"))["outcome"] != "DONE":
                await asyncio.sleep(0.1)
        return call["arguments"]["input"]["title"]

    async def keep_writing(self, server, events, chance, stopping):
        deck = [self._create] * 5 + [self._move] * 3 + [self._archive] * 4 + [self._enqueue] * 3
        deck += [self._bulk_move, self._change_limit, self._set_auto_run, self._set_auto_run, self._cancel]
        while not stopping.is_set():
            self._look_at(events)
            await chance.choice(deck if self.sessions() else [self._create])(server, chance)
            await asyncio.sleep(chance.expovariate(1 / THINKING_SECONDS))

    def sessions(self, step=None):
        return [
            card["sessionId"]
            for card in self._cards.values()
            if card["sessionId"] and (step is None or card["workflowStepId"] == self._steps[step])
        ]

    def _look_at(self, events):
        for task in filter(None, (event.get("task") for event in events[self._events_seen :])):
            self._cards[task["id"]] = task
            if task["archivedAt"] or source_of(task):
                del self._cards[task["id"]]
        self._events_seen = len(events)

    def _a_session(self, chance):
        """Mostly one whose agent is at work."""
        return chance.choice(self.sessions() + self.sessions("Work") * 5)

    async def _create(self, server, chance):
        await self.create(server, chance.choice(["Work", "Work", "Backlog", "Review", "Approve"]))

    async def _move(self, server, chance):
        step = self._steps[chance.choice([*self._steps, "Work"])]
        move = {"taskId": chance.choice(list(self._cards)), "stepId": step}
        await self._calls.send(server, "taskMove", input=move)

    async def _bulk_move(self, server, chance):
        task_ids = chance.sample(list(self._cards), min(4, len(self._cards)))
        step = chance.choice(list(self._steps.values()))
        await self._calls.send(server, "taskBulkMove", taskIds=task_ids, stepId=step)

    async def _archive(self, server, chance):
        """Several of the oldest cards if the board has grown, so that it stays the same size."""
        for task_id in list(self._cards)[:-CARDS][:3] or [chance.choice(list(self._cards))]:
            await self._calls.send(server, "taskArchive", id=task_id)

    async def _change_limit(self, server, chance):
        step = self._steps[chance.choice(["Work", "Review", "Approve"])]
        await self._calls.send(server, "stepUpdate", id=step, input={"wipLimit": chance.randint(1, 5)})

    async def _enqueue(self, server, chance):
        message = {"sessionId": self._a_session(chance), "text": f"message-{next(self._numbers)}"}
        await self._calls.send(server, "messageEnqueue", input=message)

    async def _set_auto_run(self, server, chance):
        session_id = self._a_session(chance)
        await self._calls.send(server, "autoRunSet", sessionId=session_id, enabled=chance.random() < 0.7)

    async def _cancel(self, server, chance):
        await self._calls.send(server, "sessionCancel", sessionId=self._a_session(chance))
