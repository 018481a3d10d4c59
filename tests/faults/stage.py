"""Servers, a board and its subscribers, and the history of all that happens to them."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import psutil
from faults.calls import Calls
from faults.checker.replay import is_busy
from faults.load import Load
from faults.subscribers import TASK, Subscriber
from faults.waiting import Stalled, until

_CURSOR = "query ($id: ID!) { workspace(id: $id) { cursor } }"
_STEPS = "query ($id: ID!) { workspace(id: $id) { workflows { steps { id admittedCount queuedCount } } } }"
_PAGE = "pageInfo { hasNextPage endCursor }"
_TASKS = f"""query ($id: ID!, $after: String) {{ workspace(id: $id) {{
  tasks(filter: {{archived: null}}, first: 100, after: $after) {{ {_PAGE} nodes {{
    {TASK} waitReason launch {{ state }}
    sessions {{ id state turns {{ id state }} messageQueue {{ autoRun entries {{ text }} }} }}
  }} }}
}} }}"""
_TRANSCRIPT = f"""query ($id: ID!, $after: String) {{ session(id: $id) {{
  transcript(first: 500, after: $after) {{ {_PAGE} nodes {{ cursor turnId kind text }} }}
}} }}"""


class Stage:
    def __init__(self, folder, servers, tasks):
        self.agents_folder = folder / "agents"
        self.servers = servers
        self.calls = Calls()
        self.load = Load(self.calls)
        self.subscribers = {}
        self.transcript_subscribers = []
        self._tasks = tasks
        self._background = []
        self._known_events = {}

    async def set_up(self, chance):
        """One subscriber stays with each server, and one goes from server to server."""
        self.agents_folder.mkdir()
        (self.agents_folder / "agents.log").touch()
        await self.load.set_up(self.servers[0].client, self.agents_folder)
        for server in self.servers:
            self._subscribe(server.name, lambda server=server: server)
        self._subscribe("roaming", lambda: chance.choice(self.servers), at_most=100)

    def in_background(self, work):
        self._background.append(task := self._tasks.create_task(work))
        return task

    def close(self):
        for task in self._background:
            task.cancel()

    def agents_log(self):
        lines = (self.agents_folder / "agents.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def prompts(self):
        return [entry for entry in self.agents_log() if "prompt" in entry]

    async def history(self):
        """Call it when faults and writes have ended. It only waits: a nudge could hide a stranded task."""
        for server in self.servers:
            # No other write follows, so every server has to have heard of this one by itself.
            await self.load.create(server, "Done")
            await self._let_subscribers_catch_up(await self.cursor())
        while True:
            cursor = await self._cursor_at_rest()
            history = await self._read_history(cursor)
            # A request that its client gave up on can still arrive.
            if cursor == await self.cursor():
                return history

    async def processes_left(self):
        """Those of any agent, once idle agents have had time to be ended."""

        def find():
            commands = (each.info["cmdline"] or () for each in psutil.process_iter(["cmdline"]))
            return [" ".join(command) for command in commands if str(self.agents_folder) in command]

        with suppress(Stalled):
            await until(lambda: not find(), "the agents' processes to end")
        return find()

    async def _cursor_at_rest(self):
        """Or the one at which the agents are stuck, for the checker to say so."""
        with suppress(Stalled):
            while True:
                await until(self._agents_are_at_rest, "the agents to finish")
                # The subscribers may have been between two events of one commit.
                await self._let_subscribers_catch_up(cursor := await self.cursor())
                if self._agents_are_at_rest():
                    return cursor
        return await self.cursor()

    def _subscribe(self, name, choose_server, at_most=None):
        self.subscribers[name] = subscriber = Subscriber.to_events(self.load.workspace_id, self._known_events)
        self.in_background(subscriber.follow(choose_server, at_most))

    def _agents_are_at_rest(self):
        events = max((each.received for each in self.subscribers.values()), key=len)
        states = {event["session"]["id"]: event["session"]["state"] for event in events if "session" in event}
        return not any(map(is_busy, states.values()))

    async def _let_subscribers_catch_up(self, cursor):
        everyone = self.subscribers.values()
        await until(
            lambda: all(_number(each.cursor) >= _number(cursor) for each in everyone),
            f"every subscriber to reach {cursor}",
        )

    async def _read_history(self, cursor):
        await self._let_subscribers_catch_up(cursor)
        reader = Subscriber.to_events(self.load.workspace_id, self._known_events)
        reading = self.in_background(reader.follow(lambda: self.servers[0]))
        await until(lambda: _number(reader.cursor) >= _number(cursor), "the stored log")
        reading.cancel()
        tasks = await self._pages(_TASKS, self.load.workspace_id)
        session_ids = [session["id"] for task in tasks for session in task["sessions"]]
        return {
            "calls": self.calls.all,
            "log": reader.received,
            "steps": (await self._read(_STEPS, self.load.workspace_id))[0]["steps"],
            "tasks": tasks,
            "transcripts": {each: await self._pages(_TRANSCRIPT, each) for each in session_ids},
            "prompts": self.prompts(),
            "streams": [
                {"name": name, "resumes": each.resumes, "events": list(each.received)}
                for name, each in self.subscribers.items()
            ],
            "transcript_streams": [
                {"session": each.subject_id, "resumes": each.resumes, "entries": each.received}
                for each in self.transcript_subscribers
            ],
        }

    async def cursor(self):
        return await self._read(_CURSOR, self.load.workspace_id)

    async def _pages(self, document, subject_id):
        nodes, after = [], None
        while True:
            page = await self._read(document, subject_id, after=after)
            nodes += page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                return nodes
            after = page["pageInfo"]["endCursor"]

    async def _read(self, document, subject_id, **variables):
        """The one field of the one root field."""
        (root,) = (await self.servers[0].client.query(document, id=subject_id, **variables)).values()
        (value,) = root.values()
        return value


@asynccontextmanager
async def staged(folder, servers):
    """The servers are not started yet."""
    async with AsyncExitStack() as stack:
        for server in servers:
            await stack.enter_async_context(server)
        stage = Stage(folder, servers, await stack.enter_async_context(asyncio.TaskGroup()))
        stack.callback(stage.close)
        yield stage


def _number(cursor):
    return int(cursor.rpartition(".")[2])
