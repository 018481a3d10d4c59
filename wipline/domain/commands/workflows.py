"""Creates, changes, reconciles and deletes workflows."""

from collections.abc import Sequence

from wipline.domain.commands.intake import forget_items_of
from wipline.domain.commands.steps import redirect_tasks
from wipline.domain.commands.task_trees import delete_all
from wipline.domain.commands.watches import DeleteWatch
from wipline.domain.core import limits
from wipline.domain.core.command import UNSET, Command, Unset
from wipline.domain.core.events import EventKind
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import in_workspace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.step_settings import StepPlan
from wipline.domain.model.tasks import Task, tasks
from wipline.domain.model.watches import Watch
from wipline.domain.model.workflows import Workflow, WorkflowChange
from wipline.domain.model.workplaces import Repository
from wipline.domain.operations import admission, history, stalls
from wipline.domain.operations.layout import arrange, remove_step, steps_of
from wipline.domain.operations.step_plans import check_plans, draft


class CreateWorkflow(Command[Workflow], frozen=True):
    workspace_id: str
    name: str
    steps: Sequence[StepPlan]
    repository_id: str | None = None

    def run(self, tx: Transaction) -> Workflow:
        fields = self.given("workspace_id", "name", "repository_id")
        workflow = Workflow(id=tx.new_id(), created_at=tx.now(), **fields)
        steps = check_plans(tx, [draft(tx, workflow.id, plan) for plan in self.steps], self.steps)
        workflow = _save(tx, workflow)
        arrange(tx, workflow.id, steps)
        return workflow


class UpdateWorkflow(Command[Workflow], frozen=True):
    about = Workflow
    id: str
    name: str | Unset = UNSET
    repository_id: str | Unset | None = UNSET

    def run(self, tx: Transaction) -> Workflow:
        return _save(tx, replace(tx.get(Workflow, self.id), **self.given("name", "repository_id")))


class DeleteWorkflow(Command[None], frozen=True):
    about = Workflow
    id: str
    delete_tasks: bool = False

    def run(self, tx: Transaction) -> None:
        workflow = tx.get(Workflow, self.id)
        its_tasks = tasks.select().where(
            in_workspace(tx.workspace_id, tasks.c.id), tasks.c.workflow_id == self.id
        )
        members = tx.select(Task, its_tasks.order_by(tasks.c.id))
        if members and not self.delete_tasks:
            message = (
                f"{workflow.name} has {len(members):,} tasks, counting archived ones. "
                "Move them to another workflow, or ask for them to be deleted too."
            )
            raise Refusal(Code.STEP_NOT_EMPTY, message, "delete_tasks")
        delete_all(tx, members)
        watch_ids = [watch.id for watch in tx.select_by(Watch, "workflow_id", self.id)]
        for watch_id in watch_ids:
            DeleteWatch(watch_id).run(tx)
        forget_items_of(tx, watch_ids, members)
        steps = steps_of(tx, self.id)
        redirect_tasks(tx, [step.id for step in steps], None)
        arrange(tx, self.id, [])
        for step in steps:
            remove_step(tx, step.id)
        history.erase(tx, self.id)
        tx.delete(workflow)
        tx.record(WorkflowChange(kind=EventKind.WORKFLOW_CHANGED, workflow=workflow, deleted=True))


class Reconcile(Command[None], frozen=True):
    """Promotes any waiter beside a free slot, and marks any stalled task ahead of a waiter.

    It runs at start-up as a safety net, and should find neither.
    """

    about = Workflow
    id: str

    def run(self, tx: Transaction) -> None:
        admission.mark_for_promotion(tx, self.id)
        for step in (steps := steps_of(tx, self.id)):
            if step.is_full and step.queued_count:
                stalls.review_column(tx, step, steps)


def _save(tx: Transaction, workflow: Workflow) -> Workflow:
    if workflow.repository_id is not None:
        tx.get(Repository, workflow.repository_id, "repository_id")
    workflow = tx.put(replace(workflow, name=limits.check_name(workflow.name)))
    tx.record(WorkflowChange(kind=EventKind.WORKFLOW_CHANGED, workflow=workflow))
    return workflow
