"""Checks what is installed: plugins, git, and each profile's agent."""

import asyncio
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence

from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.workplaces import DEFAULT_EXECUTOR, Confinement, ExecutorProfile, Repository
from wipline.ops.doctor.database import Configuration
from wipline.ops.doctor.results import CheckResult, Verdict
from wipline.ops.doctor.sandbox import confinement_in
from wipline.plugins.local.wrappers import COMMAND
from wipline.plugins.registry import Plugins
from wipline.runtime.agents.checks import AgentStatus, Obstacle, check_agent, obstacles_to_starting
from wipline.runtime.agents.processes import SHORTEST_SECRET
from wipline.runtime.presets import preset_for
from wipline.runtime.presets.base import Preset
from wipline.runtime.sandbox.host import Sandboxes
from wipline.runtime.timing import Timing

OLDEST_GIT = (2, 31)
GIT_SECONDS = 30


def check_plugins(plugins: Plugins) -> Iterator[CheckResult]:
    """Reports how many plugins loaded, and why any did not."""
    broken = [each for each in plugins.load_results if each.problem]
    yield CheckResult(Verdict.OK, "plugins", f"{len(plugins.load_results) - len(broken)} loaded.")
    for each in broken:
        text = f"It did not load ({each.problem}). Upgrade or uninstall {each.package}."
        yield CheckResult(Verdict.FAILED, f"plugin {each.name}", text)


def check_git(config: Configuration) -> CheckResult:
    """Checks that git is installed and new enough. That is a failure only if there are repositories."""
    try:
        said = subprocess.run(["git", "--version"], capture_output=True, timeout=GIT_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        said = b""
    found = re.search(r"(\d+)\.(\d+)\S*", said.decode(errors="replace"))
    if found and (int(found[1]), int(found[2])) >= OLDEST_GIT:
        return CheckResult(Verdict.OK, "git", f"Version {found[0]}.")
    problem = f"Version {found[0]} is too old" if found else "It does not run from PATH"
    advice = "Tasks with a repository need it: install git {}.{} or later.".format(*OLDEST_GIT)
    verdict = Verdict.FAILED if config.all(Repository) else Verdict.NOTE
    return CheckResult(verdict, "git", f"{problem}. {advice}")


def check_profiles(config: Configuration, plugins: Plugins, sandboxes: Sandboxes) -> Iterator[CheckResult]:
    """Looks for each profile's program, and starts the agent if that can be done here."""
    for profile in config.all(AgentProfile):
        subject = config.label(f"agent {profile.name}", profile.workspace_id)
        preset, executor = preset_for(profile), config.find(ExecutorProfile, profile.executor_profile_id)
        verdict, text = _check_command(profile, preset, executor, plugins)
        if verdict is Verdict.OK:
            verdict, found = _check_start(profile, preset, sandboxes)
            text = f"{text} {found}"
        yield CheckResult(verdict, subject, text)
        if confinement_in(config, profile) is Confinement.OFF:
            yield CheckResult(Verdict.NOTE, subject, "Its sandbox is off, so it has the rights of this user.")
        if unset := [name for name in profile.environment if name not in os.environ]:
            text = f"Its environment names what is not set: {', '.join(unset)}."
            yield CheckResult(Verdict.NOTE, subject, text)
        if profile.paused_because:
            yield CheckResult(Verdict.NOTE, subject, "It is paused. Needs you, on the board, says why.")


def _check_command(
    profile: AgentProfile, preset: Preset, executor: ExecutorProfile | None, plugins: Plugins
) -> tuple[Verdict, str]:
    kind = executor.kind if executor else DEFAULT_EXECUTOR
    if kind not in plugins.executors:
        return Verdict.FAILED, f"No plugin provides its executor, {kind}. Install it."
    wrapper = executor.settings.get("wrapper", []) if executor and kind == DEFAULT_EXECUTOR else []
    if wrapper and wrapper[0] == COMMAND:
        # It only adds arguments, so the agent's own program is the one to look for and to start.
        executor, wrapper = None, []
    program = _program_of(wrapper or profile.command or preset.command)
    obstacles = obstacles_to_starting(program, executor)
    if Obstacle.EXECUTOR in obstacles:
        return Verdict.NOTE, f"The executor {kind} runs its command, which was not checked."
    if Obstacle.RELATIVE_PATH in obstacles:
        return Verdict.NOTE, f"{program} is in each task's own folder, so it was not checked."
    if (found := shutil.which(program)) is None:
        advice = "Install it, add its folder to PATH, or change the profile."
        is_its_own = preset.command[:1] == (program.rpartition(os.sep)[2],)
        return Verdict.FAILED, f"Cannot run {program}. {preset.how_to_install() if is_its_own else advice}"
    if Obstacle.WRAPPER in obstacles:
        return Verdict.NOTE, f"Its wrapper is {found}. The agent behind that was not checked."
    return Verdict.OK, f"Its command is {found}."


def _check_start(profile: AgentProfile, preset: Preset, sandboxes: Sandboxes) -> tuple[Verdict, str]:
    check = asyncio.run(check_agent(profile, None, sandboxes, Timing().agent_check))
    text = check.message
    # A program that fails may quote its arguments, and they can hold a secret.
    for argument in (profile.command or ())[1:]:
        value = argument.partition("=")[2] or argument
        if len(value) >= SHORTEST_SECRET and value not in preset.how_to_install():
            text = text.replace(value, "***")
    if given := ", ".join(name for name in preset.variables if name in os.environ):
        text += f" It is given {given}."
    return Verdict.OK if check.status is AgentStatus.READY else Verdict.FAILED, text


def _program_of(command: Sequence[str]) -> str:
    """Returns the program that a command runs, and never its arguments, which can hold a secret."""
    if command[0] == "env" and not any(each.startswith("PATH=") for each in command):
        first = next((each for each in command[1:] if "=" not in each or each.startswith("-")), "-")
        return "env" if first.startswith("-") else first
    # A shell's line can have been given as one word, or with an assignment in front.
    return command[0] if shutil.which(command[0]) else re.sub(r"(?s)([\s=]).*", r"\1…", command[0])
