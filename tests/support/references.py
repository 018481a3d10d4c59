"""Every stored reference from one row to another, and what a delete of that other does about it.

The tables have no foreign keys, so this list stands in for them. A path is a row type, and then fields.
"""

from typing import NamedTuple

import msgspec
import msgspec.inspect as types

import wipline.domain.writer  # noqa: F401  It imports every row type.
from wipline.domain.core.actors import SERVER
from wipline.domain.core.command import Command
from wipline.domain.core.rows import Row, fetch
from wipline.domain.core.storage.lookups import in_workspace


class Rule(NamedTuple):
    target: str
    """The row type that it names, or several with | between them."""
    may_dangle_because: str | None = None


def refuses(target):
    """The target cannot be deleted while this names it."""
    return Rule(target)


def mends(target):
    """The target's delete changes or clears this."""
    return Rule(target)


def goes_with(target):
    """The two rows are deleted together."""
    return Rule(target)


def outlives(target, because):
    """This stays when the target goes, and whatever reads it expects that."""
    return Rule(target, because)


NO_REFERENCE = None
PAST = "it tells of the past"
NEVER_DELETED = "a host that is gone is only offline"
ONLY_PENDING = "the delete is refused only while it is pending, and a retry checks it"

RULES = {
    "Act.actor.task_id": outlives("Task", PAST),
    "Act.actor.token_id": outlives("Token", PAST),
    "Act.task_id": goes_with("Task"),
    "AgentProfile.executor_profile_id": refuses("ExecutorProfile"),
    "AttachmentData.task_id": goes_with("Task"),
    "AutoRun.id": goes_with("Session"),
    "CheckOutput.id": goes_with("Task"),
    "Comment.reviewer_key": goes_with("Token"),
    "Comment.task_id": goes_with("Task"),
    "Completion.task_id": outlives("Task", PAST),
    "Dependency.depends_on_id": goes_with("Task"),
    "Dependency.task_id": goes_with("Task"),
    "DiffFile.path_key": NO_REFERENCE,
    "DiffFile.since_id": goes_with("StoredDiff"),
    "DiffFile.task_id": goes_with("Task"),
    "DiffFile.until_id": goes_with("StoredDiff"),
    "Job.host_id": outlives("Host", NEVER_DELETED),
    "Job.subject_id": outlives("Task|AgentProfile", "a clean-up follows a delete, and a timer does nothing"),
    "LastReview.diff_id": goes_with("StoredDiff"),
    "LastReview.reviewer_key": goes_with("Token"),
    "LastReview.task_id": goes_with("Task"),
    "Launch.agent_profile_id": outlives("AgentProfile", ONLY_PENDING),
    "Launch.executor_profile_id": outlives("ExecutorProfile", ONLY_PENDING),
    "Launch.task_id": goes_with("Task"),
    "LongText.task_id": goes_with("Task"),
    "PastLimit.step_id": goes_with("Step"),
    "Queue.id": goes_with("Session"),
    **{
        f"{each}.long_text_id": goes_with("LongText")
        for each in ("Queue.claimed", "Queue.entries", "Turn.messages")
    },
    **{
        f"{each}.attachments.id": goes_with("AttachmentData")
        for each in ("Queue.claimed", "Queue.entries", "Turn.messages", "Launch")
    },
    **{
        f"{each}.sender_id": outlives("Token|Task", PAST)
        for each in ("Queue.claimed", "Queue.entries", "Turn.messages")
    },
    "Repository.connection_id": refuses("Connection"),
    "SeenItem.external_id": NO_REFERENCE,
    "SeenItem.task_id": outlives("Task", "a deleted task must stay deleted"),
    "SeenItem.watch_id": outlives("Watch", "the next watch that reports the item takes it over"),
    "Session.agent_profile_id": outlives("AgentProfile", "its next turn goes to the step's or the default"),
    "Session.agent_session_id": NO_REFERENCE,
    "Session.answer.question_id": NO_REFERENCE,
    "Session.context_turn_id": outlives("Turn", PAST),
    "Session.executor_profile_id": outlives("ExecutorProfile", "the delete is refused only while it is live"),
    "Session.task_id": goes_with("Task"),
    "Session.token_id": refuses("Token"),
    "Session.turn_id": goes_with("Turn"),
    "Spending.task_id": outlives("Task", PAST),
    "Step.agent_profile_id": refuses("AgentProfile"),
    "Step.back_pressure_step_id": mends("Step"),
    "Step.failure_step_id": mends("Step"),
    **{f"Step.on_{each}.step_id": mends("Step") for each in ("enter", "exit", "turn_start", "turn_complete")},
    "Step.pull_from_step_id": mends("Step"),
    "Step.workflow_id": goes_with("Workflow"),
    "StoredDiff.task_id": goes_with("Task"),
    "Task.action_job_ids": goes_with("Job"),
    "Task.before_archive.claimed_ids": NO_REFERENCE,  # Messages are not rows.
    "Task.before_archive.cut_turn_id": goes_with("Turn"),
    "Task.before_archive.launch_id": goes_with("Launch"),
    "Task.before_archive.step_id": outlives("Step", "the task then comes back as a newcomer"),
    "Task.blocked_by_ids": mends("Task"),
    "Task.cancelled_launch_id": goes_with("Launch"),
    "Task.ceilings.executor_profile_id": outlives("ExecutorProfile", "any other then needs approval"),
    "Task.ceilings.profile_id": outlives("AgentProfile", "any other then needs approval"),
    "Task.ceilings.step_id": outlives("Step", "it has then passed no gate"),
    "Task.ceilings.workflow_id": outlives("Workflow", "any other then needs approval"),
    "Task.created_by.task_id": outlives("Task", PAST),
    "Task.created_by.token_id": outlives("Token", PAST),
    "Task.depends_on_ids": mends("Task"),
    "Task.diff_id": goes_with("StoredDiff"),
    "Task.external_id": NO_REFERENCE,
    "Task.launch_id": goes_with("Launch"),
    "Task.long_description_id": goes_with("LongText"),
    "Task.maker_id": outlives("Task", PAST),
    "Task.open_pull_request_id": NO_REFERENCE,
    "Task.order_key": NO_REFERENCE,
    "Task.parent_id": mends("Task"),
    "Task.pending_move.step_id": mends("Step"),
    "Task.pool_key": NO_REFERENCE,
    "Task.pull_request.external_id": NO_REFERENCE,
    "Task.queued_for_step_id": mends("Step"),
    "Task.result_id": goes_with("LongText"),
    "Task.return_step_id": mends("Step"),
    "Task.session_id": goes_with("Session"),
    "Task.shared_budget_id": goes_with("SharedBudget"),
    "Task.source.repository_id": mends("Repository"),
    "Task.spent_budget.profile_id": outlives("AgentProfile", "the delete has the budget judged again"),
    "Task.step_id": mends("Step"),
    "Task.stopped_actions.actions.step_id": NO_REFERENCE,  # Only plugins' actions are kept there.
    "Task.stopped_actions.pending_move.step_id": mends("Step"),
    "Task.stopped_turn_id": outlives("Turn", "a retry with no turn starts the task afresh"),
    "Task.waits_for_profile_id": mends("AgentProfile"),
    "Task.worked_in_step_id": mends("Step"),
    "Task.workflow_id": goes_with("Workflow"),
    "Token.task_id": goes_with("Task"),
    "TranscriptEntry.session_id": goes_with("Session"),
    "TranscriptEntry.turn_id": outlives("Turn", "a turn that is put back keeps what it has said"),
    "Turn.agent_profile_id": outlives("AgentProfile", PAST),
    "Turn.diff_id": goes_with("StoredDiff"),
    "Turn.host_id": outlives("Host", NEVER_DELETED),
    "Turn.launch_id": goes_with("Launch"),
    "Turn.prompt_id": goes_with("LongText"),
    "Turn.session_id": goes_with("Session"),
    "Turn.task_id": goes_with("Task"),
    "UsedKey.task_id": goes_with("Task"),
    "Visit.step_id": goes_with("Step"),
    "Watch.connection_id": refuses("Connection"),
    "Watch.launch.agent_profile_id": refuses("AgentProfile"),
    "Watch.launch.executor_profile_id": refuses("ExecutorProfile"),
    "Watch.step_id": mends("Step"),
    "Watch.workflow_id": goes_with("Workflow"),
    "Workflow.repository_id": refuses("Repository"),
    "Workplace.host_id": outlives("Host", NEVER_DELETED),
    "Workplace.id": outlives("Task", "it is a kept folder"),
    "Workplace.repository_id": mends("Repository"),
    "Workspace.default_agent_profile_id": refuses("AgentProfile"),
}
ROW_TYPES = {each.__name__: each for each in Row.__subclasses__() if each.__module__.startswith("wipline.")}


def declared_fields():
    """The path of every stored field, at any depth."""

    def fields_in(held, path):
        if isinstance(held, types.StructType):
            for field in held.fields:
                yield f"{path}.{field.name}"
                yield from fields_in(field.type, f"{path}.{field.name}")
        elif isinstance(held, types.UnionType):
            for each in held.types:
                yield from fields_in(each, path)
        elif inner := getattr(held, "item_type", None) or getattr(held, "type", None):
            yield from fields_in(inner, path)

    return {path for name, each in ROW_TYPES.items() for path in fields_in(types.type_info(each), name)}


def rows_of(connection, workspace_id):
    """A workspace's rows, by the name of their type."""
    return {
        name: fetch(connection, each, each.table.select().where(_is_in(workspace_id, each.table)))
        for name, each in ROW_TYPES.items()
    }


def _is_in(workspace_id, table):
    return in_workspace(workspace_id, table.c.id) if "workspace_id" in table.c else table.c.id == workspace_id


def texts_in(held, path):
    """Every text in a value, with its path."""
    if isinstance(held, msgspec.Struct):
        for field in held.__struct_fields__:
            yield from texts_in(getattr(held, field), f"{path}.{field}")
    elif isinstance(held, tuple | list):
        for each in held:
            yield from texts_in(each, path)
    elif isinstance(held, str):
        yield path, held


def dangling(connection, workspace_id):
    """The references that name a row which is gone, against their rule."""
    rows = rows_of(connection, workspace_id)
    ids = {name: {row.id for row in some} for name, some in rows.items()}
    return {
        path
        for name, some in rows.items()
        for path, text in texts_in(some, name)
        # The owner has no token, and reviews under a key that is no id.
        if (rule := RULES.get(path)) and not rule.may_dangle_because and text.startswith(workspace_id)
        if text not in ids[rule.target]
    }


class _Break(Command[None], frozen=True):
    workspace_id: str
    row_type: str
    row_id: str

    def run(self, tx):
        tx.delete(tx.get(ROW_TYPES[self.row_type], self.row_id))
        tx.flush()
        tx.clear_cache()


async def delete_unchecked(board, row_type, row_id):
    """Deletes a row from under what names it, as the first release could."""
    await board.client.installation.writer.run(SERVER, _Break(str(board.id), row_type, str(row_id)))
