"""Reads what a repository says about its submodules. An agent or a stranger may have written any of it."""

import re
from dataclasses import dataclass

from wipline.plugins.local.files import Files, Kind
from wipline.plugins.local.git import Git

GITLINK = "160000"


@dataclass(frozen=True)
class Declaration:
    """A submodule's entry in `.gitmodules`."""

    name: str
    url: str


async def declarations(git: Git, commit: str | None = None) -> dict[str, Declaration]:
    """Returns the submodules by their paths: those of a commit, or else those of the working tree."""
    where = f"--blob={commit}:.gitmodules" if commit else "--file=.gitmodules"
    listed = await git.find("config", where, "--no-includes", "--list", "-z") or ""
    values = {key: value for key, _, value in (entry.partition("\n") for entry in listed.split("\0"))}
    names = [found[1] for key in values if (found := re.fullmatch(r"submodule\.(.+)\.path", key))]
    return {
        values[f"submodule.{name}.path"]: Declaration(name, values.get(f"submodule.{name}.url", ""))
        for name in names
    }


async def links_in(git: Git, commit: str) -> dict[str, str]:
    """Returns the commit that each of a commit's submodules is at, by its path."""
    return {path: link for path, (mode, link) in (await git.tree(commit, "-d")).items() if mode == GITLINK}


def git_folders_under(files: Files, modules: str) -> list[str]:
    """Returns the submodules' git folders that are kept in a `modules` folder, nested ones too."""
    found, ahead = [], [modules]
    while ahead:
        folder = ahead.pop()
        if files.kind(f"{folder}/HEAD") is Kind.FILE:
            found.append(folder)
            ahead.append(f"{folder}/modules")
        else:
            ahead += files.entries(folder)
    return found


def resolve_url(url: str, parents_url: str) -> str:
    """Returns a submodule's whole address. One that begins with a dot is relative to its parent's."""
    if not url.startswith(("./", "../")):
        return url
    whole = parents_url.rstrip("/")
    for part in url.split("/"):
        if part == "..":
            whole = re.sub(r"/[^/:]*$|(?<=:)[^/:]*$", "", whole)
        elif part not in (".", ""):
            whole += part if whole.endswith(":") else f"/{part}"
    return whole


def place_of(url: str) -> str:
    """Returns the host and the path of an address, which are the same by ssh and by https.

    It begins with a slash for a repository on this host.
    """
    found = re.fullmatch(r"\w+://(?:[^/]*@)?([^/:]*)(?::\d+)?(/.*)|(?:[^/@]*@)?([^/:]+):/?(.*)", url)
    host, path = ((found[1], found[2]) if found[2] else (found[3], f"/{found[4]}")) if found else ("", url)
    return host.lower() + path.rstrip("/").removesuffix(".git").rstrip("/")
