"""Random work in a task's folder, over the kinds of repository and configuration that people have.

Each write has a word of its own, so that the test can tell where it ended up without asking Wipline.
`WORK_SEEDS=100-400` runs other seeds, and a failure prints the scripts that led to it.
"""

import os
import random
import re
import subprocess
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest

from support.git import (
    ENVIRONMENT,
    add_submodule,
    commit_and_push,
    files_in,
    fresh_clone,
    git,
    prepare,
    sh,
)
from wipline.plugins import Checkout, Failed
from wipline.plugins.local.executor import LocalExecutor

FIRST, LAST = map(int, os.environ.get("WORK_SEEDS", "0-5").split("-"))
WORD = re.compile(rb"word\d+x")
SOURCES = ["path", "url", "no remote", "local base", "renamed remote", "shallow"]
CONFIGURATIONS = {
    "core.autocrlf": "true",
    "core.safecrlf": "true",
    "core.fileMode": "false",
    "core.untrackedCache": "true",
    "core.splitIndex": "true",
    "core.ignoreStat": "true",
    "status.showUntrackedFiles": "no",
    "diff.ignoreSubmodules": "all",
    "diff.noprefix": "true",
    "submodule.recurse": "true",
    "rebase.autoStash": "true",
    "fetch.prune": "true",
    "push.default": "matching",
    "push.recurseSubmodules": "check",
    "feature.manyFiles": "true",
}
NAMES = [
    "README.md",
    "a.txt",
    "deep/b.txt",
    "deep/er/c d.txt",
    "é.txt",
    "large.bin",
    "debug.log",
    "build/out",
]
PLAIN_WORK = [
    "write $name",
    "write $name; git add -A",
    "write $name; git add -A; git commit -m Work",
    "[ ! -f $name ] || echo $word >>$name",
    "rm -rf $name",
    "[ ! -f $name ] || mv $name $word.txt",
    "rm -rf $name; mkdir -p $name; write $name/inside",
    "ln -s $word $word.link",
    "write $name; chmod +x $name",
    "git gc --quiet",
]
"""After only these, the push and then the clean-up must succeed."""
OTHER_WORK = [
    "write $name; git stash -u",
    "git stash pop",
    "write $name; git add -f $name; write $name",
    "write $name; git add -A; git commit --amend -m Amended",
    "git switch -c $word; write $name; git add -A; git commit -m Side",
    "git switch -c $word; write $name; git add -A; git commit -m Side; git switch -",
    "git switch --detach; write $name; git add -A; git commit -m Detached",
    "git reset --soft HEAD~",
    "git update-index --assume-unchanged README.md; write README.md",
    "git update-index --skip-worktree README.md; write README.md",
    "git commit --allow-empty -m Empty; write README.md; git rebase --autostash --exec false HEAD~",
    "git rebase --abort",
    "git init site; cd site; write $name; git add -A; git commit -m Site",
    "git init site; write site/$name; git -C site commit --allow-empty -m A; git add -A; git commit -m B",
    "git fetch origin; git merge origin/main",
    "git fetch origin; git rebase origin/main",
    "git rm -r --cached .",
    'rm -f "$(git rev-parse --git-path index)"',
    'touch "$(git rev-parse --git-path index).lock"',
    "mkfifo $word.pipe",
    "rm -rf .git",
    "git submodule deinit -f --all",
    "git rm -f lib",
]
PULL_LARGE_FILES = "git lfs install --local; git lfs pull"
NAMED_CAUSES = (
    r"rebase is unfinished|has left its branch|has other commits|no longer the task's git folder"
    r"|a submodule that is not checked out|was left as it is|The base has moved"
)
WRITE = """IFS=
write() { mkdir -p "$(dirname "$1")"; rm -rf "$1"; n=$((n + 1)); echo "${word%x}00${n}x" >"$1"; }"""


@dataclass
class Project:
    checkout: Checkout
    published: Path
    """The repository that a push puts the branch in."""
    author: Path
    repositories: list[Path]
    """All of them outside the work folder."""


def new_project(folder, source, dice, user_config):
    init = f"git init -b main --object-format={dice.choice(['sha1', 'sha1', 'sha256'])}"
    lfs = (
        "git lfs install --local; git lfs track '*.bin'; echo first >first.bin"
        if dice.random() < 0.4
        else ":"
    )
    attributes = dice.choice(["", "* text=auto", "*.txt text eol=crlf", "*.md ident"])
    for name in ("project", "library"):
        sh(folder, f"{init} {name}; cd {name}; echo '{attributes}' >.gitattributes; {lfs}")
        sh(folder / name, r"printf '*.log\nbuild/\n.env\n' >.gitignore; echo first >README.md; git add -A")
        sh(folder / name, f"git commit -m First; {init} --bare ../{name}.git")
        sh(folder / name, f"git remote add origin {(folder / name).as_uri()}.git; git push origin main")
    bare, others = folder / "project.git", []
    # Git itself cannot clone a SHA-256 submodule in every version.
    if "sha1" in init and dice.random() < 0.6:
        add_submodule(folder / "project", "lib", (folder / "library.git").as_uri())
        others = [Checkout(repository_id="library", url=(folder / "library.git").as_uri())]
    git(folder, "clone", "--recursive", *["--depth=1"] * (source == "shallow"), bare.as_uri(), "users")
    users = folder / "users"
    sh(
        users,
        f"{PULL_LARGE_FILES}; git submodule foreach '{PULL_LARGE_FILES}'",
    )
    (users / ".env").write_text("SECRET\n")
    if source in ("no remote", "renamed remote"):
        git(users, "remote", *(["remove", "origin"] if source == "no remote" else ["rename", "origin", "up"]))
    for key in dice.sample(sorted(CONFIGURATIONS), 3):
        user_config(key, CONFIGURATIONS[key])
    checkout = Checkout(
        repository_id="project", path=users, copy_files=[".env"], local_base=source == "local base"
    )
    if source == "url":
        checkout = Checkout(repository_id="project", url=bare.as_uri(), others=others)
    published = users if source in ("no remote", "local base") else bare
    return Project(
        checkout,
        published,
        folder / "project",
        [bare, folder / "library.git", users / ".git", users / ".git/modules/lib"],
    )


def is_ignored(path):
    return bool(re.search(r"\.log(/|$)|(^|/)build/|^\.env$", path))


def words_in(*contents):
    return {word for content in contents for word in WORD.findall(content)}


def words_kept_by(git_dir):
    """The words in all that a repository's refs, index and stopped rebase hold, LFS files included."""
    script = """
        { git rev-list --objects --all --indexed-objects $(git log -g --format=%H refs/stash -- 2>/dev/null)
          cat */autostash 2>/dev/null | xargs -r git rev-list --objects
        } | cut -d' ' -f1 | git cat-file --batch
    """
    environment = ENVIRONMENT | {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(git_dir)}
    objects = subprocess.run(["sh", "-c", script], cwd=git_dir, env=environment, capture_output=True).stdout
    oids = [oid.decode() for oid in re.findall(rb"oid sha256:(\w{64})", objects)]
    large = (git_dir / "lfs/objects" / oid[:2] / oid[2:4] / oid for oid in oids)
    return words_in(objects, *(file.read_bytes() for file in large if file.exists()))


def words_of_work(folder):
    git_dirs = [head.parent for head in folder.rglob("HEAD") if (head.parent / "objects").is_dir()]
    ignored = words_in(*(content for path, content in files_in(folder).items() if is_ignored(path)))
    in_files = words_in(*files_in(folder).values()) - ignored
    return in_files.union(*map(words_kept_by, git_dirs))


def with_lf(files):
    return {path: content.replace(b"\r\n", b"\n") for path, content in files.items()}


def check_the_clone(project, workplace, diff):
    is_local = project.published == project.checkout.path
    if is_local and (project.published / "lib/.git").exists():
        # The submodule's work is in the user's own checkout of it, and no clone knows of that.
        address = (project.published.parent / "library.git").as_uri()
        sh(project.published / "lib", f"git push -f {address} 'refs/heads/wipline/*:refs/heads/wipline/*'")
    before, after = (
        with_lf(fresh_clone(project.published.as_uri(), at))
        for at in (workplace.base_commit, workplace.branch)
    )
    changed = {path for path in before.keys() | after.keys() if before.get(path) != after.get(path)}
    shown = {
        name for names in re.findall(r"^diff --git a/(.*) b/(.*)$", diff, re.MULTILINE) for name in names
    }
    links = set(re.findall(r"^diff --git a/.* b/(.*)\n(?:\w.* )?.*160000", diff, re.MULTILINE))
    # A submodule that is added or removed shows as its link alone.
    linked = {
        path for path in changed if path.split("/")[0] in links and not (path in before and path in after)
    }
    modes = set(re.findall(r"^diff --git a/.* b/(.*)\nold mode", diff, re.MULTILINE))
    assert changed - linked <= shown <= changed | links | modes
    added = words_in(*(line.encode() for line in diff.split("\n") if re.match(r"\+(?!\+\+ )", line)))
    assert added <= words_in(*after.values())
    text = (after[path] for path in changed if path in after and not path.endswith(".bin"))
    assert words_in(*text) - words_in(*before.values()) <= added
    in_folder = with_lf(files_in(workplace.folder))
    for path, content in in_folder.items():
        assert is_ignored(path) or words_in(content) == words_in(after[path]), path
    assert ".env" not in after and "SECRET" not in diff


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
async def test_a_push_is_whole_or_fails_and_a_clean_up_loses_nothing(
    seed, work, tmp_path, user_config, lfs, bubblewrap
):
    dice, numbers, executor = random.Random(seed), count(1), LocalExecutor()
    project = new_project(tmp_path, SOURCES[seed % len(SOURCES)], dice, user_config)
    checkout, sandbox = project.checkout, dice.choice([None, bubblewrap])
    is_plain = dice.random() < 0.3
    workplace = await prepare(work, checkout, sandbox=sandbox)
    assert not [note for note in workplace.notes if "submodule" in note or "LFS" in note]
    sh(workplace.folder, f"git config include.path {tmp_path / 'config'}")
    scripts = []

    for _ in range(2):
        sh(
            project.author,
            f"echo >theirs{next(numbers)}; git add theirs*; git commit -m Theirs; git push origin main",
        )
        for _ in range(dice.randint(1, 5)):
            where = "lib" if (workplace.folder / "lib").is_dir() and dice.random() < 0.3 else "."
            script = dice.choice(PLAIN_WORK if is_plain or dice.random() < 0.6 else OTHER_WORK)
            script = f"cd {where}; name='{dice.choice(NAMES)}'; word=word{next(numbers)}x; {script}"
            print(script)
            scripts.append(script)
            sh(workplace.folder, f"export GIT_CEILING_DIRECTORIES={work}; {WRITE}; {script}", may_fail=True)
        try:
            workplace = await executor.end_turn(workplace, checkout)
            diff = await executor.diff(workplace)
            if was_pushed := is_plain or dice.random() < 0.8:
                await commit_and_push(workplace, checkout)
        except Failed as failure:
            print(failure)
            if is_plain or not re.search(NAMED_CAUSES, str(failure)):
                raise
            was_pushed = False
        if was_pushed:
            check_the_clone(project, workplace, diff)
            assert "theirs" not in diff or re.search("reset|amend|rm -rf .git", "".join(scripts))

    files, words = files_in(workplace.folder), words_of_work(workplace.folder)
    try:
        await executor.clean_up(workplace, checkout)
    except Failed as failure:
        print(failure)
        assert (
            not is_plain and files_in(workplace.folder) == files and words <= words_of_work(workplace.folder)
        )
    else:
        print("Removed.")
        assert not workplace.folder.exists()
        assert words <= set().union(*(words_kept_by(each) for each in project.repositories if each.exists()))
