"""Talks to a remote. Only the commands that run here are given its secret."""

import asyncio
import re
from dataclasses import dataclass, field
from pathlib import Path

from wipline.plugins import Checkout, Failed
from wipline.plugins.local.git import FETCH, Git

ANSWER_SECONDS = 30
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

    async def list_refs(self, git: Git, *, with_default: bool) -> tuple[dict[str, str], str | None]:
        """Returns the remote's branches and tags by their full names, and its default branch if asked."""
        # Only these options keep a server from listing every pull request too, and they leave HEAD out.
        command = ["ls-remote", *(["--symref"] if with_default else ["--heads", "--tags"])]
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                listed = await self.run(git, "fetch from", command)
        except TimeoutError:
            raise self._failure(
                git.folder, "fetch from", f"it did not answer in {ANSWER_SECONDS} s"
            ) from None
        default = re.search(r"^ref: refs/heads/(.+)\tHEAD$", listed, re.MULTILINE)
        refs = re.findall(r"^(\w+)\t(refs/(?:heads|tags)/[^^\n]+)$", listed, re.MULTILINE)
        return {name: commit for commit, name in refs}, default[1] if default else None

    async def fetch(self, git: Git, refs: dict[str, str], *, prune: bool = False) -> None:
        """Copies each of the remote's `refs` to the name given for it, and changes no other branch."""
        refspecs = [f"+{theirs}:{ours}" for theirs, ours in refs.items()]
        pruning = ("--prune", "--no-prune-tags") if prune else ("--no-prune",)
        await self.run(git, "fetch from", [*FETCH, *pruning], *refspecs)

    async def push(self, git: Git, commit: str, branch: str) -> None:
        command = ["push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"]
        await self.run(git, "push to", command, f"{commit}:refs/heads/{branch}")

    async def run(
        self, git: Git, doing: str, command: list[str], *arguments: str, where: Path | None = None
    ) -> str:
        """Runs a command that takes the remote's address and then `arguments`.

        `where` is the repository's folder, if the command runs in another.
        """
        git = git.with_config(*GIVE_UP_WHEN_STALLED)
        git = self._with_secret(git, self.secret) if self.secret else git
        outcome = await git.attempt(*command, "--", self.address, *arguments)
        if not outcome.succeeded:
            raise self._failure(where or git.folder, doing, outcome.reason(self.secret))
        return outcome.output

    def _failure(self, folder: Path, doing: str, reason: str) -> Failed:
        advice = next((text for sign, text in ADVICE.items() if re.search(sign, reason)), USUAL_ADVICE)
        is_a_name = ":" not in self.address and "/" not in self.address
        where = f"the remote {self.address} of {folder}" if is_a_name else self.address
        return Failed(f"Could not {doing} {where}: {without_password(reason)}. {advice}")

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


def without_password(text: str) -> str:
    """Takes the credentials out of each URL in a text. For http, a name alone can be a token."""
    return re.sub(r"(?<=://)([^/@:\s]*):[^/\s]*@", r"\1@", re.sub(r"(?i)(https?://)[^/\s]*@", r"\1", text))
