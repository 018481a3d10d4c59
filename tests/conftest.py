import os
import shutil
import time
from contextlib import aclosing, contextmanager

import pytest
import uvloop

from support.agents import Agents
from support.board import Board
from support.git import executable
from support.node import installed_modules
from support.postgres import Cluster, find_binaries
from support.servers import Servers, migrated_database
from support.sharing import SharedServers, can_share
from support.working_agents import WorkingAgents
from wipline.domain.core.ids import DAY
from wipline.server.logs import log_to_stderr

pytest_plugins = ["support.overheads", "support.selection"]

log_to_stderr()


def pytest_asyncio_loop_factories(config, item):
    return {"uvloop": uvloop.new_event_loop}


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI has everything installed, so no test may skip. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def node_modules():
    return installed_modules()


@pytest.fixture(scope="session")
def postgres():
    if not (binaries := find_binaries()):
        pytest.skip("Install the PostgreSQL server, with initdb on PATH, to run this test.")
    with Cluster(binaries) as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgres"])
def cluster(request):
    """Runs a test on both databases. Parametrize it indirectly to choose one."""
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture(scope="session")
async def shared_servers(tmp_path_factory):
    async with aclosing(SharedServers(tmp_path_factory)) as shared:
        yield shared


@pytest.fixture
async def servers(request, cluster, tmp_path, shared_servers):
    """An installation of the test's own, with no other server running in this process."""
    await shared_servers.aclose()
    new_database = Cluster.new_database if request.node.get_closest_marker("no_tables") else migrated_database
    url = cluster and await new_database(cluster)
    async with aclosing(Servers(tmp_path, url)) as servers:
        yield servers
    if url:
        # Now, while its files are still only in memory.
        await cluster.drop_database(url)


@pytest.fixture
def plugins():
    """Those that `client`'s server has beside the installed ones."""
    return ()


@pytest.fixture
async def own_client(servers, plugins):
    return await servers.start(*plugins)


@pytest.fixture
async def shared_client(shared_servers, cluster):
    async with shared_servers.lend(cluster) as client:
        yield client


@pytest.fixture
def client(request, cluster, plugins):
    """A client of a server that has no workspace yet."""
    shares = not plugins and can_share(request.fixturenames)
    return request.getfixturevalue("shared_client" if shares else "own_client")


@pytest.fixture
async def board(client):
    return await Board.new(client)


@pytest.fixture
async def scripted():
    """Scripted agents that no profile names yet."""
    async with Agents() as agents:
        yield agents


@pytest.fixture
async def agents(scripted, board):
    """Scripted agents as the board's default profile."""
    await board.profile(scripted.command)
    return scripted


@pytest.fixture
def lfs():
    if not shutil.which("git-lfs"):
        pytest.skip("Install git-lfs to run this test.")


@pytest.fixture
def no_sandbox(tmp_path, monkeypatch):
    """A bubblewrap that fails as it does where user namespaces are forbidden."""
    denial = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1"
    program = executable(tmp_path / "forbidden" / "bwrap", denial)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)


@pytest.fixture
def working(scripted, board):
    """Scripted agents that act on the board with their own tokens."""
    return WorkingAgents(board, scripted)


@pytest.fixture
def a_day_fast(monkeypatch):
    """Sets this process's clock a day ahead for a block. Neither database reads the time through Python."""

    @contextmanager
    def ahead():
        time_ns = time.time_ns
        with monkeypatch.context() as patch:
            patch.setattr(time, "time_ns", lambda: time_ns() + DAY * 1000)
            yield

    return ahead
