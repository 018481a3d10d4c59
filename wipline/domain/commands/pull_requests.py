"""Records a task's pull request: its opening, the feedback on it, and its end."""

from collections.abc import Sequence

import sqlalchemy as sa

from wipline.domain.commands.tasks import check_external_id, check_link
from wipline.domain.core import limits
from wipline.domain.core.command import Command
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.items import Feedback, News, PullRequestEnd, StandingFeedback, trusts
from wipline.domain.model.messages import Origin, UsedKey
from wipline.domain.model.tasks import PullRequest, PullRequestState, Task, TurnSource, tasks
from wipline.domain.model.watches import Watch
from wipline.domain.model.workflows import Step
from wipline.domain.operations import admission, cards, ceilings, message_queues

_FOLLOWED = (
    tasks.select()
    .where(tasks.c.workflow_id == sa.bindparam("workflow"), tasks.c.open_pull_request_id.is_not(None))
    .order_by(tasks.c.id)
)


class RecordPullRequest(Command[None], frozen=True):
    about = Task
    task_id: str
    external_id: str
    number: int
    url: str

    def run(self, tx: Transaction) -> None:
        number = limits.check_range(self.number, 0, limits.POSITION, "number")
        pull_request = PullRequest(check_external_id(self.external_id), number, check_link(self.url))
        cards.save(tx, replace(tx.get(Task, self.task_id), pull_request=pull_request))


def followed_by(tx: Transaction, watch: Watch) -> dict[str, str]:
    """Returns the task of each open pull request in the watch's workflow."""
    found = tx.select(Task, _FOLLOWED, workflow=watch.workflow_id)
    return {str(task.open_pull_request_id): task.id for task in found}


def take_news(tx: Transaction, watch: Watch, news: Sequence[News]) -> None:
    """Queues feedback for the agents of the watch's pull requests, and records those that have ended."""
    task_ids = followed_by(tx, watch) if news else {}
    tx.prefetch(UsedKey, [_key_of(tx, each) for each in news if isinstance(each, Feedback)])
    for each in news:
        task = tx.find(Task, task_ids.get(each.pull_request_id, ""))
        if task is None or task.pull_request is None or task.open_pull_request_id is None:
            continue
        if isinstance(each, PullRequestEnd):
            _end(tx, task, task.pull_request, watch, each.merged)
        elif task.session_id and isinstance(each, StandingFeedback):
            _withdraw_all_but(tx, task, task.session_id, each)
        elif task.session_id and isinstance(each, Feedback) and trusts(watch, each):
            _queue(tx, task, task.session_id, each)


def _queue(tx: Transaction, task: Task, session_id: str, feedback: Feedback) -> None:
    key_id = _key_of(tx, feedback)
    if _takes_feedback(tx, task) and not tx.find(UsedKey, key_id):
        tx.put(UsedKey(id=key_id, workspace_id=tx.workspace_id, task_id=task.id))
        text = limits.cut(feedback.text, limits.LONG_TEXT)
        message = message_queues.new_message(tx, task.id, text, Origin.AUTOMATION, at_head=False)
        message_queues.insert(tx, session_id, [replace(message, feedback=(_topic_of(tx, feedback), key_id))])


def _withdraw_all_but(tx: Transaction, task: Task, session_id: str, standing: StandingFeedback) -> None:
    """Removes the waiting feedback that no longer holds. It is queued again if it comes to hold again."""
    queue, topic_id = message_queues.of(tx, session_id), _topic_of(tx, standing)
    waiting = {
        each.feedback[1]: each for each in queue.entries if each.feedback and each.feedback[0] == topic_id
    }
    if not waiting:
        return
    for key in standing.keys:
        waiting.pop(_key_id(tx, standing.pull_request_id, key), None)
    if task.turn_begun is TurnSource.MESSAGE and len(waiting) == len(queue.entries):
        # The task has moved for a turn, and only the end of one takes it onward.
        waiting.pop(next(iter(waiting)))
    for key_id in waiting:
        tx.delete_by_id(UsedKey, key_id)
    left = tuple(each for each in queue.entries if each not in waiting.values())
    message_queues.save(tx, replace(queue, entries=left))


def _takes_feedback(tx: Transaction, task: Task) -> bool:
    """Whether the task has room for feedback. What is left out comes again with a later poll."""
    waiting = message_queues.of(tx, str(task.session_id)).entries
    return not task.is_finished and len(waiting) < tx.get(Workspace, tx.workspace_id).message_queue_limit


def _end(tx: Transaction, task: Task, pull_request: PullRequest, watch: Watch, is_merged: bool) -> None:
    state = PullRequestState.MERGED if is_merged else PullRequestState.CLOSED
    if task.session_id:
        # Feedback that still waits would set the agent to work on a pull request that has ended.
        queue = message_queues.of(tx, task.session_id)
        others = tuple(message for message in queue.entries if message.origin is not Origin.AUTOMATION)
        message_queues.save(tx, replace(queue, entries=others))
    task = replace(tx.get(Task, task.id), pull_request=replace(pull_request, state=state))
    if is_merged and watch.step_id:
        # A person has merged it, so it moves as if they had moved it: at once, and past any gate.
        step = tx.get(Step, watch.step_id)
        task = replace(ceilings.moved_by_a_person(task, step), turn_begun=None, error=None)
        task = admission.move(tx, task, step)
    cards.save(tx, task)


def _key_of(tx: Transaction, remark: Feedback) -> str:
    return _key_id(tx, remark.pull_request_id, remark.key)


def _key_id(tx: Transaction, pull_request_id: str, key: str) -> str:
    return tx.derived_id("feedback", pull_request_id, key)


def _topic_of(tx: Transaction, report: Feedback | StandingFeedback) -> str:
    return tx.derived_id("topic", report.pull_request_id, report.topic)
