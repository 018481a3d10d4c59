"""Judges a run of the merge queue, with git and with what the API said of each task in the end.

A history names the repository of the `base`, its `first_commit` and `check`, the user's `checkout`, and the
`work_folders`. It has the `tasks`, each with its plan, its `card` and the `prompts` that its agent had; the
`users_commits`, their `uncommitted` changes and a file of theirs that was `in_the_way`; and `processes_left`.
"""

import os
import subprocess
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

from faults.checker.findings import Violation

_ENVIRONMENT = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_SEND_BACKS = {
    "failing": "The check failed with status 1.",
    "conflicting": "These files conflict with it",
    "apart": "The check failed with status 1 on your work joined to the newest base",
}


def violations(history):
    with tempfile.TemporaryDirectory() as clone:
        _git(clone, "clone", "--no-local", "--branch=main", history["base"], ".")
        commits = _git(clone, "rev-list", "--first-parent", "--reverse", "main").split()
        found = {
            "not merged": list(_not_merged(history)),
            "not there once": list(_not_there_once(history, clone, commits)),
            "red base": list(_red(history, clone, commits)),
            "conflict marker": list(_markers(clone, commits)),
            "base went back": list(_went_back(history, commits)),
            "user's work touched": list(_users_work_touched(history, clone, commits)),
            "left behind": list(_left_behind(history)),
        }
    return [Violation(kind, detail) for kind, details in found.items() for detail in details]


def send_backs(history):
    """Counts the prompts that told of each kind of trouble. One that quotes the last is not counted."""
    told = [
        prompt
        for task in history["tasks"]
        for last, prompt in pairwise(task["prompts"])
        if prompt == last or last not in prompt
    ]
    return {kind: sum(sign in prompt for prompt in told) for kind, sign in _SEND_BACKS.items()}


def shortfalls(history, kills):
    """Says what a run lacked. All but one of a group must be sent back, and so must each failing task."""
    groups = Counter((task["kind"], task["group"]) for task in history["tasks"])
    needed = Counter({"kills": kills * 3 // 4, "commits of the user's": 1})
    for (kind, _), size in groups.items():
        needed[kind] += max(size - 1, 1) if kind in _SEND_BACKS else 0
    had = Counter(send_backs(history))
    had.update(
        {"kills": sum(history["kills"].values()), "commits of the user's": len(history["users_commits"])}
    )
    return [
        Violation("too little happened", f"{what}: {had[what]}, and {needed[what]} are needed.")
        for what in needed - had
    ]


def _not_merged(history):
    for task in history["tasks"]:
        if (card := task["card"])["step"] != "Done":
            yield f"{task['name']} is in {card['step']}: {card['error'] or card['waitMessage']}"


def _not_there_once(history, clone, commits):
    made = {task["card"]["id"]: [] for task in history["tasks"]}
    users = {commit["id"] for commit in history["users_commits"]}
    for commit in commits[1:]:
        task_id = _git(clone, "log", "-1", "--format=%(trailers:key=Wipline-Task,valueonly)", commit).strip()
        if task_id in made:
            made[task_id].append(commit)
        elif commit not in users:
            yield f"{commit} is neither a task's nor the user's."
    for task in history["tasks"]:
        name, card = task["name"], task["card"]
        if len(own := made[card["id"]]) != (card["step"] == "Done"):
            yield f"{name} is in {card['step']}, and has {len(own)} commits."
        elif own:
            if card["mergedCommit"] != own[0]:
                yield f"{name} was merged as {own[0]}, and its card says {card['mergedCommit']}."
            yield from _not_its_work(task, clone, own[0])


def _not_its_work(task, clone, commit):
    name, listed = task["name"], task["list"]
    if (changed := _changed(clone, commit)) != {*task["writes"], *filter(None, [listed])}:
        yield f"The commit of {name} changes {sorted(changed)}."
    for path, text in task["writes"].items():
        if (found := _read(Path(clone, path))) not in (text, task["corrects"].get(path, text)):
            yield f"{path} of {name} ends as {found!r}."
    if listed and (count := (_read(Path(clone, listed)) or "").split().count(name)) != 1:
        yield f"{listed} has {name} {count} times."


def _red(history, clone, commits):
    for commit in commits:
        with tempfile.TemporaryDirectory() as fresh:
            _git(clone, "worktree", "add", "--detach", fresh, commit)
            done = subprocess.run(
                history["check"], shell=True, cwd=fresh, env=_ENVIRONMENT, capture_output=True, text=True
            )
        if done.returncode:
            yield f"The check fails at {commit}: {done.stderr[-300:]}"


def _markers(clone, commits):
    found = _git(clone, "grep", "--files-with-matches", "-E", "^(<{7}|={7}|>{7})", *commits, allowed=(0, 1))
    return found.splitlines()


def _went_back(history, commits):
    """The base's reflog has every commit that it has been at."""
    values = _git(history["base"], "reflog", "show", "--format=%H", "refs/heads/main").split()
    places = {commit: place for place, commit in enumerate(commits)}
    for old, new in pairwise([history["first_commit"], *reversed(values)]):
        if not places.get(old, len(commits)) <= places.get(new, len(commits)) or old not in places:
            yield f"The base went from {old} to {new}."
    if not values and commits[1:]:
        yield "The base has no reflog, so its moves cannot be seen."


def _users_work_touched(history, clone, commits):
    checkout, uncommitted = history["checkout"], history["uncommitted"]
    for commit in history["users_commits"]:
        if commit["id"] not in commits or not Path(clone, commit["path"]).exists():
            yield f"The base has lost {commit['id']}, or its {commit['path']}."
    for path, text in uncommitted["files"].items():
        if (found := _read(Path(checkout, path))) != text:
            yield f"{path} is now {found!r}."
    for path, text in uncommitted["staged"].items():
        if (found := _git(checkout, "show", f":{path}", allowed=(0, 128))) != text:
            yield f"{path} is now staged as {found!r}."
    if (status := _git(checkout, "status", "--porcelain").splitlines()) != uncommitted["status"]:
        yield f"The checkout's status is now {status}."
    if (file := history["in_the_way"]) and file["found"] != file["written"]:
        yield f"No task waited for {file['path']}, or it was changed."


def _left_behind(history):
    yield from history["processes_left"]
    for folder in map(Path, history["work_folders"]):
        yield from map(str, [*folder.glob("*-merge-*"), *folder.glob(".wipline/*/*-merge-*")])
    yield from _git(history["checkout"], "for-each-ref", "--format=%(refname)", "refs/wipline").split()
    yield from map(str, Path(history["checkout"], ".git").rglob("*.lock"))


def _changed(clone, commit):
    return set(_git(clone, "diff", "--name-only", "--no-renames", f"{commit}^", commit).splitlines())


def _read(file):
    return file.read_text() if file.exists() else None


def _git(folder, *arguments, allowed=(0,)):
    done = subprocess.run(["git", *arguments], cwd=folder, env=_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode in allowed, done.stderr
    return done.stdout
