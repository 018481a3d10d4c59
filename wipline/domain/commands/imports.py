"""Creates the workflows of a file, or makes live ones match it. All of it happens, or none."""

from collections.abc import Sequence
from difflib import unified_diff
from typing import Any, NamedTuple, TypeVar

from wipline.domain.commands import profiles
from wipline.domain.commands.steps import reshape
from wipline.domain.commands.workflows import CreateWorkflow, UpdateWorkflow
from wipline.domain.core.command import Command
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.step_settings import StepPlan
from wipline.domain.model.workflow_files.nodes import Node
from wipline.domain.model.workflow_files.reading import FileStep, FileWorkflow
from wipline.domain.model.workflow_files.writing import Outline, outline_of, text_of
from wipline.domain.model.workflows import Step, Workflow
from wipline.domain.model.workplaces import Repository
from wipline.domain.operations.layout import steps_of
from wipline.domain.operations.step_plans import same_name

Named = TypeVar("Named", AgentProfile, Repository, Workflow)


class Imported(NamedTuple):
    """A workflow that a file created or changed, with its outline before and after."""

    workflow: Workflow
    before: Outline | None
    after: Outline

    def diff(self) -> str:
        name = " ".join(self.workflow.name.split())
        texts = [
            text_of(each).splitlines(keepends=True) if each else [] for each in (self.before, self.after)
        ]
        return "".join(unified_diff(texts[0], texts[1], "now", "after", name, name))


class ImportWorkflows(Command[list[Imported]], frozen=True):
    workspace_id: str
    workflows: Sequence[FileWorkflow]
    in_place: bool = False
    """Change the workflow of the same name, if there is one."""

    def run(self, tx: Transaction) -> list[Imported]:
        for index, each in enumerate(self.workflows):
            if self.in_place and any(same_name(each.name, other.name) for other in self.workflows[:index]):
                raise each.node.refusal(f"The file has two workflows named {each.name}. Keep one.")
        return [self._import(tx, each) for each in self.workflows]

    def _import(self, tx: Transaction, given: FileWorkflow) -> Imported:
        live = _one_named(tx, Workflow, given.node.nearest_to(["name"])) if self.in_place else None
        live_steps, before = (steps_of(tx, live.id), _outline(tx, live)) if live else ([], None)
        predecessors = _predecessors(given, live_steps)
        plans = [
            _plan(tx, step, predecessor) for step, predecessor in zip(given.steps, predecessors, strict=True)
        ]
        repository_id = _id_of(tx, Repository, given.repository, None)
        try:
            if live is None:
                workflow = CreateWorkflow(tx.workspace_id, given.name, plans, repository_id).run(tx)
            else:
                is_same = (live.name, live.repository_id) == (given.name.strip(), repository_id)
                workflow = live if is_same else UpdateWorkflow(live.id, given.name, repository_id).run(tx)
                reshape(tx, workflow.id, plans, predecessors)
        except Refusal as refusal:
            raise given.node.nearest_to(refusal.field).refusal(refusal.message, refusal.code) from None
        return Imported(workflow, before, _outline(tx, workflow))


def _predecessors(given: FileWorkflow, live_steps: Sequence[Step]) -> list[Step | None]:
    """Returns the live step that each of the file's takes over. `was` counts only if its name is new."""
    names = [step.plan.name for step in given.steps]
    left = list(live_steps)

    def take(name: str | None) -> Step | None:
        found = next((step for step in left if name and same_name(step.name, name)), None)
        if found:
            left.remove(found)
        return found

    by_name = [take(name) for name in names]
    return [
        predecessor or take(step.former_name) for step, predecessor in zip(given.steps, by_name, strict=True)
    ]


def _plan(tx: Transaction, step: FileStep, predecessor: Step | None) -> StepPlan:
    if step.agent:
        try:
            profile_id: str | None = profiles.find_or_create_for_model(tx, step.agent.text(), step.model).id
        except Refusal as refusal:
            raise step.agent.refusal(refusal.message, refusal.code) from None
    else:
        present_id = predecessor.agent_profile_id if predecessor else None
        profile_id = _id_of(tx, AgentProfile, step.agent_profile, present_id)
    settings: dict[str, Any] = vars(step.plan) | {"agent_profile_id": profile_id}
    return StepPlan(**settings)


def _id_of(tx: Transaction, row_type: type[Named], name: Node | None, present_id: str | None) -> str | None:
    if name is None:
        return None
    if present_id and same_name(tx.get(row_type, present_id).name, name.text()):
        return present_id
    if row := _one_named(tx, row_type, name):
        return row.id
    raise name.refusal(
        f"This workspace has no {row_type.noun} named {name.text()[:200]!r}. Add it, or remove this line."
    )


def _one_named(tx: Transaction, row_type: type[Named], name: Node) -> Named | None:
    rows = [
        row
        for row in tx.select_by(row_type, "workspace_id", tx.workspace_id)
        if same_name(row.name, name.text())
    ]
    if len(rows) > 1:
        raise name.refusal(f"More than one {row_type.noun} is named {rows[0].name}. Rename the others.")
    return rows[0] if rows else None


def _outline(tx: Transaction, workflow: Workflow) -> Outline:
    rows: list[AgentProfile | Repository] = [
        *tx.select_by(AgentProfile, "workspace_id", tx.workspace_id),
        *tx.select_by(Repository, "workspace_id", tx.workspace_id),
    ]
    return outline_of(workflow, steps_of(tx, workflow.id), {row.id: row.name for row in rows})
