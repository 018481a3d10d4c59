"""Servers and workers as real processes on one PostgreSQL."""

import asyncio
import signal
from pathlib import Path

import pytest

from support.agents import in_time
from support.board import Board, step
from support.git import new_repository
from support.postgres import free_port
from support.turns import WORK, at_rest, busy_session, finish_turns, idle_session, say_and_store, turn_states
from support.watches import connect, create_watch, recording_service, until_error
from support.workplaces import add_repository, cleaned_up
from wipline.domain.core.rows import fetch
from wipline.domain.model.leases import Lease
from wipline.domain.model.watches import Watch
from wipline.domain.model.workplaces import Host
from wipline.domain.operations.prompts import CONTINUE
from wipline.runtime.roles import ProcessRoles

pytestmark = pytest.mark.parametrize("cluster", ["postgres"], indirect=True)

LONG_GRACE = ("--drain-seconds", 3600)


@pytest.fixture
async def client(servers):
    return await servers.start(roles=ProcessRoles.BOARD)


async def rows(client, row_type):
    return await client.installation.database.read(fetch, row_type, row_type.table.select())


async def readiness(client):
    answer = await client.http.get(f"{client.url}/ready")
    return answer.status_code, answer.json()["status"]


async def told_to_stop(client):
    """Signals a process to stop, and waits until it has begun to drain."""
    client.process.terminate()
    async with asyncio.timeout(30):
        while await readiness(client) != (503, "draining"):
            await asyncio.sleep(0.02)


async def exit_status(client):
    return await in_time(client.process.wait())


async def test_any_server_takes_any_request_and_messages_and_cancel_reach_the_worker(
    scripted, servers, tmp_path
):
    # They start together on an empty database, so each of them could be the one to migrate it.
    first, second, worker = await asyncio.gather(
        servers.spawn("--no-agents"), servers.spawn(WIPLINE_NO_AGENTS="1"), servers.spawn_worker("worker")
    )
    board = await Board.new(first)
    elsewhere = board.through(second)
    await elsewhere.profile(scripted.command, allowedTools=["OTHER"])
    async with elsewhere.events(await board.cursor(), kinds=["TASK_CREATED"]) as events:
        session, turn = await busy_session(scripted, board)
        assert (await events.next())["task"]["id"] == session.task

    assert Path(turn.cwd).parent == tmp_path / "worker"
    assert turn.environment["WIPLINE_URL"] == worker.url
    made = await turn.call("create_task", workflow_id=board.workflow_id, title="Found on the way")
    assert (await elsewhere.task(made["id"])).title == "Found on the way"
    (await scripted.next_turn()).finish()
    await say_and_store(session.through(elsewhere), turn, "So far")
    await session.through(elsewhere).enqueue("Next")
    turn.finish()
    following = await scripted.next_turn()
    assert (following.prompt, following.pid) == ("Next", turn.pid)
    await session.cancel()
    await session.through(elsewhere).until_state("IDLE")
    assert following.cancelled.is_set()
    assert await turn_states(session) == ["DONE", "CANCELLED"]
    assert (await worker.post("{ workspaces { id } }")).status_code == 401
    assert not servers.settings.agents_folder().exists()


async def test_each_watch_is_polled_by_one_server(servers, board, monkeypatch):
    monkeypatch.setenv("SENTRY_TOKEN", "a-token")
    await asyncio.gather(servers.spawn("--no-agents"), servers.spawn("--no-agents"))
    await board.steps("Work")
    with recording_service(lambda path: "Not a list of issues") as service:
        watches = []
        for number in range(12):
            connection = await connect(board, service.url, "SENTRY_TOKEN")
            settings = {"organization": f"team-{number}"}
            watches.append(
                await create_watch(board, kind="sentry", connectionId=connection, settings=settings)
            )
        for watch in watches:
            await until_error(board, watch)

    assert len(service.requests) == len(set(service.requests)) == len(watches)
    assert [watch.failures for watch in await rows(board.client, Watch)] == [1] * len(watches)


async def test_a_server_without_agents_is_no_host_and_its_tasks_wait_for_a_worker(agents, servers, board):
    await board.steps(WORK)

    task = await board.task(await board.create())

    assert await rows(board.client, Host) == []
    assert (task.waitReason, task.launch["attempts"]) == ("HOST_OFFLINE", 0)
    assert "Start wipline worker" in task.waitMessage
    await servers.start(roles=ProcessRoles.AGENTS)
    assert (await agents.next_turn()).prompt == task.title
    assert (await board.task(task)).waitReason is None


async def test_later_turns_and_the_clean_up_run_where_the_folder_is(agents, servers, board, tmp_path):
    repository = await add_repository(board, path=str(new_repository(tmp_path / "project")))
    first = await servers.spawn_worker("first")
    session = await idle_session(agents, board, repositoryId=repository)
    folder = Path(agents.turns[0].cwd)
    await servers.start(roles=ProcessRoles.AGENTS, work_dir=tmp_path / "second")
    first.process.terminate()
    assert await exit_status(first) == 0

    await session.enqueue("Go on")
    # Turns are taken in order, so this one shows that the other was passed over.
    await board.create(title="Later")
    assert (await agents.next_turn()).prompt == "Later"
    assert (await board.task(session.task)).waitReason == "HOST_OFFLINE"
    await servers.start(roles=ProcessRoles.AGENTS, work_dir=tmp_path / "first")

    turn = await agents.next_turn()
    assert (turn.prompt.endswith("Go on"), Path(turn.cwd)) == (True, folder)
    await board.archive(session.task)
    assert (await cleaned_up(board, session.task), folder.exists()) == (None, False)


async def test_agents_are_given_the_agent_url_and_the_worker_answers_to_its_name(agents, servers, board):
    url = f"http://workers.example:{(port := free_port())}"
    worker = await servers.spawn_worker("worker", "--port", port, "--agent-url", f"{url}/")

    _, turn = await busy_session(agents, board)

    assert (turn.environment["WIPLINE_URL"], turn.mcp_servers[0]["url"]) == (url, f"{url}/mcp")
    headers = {"Host": f"workers.example:{port}", "Authorization": turn.mcp_servers[0]["headers"][0]["value"]}
    answer = await worker.http.post(
        f"{worker.url}/graphql", json={"query": "{ workspaces { id } }"}, headers=headers
    )
    assert answer.json() == {"data": {"workspaces": [{"id": board.id}]}}


async def test_sigterm_lets_a_running_turn_finish_and_leaves_all_other_work_to_the_next_worker(
    agents, servers, board, tmp_path
):
    worker = await servers.spawn_worker("first", *LONG_GRACE)
    await board.steps(step("Work", auto_start=True))
    idle = await idle_session(agents, board)
    busy, turn = await busy_session(agents, board)
    await busy.enqueue("Queued")
    agents.may_start.clear()
    starting = await board.create()
    *_, unprompted_process_id = [await agents.next_start() for _ in range(3)]
    assert await readiness(worker) == (200, "ok")

    await told_to_stop(worker)

    await agents.turns[0].process_ended()
    await agents.start_ended(unprompted_process_id)
    agents.may_start.set()
    late = await board.create()
    await idle.enqueue("Sent meanwhile")
    assert (await turn.call("get_task", task_id=busy.task))["title"] == busy.task.title
    assert (await worker.http.get(f"{worker.url}/health")).status_code == 200
    turn.finish()
    assert await exit_status(worker) == 0
    assert (len(agents.turns), await rows(board.client, Lease)) == (2, [])

    await servers.start(roles=ProcessRoles.AGENTS, work_dir=tmp_path / "second")
    endings = sorted(prompt.rpartition("\n")[2] for prompt in await finish_turns(agents, 4))
    assert endings == sorted(["Queued", "Sent meanwhile", starting.title, late.title])
    assert (await at_rest(busy), await turn_states(busy)) == ((True, []), ["DONE", "DONE"])


@pytest.mark.parametrize("ended_by", ["the grace", "a second signal"])
async def test_a_turn_that_outlasts_the_drain_is_handed_over_once_with_its_queue(
    scripted, servers, board, tmp_path, ended_by
):
    await board.profile([*scripted.command, "--resumes"])
    server = await servers.spawn(*(("--drain-seconds", 1) if ended_by == "the grace" else LONG_GRACE))
    session, turn = await busy_session(scripted, board)
    await say_and_store(session, turn, "So far")
    await session.enqueue("Queued")

    if ended_by == "a second signal":
        await told_to_stop(server)
    server.process.send_signal(signal.SIGTERM)

    assert await exit_status(server) == 0
    await turn.process_ended()
    assert await rows(board.client, Lease) == []
    await servers.start(roles=ProcessRoles.AGENTS, work_dir=tmp_path / "second")
    await finish_turns(scripted, 2)
    assert await at_rest(session) == (True, [])
    assert scripted.prompts == [session.task.title, CONTINUE, "Queued"]
    assert await turn_states(session) == ["INTERRUPTED", "DONE", "DONE"]
