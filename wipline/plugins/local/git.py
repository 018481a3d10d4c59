"""Runs git without hooks and without the server's environment: as the user, or in a task's sandbox."""

import asyncio
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

from wipline.plugins import Failed, Sandbox
from wipline.plugins.local.processes import running

OUTPUT_LIMIT = 500_000_000
ERROR_LIMIT = 1_000_000
REASON_LIMIT = 1500
HARMLESS_VARIABLES = frozenset(
    {
        *("PATH", "TZ", "GIT_EXEC_PATH"),
        *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
    }
)
USERS_VARIABLES = HARMLESS_VARIABLES | {
    *("HOME", "USER", "LOGNAME", "TMPDIR", "XDG_CONFIG_HOME"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"),
    *("SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
}
VARIABLES = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GIT_EDITOR": ":",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
CONFIG = (
    ("core.hooksPath", os.devnull),
    ("core.fsmonitor", "false"),
    # Signing can ask for a passphrase.
    ("commit.gpgSign", "false"),
    # Maintenance detaches, and would outlive its command with that command's environment.
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
    ("safe.bareRepository", "all"),
)
FETCH = ("fetch", "--quiet", "--refmap=", "--no-write-fetch-head", "--no-recurse-submodules")


@dataclass(frozen=True)
class Outcome:
    """The result of one git command."""

    succeeded: bool
    output: str
    """What it printed. Bytes that are not UTF-8 are kept as in a file's name, so show it by `printable`."""
    is_cut: bool
    errors: str = field(repr=False)

    def reason(self, secret: str | None = None) -> str:
        """Returns git's error output as one short line, with the secret masked."""
        errors = self.errors.replace(secret, "***") if secret else self.errors
        lines = [line.strip() for line in errors.splitlines() if not line.startswith("hint:")]
        return " ".join(filter(None, lines))[-REASON_LIMIT:].rstrip(".") or "no reason given"


@dataclass(frozen=True)
class Git:
    """Runs git with the user's configuration and credentials, in a folder that no agent can write."""

    inherited: ClassVar[frozenset[str]] = USERS_VARIABLES

    folder: Path
    config: tuple[tuple[str, str], ...] = CONFIG
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def with_config(self, *config: tuple[str, str], **variables: str) -> Self:
        return replace(self, config=self.config + config, variables={**self.variables, **variables})

    async def run(self, *arguments: str, stdin: str = "") -> str:
        """Runs a command, and returns its output. It raises `Failed` if the command fails."""
        return self._output_of(arguments[0], await self.attempt(*arguments, stdin=stdin))

    async def listed(self, *arguments: str, stdin: str = "") -> list[str]:
        """Runs a command that ends each item of its output with NUL, and returns the items."""
        return (await self.run(*arguments, stdin=stdin)).split("\0")[:-1]

    async def find(self, *arguments: str, stdin: str = "") -> str | None:
        """Runs a command, and returns its output, or None if it fails.

        It is for a question that may have no answer.
        """
        outcome = await self.attempt(*arguments, stdin=stdin)
        return outcome.output.removesuffix("\n") if outcome.succeeded else None

    async def commit_at(self, ref: str) -> str | None:
        return await self.find("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    async def is_ancestor(self, older: str, newer: str) -> bool:
        return (await self.attempt("merge-base", "--is-ancestor", "--end-of-options", older, newer)).succeeded

    async def existing(self, names: Iterable[str]) -> list[str]:
        """Returns the ids of those of these objects that the repository has."""
        found = await self.run("cat-file", "--batch-check=%(objectname)", stdin=lines(names))
        return [line for line in found.splitlines() if " " not in line]

    async def tree(self, commit: str, *options: str) -> dict[str, tuple[str, str]]:
        """Returns the mode and the id of each entry in a commit, by its path."""
        tree = {}
        for entry in await self.listed("ls-tree", "-r", "-z", *options, commit):
            details, _, path = entry.partition("\t")
            mode, _, object_id = details.split(" ")
            tree[path] = (mode, object_id)
        return tree

    async def attempt(self, *arguments: str, stdin: str = "", limit: int = OUTPUT_LIMIT) -> Outcome:
        """Runs a command, and returns its outcome whether or not it succeeded."""
        return await self._execute(["git", *arguments], stdin, limit)

    def failure(self, command: str, outcome: Outcome) -> Failed:
        where = printable(str(self.folder))
        return Failed(f"git {command} failed in {where}: {outcome.reason()}. Put that right, and try again.")

    def environment(self) -> dict[str, str]:
        environment = {name: value for name, value in os.environ.items() if name in self.inherited}
        environment |= VARIABLES | self._own_variables() | {"GIT_CONFIG_COUNT": str(len(self.config))}
        for number, (key, value) in enumerate(self.config):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return environment | dict(self.variables)

    def _own_variables(self) -> dict[str, str]:
        # A folder that has lost its .git must not be taken for part of a repository around it.
        return {"GIT_CEILING_DIRECTORIES": str(self.folder.resolve().parent)}

    def _placed(self, command: Sequence[str]) -> tuple[Sequence[str], Path]:
        """Returns what to start for a command, and where."""
        return command, self.folder

    async def _execute(self, command: Sequence[str], stdin: str, limit: int) -> Outcome:
        with tempfile.TemporaryFile() as given:
            given.write(os.fsencode(stdin))
            given.seek(0)
            async with running(*self._placed(command), self.environment(), Sandbox(), stdin=given) as process:
                output, errors = await asyncio.gather(
                    _read_head(process.stdout, limit), _read_head(process.stderr, ERROR_LIMIT)
                )
                succeeded = await process.wait() == 0
        is_cut = len(output) > limit
        return Outcome(succeeded, os.fsdecode(output[:limit]), is_cut, printable(os.fsdecode(errors)))

    def _output_of(self, command: str, outcome: Outcome) -> str:
        if outcome.is_cut or not outcome.succeeded:
            raise self.failure(command, outcome)
        return outcome.output.removesuffix("\n")


@dataclass(frozen=True)
class PlainGit(Git):
    """Runs git with none of the user's configuration or credentials."""

    inherited = HARMLESS_VARIABLES

    def _own_variables(self) -> dict[str, str]:
        return super()._own_variables() | {"GIT_CONFIG_NOSYSTEM": "1", "GIT_DEFAULT_REF_FORMAT": "files"}


@dataclass(frozen=True, kw_only=True)
class ConfinedGit(PlainGit):
    """Runs git in a task's folder, or in a repository inside it, through the task's sandbox."""

    top: Path
    """The task's folder."""
    sandbox: Sandbox
    reading: Sequence[Path]

    async def script(self, doing: str, script: str, *arguments: str, stdin: str = "") -> str:
        """Runs several commands by `sh -e` in one sandbox. `doing` names them if one fails."""
        outcome = await self._execute(["sh", "-ec", script, "sh", *arguments], stdin, OUTPUT_LIMIT)
        return self._output_of(doing, outcome)

    def wrapped(self, command: Sequence[str]) -> list[str]:
        """Returns a command that runs this one in the sandbox, in the repository's folder."""
        enter = () if self.folder == self.top else ("sh", "-c", 'cd "$0" && exec "$@"', str(self.folder))
        return self.sandbox.wrap([*enter, *command], self.top, reading=self.reading)

    def _own_variables(self) -> dict[str, str]:
        return {
            "GIT_CONFIG_NOSYSTEM": "1",
            # The repository's own configuration could name another folder as its working tree.
            "GIT_DIR": str(self.folder / ".git"),
            "GIT_WORK_TREE": str(self.folder),
            # These matter on a host with no sandbox, where the network is in reach.
            "GIT_ALLOW_PROTOCOL": "",
            "GIT_LFS_SKIP_SMUDGE": "1",
        }

    def _placed(self, command: Sequence[str]) -> tuple[Sequence[str], Path]:
        return self.wrapped(command), self.top


def lines(items: Iterable[str], ending: str = "\n") -> str:
    return "".join(item + ending for item in items)


def printable(text: str) -> str:
    """Returns git's output, or a file's name, as text that a database can store."""
    # PostgreSQL cannot store NUL, and git looks for it only at the start of a file.
    return os.fsencode(text).decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")


async def _read_head(stream: asyncio.StreamReader | None, limit: int) -> bytes:
    kept = bytearray()
    while stream and (chunk := await stream.read(2**20)):
        if len(kept) <= limit:
            kept += chunk
    return bytes(kept)
