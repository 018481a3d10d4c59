"""Creates a workflow and its watches from a template."""

from urllib.parse import urlsplit

from wipline.domain.commands.repositories import UpdateRepository, add_from_item
from wipline.domain.commands.watches import CreateWatch
from wipline.domain.commands.workflows import CreateWorkflow
from wipline.domain.core.command import Command
from wipline.domain.core.refusals import Refusal, invalid
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.watches import Connection
from wipline.domain.model.workflow_files.template_list import TEMPLATES, file_of
from wipline.domain.model.workflows import Workflow
from wipline.domain.operations.layout import steps_of
from wipline.domain.operations.workplaces import named


class CreateFromTemplate(Command[Workflow], frozen=True):
    workspace_id: str
    template: str
    name: str | None = None
    repository_id: str | None = None
    github_repository: str | None = None
    connection_id: str | None = None
    check_command: str | None = None

    def run(self, tx: Transaction) -> Workflow:
        template = TEMPLATES.get(self.template)
        if template is None:
            raise invalid(f"There is no such template. Choose one of: {', '.join(TEMPLATES)}.", "template")
        if template.needs_github_repository and not self.github_repository:
            raise invalid("Name the repository to take issues from, as owner/name.", "github_repository")
        if self.github_repository and not template.watches:
            raise invalid(f"{template.name} watches nothing on GitHub. Leave this out.", "github_repository")
        if self.check_command is not None and not template.takes_a_check:
            raise invalid(f"{template.name} runs no check. Leave this out.", "check_command")
        if self.check_command is not None and not (self.repository_id or self.github_repository):
            raise invalid("A check runs in a repository. Name one.", "repository_id")
        given = file_of(template.name)
        plans = [step.plan for step in given.steps]
        workflow = CreateWorkflow(tx.workspace_id, self.name or given.name, plans, self.repository_id).run(tx)
        step_ids = {step.name: step.id for step in steps_of(tx, workflow.id)}
        repository_ids = [self.repository_id]
        for watch in template.watches:
            settings = {"labels": list(watch.labels)} if watch.labels else {}
            if watch.takes_repositories and self.github_repository:
                settings["repositories"] = [self.github_repository.strip()]
            try:
                made = CreateWatch(
                    workflow.id, watch.kind, settings, step_ids[watch.step], connection_id=self.connection_id
                ).run(tx)
            except Refusal as refusal:
                refusal.field = ("github_repository",) if "repositories" in refusal.field else refusal.field
                raise
            if self.check_command is not None and "repositories" in settings:
                repository_ids.append(
                    _watched_repository(tx, settings["repositories"][0], str(made.connection_id))
                )
        for repository_id in filter(None, repository_ids if self.check_command is not None else ()):
            UpdateRepository(repository_id, check_command=self.check_command).run(tx)
        return workflow


def _watched_repository(tx: Transaction, name: str, connection_id: str) -> str:
    """Returns the id of the repository that a watch's items will name, and adds it as the first would."""
    service = urlsplit(tx.get(Connection, connection_id).url)
    add_from_item(tx, name, f"{service.scheme}://{service.netloc.removeprefix('api.')}/{name}", connection_id)
    if repository := named(tx, name):
        return repository.id
    raise invalid(f"Add the repository {name} first, and give it the check.", "check_command")
