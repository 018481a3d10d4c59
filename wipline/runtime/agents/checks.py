"""Starts a profile's agent in an empty folder, and reports on it. No prompt is sent, so nothing is spent."""

import asyncio
import os
import secrets
import tempfile
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from enum import Flag, StrEnum, auto
from pathlib import Path
from typing import Any

from wipline.domain.commands.profiles import CreateProfile, FindProfileToCheck, UpdateProfile
from wipline.domain.core.actors import Actor
from wipline.domain.core.refusals import invalid
from wipline.domain.model.confinement import confinement_of
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.transcripts import EntryKind
from wipline.domain.model.workplaces import DEFAULT_EXECUTOR, Confinement, ExecutorProfile
from wipline.domain.writer import Writer
from wipline.plugins import Failed, Workplace
from wipline.runtime.acp.options import EFFORT, MODEL
from wipline.runtime.acp.types import NotOffered, SignedOut, ToolRequest
from wipline.runtime.agents.processes import AgentFailed
from wipline.runtime.agents.starting import AgentStart
from wipline.runtime.loops import within_seconds
from wipline.runtime.presets.base import Preset
from wipline.runtime.sandbox.homes import PrivateHome
from wipline.runtime.sandbox.host import Sandboxes

CHECKS_AT_ONCE = 2


class Obstacle(Flag):
    """A reason why an agent cannot be started here, with no task."""

    EXECUTOR = auto()
    WRAPPER = auto()
    RELATIVE_PATH = auto()


class AgentStatus(StrEnum):
    """How the check of an agent came out."""

    READY = "READY"
    NOT_CHECKED = "NOT_CHECKED"
    SIGNED_OUT = "SIGNED_OUT"
    FAILED = "FAILED"


@dataclass
class AgentCheck:
    """What a check found: whether the agent starts and is signed in, and what it offers."""

    status: AgentStatus
    message: str
    version: str | None = None
    account: str | None = None
    models: list[str] = field(default_factory=list)
    efforts: list[str] = field(default_factory=list)
    wrong_field: str | None = None
    """The name of the profile's field, `model` or `effort`, whose value the agent does not offer."""


class ProfileChecker:
    """Checks profiles on a server, for callers who may change them."""

    def __init__(self, writer: Writer, sandboxes: Sandboxes, seconds: float, *, runs_agents: bool) -> None:
        self._writer = writer
        self._sandboxes = sandboxes
        self._seconds = seconds
        self._runs_agents = runs_agents
        self._semaphore = asyncio.Semaphore(CHECKS_AT_ONCE)

    async def check(self, actor: Actor, profile: str | CreateProfile | UpdateProfile) -> AgentCheck:
        """Checks the profile with this id, or the one that a command would save."""
        found, executor = await self._writer.dry_run(actor, FindProfileToCheck.of(profile))
        if not self._runs_agents:
            return AgentCheck(
                AgentStatus.NOT_CHECKED, "This server runs no agents. Run the doctor on a worker."
            )
        async with self._semaphore:
            return await check_agent(found, executor, self._sandboxes, self._seconds)

    async def sandbox_problem(self) -> str | None:
        """Returns why this server cannot confine its agents, or None if it can or runs none."""
        return await self._sandboxes.problem() if self._runs_agents else None

    async def require_offered(self, actor: Actor, command: CreateProfile | UpdateProfile) -> None:
        """Refuses a model or an effort that the agent, if it can be asked here, does not have."""
        if command.model or command.effort:
            check = await self.check(actor, command)
            if check.wrong_field:
                raise invalid(check.message, check.wrong_field)


def obstacles_to_starting(program: str, executor: ExecutorProfile | None) -> Obstacle:
    """Returns all that keeps a program from being started for a check."""
    obstacles = (
        Obstacle.RELATIVE_PATH if os.sep in program and not program.startswith(os.sep) else Obstacle(0)
    )
    if executor and executor.kind != DEFAULT_EXECUTOR:
        return obstacles | Obstacle.EXECUTOR
    return obstacles | Obstacle.WRAPPER if executor and executor.settings.get("wrapper") else obstacles


async def check_agent(
    profile: AgentProfile, executor: ExecutorProfile | None, sandboxes: Sandboxes, seconds: float
) -> AgentCheck:
    """Starts a profile's agent and reports on it, unless it can only be started for a task."""
    obstacles = obstacles_to_starting(profile.command[0] if profile.command else "", executor)
    if executor and obstacles & (Obstacle.EXECUTOR | Obstacle.WRAPPER):
        return AgentCheck(AgentStatus.NOT_CHECKED, f"It runs through {executor.name}, so it was not started.")
    if obstacles:
        return AgentCheck(AgentStatus.NOT_CHECKED, "It is in each task's own folder, so it was not started.")
    with tempfile.TemporaryDirectory(prefix="wipline-check-", ignore_cleanup_errors=True) as scratch:
        (folder := Path(scratch, "task").resolve()).mkdir()

        async def prepare(preset: Preset) -> Workplace:
            workplace = Workplace(folder=folder, command=preset.whole_command())
            if confinement_of(profile, has_a_wrapper=False) is Confinement.SANDBOX:
                home = PrivateHome(folder.with_name("home"))
                workplace = replace(workplace, sandbox=await sandboxes.for_agent(profile, preset, home))
            return preset.adapt_workplace(workplace)

        start = AgentStart(
            profile=profile,
            prepare=prepare,
            files_dir=folder,
            listener=_NullListener(),
            mark=f"check {secrets.token_hex(8)}",
            seconds=seconds,
            lock=asyncio.Lock(),
        )
        check = await _run_check(start)
    check.version = start.version or None
    if start.version is not None:
        model, effort = map(start.conversation.options.of, (MODEL, EFFORT))
        check.models = list(model.labels if model else ())
        check.efforts = list(effort.labels if effort else ())
    return check


async def _run_check(start: AgentStart) -> AgentCheck:
    try:
        async with AsyncExitStack() as stack:
            await start.run(stack)
            async with within_seconds(start.seconds, AgentFailed, "The agent did not say who is signed in"):
                account = await start.conversation.account()
    except SignedOut:
        return AgentCheck(
            AgentStatus.SIGNED_OUT, f"{_name(start)} is not signed in. {start.preset.how_to_sign_in}"
        )
    except NotOffered as error:
        return AgentCheck(AgentStatus.FAILED, str(error), wrong_field=error.field)
    except (AgentFailed, Failed) as error:
        return AgentCheck(AgentStatus.FAILED, str(error))
    sign_in = f"and is signed in ({account})" if account else "and opens a session without asking to sign in"
    return AgentCheck(AgentStatus.READY, f"{_name(start)} starts, {sign_in}.", account=account)


def _name(start: AgentStart) -> str:
    return " ".join(filter(None, (start.preset.title, start.version)))


class _NullListener:
    """A listener that keeps nothing and allows nothing."""

    def note(self, kind: EntryKind, text: str, update_json: str | None) -> None:
        """Drops the entry."""

    async def permit(self, request: ToolRequest) -> None:
        return None

    async def answer(self, text: str, schema: dict[str, Any]) -> None:
        return None
