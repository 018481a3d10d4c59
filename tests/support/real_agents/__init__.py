"""The real Claude Code, Codex, Gemini CLI and OpenCode. Only their models are stand-ins.

with real_agent("codex", tmp_path) as agent:
    agent.model.script(agent.run("ls"), say("Done."))
    ...  # run agent.command, with the variables of agent.sign_in()
"""

import shutil
import subprocess
from contextlib import contextmanager
from functools import cache

import pytest

from support.node import installed_agents
from support.real_agents.agent import OFFLINE
from support.real_agents.claude import Claude
from support.real_agents.codex import Codex
from support.real_agents.gemini import Gemini
from support.real_agents.model import scripted_model
from support.real_agents.opencode import OpenCode

AGENTS = {agent.preset: agent for agent in (Claude, Codex, Gemini, OpenCode)}


@contextmanager
def real_agent(preset, folder, **variables):
    if not shutil.which("rg"):
        pytest.skip("Install ripgrep to run this test.")
    if not _can_go_offline():
        pytest.skip("This test needs Linux, and the right to make a network namespace.")
    agent = AGENTS[preset](folder / preset, installed_agents())
    with scripted_model(agent) as model:
        agent.install(model, variables)
        yield agent


@cache
def _can_go_offline():
    return subprocess.run([*OFFLINE, "1024", "true"], capture_output=True).returncode == 0
