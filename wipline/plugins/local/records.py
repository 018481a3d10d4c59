"""What the executor remembers about a task's folder. It is kept outside, where no agent can change it."""

from pathlib import Path

from pydantic import BaseModel

from wipline.plugins.local.git import printable

PASSES_KEPT = 100


class RepositoryRecord(BaseModel):
    """The repository in a task's folder, or a submodule. Each commit that it names is in its mirror."""

    repository_id: str
    key: str = ""
    """A submodule's name, after those of the submodules around it."""
    declared_url: str | None = None
    """A submodule's address, as `.gitmodules` had it."""
    address: str = ""
    """Where the base comes from, with no password."""
    source: Path
    """The git folder of the user's repository, or the store if that is a clone of a remote."""
    object_format: str
    is_local: bool
    """True if the base was not a remote's."""
    branch: str
    base_name: str | None = None
    base_tip: str
    """The base's newest commit, when it was last fetched."""
    base_commit: str
    """Where the branch last met its base."""
    start: str
    """The newest commit that the task was given. Those after it are the task's own."""
    tip: str
    """The branch's commit, when it last came out of the folder."""
    snapshot: str | None = None
    """The folder's files at the last diff, as a commit."""
    shown: str | None = None
    """The commit at which the executor last put the branch in the source."""
    pushed: str | None = None
    """The last commit that was pushed. It outlasts the remote branch, which a squash merge often deletes."""
    merged: str | None = None
    """The last commit that was merged into the base."""
    followed: tuple[str, str] | None = None
    """The ref and the revision that the branch was last brought up to."""

    @property
    def given_commits(self) -> list[str]:
        """The commits that lead to all that is not the task's own work."""
        return sorted({self.start, self.base_tip, self.base_commit})


class LaunchRecord(BaseModel):
    """The latest call to prepare the folder. An earlier one that is still going on must leave it alone."""

    id: str
    made_the_folder: bool
    had_a_repository: bool
    """True if the task had a repository before, whose mirror may hold its work."""
    is_setting_up: bool = False


class CatchUpRecord(BaseModel):
    """A merge of the base into the task's folder, from before its files are written until it is concluded."""

    tip: str
    base: str
    tree: str
    stages: list[str]
    conflicts: list[str]
    is_written: bool = False


class SendBackRecord(BaseModel):
    """Why `merge` brought the folder up to the base, kept until a turn ends since a crash may lose it."""

    run_id: str
    version: str | None
    """The version that the task's diff showed before."""
    failure: str


class WorktreeRecord(BaseModel):
    """A linked worktree that release 0.1 made."""

    repository_id: str
    git_dir: Path
    branch: str
    base_commit: str | None = None
    """None if the worktree was never complete."""
    followed: tuple[str, str] | None = None


class Record(BaseModel):
    is_disposable: bool = False
    """True while the folder is half removed, so that nothing in it is work."""
    is_set_up: bool = False
    repository: RepositoryRecord | None = None
    submodules: dict[str, RepositoryRecord] = {}
    """The submodules that have a source, by their keys."""
    checked_out: dict[str, str] = {}
    """The commit at which the executor checked each submodule out, by its key."""
    copied: dict[str, list[str]] = {}
    """The files that `copyFiles` brought, each with the ids that git could give its contents."""
    launch: LaunchRecord | None = None
    worktree: WorktreeRecord | None = None
    passes: dict[str, bool] = {}
    """The latest checks that passed, each with whether its folder had no more than a clone would."""
    checking: tuple[str, dict[str, str]] | None = None
    """The run whose check is in the folder, and each repository's snapshot from before it, by its key."""
    catch_up: CatchUpRecord | None = None
    send_back: SendBackRecord | None = None
    notes: dict[str, str] = {}
    """What a person should know, by its subject."""

    @property
    def repositories(self) -> list[RepositoryRecord]:
        return [self.repository, *self.submodules.values()] if self.repository else []

    def remember_pass(self, key: str, is_like_a_clone: bool) -> None:
        self.passes = dict([*self.passes.items(), (key, is_like_a_clone)][-PASSES_KEPT:])

    def note(self, subject: str, text: str | None) -> None:
        """Replaces the note on a subject, or removes it."""
        self.notes.pop(subject, None)
        self.notes |= {subject: printable(text)} if text else {}
