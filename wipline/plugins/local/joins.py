"""Joins two commits in a task's mirror, with no folder and no setting of an agent's."""

from dataclasses import dataclass

from wipline.plugins import Failed
from wipline.plugins.local.git import Git
from wipline.plugins.local.repositories import object_id


@dataclass(frozen=True)
class Join:
    tree: str
    """The joined files. Those in conflict have markers, where they are text."""
    stages: list[str]
    """Each side of each file in conflict, as an index holds it."""

    @property
    def conflicts(self) -> list[str]:
        return list(dict.fromkeys(stage.partition("\t")[2] for stage in self.stages))


async def join(git: Git, ours: str, theirs: str) -> Join:
    """Joins two commits or refs, whose names go in the markers."""
    # Git 2.40 and later then follow the attributes, such as merge=union.
    git = git.with_config(GIT_ATTR_SOURCE=theirs)
    outcome = await git.attempt("merge-tree", "--write-tree", "-z", "--no-messages", ours, theirs)
    tree, *stages = outcome.output.split("\0")
    if object_id(tree):
        return Join(tree, list(filter(None, stages)))
    if outcome.errors.startswith("usage:"):
        raise Failed("Merging needs git 2.38 or later. Install it on the server.", is_final=True)
    raise git.failure("merge-tree", outcome)
