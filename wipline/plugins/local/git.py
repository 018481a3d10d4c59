"""Runs git without the repository's hooks and without the server's environment."""

import asyncio
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from wipline.plugins import Failed
from wipline.plugins.local.processes import running

OUTPUT_LIMIT = 1_000_000
REASON_LIMIT = 1500
INHERITED = {
    *("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "XDG_CONFIG_HOME", "GIT_EXEC_PATH"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"),
    *("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"),
    *("SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"),
}
NO_PROMPTS = {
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
FALLBACK_IDENTITY = {"user.name": "Wipline", "user.email": "wipline@localhost"}


@dataclass(frozen=True)
class Outcome:
    """The result of one git command."""

    succeeded: bool
    output: str
    is_cut: bool
    errors: str = field(repr=False)

    def reason(self, secret: str | None = None) -> str:
        """Returns git's error output as one short line, with the secret masked."""
        errors = self.errors.replace(secret, "***") if secret else self.errors
        lines = [line.strip() for line in errors.splitlines() if not line.startswith("hint:")]
        return " ".join(filter(None, lines))[-REASON_LIMIT:].rstrip(".") or "no reason given"


@dataclass(frozen=True)
class Git:
    """Runs git commands in one folder, with fixed settings."""

    folder: Path
    config: tuple[tuple[str, str], ...] = CONFIG
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    def with_config(self, *config: tuple[str, str], **variables: str) -> "Git":
        return replace(self, config=self.config + config, variables={**self.variables, **variables})

    async def with_identity(self) -> "Git":
        """Returns a copy that commits as Wipline, where the user has set no name or address."""
        missing = [each for each in FALLBACK_IDENTITY.items() if not await self.find("config", each[0])]
        return self.with_config(*missing)

    async def run(self, *arguments: str, stdin: str = "") -> str:
        """Runs a command, and returns its output. It raises `Failed` if the command fails."""
        outcome = await self.attempt(*arguments, stdin=stdin)
        if not outcome.succeeded:
            raise self.failure(arguments[0], outcome)
        return outcome.output.removesuffix("\n")

    async def find(self, *arguments: str) -> str | None:
        """Runs a command, and returns its output, or None if it fails.

        It is for a question that may have no answer.
        """
        outcome = await self.attempt(*arguments)
        return outcome.output.removesuffix("\n") if outcome.succeeded else None

    async def commit_at(self, ref: str) -> str | None:
        return await self.find("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    async def is_ancestor(self, older: str, newer: str) -> bool:
        return (await self.attempt("merge-base", "--is-ancestor", "--end-of-options", older, newer)).succeeded

    async def path_of(self, *what: str) -> Path:
        return Path(await self.run("rev-parse", "--path-format=absolute", *what))

    async def attempt(self, *arguments: str, stdin: str = "") -> Outcome:
        """Runs a command, and returns its outcome whether or not it succeeded."""
        with tempfile.TemporaryFile() as given:
            given.write(stdin.encode(errors="replace"))
            given.seek(0)
            async with running(["git", *arguments], self.folder, self._environment(), stdin=given) as process:
                output, errors = await asyncio.gather(_read_head(process.stdout), _read_head(process.stderr))
                succeeded = await process.wait() == 0
        return Outcome(succeeded, _text(output[:OUTPUT_LIMIT]), len(output) > OUTPUT_LIMIT, _text(errors))

    def failure(self, command: str, outcome: Outcome) -> Failed:
        return Failed(
            f"git {command} failed in {self.folder}: {outcome.reason()}. Put that right, and try again."
        )

    def _environment(self) -> dict[str, str]:
        environment = {name: value for name, value in os.environ.items() if name in INHERITED} | NO_PROMPTS
        environment |= {
            "LC_ALL": "C",
            "GIT_OPTIONAL_LOCKS": "0",
            # A folder that has lost its .git must not be taken for part of a repository around it.
            "GIT_CEILING_DIRECTORIES": str(self.folder.resolve().parent),
            "GIT_CONFIG_COUNT": str(len(self.config)),
        }
        for number, (key, value) in enumerate(self.config):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return environment | dict(self.variables)


async def _read_head(stream: asyncio.StreamReader | None) -> bytes:
    kept = b""
    while stream and (chunk := await stream.read(OUTPUT_LIMIT)):
        if len(kept) <= OUTPUT_LIMIT:
            kept += chunk
    return kept


def _text(output: bytes) -> str:
    # PostgreSQL cannot store NUL, and git looks for it only at the start of a file.
    return output.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}")
