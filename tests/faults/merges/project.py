"""A small repository with real tests, and the tasks that are to be merged into it."""

import random
import shlex
import sys

from support.git import git, new_repository
from support.merging import write

CHECK = f"{shlex.quote(sys.executable)} -BSE -m unittest"

_FILES = {
    ".gitignore": ".draft\n",
    "test_ports.py": """\
import glob, unittest

class Ports(unittest.TestCase):
    def test_no_port_is_taken_twice(self):
        ports = []
        for path in glob.glob("*.port"):
            with open(path) as file:
                ports.append(int(file.read()))
        self.assertEqual(len(ports), len(set(ports)))
""",
}
_TEST = """\
import unittest, {name}

class Value(unittest.TestCase):
    def test_value(self):
        self.assertEqual({name}.VALUE, {value})
"""

TWENTY = [*[("plain", 1)] * 3, *[("failing", 1)] * 3, *[("dependent", 1)] * 3]
TWENTY += [("conflicting", 3), ("conflicting", 2), *[("apart", 2)] * 3]
"""Groups of tasks, each as its kind and its size. The tasks of a group clash with each other."""


def plan(groups, seed):
    """Returns the tasks, in an order that the seed decides.

    Each has the files that its agent `writes` at first, and what it `corrects` once a `test` has failed.
    """
    chance, tasks = random.Random(f"{seed} tasks"), []
    groups = chance.sample(groups, len(groups))
    while groups[0][0] == "dependent":
        chance.shuffle(groups)
    for group, (kind, size) in enumerate(groups):
        for _ in range(size):
            tasks.append(
                _task(kind, group, len(tasks), chance.choice(tasks) if kind == "dependent" else None)
            )
    return tasks


def _task(kind, group, number, needed):
    name = f"{kind}_{number}"
    writes = {f"{name}.py": f"VALUE = {number}\n", f"test_{name}.py": _TEST.format(name=name, value=number)}
    task = {"name": name, "kind": kind, "group": group, "writes": writes, "corrects": {}}
    task |= {"test": None, "list": None, "needs": needed and needed["name"]}
    if kind == "failing":
        task |= {"test": f"test_{name}", "corrects": {f"{name}.py": writes[f"{name}.py"]}}
        writes[f"{name}.py"] = "VALUE = None\n"
    elif kind == "conflicting":
        task["list"] = f"list-{group}.txt"
    elif kind == "apart":
        task |= {"test": "test_ports", "corrects": {f"{name}.port": f"{9000 + number}\n"}}
        writes[f"{name}.port"] = f"{8000 + group}\n"
    elif kind == "dependent":
        writes[f"{name}.py"] = f"import {needed['name']}\nVALUE = {number}\n"
    return task


class Project:
    """The user's `checkout`, and the repository that has the `base`: that one, or its remote."""

    def __init__(self, folder, tasks, *, has_remote):
        self.checkout = self.base = new_repository(folder / "checkout")
        write(self.checkout, _FILES | {task["list"]: "first\n" for task in tasks if task["list"]})
        git(self.checkout, "add", "--all")
        git(self.checkout, "commit", "--amend", "-m", "Begin")
        git(self.checkout, "reflog", "expire", "--expire=all", "--all")
        self.first_commit = git(self.checkout, "rev-parse", "HEAD")
        if has_remote:
            self.base = folder / "remote.git"
            git(folder, "clone", "--bare", "--config", "core.logAllRefUpdates=true", "checkout", self.base)
            git(self.checkout, "remote", "add", "origin", self.base)
            git(self.checkout, "fetch")
