"""Starts an agent's process, and ends it together with everything that it has started."""

import asyncio
import json
import os
import signal
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import psutil

from wipline.plugins import Workplace
from wipline.runtime.secrets import named_as_secrets

GRACE_SECONDS = 2
STDERR_KEPT = 1_000

MARK_VARIABLE = "WIPLINE_AGENT_RUN"
"""The variable that marks every process of one run of an agent.

A daemon leaves the agent's group and loses its parent, but it still has the agent's environment.
"""

# Listing what may pass is the only way to keep out a secret that we do not know of.
_INHERITED = {
    *("HOME", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER", "LANG", "LC_ALL", "LC_CTYPE"),
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
    *("NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "SSL_CERT_FILE"),
}

SHORTEST_SECRET = 16
"""The length from which a value is masked as a secret.

A shorter value is often a placeholder, and could be an ordinary word or a part of the protocol.
"""


class AgentFailed(Exception):
    """Raised when an agent cannot start or go on. The message is shown on the task."""


class AgentProcess:
    """A running agent's process, with its streams and the end of its error output."""

    def __init__(self, process: asyncio.subprocess.Process, mark: str, secrets: Iterable[str]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.id = process.pid
        self.stdin = process.stdin
        self.stdout = process.stdout
        self.exited = asyncio.create_task(process.wait())
        self._mark = mark
        self._secrets = [os.fsencode(form) for each in secrets for form in (json.dumps(each)[1:-1], each)]
        self._stderr = b""
        self._stderr_read = asyncio.create_task(self._read_stderr(process.stderr))

    def without_secrets(self, output: bytes) -> bytes:
        """Masks secrets in an agent's output.

        Viewers read it, and `env` or `curl -v` prints a member's token.
        """
        for secret in self._secrets:
            output = output.replace(secret, b"***")
        return output

    async def describe_exit(self) -> str:
        """Waits briefly for the process to exit, and returns a message with its status and last errors."""
        await asyncio.wait([self.exited, self._stderr_read], timeout=GRACE_SECONDS)
        what = f"exited with status {self.exited.result()}" if self.exited.done() else "closed its output"
        return f"The agent {what}. {self._stderr.decode(errors='replace').strip()}".strip()

    async def end(self) -> None:
        """Ends the process and all that it started, with SIGTERM and then SIGKILL."""
        tree = None
        try:
            tree = await asyncio.to_thread(self._process_tree)
            _signal(self.id, tree, signal.SIGTERM)
            await asyncio.wait([self.exited], timeout=GRACE_SECONDS)
        finally:
            _signal(self.id, self._process_tree() if tree is None else tree, signal.SIGKILL)
            self.stdin.close()
            self._stderr_read.cancel()
        await asyncio.wait([self.exited], timeout=GRACE_SECONDS)

    def _process_tree(self) -> set[psutil.Process]:
        return {*by_mark().get(self._mark, ()), *([] if self.exited.done() else _descendants(self.id))}

    async def _read_stderr(self, stderr: asyncio.StreamReader) -> None:
        while chunk := await stderr.read(2**16):
            self._stderr = self.without_secrets(self._stderr + chunk)[-STDERR_KEPT:]


@asynccontextmanager
async def running(
    workplace: Workplace, variables: Iterable[str], mark: str, ours: Mapping[str, str] | None = None
) -> AsyncIterator[AgentProcess]:
    """Runs a workplace's command until the block ends. It inherits `variables`, and is also given `ours`."""
    environment = {**inherited(variables), **(ours or {}), MARK_VARIABLE: mark}
    secrets = secrets_to_mask(environment)
    start = workplace.sandbox.start(
        workplace.command,
        workplace.folder,
        environment,
        reading=workplace.read_paths,
        cwd=workplace.start_folder,
    )
    async with AsyncExitStack() as stack:
        try:
            agent = AgentProcess(await stack.enter_async_context(start), mark, secrets)
        except OSError as error:
            advice = "Install it, or change the agent profile."
            raise AgentFailed(f"Cannot run {workplace.command[0]}: {error.strerror}. {advice}") from error
        stack.push_async_callback(agent.end)
        yield agent


def inherited(variables: Iterable[str]) -> dict[str, str]:
    """Returns the server's variables that an agent gets: the harmless ones, and those that are named."""
    return {name: os.environ[name] for name in _INHERITED.union(variables) if name in os.environ}


def by_mark() -> dict[str, list[psutil.Process]]:
    """Returns this machine's agent processes, by the mark in their environment."""
    found: dict[str, list[psutil.Process]] = {}
    for process_id in psutil.pids():
        with suppress(psutil.Error, OSError):
            if mark := (process := psutil.Process(process_id)).environ().get(MARK_VARIABLE):
                found.setdefault(mark, []).append(process)
    return found


def kill(tree: Iterable[psutil.Process]) -> None:
    """Kills processes at once, with their groups and their descendants."""
    for process in tree:
        if process.is_running():
            _signal(process.pid, [process, *_descendants(process.pid)], signal.SIGKILL)


def _descendants(process_id: int) -> list[psutil.Process]:
    try:
        return psutil.Process(process_id).children(recursive=True)
    except psutil.Error:
        return []


def _signal(group_id: int, descendants: Iterable[psutil.Process], number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group_id, number)
    # These may have left the group.
    for target in descendants:
        with suppress(psutil.Error):
            target.send_signal(number)


def secrets_to_mask(environment: Mapping[str, str]) -> list[str]:
    """Returns the values that are masked in the output of a process with these variables."""
    return [secret for secret in named_as_secrets(environment) if len(secret) >= SHORTEST_SECRET]
