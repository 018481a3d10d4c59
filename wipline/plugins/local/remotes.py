"""Talks to a remote. Only the commands that run here are given its secret."""

import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from wipline.plugins import Checkout, Failed
from wipline.plugins.local.git import Git

SECRET_VARIABLE = "WIPLINE_GIT_SECRET"
# printf is built into the shell, so the secret is no process's argument.
CREDENTIAL_HELPER = f'!f() {{ test "$1" != get || printf "password=%s\\n" "${SECRET_VARIABLE}"; }}; f'
# GitHub needs this name with an app's token. With a personal token, it and GitLab take any name.
USERNAME = "x-access-token"
GIVE_UP_WHEN_STALLED = (("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "300"))
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
ADVICE = {
    r"Authentication failed|could not read (Username|Password)|error: 40[13]|Permission denied": (
        "Check that the repository's connection has a secret with access to it, "
        "or that the server's user has a key or credentials for it."
    ),
    r"error: 30\d": "A secret never follows a redirect. Give the repository its new address.",
    r"couldn't find remote ref": "Check that the branch or pull request still exists.",
    r"\[rejected\]": "The remote branch has other commits. Merge them into the task's branch, and try again.",
    r"\[remote rejected\]": "Check the remote's rules for this branch.",
}
USUAL_ADVICE = "Check the repository's address, its connection and the network."


@dataclass(frozen=True)
class Remote:
    """A git remote, with the secret for it if it has one."""

    address: str
    """A URL, or the name of one of the repository's remotes."""
    secret: str | None = field(default=None, repr=False)

    @classmethod
    def at_url_of(cls, checkout: Checkout) -> "Remote":
        url = checkout.url
        if not url or url.startswith("-") or CONTROL_CHARACTER.search(url):
            raise Failed("The repository has no usable address. Give it a path or a git URL.")
        if re.match(r"\w+://[^/@]*:[^/]*@", url):
            raise Failed("The repository's URL contains a password. Move the password to a connection.")
        secret = checkout.secret if url.startswith(("http://", "https://")) else None
        if secret and CONTROL_CHARACTER.search(secret):
            raise Failed("The connection's secret has a line break or another control character. Remove it.")
        return cls(url, secret)

    @classmethod
    async def origin_of(cls, git: Git) -> "Remote | None":
        return cls("origin") if await git.find("config", "remote.origin.url") else None

    async def default_branch(self, git: Git) -> str | None:
        listed = await self._run(git, "read", ["ls-remote", "--symref"], "HEAD")
        found = re.search(r"^ref: refs/heads/(.+)\tHEAD$", listed, re.MULTILINE)
        return found[1] if found else None

    async def branches(self, git: Git, *patterns: str) -> list[str]:
        refs = [f"refs/heads/{pattern}" for pattern in patterns]
        listed = await self._run(git, "read", ["ls-remote", "--heads"], *refs)
        return re.findall(r"\trefs/heads/(.+)", listed)

    async def fetch(self, git: Git, refs: dict[str, str]) -> None:
        """Copies each of the remote's `refs` to the name given for it, and changes no other branch."""
        command = ["fetch", "--quiet", "--refmap=", "--no-prune", "--no-write-fetch-head"]
        refspecs = [f"+{theirs}:{ours}" for theirs, ours in refs.items()]
        await self._run(git, "fetch from", [*command, "--no-recurse-submodules"], *refspecs)

    async def push(self, git: Git, commit: str, branch: str) -> None:
        command = ["push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"]
        await self._run(git, "push to", command, f"{commit}:refs/heads/{branch}")

    async def _run(self, git: Git, doing: str, command: list[str], *refs: str) -> str:
        async with self._signed_in(git.with_config(*GIVE_UP_WHEN_STALLED)) as signed_in:
            outcome = await signed_in.attempt(*command, "--", self.address, *refs)
        if outcome.succeeded:
            return outcome.output
        reason = outcome.reason(self.secret)
        advice = next((text for sign, text in ADVICE.items() if re.search(sign, reason)), USUAL_ADVICE)
        where = self.address if ":" in self.address or "/" in self.address else f"the origin of {git.folder}"
        raise Failed(f"Could not {doing} {where}: {reason}. {advice}")

    @asynccontextmanager
    async def _signed_in(self, git: Git) -> AsyncIterator[Git]:
        """Yields a `Git` that has the secret and does not read the clone's configuration.

        Agents share that configuration, and it can name a proxy or a command.
        """
        if not self.secret:
            yield git
            return
        clone = await git.path_of("--git-common-dir")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "HEAD").write_text("ref: refs/heads/unborn\n", encoding="utf-8")
            for name in ("objects", "refs", "packed-refs"):
                Path(folder, name).symlink_to(clone / name)
            yield self._with_secret(replace(git, folder=Path(folder)), self.secret)

    def _with_secret(self, git: Git, secret: str) -> Git:
        url = self.address
        return git.with_config(
            # The empty value drops the user's own helpers, which would be asked to store the secret.
            ("credential.helper", ""),
            (f"credential.{url}.helper", CREDENTIAL_HELPER),
            (f"credential.{url}.username", USERNAME),
            (f"http.{url}.followRedirects", "false"),
            # The longest match wins, so these switch off a rule that sends the whole host through ssh.
            (f"url.{url}.insteadOf", url),
            (f"url.{url}.pushInsteadOf", url),
            GIT_ALLOW_PROTOCOL="http:https",
            **{SECRET_VARIABLE: secret},
        )
