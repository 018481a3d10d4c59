"""Third-party clients, agents and published schemas from npm, installed on first use."""

import json
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
from filelock import FileLock

FOLDER = Path(__file__).parent.parent / "node"


def installed_modules():
    _require_node(20)
    return _installed(FOLDER)


@cache
def installed_agents():
    """The pinned versions, or the newest ones if NEWEST_AGENTS is set."""
    _require_node(22)
    if not os.environ.get("NEWEST_AGENTS"):
        return _installed(FOLDER / "agents")
    packages = json.loads((FOLDER / "agents" / "package.json").read_text())["dependencies"]
    (newest := FOLDER / "newest").mkdir(exist_ok=True)
    with FileLock(newest / "install.lock"):
        _npm(newest, "install", "--prefix", ".", "--no-save", *(f"{name}@latest" for name in packages))
    return newest / "node_modules"


@cache
def _node_version():
    if not (shutil.which("node") and shutil.which("npm")):
        return 0
    return int(subprocess.run(["node", "--version"], capture_output=True, text=True).stdout[1:].split(".")[0])


def _require_node(version):
    if _node_version() < version:
        pytest.skip(f"Install Node.js {version} or later, with npm, to run this test.")


def _installed(folder):
    modules = folder / "node_modules"
    with FileLock(folder / "install.lock"):
        stamp = modules / ".package-lock.json"
        if not stamp.exists() or stamp.stat().st_mtime < (folder / "package.json").stat().st_mtime:
            _npm(folder, "ci")
    return modules


def _npm(folder, *arguments):
    done = subprocess.run(["npm", *arguments, "--ignore-scripts"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        pytest.skip(f"This test needs `npm {arguments[0]}` in {folder}, which said: {done.stderr[-300:]}")
