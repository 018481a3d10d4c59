"""What the executor remembers about a task's folder. It is kept outside, where no agent can change it."""

from pathlib import Path

from pydantic import BaseModel


class RepositoryRecord(BaseModel):
    """The repository in a task's folder. Each commit that it names is in the task's mirror."""

    repository_id: str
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
    followed: tuple[str, str] | None = None
    """The ref and the revision that the branch was last brought up to."""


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
    """True while the folder is half made or half removed, so that nothing in it is work."""
    is_set_up: bool = False
    repository: RepositoryRecord | None = None
    worktree: WorktreeRecord | None = None
    notes: dict[str, str] = {}
    """What a person should know, by its subject."""

    def note(self, subject: str, text: str | None) -> None:
        """Replaces the note on a subject, or removes it."""
        self.notes.pop(subject, None)
        self.notes |= {subject: text} if text else {}
