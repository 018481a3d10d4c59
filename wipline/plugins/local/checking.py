"""Runs a repository's check command, and ends it if it hangs or floods."""

import asyncio
import hashlib
import os
import re
import secrets
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from wipline.plugins import ActionContext, Checkout, Failed, Workplace
from wipline.plugins.local.files import named
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.scripts import Shell, end_script
from wipline.plugins.local.settings import LocalSettings

MOST_OUTPUT = 100_000_000
KEPT_BYTES = 100_000
SENT_CHARACTERS = 8_000
SHORTEST_PAUSE_SECONDS = 0.5
NOT_FOUND = 127
VARIABLES = {"CI": "true", "NO_COLOR": "1", "PYTHONUNBUFFERED": "1"}
"""These keep test runners from watching for changes, and from holding their output back."""
ALREADY_PASSED = "These files have passed before, so the check was not run again."
_UNPRINTABLE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|[\0-\x08\x0b\x0c\x0e-\x1f]"
)


@dataclass(frozen=True)
class Verdict:
    output: str
    failure: str | None = None
    """How it failed, in words that follow "The check"."""
    status: int | None = None

    def message(self, checkout: Checkout, where: str = "") -> str:
        """Returns what the agent is told of a failure."""
        ending = self.output[-SENT_CHARACTERS:]
        if ending != self.output:
            ending = ending.partition("\n")[2] or ending
        printed = f"Its output ended:\n\n{fenced(ending)}" if ending.strip() else "It printed nothing."
        return (
            f"The check {self.failure}{where}. Find the cause and put it right, without weakening the check. "
            f"The command was:\n\n{fenced(str(checkout.check_command))}\n\n{printed}"
        )

    @property
    def shown(self) -> str:
        return (
            f"{self.output.rstrip()}\n\nThe check {self.failure}.".lstrip() if self.failure else self.output
        )


async def shell_for(context: ActionContext) -> tuple[Shell, LocalSettings]:
    agent = await context.runner.agent_environment()
    if not isinstance(settings := agent.executor_settings, LocalSettings):
        raise Failed("Checks run only with the local executor. Give the task's profile one.", is_final=True)
    return Shell(settings.wrapper, agent.sandbox, {**VARIABLES, **agent.variables}), settings


def key_of(checkout: Checkout, version: str) -> str:
    """Returns the name under which a pass is remembered. It holds only for this command."""
    return hashlib.sha256(f"{version} {checkout.check_command}".encode()).hexdigest()


async def ignored_in(repository: TaskRepository) -> list[str]:
    """Returns the files and folders that git ignores, but for those that `copyFiles` brought."""
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return [
        path for path in await repository.git.listed(*listing) if path not in repository.folder_record.copied
    ]


def markers_message(paths: list[str]) -> str:
    return (
        f"Conflict markers are still in {named(paths)}. Edit each so that it has what both sides meant, "
        "and none of the lines <<<<<<<, ======= and >>>>>>>."
    )


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


async def run_check(
    checkout: Checkout, shell: Shell, place: Workplace, show: Callable[[str], Awaitable[None]]
) -> Verdict:
    """Runs the check in a folder, and shows its output as that grows."""
    mark, output, limit = secrets.token_hex(16), _Output(), checkout.check_timeout_seconds
    try:
        with output.pipe() as pipe:
            async with shell.start(str(checkout.check_command), place, mark, pipe, None) as process:
                status = await _watch(asyncio.ensure_future(process.wait()), output, limit, show)
    except TimeoutError:
        return Verdict(output.text, f"was stopped after its limit of {limit:g} s")
    except _Flood:
        return Verdict(output.text, f"was stopped after printing {MOST_OUTPUT // 10**6} MB")
    finally:
        await asyncio.to_thread(end_script, mark)
    how = f"was ended by signal {-status}" if status < 0 else f"failed with status {status}"
    return Verdict(output.text, how if status else None, status)


class _Flood(Exception):
    pass


class _Output:
    """The end of what a command prints."""

    def __init__(self) -> None:
        self.size = 0
        self.flooded = asyncio.get_running_loop().create_future()
        self._ending = b""

    @property
    def text(self) -> str:
        text = _UNPRINTABLE.sub("", self._ending.decode(errors="replace"))
        # A progress bar draws over its line.
        return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))

    @contextmanager
    def pipe(self) -> Iterator[int]:
        """Yields a pipe to print to. It is not read to its end, since a daemon could hold it open."""
        loop, (ours, theirs) = asyncio.get_running_loop(), os.pipe()
        os.set_blocking(ours, False)
        loop.add_reader(ours, self._read, ours)
        try:
            yield theirs
        finally:
            loop.remove_reader(ours)
            self._read(ours)
            os.close(ours)
            os.close(theirs)

    def _read(self, pipe: int) -> None:
        with suppress(BlockingIOError):
            chunk = os.read(pipe, 2**20)
            self.size += len(chunk)
            self._ending = (self._ending + chunk)[-KEPT_BYTES:]
        if self.size > MOST_OUTPUT and not self.flooded.done():
            self.flooded.set_result(None)


async def _watch(
    ended: asyncio.Future[int], output: _Output, seconds: float, show: Callable[[str], Awaitable[None]]
) -> int:
    clock = asyncio.get_running_loop().time
    began, shown = clock(), 0
    while not ended.done():
        if output.flooded.done():
            raise _Flood
        if (spent := clock() - began) >= seconds:
            raise TimeoutError
        if output.size != shown:
            shown = output.size
            await show(output.text)
        # Each showing is an event, so a long check shows itself ever more rarely.
        pause = min(max(spent / 30, SHORTEST_PAUSE_SECONDS), seconds - spent)
        await asyncio.wait([ended, output.flooded], timeout=pause, return_when=asyncio.FIRST_COMPLETED)
    return ended.result()
