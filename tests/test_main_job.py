"""Seven pull requests arrive, two agents start and five wait, on a Wipline installed as users install it."""

import shlex

import pytest

from support.board import EVENT, Board, step
from support.github import GitHubStandIn
from support.installs import built_wheel, git_url, new_environment
from support.programs import npm_client
from support.queues import Session
from support.sessions import transcript
from support.streams import assert_unbroken, events_document


@pytest.fixture
def installed(request, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    return [new_environment(tmp_path, request.param(tmp_path)) / "wipline"]


class ExampleAgents:
    """The protocol's own example agent, which notes its folder each time that it starts."""

    def __init__(self, node_modules, folder):
        self._starts = folder / "starts"
        agent = node_modules / "@agentclientprotocol/sdk/dist/examples/agent.js"
        starts, agent = (shlex.quote(str(path)) for path in (self._starts, agent))
        self.command = ["sh", "-c", f"pwd >> {starts}; exec node {agent}"]

    def started_for(self, tasks):
        folders = self._starts.read_text().splitlines()
        return [sum(task in folder for folder in folders) for task in tasks]


class Subscriber:
    """What the npm client has seen, over however many connections."""

    def __init__(self, cursor):
        self.start, self.events = cursor, []

    def connected_to(self, board):
        after = self.events[-1]["cursor"] if self.events else self.start
        return npm_client("graphql-ws", board.client, events_document(EVENT), id=board.id, after=after)

    def of(self, kind):
        return [event for event in self.events if event["kind"] == kind]

    def tasks_with_a_session(self, state):
        sessions = (event["session"] for event in self.of("SESSION_CHANGED"))
        return {session["taskId"] for session in sessions if session["state"] == state}

    async def read_until_sessions(self, program, state, tasks):
        while not self.tasks_with_a_session(state) >= set(tasks):
            self.events.append((await program.json())["data"]["events"])


async def watch(board, github, review):
    connection = {
        "workspaceId": board.id,
        "name": "GitHub",
        "url": github.url,
        "secretVariable": "GITHUB_TOKEN",
    }
    created = await board.client.mutate("connectionCreate", "connection { id }", input=connection)
    input = {
        "workflowId": board.workflow_id,
        "stepId": review,
        "kind": "github-review",
        "settings": {},
        "intervalSeconds": 3_600,
        "connectionId": created["connection"]["id"],
    }
    return (await board.client.mutate("watchCreate", "watch { id }", input=input))["watch"]["id"]


async def poll(board, watch_id):
    payload = await board.client.mutate("watchPoll", "watch { lastError }", id=watch_id)
    assert payload["watch"] == {"lastError": None}


@pytest.mark.parametrize(
    ("installed", "cluster"), [(built_wheel, "sqlite"), (git_url, "postgres")], indirect=True
)
@pytest.mark.no_tables
async def test_seven_reviews_run_two_at_a_time_and_survive_a_kill(node_modules, servers, installed, tmp_path):
    agents = ExampleAgents(node_modules, tmp_path)
    with GitHubStandIn(node_modules) as github:
        github.add(7)
        board = await Board.new(await servers.spawn(command=installed, GITHUB_TOKEN=github.token))
        await board.profile(agents.command)
        review, done = await board.steps(step("Review", limit=2, auto_start=True), "Done")
        subscriber = Subscriber(await board.cursor())

        async with subscriber.connected_to(board) as program:
            watch_id = await watch(board, github, review)
            await poll(board, watch_id)
            tasks = [*await board.admitted(review), *await board.queued_for(review)]
            for task in tasks[:2]:
                await (await Session.of(board, task)).answer(True)
            await subscriber.read_until_sessions(program, "IDLE", tasks[:2])

            assert [task.url.rpartition("/")[2] for task in tasks] == list("1234567")
            assert [event["task"]["id"] for event in subscriber.of("TASK_CREATED")] == tasks
            assert await board.load(review) == (2, 5)
            assert agents.started_for(tasks) == [1, 1, 0, 0, 0, 0, 0]

            requests_to_github = github.requests_served
            await board.move(tasks[0], to=done)
            await subscriber.read_until_sessions(program, "NEEDS_ANSWER", [tasks[2]])

            assert agents.started_for(tasks) == [1, 1, 1, 0, 0, 0, 0]
            assert github.requests_served == requests_to_github
            await board.client.kill()

        board = board.through(await servers.spawn(command=installed, GITHUB_TOKEN=github.token))
        async with subscriber.connected_to(board) as program:
            await subscriber.read_until_sessions(program, "IDLE", tasks[:3])
            await poll(board, watch_id)

            assert await board.tasks() == tasks
            assert (await board.admitted(review), await board.queued_for(review)) == (tasks[1:3], tasks[3:])

            await board.move(tasks[1], to=done)
            await subscriber.read_until_sessions(program, "NEEDS_ANSWER", [tasks[3]])

    # The third agent died in the middle of its turn. It is brought back, and asked to continue.
    await (await Session.of(board, tasks[2])).until_state("NEEDS_ANSWER")
    assert agents.started_for(tasks) == [1, 1, 2, 1, 0, 0, 0]
    assert [len(task.sessions) for task in await board.tasks()] == [1, 1, 1, 1, 0, 0, 0]
    prompts = [text for kind, text in await transcript(board, tasks[2]) if kind == "PROMPT"]
    assert [(tasks[2].title in text, "continue" in text) for text in prompts] == [
        (True, False),
        (False, True),
    ]
    assert_unbroken(subscriber.events, subscriber.start)
    assert {kind for kind, _ in await transcript(board, tasks[0])} >= {"MESSAGE", "TOOL_CALL", "PERMISSION"}
    # Unlike a kill, this ends the agent that is still at work.
    board.client.process.terminate()
    assert await board.client.process.wait() == 0
