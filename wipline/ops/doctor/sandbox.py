"""Starts a sandbox, and has a program in it try a file and a port that the doctor has made outside."""

import socket
import sys
import tempfile
from pathlib import Path

from wipline.domain.model.confinement import confinement_of, may_wrap
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.workplaces import Confinement, ExecutorProfile
from wipline.ops.doctor.database import Configuration
from wipline.ops.doctor.results import CheckResult, Verdict
from wipline.plugins import Failed, Sandbox
from wipline.runtime.presets.base import Preset
from wipline.runtime.sandbox.homes import PrivateHome
from wipline.runtime.sandbox.host import Sandboxes

_TRIES = """
import os, socket, sys
open("written", "w").close()
if os.path.exists(sys.argv[1]):
    print("read a file outside its folder")
if socket.socket().connect_ex(("127.0.0.1", int(sys.argv[2]))) == 0:
    print("reach a port of this host")
"""


def confinement_in(config: Configuration, profile: AgentProfile) -> Confinement:
    return confinement_of(profile, may_wrap(config.find(ExecutorProfile, profile.executor_profile_id)))


async def check_sandbox(config: Configuration, sandboxes: Sandboxes) -> CheckResult:
    """Checks that a sandbox starts and denies. Having none is a failure only if a profile needs one."""
    profile = AgentProfile(id="", workspace_id="", name="", environment=(), allowed_tools=())
    with tempfile.TemporaryDirectory(prefix="wipline-check-") as scratch:
        folder = Path(scratch).resolve()
        try:
            sandbox = await sandboxes.for_agent(profile, Preset(), PrivateHome(folder / "home"))
            return await try_to_leave(sandbox, folder)
        except Failed as problem:
            confinements = [confinement_in(config, each) for each in config.all(AgentProfile)]
            verdict = Verdict.FAILED if Confinement.SANDBOX in confinements else Verdict.NOTE
            return CheckResult(verdict, "sandbox", str(problem))


async def try_to_leave(sandbox: Sandbox, scratch: Path) -> CheckResult:
    """Reports what a program in the sandbox could do to a file in `scratch`, and to a port."""
    (folder := scratch / "task").mkdir()
    (scratch / "outside").touch()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-ISc", _TRIES, "../outside", str(listener.getsockname()[1])]
        async with sandbox.start(command, folder, {}) as process:
            allowed, errors = (text.decode(errors="replace").strip() for text in await process.communicate())
    if process.returncode or not (folder / "written").exists():
        return CheckResult(Verdict.FAILED, "sandbox", f"A program cannot work in it: {errors[-300:]}")
    if allowed:
        text = f"A program in it could {' and '.join(allowed.splitlines())}. Check which bwrap is on PATH."
        return CheckResult(Verdict.FAILED, "sandbox", text)
    text = "A program in it wrote to its folder, and was denied a file outside that and a port of this host."
    return CheckResult(Verdict.OK, "sandbox", text)
