"""Makes the `.git` folder of a task's repository, with what the work needs of the user's configuration."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from wipline.plugins import Failed
from wipline.plugins.local import lfs
from wipline.plugins.local.files import Files, remove_tree
from wipline.plugins.local.git import PlainGit, lines
from wipline.plugins.local.remotes import without_password
from wipline.plugins.local.sources import Source
from wipline.plugins.local.stores import Store

FALLBACK_IDENTITY = {"user.name": "Wipline", "user.email": "wipline@localhost"}
IDENTITY = re.compile(r"(user|author|committer)\.(name|email)")
# Listing what may pass is the only way to keep out a credential that we do not know of.
CARRIED = re.compile(
    rf"{IDENTITY.pattern}"
    r"|core\.(autocrlf|eol|safecrlf|whitespace|checkroundtripencoding)|i18n\.commitencoding"
    r"|filter\..+\.(clean|smudge|process|required)"
    r"|merge\.(conflictstyle|renormalize|.+\.(driver|recursive))|pull\.(rebase|ff)"
)


async def draft_git_folder(
    draft: Path, source: Source, mirror: Store, refs: Mapping[str, str], head: str
) -> None:
    """Makes a git folder at `draft`, to be moved into a task's folder. It has no index yet.

    `head` is the name of a branch, or a commit.
    """
    await asyncio.to_thread(remove_tree, draft)
    draft.mkdir(parents=True)
    await PlainGit(draft).run("init", "--bare", "--template=", f"--object-format={source.object_format}")
    config = (
        FALLBACK_IDENTITY
        | (lfs.FILTER if lfs.is_installed() else {})
        | {
            key: value
            for key, value in source.config.items()
            if CARRIED.fullmatch(key) and without_password(value) == value
        }
    )
    config |= {
        "remote.origin.url": source.address,
        "remote.origin.fetch": "+refs/heads/*:refs/remotes/origin/*",
        "core.logallrefupdates": "true",
    }
    written = {
        "HEAD": f"ref: {head}\n" if head.startswith("refs/") else f"{head}\n",
        "packed-refs": lines(f"{commit} {name}" for name, commit in refs.items()),
        "objects/info/alternates": f"{mirror.objects}\n{source.store.objects}\n",
        "shallow": lines(sorted(mirror.shallow)),
        "info/exclude": _users_file(source, "excludesfile", "ignore") + _text(source, "info/exclude"),
        "info/attributes": _text(source, "info/attributes"),
        "info/user-attributes": _users_file(source, "attributesfile", "attributes"),
    }
    if written["info/user-attributes"]:
        config["core.attributesfile"] = ".git/info/user-attributes"
    own = (draft / "config").read_text().replace("bare = true", "bare = false")
    written["config"] = own + "".join(_as_config(config))
    for name in ("info", "hooks"):
        (draft / name).mkdir()
    for name, text in written.items():
        if text:
            (draft / name).write_bytes(os.fsencode(text))


async def refs_to_give(source: Source, base: str, base_branch: str | None) -> dict[str, str]:
    """Returns the refs that a task's repository begins with: the remote's branches, and the base's tags."""
    branches = source.tracked_branches() if source.remote else {}
    refs = {f"refs/remotes/origin/{name}": commit for name, commit in branches.items()}
    if base_branch:
        refs |= {f"refs/heads/{base_branch}": base, f"refs/remotes/origin/{base_branch}": base}
    # The user may have pruned the base of a task whose folder is being made again.
    with suppress(Failed):
        refs |= await source.list_refs(f"--merged={base}", "refs/tags")
    return refs


def _users_file(source: Source, key: str, usual_name: str) -> str:
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", usual_name)
    file = source.git.folder / Path(source.config.get(f"core.{key}", usual)).expanduser()
    return f"{os.fsdecode(file.read_bytes())}\n" if file.is_file() else ""


def _text(source: Source, name: str) -> str:
    text = Files(source.git_dir.resolve()).text(name)
    return text and f"{text}\n"


def _as_config(config: Mapping[str, str]) -> Iterator[str]:
    for key, value in config.items():
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        heading = f"{section} {_quoted(subsection)}" if subsection else section
        yield f"[{heading}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))
