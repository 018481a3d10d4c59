import os

import pytest

from support.board import Board
from support.git import new_repository
from support.node import installed_agents
from support.real_agents import AGENTS, real_agent
from support.workplaces import add_repository
from wipline.runtime.presets import PRESETS

_SIGN_IN_VARIABLES = ("ANTHROPIC_", "AWS_", "CLAUDE_", "CODEX_", "GEMINI_", "GOOGLE_", "OPENAI_", "OPENCODE_")


@pytest.fixture
def cluster():
    """What an agent does is the same on both databases."""
    return


@pytest.fixture(scope="session")
def agent_modules():
    return installed_agents()


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """Where Node.js keeps an agent's compiled code from one start to the next."""
    return tmp_path_factory.mktemp("compiled")


@pytest.fixture
def sandbox():
    """Parametrize it to run a test with no sandbox too."""
    return "ON"


@pytest.fixture
def outside(tmp_path):
    """A folder that even a confined agent can write, so that a test sees what ran."""
    (folder := tmp_path / "outside").mkdir()
    return folder


@pytest.fixture(params=AGENTS)
def agent(request, agent_modules, tmp_path, monkeypatch, sandbox, outside, compiled):
    """Each real agent in turn, on the server's PATH, and signed in by the server's variables."""
    for name in [name for name in os.environ if name.startswith(_SIGN_IN_VARIABLES)]:
        monkeypatch.delenv(name)
    with real_agent(request.param, tmp_path, NODE_COMPILE_CACHE=compiled) as agent:
        monkeypatch.setenv("PATH", str(agent.bin), prepend=os.pathsep)
        for name, value in (agent.home_variables() | agent.sign_in()).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(
            Board,
            "profile_defaults",
            {"sandbox": sandbox, "sandboxWritePaths": [str(outside), str(compiled)]},
        )
        # An agent that has no base address must not be let through to the real one.
        agent.model_hosts = PRESETS[agent.preset].model_hosts
        monkeypatch.setattr(PRESETS[agent.preset], "model_hosts", ())
        yield agent


@pytest.fixture
def project(tmp_path):
    return new_repository(tmp_path / "project")


@pytest.fixture
def create_task(board, project):
    async def create(**fields):
        return await board.create(repositoryId=await add_repository(board, path=str(project)), **fields)

    return create
