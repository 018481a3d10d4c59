"""Starts an agent's process and opens its session, for a task or for a check."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, aclosing
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from wipline.domain.model.profiles import AgentProfile
from wipline.plugins import Workplace
from wipline.runtime.acp.board_tools import BoardTools
from wipline.runtime.acp.types import SignedOut, TurnListener
from wipline.runtime.agents import processes
from wipline.runtime.agents.processes import AgentFailed, AgentProcess
from wipline.runtime.loops import within_seconds
from wipline.runtime.presets import preset_for, preset_named, restore_folder
from wipline.runtime.presets.base import Preset
from wipline.runtime.sandbox.network import VARIABLES
from wipline.runtime.sandbox.tasks import AgentSandbox

if TYPE_CHECKING:
    from wipline.runtime.acp.conversation import Conversation


@dataclass(kw_only=True)
class AgentStart:
    """One attempt to start an agent and open its session. What it has learnt stays readable if it fails."""

    profile: AgentProfile
    prepare: Callable[[Preset], Awaitable[Workplace]]
    files_dir: Path
    listener: TurnListener
    mark: str
    seconds: float
    lock: asyncio.Lock
    """A lock that is held while a preset may have changed files in the folder for the start."""
    resume: str | None = None
    spent: float = 0
    tools: BoardTools | None = None

    def __post_init__(self) -> None:
        self.preset = preset_for(self.profile)
        self.version: str | None = None
        """The agent's version. It is None until the agent has answered, and empty if it gave none."""
        self.has_resumed = False
        self.process: AgentProcess
        self.conversation: Conversation

    async def run(self, stack: AsyncExitStack) -> None:
        """Starts the agent, and opens its session. The process lasts until the stack is closed."""
        try:
            if known := await self._try(stack, may_change_preset=True):
                # Its command did not show what it is. It has been told of no folder yet.
                await stack.aclose()
                self.preset = known(self.profile)
                await self._try(stack, may_change_preset=False)
        except SignedOut as error:
            raise SignedOut(f"{str(error).rstrip('.')}. {self.preset.how_to_sign_in}") from error

    async def _try(self, stack: AsyncExitStack, *, may_change_preset: bool) -> type[Preset] | None:
        """Starts the agent with the current preset, or returns another preset if it turns out to be that
        agent.
        """
        workplace, tools = await self.prepare(self.preset), self.tools
        if isinstance(sandbox := workplace.sandbox, AgentSandbox):
            # Only the agent itself is given the user's sign-in, and not the set-up script.
            workplace = replace(
                workplace,
                command=self.preset.without_variables(workplace.command, sandbox.left_out),
                sandbox=replace(sandbox, files=self.preset.files()),
            )
            tools = tools and replace(tools, url=sandbox.network.board_url_inside, proxy_variables=VARIABLES)
        # The protocol's library takes a third of a server's start and 30 MB, so the first agent loads it.
        await asyncio.to_thread(import_module, "wipline.runtime.acp.conversation")
        late = "The agent's command did not speak the Agent Client Protocol"
        async with self.lock, within_seconds(self.seconds, AgentFailed, late):
            await restore_folder(workplace)
            with ExitStack() as folders:
                # An agent reads a checkout's settings where it starts, and some also above that.
                for folder in workplace.way_in:
                    folders.enter_context(self.preset.starting(folder))
                try:
                    known = await self._start_process(stack, workplace, tools)
                    if known and may_change_preset and not isinstance(self.preset, known):
                        return known
                    if known and self.version:
                        self.preset.require_version(self.version)
                    self.has_resumed = await self.conversation.open(self.resume, self.spent, tools)
                    await self.conversation.choose(self.profile.model, self.profile.effort)
                except BaseException:
                    # Or it could go on to read the checkout's own settings, once they are back.
                    await stack.aclose()
                    raise
        return None

    async def _start_process(
        self, stack: AsyncExitStack, workplace: Workplace, tools: BoardTools | None
    ) -> type[Preset] | None:
        """Starts the process, does the handshake, and returns the preset that the agent's name implies."""
        from wipline.runtime.acp.conversation import Conversation

        preset = self.preset
        ours = preset.process_variables(workplace.start_folder)
        if tools:
            ours |= tools.variables(processes.inherited(preset.variables))
        try:
            running = processes.running(workplace, preset.variables, self.mark, ours)
            self.process = await stack.enter_async_context(running)
            conversation = Conversation(self.process, workplace.way_in, self.files_dir, self.listener, preset)
            self.conversation = await stack.enter_async_context(aclosing(conversation))
            agent = await self.conversation.initialize()
        except AgentFailed as failure:
            if not preset.package or type(failure) is not AgentFailed:
                raise
            raise AgentFailed(
                f"{preset.title} did not start. {preset.how_to_install()} ({failure})"
            ) from failure
        self.version = agent.version[:100]
        return preset_named(agent.name)
