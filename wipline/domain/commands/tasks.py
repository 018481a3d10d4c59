"""Creates and edits tasks."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from wipline.domain.core import limits, texts
from wipline.domain.core.actors import Role
from wipline.domain.core.command import UNSET, Command, Unset
from wipline.domain.core.refusals import Refusal, invalid, within
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.settling import settle_and_get
from wipline.domain.engine.transitions import mark_attended
from wipline.domain.model.acts import ActKind
from wipline.domain.model.sessions import LaunchRequest
from wipline.domain.model.tasks import Priority, Source, Task
from wipline.domain.model.workflows import Step, Workflow
from wipline.domain.model.workplaces import Repository
from wipline.domain.operations import (
    acts,
    admission,
    blocking,
    budgets,
    cards,
    ceilings,
    idempotency,
    launches,
    sources,
    steering,
)
from wipline.domain.operations.layout import step_or_start

AGENTS_PREFIX = "agent:"


class Creation(msgspec.Struct, frozen=True):
    """The answer to `CreateTask`. `created` is false if the external id or the key was not new."""

    task: Task
    created: bool


class CreateTask(Command[Creation], frozen=True):
    about = Workflow
    needs = Role.MEMBER
    workflow_id: str
    title: str
    step_id: str | None = None
    description: str = ""
    priority: Priority = Priority.NONE
    position: int = 0
    external_id: str | None = None
    url: str | None = None
    parent_id: str | None = None
    ephemeral: bool = False
    launch: LaunchRequest | None = None
    repository_id: str | None = None
    base_branch: str | None = None
    blocked_by: Sequence[str] = ()
    needs_approval: bool = False
    source: Source | None = None
    idempotency_key: str | None = None

    def run(self, tx: Transaction) -> Creation:
        # The scope is the token's own, so that nobody can use up another's key.
        scope = f"create {tx.actor.token_id}"
        made_id = idempotency.task_id_of_repeat(tx, scope, self.idempotency_key)
        if made_id and (made := tx.find(Task, made_id)):
            return Creation(made, created=False)
        if self.external_id is not None:
            check_external_id(self.external_id)
            for external_id in dict.fromkeys((self.external_id, self._stored_external_id(tx))):
                if existing := cards.with_external_id(tx, str(external_id)):
                    return Creation(existing, created=False)
        task, target = self._checked(tx)
        if target:
            task = ceilings.screen(tx, ceilings.under_actor(tx, task), target)
            # Refused here, before anything is written, a full feeder costs the batch nothing.
            admission.column_for_new(tx, task, target)
        if task.maker_id:
            task = budgets.share(tx, task.maker_id, task)
        blocking.link(tx, task.id, task.depends_on_ids or ())
        task = set_description(tx, task, self.description)
        if self.launch:
            task = launches.defer(tx, task, self.launch)
        if target:
            task = admission.arrive_new(tx, task, target)
        else:
            task = launches.fire(tx, replace(task, admitted_at=task.created_at))
        cards.add(tx, task)
        idempotency.record(tx, scope, self.idempotency_key, task.id)
        return Creation(settle_and_get(tx, [task.id])[0], created=True)

    def _checked(self, tx: Transaction) -> tuple[Task, Step | None]:
        workflow = tx.get(Workflow, self.workflow_id, "workflow_id")
        if self.ephemeral and self.step_id is not None:
            raise invalid("An ephemeral task has no column. Leave the step out.", "step_id")
        target = None if self.ephemeral else step_or_start(tx, self.workflow_id, self.step_id)
        if self.parent_id is not None and tx.get(Task, self.parent_id, "parent_id").archived_at:
            raise invalid("The parent is archived. Unarchive it first.", "parent_id")
        limits.check_text(self.description, limits.LONG_TEXT, "description")
        launches.check_request(tx, self.launch)
        task = Task(
            id=tx.new_id(),
            workspace_id=tx.workspace_id,
            workflow_id=self.workflow_id,
            title=limits.check_name(self.title, limits.TITLE, "title"),
            created_at=tx.now(),
            created_by=tx.actor.stored,
            priority=self.priority,
            position=limits.check_range(self.position, -limits.POSITION, limits.POSITION, "position"),
            external_id=self._stored_external_id(tx),
            url=self.url if self.url is None else check_link(self.url),
            parent_id=self.parent_id,
            maker_id=tx.actor.task_id,
            needs_approval=self.needs_approval,
            source=self.source or self._source(tx, workflow),
        )
        return self._with_dependencies(tx, task) if self.blocked_by else task, target

    def _stored_external_id(self, tx: Transaction) -> str | None:
        """Returns the external id. An agent's has a prefix, so that it cannot take a watched item's place."""
        if self.external_id is None or tx.actor.task_id is None:
            return self.external_id
        return check_external_id(AGENTS_PREFIX + self.external_id.removeprefix(AGENTS_PREFIX))

    def _with_dependencies(self, tx: Transaction, task: Task) -> Task:
        limits.check_count(self.blocked_by, limits.LIST, "blocked_by")
        tx.prefetch(Task, self.blocked_by)
        for index, task_id in enumerate(self.blocked_by):
            tx.get(Task, task_id, "blocked_by", str(index))
        return blocking.with_dependencies(tx, task, dict.fromkeys(self.blocked_by))

    def _source(self, tx: Transaction, workflow: Workflow) -> Source | None:
        maker = tx.get(Task, tx.actor.task_id) if tx.actor.task_id else None
        is_a_follow_up = maker and maker.workflow_id == workflow.id and self.repository_id is None
        if maker and is_a_follow_up and self.base_branch is None and (code := ceilings.code_of(tx, maker)):
            return code
        repository_id = workflow.repository_id if self.repository_id is None else self.repository_id
        if repository_id is None:
            if self.base_branch is not None:
                raise invalid("A base branch needs a repository. Name one.", "base_branch")
            return None
        tx.get(Repository, repository_id, "repository_id")
        base_branch = self.base_branch and limits.check_name(self.base_branch, limits.TITLE, "base_branch")
        return Source(repository_id, base_branch=base_branch or None)


class CreateTasks(Command[list[Task]], frozen=True):
    about = Workflow
    needs = Role.MEMBER
    inputs: Sequence[CreateTask]

    def subject(self) -> tuple[str, tuple[str, ...]]:
        return self.inputs[0].workflow_id, ("inputs", "0", "workflow_id")

    def run(self, tx: Transaction) -> list[Task]:
        limits.check_count(self.inputs, limits.BULK, "inputs")
        prefetch_external_ids(tx, [create.external_id for create in self.inputs])
        tx.prefetch(Task, {create.parent_id for create in self.inputs if create.parent_id})
        tx.prefetch(Task, {task_id for create in self.inputs for task_id in create.blocked_by})
        task_ids = []
        for index, create in enumerate(self.inputs):
            with within("inputs", index):
                task_ids.append(create.run(tx).task.id)
        return settle_and_get(tx, task_ids)


class UpdateTask(Command[Task], frozen=True):
    about = Task
    needs = Role.MEMBER
    id: str
    title: str | Unset = UNSET
    description: str | Unset = UNSET
    priority: Priority | Unset = UNSET
    held: bool | Unset = UNSET
    plan_mode: bool | Unset = UNSET
    repository_id: str | Unset | None = UNSET
    base_branch: str | Unset | None = UNSET

    def run(self, tx: Transaction) -> Task:
        before = tx.get(Task, self.id)
        task = replace(before, **self.given("title", "priority", "held", "plan_mode"))
        if self.held is not UNSET:
            is_agents = tx.actor.task_id is not None and (before.held_by_agent or not before.held)
            task = replace(task, held_by_agent=self.held and is_agents)
        task = replace(task, title=limits.check_name(task.title, limits.TITLE, "title"))
        if self.held is True:
            require_card(task, "held")
        if self.repository_id is not UNSET:
            task = sources.with_repository(tx, task, self.repository_id)
        if self.base_branch is not UNSET:
            task = sources.with_base_branch(tx, task, self.base_branch)
        if self.description is not UNSET:
            task = set_description(
                tx, task, limits.check_text(self.description, limits.LONG_TEXT, "description")
            )
        cards.save(tx, mark_attended(tx, task))
        if self.given("title", "description") or task.source != before.source:
            acts.record(tx, task.id, ActKind.EDITED)
            steering.record(tx, task.id)
        return settle_and_get(tx, [self.id])[0]


class MarkResultRead(Command[Task], frozen=True):
    about = Task
    needs = Role.MEMBER
    id: str

    def run(self, tx: Transaction) -> Task:
        return cards.save(tx, replace(tx.get(Task, self.id), result_unread=False))


def require_card(task: Task, *field: str) -> str:
    """Returns the id of the task's column, or refuses a task that is archived or ephemeral."""
    if task.archived_at:
        raise invalid("The task is archived. Unarchive it first.", *field)
    if task.step_id is None:
        raise invalid("An ephemeral task has no column. Create an ordinary task instead.", *field)
    return task.step_id


def set_description(tx: Transaction, task: Task, text: str) -> Task:
    """Returns the task with this description, which is stored apart if it is long."""
    if text == texts.read(tx, task.short_description, task.long_description_id):
        return task
    short, long_id = texts.split(tx, task.id, text)
    return replace(task, short_description=short, long_description_id=long_id)


def check_external_id(external_id: str) -> str:
    limits.check_name(external_id, limits.EXTERNAL_ID, "external_id")
    return limits.check_text(external_id, limits.EXTERNAL_ID, "external_id")


def check_link(url: str) -> str:
    # Clients make it a link, and a javascript: address would run there.
    if not url.lower().startswith(("http://", "https://")):
        raise invalid("The url must begin with http:// or https://.", "url")
    return limits.check_text(url, limits.URL, "url")


def prefetch_external_ids(tx: Transaction, external_ids: Sequence[str | None]) -> None:
    """Looks up all the external ids of a batch with one read. A bad one is refused later."""
    usable = []
    for external_id in filter(None, external_ids):
        with suppress(Refusal):
            usable.append(check_external_id(external_id))
    cards.look_up_external_ids(tx, usable)
