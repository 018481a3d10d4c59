"""What the runners of agents, jobs, polls and listeners share in one process."""

import asyncio
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakValueDictionary

import sqlalchemy as sa
from filelock import FileLock

from wipline import plugins
from wipline.domain.core.actors import SERVER, Actor
from wipline.domain.core.command import Command
from wipline.domain.core.ids import SECOND
from wipline.domain.core.storage.database import Database
from wipline.domain.model.workplaces import Workplace, WorkplaceSpec
from wipline.domain.writer import Writer
from wipline.plugins.registry import Plugins, Provided
from wipline.runtime.agents.processes import AgentFailed
from wipline.runtime.leases import LeaseKeeper
from wipline.runtime.loops import retry_forever
from wipline.runtime.sandbox.homes import PrivateHome
from wipline.runtime.sandbox.host import Sandboxes
from wipline.runtime.secrets import secret_in
from wipline.runtime.threads import message_for
from wipline.runtime.timing import Timing

P = ParamSpec("P")
T = TypeVar("T")


class RunnerContext:
    """The database, writer, plugins, leases and work folder of this process."""

    def __init__(
        self,
        database: Database,
        writer: Writer,
        installed: Plugins,
        work_dir: Path,
        timing: Timing,
        hidden: Sequence[Path],
    ) -> None:
        self.database = database
        self.writer = writer
        self.plugins = installed
        self.work_dir = work_dir
        self.timing = timing
        self.sandboxes = Sandboxes([work_dir, *hidden])
        self.leases = LeaseKeeper(database, writer, timing.lease)
        self.back_off = int(timing.launch_back_off * SECOND)
        self.url = ""
        self.agent_failures = {"start": 0, "turn": 0}
        self._folder_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._start_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @cached_property
    def host_id(self) -> str:
        """This host's id, kept in its work folder: a container's name changes, and its volume does not."""
        self.work_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        file = self.work_dir / ".host-id"
        with FileLock(self.work_dir / ".host-id.lock"):
            if not (file.exists() and file.read_text()):
                file.write_text(secrets.token_hex(8))
            return file.read_text().strip()

    async def report(self, command: Command[T], actor: Actor = SERVER) -> T:
        """Runs a command, and tries again for as long as the database is away."""
        return await retry_forever(partial(self.writer.run, actor, command))

    async def read(
        self, query: Callable[Concatenate[sa.Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs a query, and tries again for as long as the database is away."""
        return await retry_forever(partial(self.database.read, query, *args, **kwargs))

    def executor(self, kind: str) -> Provided[plugins.Executor[Any]]:
        if kind not in self.plugins.executors:
            raise plugins.Failed(f"No plugin on this server provides the executor {kind}.")
        return self.plugins.executors[kind]

    def attachments_of(self, task_id: str) -> Path:
        """Returns the folder for copies of the task's attachments."""
        return self.work_dir / "attachments" / task_id

    def home_of(self, task_id: str) -> PrivateHome:
        """Returns the home folder of the task's confined agents."""
        return PrivateHome(self.work_dir / ".wipline" / "homes" / task_id)

    def folder_lock(self, task_id: str) -> asyncio.Lock:
        """Returns the lock that is held while a process works in the task's folder, or it is cleaned up."""
        return self._folder_locks.setdefault(task_id, asyncio.Lock())

    def start_lock(self, task_id: str) -> asyncio.Lock:
        """Returns the lock that is held while the task's agent starts, when files may be set aside."""
        return self._start_locks.setdefault(task_id, asyncio.Lock())


def checkout_of(spec: WorkplaceSpec) -> plugins.Checkout | None:
    """Returns the repository as an executor is told of it, or raises the spec's problem."""
    if spec.problem:
        raise plugins.Failed(spec.problem)
    if spec.repository is None:
        return None
    others = []
    for other, variable in spec.others:
        # Most are no submodule of this one, so a secret that is not set must not fail the launch.
        with suppress(plugins.Failed):
            others.append(plugins.Checkout(repository_id=other.id, url=other.url, secret=secret_in(variable)))
    return plugins.Checkout(
        repository_id=spec.repository.id,
        path=Path(spec.repository.path) if spec.repository.path else None,
        url=spec.repository.url,
        secret=secret_in(spec.secret_variable),
        base_branch=spec.base_branch,
        ref=spec.ref,
        revision=spec.revision,
        local_base=spec.repository.local_base,
        copy_files=spec.repository.copy_files,
        branch_template=spec.repository.branch_template,
        check_command=spec.repository.check_command,
        check_timeout_seconds=spec.repository.check_timeout_seconds,
        others=others,
    )


def as_plugins_see(workplace: Workplace) -> plugins.Workplace:
    """Returns a stored workplace in the plugin API's form, without its sandbox."""
    return plugins.Workplace(
        folder=Path(workplace.folder),
        command=workplace.command,
        subfolder=workplace.subfolder or "",
        branch=workplace.branch,
        base_commit=workplace.base_commit,
        ref_commit=workplace.ref_commit,
        notes=workplace.notes or (),
    )


async def plugin_workplace(context: RunnerContext, workplace: Workplace) -> plugins.Workplace:
    return replace(
        as_plugins_see(workplace), sandbox=await context.sandboxes.for_folder(workplace.confinement)
    )


def reason_for(error: Exception) -> str:
    """Returns an error as the sentence that a person is shown."""
    return str(error) if isinstance(error, AgentFailed) else message_for(error)
