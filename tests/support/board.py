"""One workspace, driven through the GraphQL API in the words of the glossary."""

import math
from contextlib import contextmanager
from itertools import count
from types import MappingProxyType

import pytest

from support.client import Refused

TASK = """
id title description priority position externalId url parentId workflowId workflowStepId wipAdmitted
queuedForStepId queuedAt orderKey held planMode waitReason sourceClosed completedAt archivedAt
sessionId result error pendingStepId awaitsSignal blockedBy dependsOnIds waitMessage attention
queuePlace { position size } launch { state attempts error } sessions { id state error }
"""
STEP = "id name position wipLimit pullFromStepId isStart admittedCount queuedCount"
EVENT = f"""
cursor kind
... on TaskEvent {{
  cause fromStepId stepCounts {{ stepId admittedCount queuedCount }}
  task {{ id title workflowStepId wipAdmitted queuedForStepId planMode launch {{ state }} }}
}}
... on StepEvent {{ deleted step {{ {STEP} }} }}
... on SessionEvent {{ session {{ id taskId state }} }}
"""


class Thing(str):
    """An id, with the fields that were read with it as attributes."""

    def __new__(cls, fields):
        thing = super().__new__(cls, fields["id"])
        vars(thing).update(fields)
        return thing

    def __repr__(self):
        return f"<{vars(self).get('title') or vars(self).get('name') or str(self)}>"


def step(
    name,
    limit=0,
    pull_from=None,
    auto_start=False,
    on_enter=(),
    on_exit=(),
    on_start=(),
    on_complete=(),
    **more,
):
    """An action is its kind, or its whole input."""
    on_enter = [*on_enter, "AUTO_START_AGENT"] if auto_start else on_enter
    lists = {"onEnter": on_enter, "onExit": on_exit, "onTurnStart": on_start, "onTurnComplete": on_complete}
    actions = {
        key: [{"kind": each} if isinstance(each, str) else each for each in some]
        for key, some in lists.items()
    }
    return {"name": name, "wipLimit": limit, "pullFrom": pull_from, **actions, **more}


@contextmanager
def refused(code, field=None):
    with pytest.raises(Refused) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    assert field is None or caught.value.field == field.split("."), caught.value


class Board:
    profile_defaults = MappingProxyType({})

    def __init__(self, client, workspace_id):
        self.client = client
        self.id = workspace_id
        self.workflow_id = None
        self._numbers = count(1)

    @classmethod
    async def new(cls, client):
        payload = await client.mutate("workspaceCreate", "workspace { id }", input={"name": "Team"})
        return cls(client, payload["workspace"]["id"])

    def through(self, client):
        """The same board, reached through another server or token."""
        other = Board(client, self.id)
        other.workflow_id, other._numbers = self.workflow_id, self._numbers
        return other

    async def as_a(self, role):
        token = await self.client.mutate(
            "tokenCreate", "id secret", input={"workspaceId": self.id, "name": role, "role": role}
        )
        other = self.through(self.client.with_token(token["secret"]))
        other.token_id = token["id"]
        return other

    async def profile(self, command=None, **more):
        """Its sandbox has no internet. A scripted agent must reach its test, so it has no sandbox."""
        more = {"sandboxInternet": False} | self.profile_defaults | more
        is_scripted = "scripted_agent.py" in " ".join(command or ())
        if is_scripted and {"allowedTools", "otherTools"} & more.keys():
            more.setdefault("sandbox", "OFF")
        input = {"workspaceId": self.id, "name": "Agent", "command": command, **more}
        payload = await self.client.mutate("agentProfileCreate", "agentProfile { id name }", input=input)
        return Thing(payload["agentProfile"])

    async def steps(self, *plans):
        """Creates a workflow, which becomes the one that `create` uses."""
        steps = [step(plan) if isinstance(plan, str) else plan for plan in plans]
        input = {"workspaceId": self.id, "name": "Flow", "steps": steps}
        payload = await self.client.mutate(
            "workflowCreate", f"workflow {{ id steps {{ {STEP} }} }}", input=input
        )
        self.workflow_id = payload["workflow"]["id"]
        return [Thing(each) for each in payload["workflow"]["steps"]]

    def task_input(self, into=None, **fields):
        return {
            "workflowId": self.workflow_id,
            "stepId": into,
            "title": f"Task {next(self._numbers):02}",
            **fields,
        }

    async def create(self, count=None, into=None, **fields):
        """One task, or a list of `count` made one at a time."""
        if count is not None:
            return [await self.create(into=into, **fields) for _ in range(count)]
        return await self._task("taskCreate", input=self.task_input(into, **fields))

    async def bulk_create(self, inputs, selection=TASK):
        return await self._tasks("taskBulkCreate", selection, inputs=inputs)

    async def move(self, task, to, before=None, **more):
        return await self._task(
            "taskMove", input={"taskId": task, "stepId": to, "beforeTaskId": before, **more}
        )

    async def bulk_move(self, tasks, to, selection=TASK):
        return await self._tasks("taskBulkMove", selection, taskIds=tasks, stepId=to)

    async def update(self, task, **changes):
        return await self._task("taskUpdate", id=task, input=changes)

    async def start(self, task, launch=None):
        return await self._task("taskStart", id=task, launch=launch)

    async def approve(self, task):
        return await self._task("taskApprove", id=task)

    async def depend(self, task, on):
        return await self._task("taskDependencyAdd", taskId=task, dependsOnId=on)

    async def stop_depending(self, task, on):
        return await self._task("taskDependencyRemove", taskId=task, dependsOnId=on)

    async def archive(self, task, cascade=False):
        return await self._tasks("taskArchive", TASK, id=task, cascade=cascade)

    async def unarchive(self, task):
        return await self._tasks("taskUnarchive", TASK, id=task)

    async def bulk_archive(self, tasks, cascade=False):
        return await self._tasks("taskBulkArchive", TASK, taskIds=tasks, cascade=cascade)

    async def undo_archive(self, *tasks):
        return await self._tasks("taskUndoArchive", TASK, taskIds=list(tasks))

    async def delete(self, task, cascade=False):
        await self.client.mutate("taskDelete", id=task, cascade=cascade)

    async def update_step(self, step, **changes):
        return Thing(
            (await self.client.mutate("stepUpdate", f"step {{ {STEP} }}", id=step, input=changes))["step"]
        )

    async def delete_step(self, step, move_tasks_to=None):
        await self.client.mutate("stepDelete", id=step, moveTasksToStepId=move_tasks_to)

    async def task(self, task):
        found = (await self.client.query(f"query($id: ID!) {{ task(id: $id) {{ {TASK} }} }}", id=task))[
            "task"
        ]
        return found and Thing(found)

    async def step(self, step):
        found = (await self.client.query(f"query($id: ID!) {{ step(id: $id) {{ {STEP} }} }}", id=step))[
            "step"
        ]
        return found and Thing(found)

    async def load(self, step):
        step = await self.step(step)
        return step.admittedCount, step.queuedCount

    async def column(self, step, area=None):
        document = f"""query($id: ID!, $area: ColumnArea) {{
            step(id: $id) {{ tasks(area: $area, first: 1000) {{ nodes {{ {TASK} }} }} }} }}"""
        return list(
            map(Thing, (await self.client.query(document, id=step, area=area))["step"]["tasks"]["nodes"])
        )

    async def tasks(self, **filter):
        document = f"""query($id: ID!, $filter: TaskFilter) {{
            workspace(id: $id) {{
                tasks(filter: $filter, first: 1000) {{ nodes {{ {TASK} }} }} }} }}"""
        found = await self.client.query(document, id=self.id, filter=filter)
        return list(map(Thing, found["workspace"]["tasks"]["nodes"]))

    async def admitted(self, step):
        return [task for task in await self.column(step, "ACTIVE") if task.wipAdmitted]

    async def queued_for(self, step):
        """In its own queue and in its feeder, by their places. Those with none come last."""
        queued = [task for task in await self.tasks(queued=True) if task.queuedForStepId == step]
        return sorted(queued, key=lambda task: (task.queuePlace or {}).get("position", math.inf))

    async def cursor(self):
        return (await self.client.query("query($id: ID!) { workspace(id: $id) { cursor } }", id=self.id))[
            "workspace"
        ]["cursor"]

    def events(self, after=None, selection=EVENT, **filters):
        document = f"""subscription($id: ID!, $after: Cursor, $workflowId: ID, $kinds: [EventKind!]) {{
            events(workspaceId: $id, after: $after, workflowId: $workflowId, kinds: $kinds) {{
                {selection} }} }}"""
        return self.client.subscribe(document, id=self.id, after=after, **filters)

    async def events_since(self, cursor, selection=EVENT):
        end, events = await self.cursor(), []
        async with self.events(cursor, selection) as subscription:
            while (events[-1]["cursor"] if events else cursor) != end:
                events.append(await subscription.next())
        return events

    async def until(self, check):
        """Asks again after each event, until `check` answers with something true."""
        async with self.events(await self.cursor(), "cursor") as subscription:
            while not (answer := await check()):
                await subscription.next()
        return answer

    async def until_task(self, task, holds):
        async def check():
            now = await self.task(task)
            return holds(now) and now

        await self.until(check)
        # One query can read a task's sessions later than the task itself.
        return await self.task(task)

    async def until_sessions(self, task, *states):
        return await self.until_task(
            task, lambda now: tuple(each["state"] for each in now.sessions) == states
        )

    async def _task(self, mutation, **arguments):
        return Thing((await self.client.mutate(mutation, f"task {{ {TASK} }}", **arguments))["task"])

    async def _tasks(self, mutation, selection, **arguments):
        return list(
            map(Thing, (await self.client.mutate(mutation, f"tasks {{ {selection} }}", **arguments))["tasks"])
        )
