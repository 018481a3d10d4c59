"""Adds tasks to the text index."""

from wipline.domain.core.command import Command
from wipline.domain.core.transaction import Transaction
from wipline.domain.operations import indexing


class IndexTasks(Command[bool], frozen=True):
    """Indexes a few more of a workspace's tasks, and answers whether there may be more.

    It is a command so that no edit can come between reading a text and indexing it.
    """

    workspace_id: str

    def run(self, tx: Transaction) -> bool:
        return indexing.add_next(tx)
