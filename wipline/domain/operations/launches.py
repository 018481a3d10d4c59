"""What admission does to a task's launch. Each function returns the task, for the caller to save."""

from typing import Any

from msgspec.structs import asdict

from wipline.domain.core import limits
from wipline.domain.core.refusals import within
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Launch, LaunchRequest
from wipline.domain.model.tasks import LaunchState, Lifetime, Task
from wipline.domain.model.workplaces import ExecutorProfile
from wipline.domain.operations import attachments


def check_request(tx: Transaction, request: LaunchRequest | None) -> None:
    if request is None:
        return
    with within("launch"):
        for row_type, field in ((AgentProfile, "agent_profile_id"), (ExecutorProfile, "executor_profile_id")):
            if (profile_id := getattr(request, field)) is not None:
                tx.get(row_type, profile_id, field)
        limits.check_text(request.prompt or "", limits.LONG_TEXT, "prompt")
        limits.check_text(request.instructions or "", limits.LONG_TEXT, "instructions")
        attachments.check(request.attachments)


def defer(tx: Transaction, task: Task, request: LaunchRequest, *, automatic: bool = True) -> Task:
    """Stores a launch for the task, to be fired when the task is admitted."""
    fields: dict[str, Any] = asdict(request) | {
        "attachments": attachments.store(tx, task.id, request.attachments),
        "by_agent": tx.actor.task_id is not None,
    }
    launch = tx.put(
        Launch(id=tx.new_id(), workspace_id=tx.workspace_id, task_id=task.id, automatic=automatic, **fields)
    )
    return replace(task.reset(Lifetime.LAUNCH), launch_id=launch.id, launch_state=LaunchState.DEFERRED)


def fire(tx: Transaction, task: Task) -> Task:
    """Marks the task's launch as ready for the engine, and first stores one if it has none.

    A launch that came with the task from its creator or a watch is the one used, so a step that starts an
    agent does not start a second.
    """
    if task.launch_id is None:
        task = defer(tx, task, LaunchRequest())
    tx.put(replace(launch_of(tx, task), stay=task.admitted_at))
    return replace(task, launch_state=LaunchState.READY, launch_attempts=0, launch_error=None)


def launch_of(tx: Transaction, task: Task) -> Launch:
    return tx.get(Launch, str(task.launch_id))


def cancel(tx: Transaction, task: Task) -> Task:
    """Takes the task's launch away. A turn that was reserved for it is withdrawn at the next advance."""
    if task.launch_id is None:
        return task
    if task.launch_state is LaunchState.DEFERRED:
        tx.delete_by_id(Launch, task.launch_id)
    return task.reset(Lifetime.LAUNCH)
