"""Defines the mutations of a review: comments, and the request that sends them."""

from typing import Annotated

import strawberry

from wipline.domain.commands.reviews import AddComment, EditComment, RemoveComment, RequestChanges
from wipline.resolvers.translation import Id, IdempotencyKey, given, mutation
from wipline.schema.context import Info
from wipline.schema.fields import argument
from wipline.schema.inputs import CommentCreateInput
from wipline.schema.payloads import CommentPayload, TaskPayload


@strawberry.type
class ReviewMutations:
    @mutation("Draft a comment on a file or a line of a task's diff.")
    async def comment_create(info: Info, input: CommentCreateInput) -> CommentPayload:
        return CommentPayload(comment=await info.context.run(AddComment(**given(input))))

    @mutation("Change one of your draft comments.")
    async def comment_update(
        info: Info, id: Id, text: Annotated[str, argument("What it is to say.")]
    ) -> CommentPayload:
        return CommentPayload(comment=await info.context.run(EditComment(id, text)))

    @mutation("Remove one of your draft comments.")
    async def comment_delete(info: Info, id: Id) -> None:
        await info.context.run(RemoveComment(id))

    @mutation(
        "Send your drafts to a task's agent as one message. The task goes back to where that agent worked."
    )
    async def task_request_changes(
        info: Info,
        id: Id,
        summary: Annotated[str | None, argument("Words that go before the comments.")] = None,
        version: Annotated[str | None, argument("The version that you reviewed, if not the latest.")] = None,
        idempotency_key: IdempotencyKey = None,
    ) -> TaskPayload:
        request = RequestChanges(id, summary or "", version, idempotency_key)
        return TaskPayload(task=await info.context.run(request))
