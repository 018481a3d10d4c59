"""The checker of merges passes a small repository that is right, and finds each harm then done to it."""

import pytest
from faults.checker.merges import shortfalls, violations
from faults.merges.project import Project, plan
from faults.merges.user import User

from support.git import commit, git, sh
from support.merging import write

pytestmark = pytest.mark.slow


def merge(folder, task, files):
    write(folder, files)
    git(folder, "add", *files)
    git(folder, "commit", "-m", f"Merge\n\nWipline-Task: {task['name']}", "--", *files)
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def history(tmp_path):
    (task,) = tasks = plan([("conflicting", 1)], seed=1)
    project = Project(tmp_path, tasks, has_remote=False)
    mine = commit(project.checkout, "mine.txt")
    merged = merge(project.checkout, task, task["writes"] | {task["list"]: "first\nconflicting_0\n"})
    card = {"id": task["name"], "step": "Done", "mergedCommit": merged, "error": None, "waitMessage": None}
    return {
        "base": project.base,
        "checkout": project.checkout,
        "first_commit": project.first_commit,
        "check": "test ! -e red",
        "tasks": [task | {"card": card, "prompts": []}],
        "users_commits": [{"id": mine, "path": "mine.txt"}],
        "uncommitted": User(project, None).uncommitted,
        "in_the_way": None,
        "work_folders": [tmp_path],
        "processes_left": [],
        "kills": {},
    }


def found(history):
    return "\n".join(f"{each.kind}: {each.detail}" for each in violations(history))


def test_a_history_that_is_right_passes(history):
    assert found(history) == ""


@pytest.mark.parametrize(
    ("harm", "finding"),
    [
        ("touch red; save red; rm red; save red", "red base: The check fails"),
        ("echo '<<<<<<< task' >a; save a; rm a; save a", "conflict marker"),
        ("touch a; save a", "is neither a task's nor the user's"),
        ("touch a; save a -m 'Wipline-Task: conflicting_0'", "has 2 commits"),
        ("git update-ref HEAD HEAD^", "has 0 commits"),
        ("echo conflicting_0 >>list-0.txt; save list-0.txt", "has conflicting_0 2 times"),
        ("echo >conflicting_0.py; save conflicting_0.py", "conflicting_0.py of conflicting_0 ends as"),
        ("git commit --amend --no-edit staged.txt", "The commit of conflicting_0 changes"),
        ("tip=$(git rev-parse HEAD); git update-ref HEAD HEAD^; git update-ref HEAD $tip", "base went back"),
        ("rm mine.txt; save mine.txt", "The base has lost"),
        ("git checkout README.md", "README.md is now"),
        ("git add staged.txt", "staged.txt is now staged as"),
        ("touch stray", "The checkout's status is now"),
        ("mkdir ../task-merge-1234", "left behind"),
        ("git update-ref refs/wipline/task HEAD", "left behind: refs/wipline/task"),
    ],
)
def test_harm_to_the_repository_is_found(history, harm, finding):
    sh(history["checkout"], f'save() {{ git add "$1"; git commit -m Harm "$@"; }}; {harm}')

    assert finding in found(history)


def test_what_the_board_and_the_user_saw_is_judged_too(history):
    history["tasks"][0]["card"]["mergedCommit"] = None
    history |= {
        "processes_left": ["sleep"],
        "in_the_way": {"path": "a", "written": "mine", "found": "theirs"},
    }
    assert [each.kind for each in violations(history)] == [
        "not there once",
        "user's work touched",
        "left behind",
    ]

    history["tasks"][0]["card"] |= {"step": "Needs attention", "error": "It broke."}
    assert "not merged: conflicting_0 is in Needs attention: It broke." in found(history)


def test_a_run_with_no_kill_and_no_conflict_is_refused(history):
    assert [each.detail.partition(":")[0] for each in shortfalls(history, kills=4)] == [
        "kills",
        "conflicting",
    ]
