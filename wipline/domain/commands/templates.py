"""Creates a workflow and its watches from a template."""

from wipline.domain.commands.watches import CreateWatch
from wipline.domain.commands.workflows import CreateWorkflow
from wipline.domain.core.command import Command
from wipline.domain.core.refusals import Refusal, invalid
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.workflow_files.template_list import TEMPLATES, file_of
from wipline.domain.model.workflows import Workflow
from wipline.domain.operations.layout import steps_of


class CreateFromTemplate(Command[Workflow], frozen=True):
    workspace_id: str
    template: str
    name: str | None = None
    repository_id: str | None = None
    github_repository: str | None = None
    connection_id: str | None = None

    def run(self, tx: Transaction) -> Workflow:
        template = TEMPLATES.get(self.template)
        if template is None:
            raise invalid(f"There is no such template. Choose one of: {', '.join(TEMPLATES)}.", "template")
        if template.needs_github_repository and not self.github_repository:
            raise invalid("Name the repository to take issues from, as owner/name.", "github_repository")
        if self.github_repository and not template.watches:
            raise invalid(f"{template.name} watches nothing on GitHub. Leave this out.", "github_repository")
        given = file_of(template.name)
        plans = [step.plan for step in given.steps]
        workflow = CreateWorkflow(tx.workspace_id, self.name or given.name, plans, self.repository_id).run(tx)
        step_ids = {step.name: step.id for step in steps_of(tx, workflow.id)}
        for watch in template.watches:
            settings = {"labels": list(watch.labels)} if watch.labels else {}
            if watch.takes_repositories and self.github_repository:
                settings["repositories"] = [self.github_repository.strip()]
            try:
                CreateWatch(
                    workflow.id, watch.kind, settings, step_ids[watch.step], connection_id=self.connection_id
                ).run(tx)
            except Refusal as refusal:
                refusal.field = ("github_repository",) if "repositories" in refusal.field else refusal.field
                raise
        return workflow
