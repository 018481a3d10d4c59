"""Removes or forgets a folder that has outlived its task."""

from wipline.domain.core.command import Command
from wipline.domain.core.refusals import invalid
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.tasks import Task
from wipline.domain.model.workplaces import Workplace
from wipline.domain.operations import jobs, restores


class RemoveFolder(Command[None], frozen=True):
    """Tries the clean-up again. The folder is still kept if it has work that is nowhere else."""

    about = Workplace
    id: str

    def run(self, tx: Transaction) -> None:
        restores.require_resumed(tx)
        jobs.clean_up(tx, _without_a_task(tx, self.id).id)


class ForgetFolder(Command[None], frozen=True):
    """Takes a folder off the list of those that are kept. It deletes no files."""

    about = Workplace
    id: str

    def run(self, tx: Transaction) -> None:
        tx.delete(_without_a_task(tx, self.id))
        jobs.cancel_clean_up(tx, self.id)


def _without_a_task(tx: Transaction, workplace_id: str) -> Workplace:
    if task := tx.find(Task, workplace_id):
        raise invalid(f"That is the folder of {task.title}. Archive the task to have it removed.", "id")
    return tx.get(Workplace, workplace_id)
