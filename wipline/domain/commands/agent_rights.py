"""All that an agent may change on the board. A command that is not named here is refused to agents."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from wipline.domain.commands.dependencies import AddDependency, RemoveDependency
from wipline.domain.commands.messages import ClearQueue, EnqueueMessage, RemoveMessage, ReorderQueue
from wipline.domain.commands.moves import MoveTask, MoveTasks
from wipline.domain.commands.session_controls import CancelSession, SetAutoRun
from wipline.domain.commands.task_controls import StartTask
from wipline.domain.commands.task_trees import ArchiveTask, members_of
from wipline.domain.commands.tasks import CreateTask, CreateTasks, UpdateTask
from wipline.domain.core import limits
from wipline.domain.core.command import Command
from wipline.domain.core.refusals import Code, Refusal, within
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import Message, Origin
from wipline.domain.model.profiles import BoardAccess
from wipline.domain.model.sessions import BoardChanges, LaunchRequest, Session
from wipline.domain.model.tasks import Dependency, Task, Work
from wipline.domain.model.workflows import Step, Workflow
from wipline.domain.operations import blocking, message_queues
from wipline.domain.operations.layout import step_or_start

MOST_IN_A_TURN = BoardChanges(changes=500, tasks=50, messages=20)
MOST_WAITING_MESSAGES = 20
"""How many messages from agents a queue holds. More would leave a person no room for one."""

_ONE_CHANGE = BoardChanges(changes=1)


class Act(NamedTuple):
    """A change that an agent may make: in words for the person who is asked about it, and what it counts."""

    text: str
    counts: BoardChanges = _ONE_CHANGE


def forbidden(act: str, *field: str) -> Refusal:
    return Refusal(Code.FORBIDDEN, f"An agent's token cannot {act}. Ask a person to.", *field)


class Rights:
    """The rights of the transaction's actor, which is an agent."""

    def __init__(self, tx: Transaction, access: BoardAccess) -> None:
        self._tx = tx
        self._own_id = tx.actor.task_id
        self._has_the_workspace = access is BoardAccess.WORKSPACE

    def check(self, command: Command[Any]) -> Act:
        """Returns what the command does, or refuses it. It writes nothing."""
        match command:
            case CreateTask():
                return Act(self._create(command), BoardChanges(changes=1, tasks=1))
            case CreateTasks(inputs):
                return self._create_all(inputs)
            case UpdateTask():
                return Act(self._update(command))
            case MoveTask(task_id, step_id, before_task_id):
                if before_task_id is not None:
                    self._require_the_workspace("place a card above others", "before_task_id")
                return Act(f"Move {self._movable(task_id, 'task_id')} to {self._step_name(step_id)}")
            case MoveTasks(step_id, task_ids):
                return self._move_all(task_ids, step_id)
            case AddDependency(task_id, depends_on_id):
                other = self._tx.get(Task, depends_on_id, "depends_on_id")
                return Act(f"Make {_named(self._task(task_id, 'task_id'))} wait for {_named(other)}")
            case RemoveDependency(task_id, depends_on_id):
                return Act(self._stop_depending(task_id, depends_on_id))
            case ArchiveTask(task_id, cascade):
                return self._archive(members_of(self._tx, [task_id], cascade))
            case StartTask(task_id, launch):
                return Act(self._start(task_id, launch))
            case EnqueueMessage(session_id):
                return Act(self._message(session_id), BoardChanges(changes=1, messages=1))
            case RemoveMessage(session_id, entry_id):
                return Act(f"Remove a message to {self._agents_messages(session_id, entry_id)}")
            case ClearQueue(session_id):
                return Act(f"Remove all messages to {self._agents_messages(session_id)}")
            case ReorderQueue(session_id):
                return Act(f"Reorder the messages to {self._agents_messages(session_id)}")
            case SetAutoRun(session_id, enabled):
                if enabled:
                    raise forbidden("turn Auto-run on")
                return Act(f"Turn Auto-run off for {_named(self._task_of(session_id))}")
            case CancelSession(session_id):
                return Act(f"Cancel the turn of {_named(self._task_of(session_id))}")
        raise forbidden("do this")

    def _create(self, create: CreateTask) -> str:
        if create.ephemeral:
            raise forbidden("make an ephemeral task, which no limit would hold", "ephemeral")
        if create.position:
            self._require_the_workspace("choose a card's position", "position")
        if create.parent_id is not None:
            self._task(create.parent_id, "parent_id")
        _check_launch(create.launch)
        workflow = self._tx.get(Workflow, create.workflow_id, "workflow_id")
        step = step_or_start(self._tx, workflow.id, create.step_id)
        return f"Create “{limits.cut(create.title, limits.TITLE)}” in {step.name}"

    def _create_all(self, inputs: Sequence[CreateTask]) -> Act:
        limits.check_count(inputs, MOST_IN_A_TURN.tasks, "inputs")
        texts = []
        for index, create in enumerate(inputs):
            with within("inputs", index):
                texts.append(self._create(create))
        return Act("\n".join(texts), BoardChanges(changes=len(inputs), tasks=len(inputs)))

    def _update(self, update: UpdateTask) -> str:
        task = self._task(update.id, "id")
        if update.plan_mode is False and task.plan_mode:
            raise forbidden("end plan mode", "plan_mode")
        if chosen := update.given("repository_id", "base_branch"):
            raise forbidden("change a task's repository or base branch", next(iter(chosen)))
        if update.held is False:
            _require_no_other_hold(task, "held")
        return f"Change {_named(task)}"

    def _movable(self, task_id: str, *field: str) -> str:
        task = self._task(task_id, *field)
        _require_no_other_hold(task, *field)
        _require_not_cancelled(task, *field)
        return _named(task)

    def _move_all(self, task_ids: Sequence[str], step_id: str) -> Act:
        limits.check_count(task_ids, MOST_IN_A_TURN.changes, "task_ids")
        names = [self._movable(task_id, "task_ids", str(index)) for index, task_id in enumerate(task_ids)]
        return Act(f"Move {', '.join(names)} to {self._step_name(step_id)}", BoardChanges(len(names)))

    def _archive(self, members: Sequence[Task]) -> Act:
        for task in members:
            _require_no_other_hold(self._task(task.id, "id"), "id")
        return Act(f"Archive {', '.join(map(_named, members))}", BoardChanges(len(members)))

    def _stop_depending(self, task_id: str, depends_on_id: str) -> str:
        task, other = self._task(task_id, "task_id"), self._tx.get(Task, depends_on_id, "depends_on_id")
        link = self._tx.find(Dependency, blocking.link_id(self._tx, task.id, other.id))
        if link and not link.by_agent:
            raise forbidden("remove a dependency that a person added", "depends_on_id")
        return f"Let {_named(task)} go on without {_named(other)}"

    def _start(self, task_id: str, launch: LaunchRequest | None) -> str:
        task = self._task(task_id, "id")
        if task.id == self._own_id:
            raise forbidden("start its own task again", "id")
        _check_launch(launch)
        _require_no_other_hold(task, "id")
        _require_not_cancelled(task, "id")
        if task.error or task.work is Work.FAILED or task.spent_budget:
            raise forbidden("start a task that has failed or has spent its budget", "id")
        return f"Start the agent of {_named(task)}"

    def _message(self, session_id: str) -> str:
        task = self._task_of(session_id)
        if task.id != self._own_id:
            _require_no_other_hold(task, "session_id")
        _require_not_cancelled(task, "session_id")
        if sum(map(_is_an_agents, message_queues.of(self._tx, session_id).entries)) >= MOST_WAITING_MESSAGES:
            message = (
                f"The queue has {MOST_WAITING_MESSAGES} messages from agents. Remove some, or let them run."
            )
            raise Refusal(Code.QUEUE_FULL, message)
        return f"Send a message to {_named(task)}"

    def _agents_messages(self, session_id: str, entry_id: str | None = None) -> str:
        """Refuses unless agents sent this message, or with no id all of the queue's. Names their task."""
        task, entries = self._task_of(session_id), message_queues.of(self._tx, session_id).entries
        if not all(_is_an_agents(each) for each in entries if entry_id in (None, each.id)):
            raise forbidden("remove or reorder a message that no agent sent")
        return _named(task)

    def _task(self, task_id: str, *field: str) -> Task:
        """Returns a task that the agent may change."""
        task = self._tx.get(Task, task_id, *field)
        if self._own_id not in (task.id, task.maker_id):
            self._require_the_workspace("change a task that is not its own and that it did not make", *field)
        return task

    def _task_of(self, session_id: str) -> Task:
        return self._task(self._tx.get(Session, session_id).task_id, "session_id")

    def _step_name(self, step_id: str) -> str:
        return self._tx.get(Step, step_id, "step_id").name

    def _require_the_workspace(self, act: str, *field: str) -> None:
        if not self._has_the_workspace:
            message = f"This agent cannot {act}. Ask a person to, or to give its profile WORKSPACE access."
            raise Refusal(Code.FORBIDDEN, message, *field)


def _check_launch(launch: LaunchRequest | None) -> None:
    for field in ("agent_profile_id", "executor_profile_id"):
        if launch and getattr(launch, field) is not None:
            raise forbidden("choose a profile", "launch", field)


def _require_no_other_hold(task: Task, *field: str) -> None:
    """Refuses a way out of a hold. A turn is one, since the step's actions then move the task."""
    if task.held and not task.held_by_agent:
        raise forbidden(
            "release, move, start, message or archive a task that a person or the workflow holds", *field
        )


def _require_not_cancelled(task: Task, *field: str) -> None:
    if task.work is Work.CANCELLED:
        raise forbidden("set a task going again that was cancelled", *field)


def _is_an_agents(message: Message) -> bool:
    return message.origin is Origin.AGENT


def _named(task: Task) -> str:
    return f"“{task.title}”"
