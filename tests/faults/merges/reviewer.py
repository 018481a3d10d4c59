"""The person at the board, who files the tasks, approves them, and tries again what crashes have failed."""

import asyncio
import json
import re
import sys
from contextlib import suppress
from pathlib import Path

import httpx2
from faults.merges.project import CHECK

from support.client import Refused

BATCH = 3
"""Approvals are saved up, so that the queue has several candidates at once."""
LOOK_SECONDS = 0.25
_CRASHES = re.compile(r"Its server stopped (while it was running|during \d+ turns in a row)")
_CARDS = """query ($id: ID!) { workspace(id: $id) { tasks(first: 100) { nodes {
  id title workflowStepId waitReason waitMessage error mergedCommit workplace { hostId }
} } } }"""


class Reviewer:
    def __init__(self, client, tasks, tell):
        self.cards = {}
        """Each task as it was last seen, by its name, with the name of its `step`."""
        self.moves = 0
        self.retries = []
        self.failures = {}
        self._client = client
        self._tasks = tasks
        self._tell = tell
        self._reviewed = set()

    async def set_up(self, agents_folder, repository, depth):
        mutate = self._client.mutate
        made = await mutate("workspaceCreate", "workspace { id }", input={"name": "Merges"})
        self._workspace_id = made["workspace"]["id"]
        named = {"workspaceId": self._workspace_id, "name": "Merges"}
        command = [sys.executable, "-IS", str(Path(__file__).with_name("agent.py")), str(agents_folder)]
        profile = {"command": command, "maxConcurrentSessions": 4, "otherTools": "DENY", "sandbox": "ON"}
        profile |= {"sandboxWritePaths": [str(agents_folder)], "sandboxInternet": False}
        await mutate("agentProfileCreate", input=named | profile)
        made = await mutate(
            "repositoryCreate", "repository { id }", input=named | repository | {"checkCommand": CHECK}
        )
        template = {"template": "review-and-merge", "repositoryId": made["repository"]["id"]}
        template["workspaceId"] = self._workspace_id
        made = await mutate("workflowFromTemplate", "workflow { id steps { id name } }", input=template)
        self._steps = {step["name"]: step["id"] for step in made["workflow"]["steps"]}
        self._workflow_id = made["workflow"]["id"]
        if depth:
            await mutate("stepUpdate", id=self._steps["Merge"], input={"wipLimit": depth})

    async def file_tasks(self):
        ids = {}
        for task in self._tasks:
            card = {"workflowId": self._workflow_id, "title": task["name"]}
            card["description"] = f"Task: {json.dumps(task)}"
            card["blockedBy"] = [ids[task["needs"]]] if task["needs"] else []
            ids[task["name"]] = (await self._client.mutate("taskCreate", "task { id }", input=card))["task"][
                "id"
            ]

    async def attend(self):
        while True:
            # The server may be dead, and a card may have moved on.
            with suppress(httpx2.TransportError, Refused):
                await self._look()
                await self._approve()
                await self._retry()
            await asyncio.sleep(LOOK_SECONDS)

    def is_finished(self):
        """Whether each task is done, or has failed, or waits for another that has."""
        ended = {name for name, card in self.cards.items() if card["step"] == "Done"} | set(self.failures)
        for task in self._tasks:
            if task["needs"] in ended and self.cards[task["needs"]]["step"] != "Done":
                ended.add(task["name"])
        return len(ended) == len(self._tasks)

    async def _look(self):
        names = {step_id: name for name, step_id in self._steps.items()}
        for card in (await self._client.query(_CARDS, id=self._workspace_id))["workspace"]["tasks"]["nodes"]:
            name, card["step"] = card["title"], names.get(card["workflowStepId"])
            if self.cards.get(name, card)["step"] != card["step"]:
                self.moves += 1
                self._tell(f"{name} is in {card['step']}")
            self.cards[name] = card

    async def _approve(self):
        waiting = [task for task in self._tasks if self.cards[task["name"]]["waitReason"] == "NEEDS_APPROVAL"]
        self._reviewed |= {task["name"] for task in waiting} | set(self.failures)
        # Tasks clash only if each was begun before any of them was merged.
        early = {task["group"] for task in self._tasks if task["name"] not in self._reviewed}
        ready = [task for task in waiting if task["group"] not in early]
        more_come = any(
            card["step"] == "Implement" and not card["waitReason"] for card in self.cards.values()
        )
        for task in ready if len(ready) >= BATCH or not more_come else ():
            await self._client.mutate("taskApprove", id=self.cards[task["name"]]["id"])

    async def _retry(self):
        for name, card in self.cards.items():
            if card["step"] != "Needs attention" or name in self.failures:
                continue
            self._tell(f"{name} failed: {card['error']}")
            if not _CRASHES.search(card["error"] or ""):
                self.failures[name] = card["error"]
                continue
            step = "Merge" if card["error"].startswith("merge:") else "Implement"
            move = {
                "taskId": card["id"],
                "stepId": self._steps[step],
                "expectedStepId": card["workflowStepId"],
            }
            await self._client.mutate("taskMove", input=move)
            self.retries.append({"task": name, "error": card["error"]})
