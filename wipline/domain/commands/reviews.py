"""Writes draft comments on a task's diff, and sends them to its agent."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from wipline.domain.commands.messages import require_room
from wipline.domain.core import limits
from wipline.domain.core.actors import Role
from wipline.domain.core.command import Command, T
from wipline.domain.core.refusals import Code, Refusal, invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine import transitions
from wipline.domain.engine.settling import settle_and_get
from wipline.domain.model import reviews as model
from wipline.domain.model.acts import ActKind
from wipline.domain.model.messages import Origin
from wipline.domain.model.patches import hunks_in
from wipline.domain.model.reviews import Comment, Side
from wipline.domain.model.tasks import Task
from wipline.domain.operations import acts, diffs, idempotency, reviews, sessions


class AddComment(Command[Comment], frozen=True):
    """Drafts a comment on a file or a line. With a `quote`, the line may be from an earlier diff.

    A repeat of a draft answers with that draft, so it is safe to send again.
    """

    about = Task
    needs = Role.MEMBER
    task_id: str
    path: str
    text: str
    line: int | None = None
    side: Side = Side.NEW
    quote: str | None = None

    def run(self, tx: Transaction) -> Comment:
        task, text = (
            tx.get(Task, self.task_id),
            limits.check_name(self.text, model.COMMENT_CHARACTERS, "text"),
        )
        limits.check_text(self.path, model.PATH_CHARACTERS, "path")
        if self.line is not None:
            limits.check_range(self.line, 1, limits.POSITION, "line")
        quote = self._quote_in(tx, task) if self.quote is None else self.quote
        comment = Comment(
            id=tx.new_id(),
            workspace_id=tx.workspace_id,
            task_id=task.id,
            reviewer_key=model.reviewer_key(tx.actor),
            path=self.path,
            text=text,
            side=self.side,
            line=self.line,
            quote=limits.cut(model.quote_of(quote), model.QUOTE_CHARACTERS) if self.line else None,
        )
        drafts = _drafts(tx, task.id)
        if same := next((each for each in drafts if replace(each, id=comment.id) == comment), None):
            return same
        if len(drafts) >= model.COMMENTS:
            message = f"You have {model.COMMENTS} comments on this task. Send them, or remove some."
            raise Refusal(Code.LIMIT_EXCEEDED, message)
        return tx.put(comment)

    def _quote_in(self, tx: Transaction, task: Task) -> str:
        patch = diffs.patch_of(tx, task, self.path)
        if patch is None:
            raise invalid("The task does not change that file. Use a path from its diff.", "path")
        quote = model.quotes_in(hunks_in(patch), self.side).get(self.line) if self.line else ""
        if quote is None:
            message = (
                f"The diff does not show line {self.line}. Use one that it shows, or comment on the file."
            )
            raise invalid(message, "line")
        return quote


class _OwnComment(Command[T], frozen=True):
    about = Comment
    needs = Role.MEMBER
    id: str

    def comment(self, tx: Transaction) -> Comment:
        comment = tx.get(Comment, self.id)
        if comment.reviewer_key != model.reviewer_key(tx.actor):
            raise self.not_found_refusal()
        return comment


class EditComment(_OwnComment[Comment], frozen=True):
    text: str

    def run(self, tx: Transaction) -> Comment:
        comment = self.comment(tx)
        return tx.put(replace(comment, text=limits.check_name(self.text, model.COMMENT_CHARACTERS, "text")))


class RemoveComment(_OwnComment[None], frozen=True):
    def run(self, tx: Transaction) -> None:
        tx.delete(self.comment(tx))


class RequestChanges(Command[Task], frozen=True):
    """Sends the actor's comments to the task's agent as one message, and takes the task back to it."""

    about = Task
    needs = Role.MEMBER
    id: str
    summary: str = ""
    version: str | None = None
    """The version that was reviewed. An older one is accepted, and what came after it counts as unseen."""
    idempotency_key: str | None = None

    def run(self, tx: Transaction) -> Task:
        task, drafts = tx.get(Task, self.id), _drafts(tx, self.id)
        if idempotency.task_id_of_repeat(tx, task.id, self.idempotency_key):
            return task
        limits.check_text(self.summary, limits.LONG_TEXT, "summary")
        if task.archived_at:
            raise invalid("The task is archived. Unarchive it first.", "id")
        if (session := sessions.live_session(tx, task)) is None:
            raise Refusal(
                Code.SESSION_NOT_PROMPTABLE, "No agent has worked on the task. Start it first.", "id"
            )
        if not (drafts or self.summary.strip()):
            raise invalid("There is nothing to send. Write a summary, or comment on a line.", "summary")
        require_room(tx, session.id)
        text = model.request_text(self.summary, list(_placed(tx, task, drafts)))
        limits.check_text(text, limits.LONG_TEXT, "review")
        reviews.record(tx, task.id, reviews.diff_id_at(tx, task, self.version))
        idempotency.record(tx, task.id, self.idempotency_key, task.id)
        for comment in drafts:
            tx.delete(comment)
        acts.record(tx, task.id, ActKind.CHANGES_REQUESTED, self.summary.strip() or None)
        transitions.return_to_agent(tx, task.id, text, Origin.USER)
        transitions.resume_after_failure(tx, task.id)
        return settle_and_get(tx, [task.id])[0]


def _drafts(tx: Transaction, task_id: str) -> list[Comment]:
    return model.own_in_order(tx.select_by(Comment, "task_id", task_id), tx.actor)


def _placed(tx: Transaction, task: Task, drafts: Sequence[Comment]) -> Iterator[tuple[Comment, int | None]]:
    for path, of_file in groupby(drafts, attrgetter("path")):
        hunks = hunks_in(diffs.patch_of(tx, task, path) or "")
        quotes = {side: model.quotes_in(hunks, side) for side in Side}
        yield from ((comment, model.line_now(comment, quotes[comment.side])) for comment in of_file)
