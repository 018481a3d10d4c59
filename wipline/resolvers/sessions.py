"""Defines the mutations of sessions and their message queues."""

from typing import Annotated

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from wipline.domain.commands import messages
from wipline.domain.commands.questions import AnswerQuestion
from wipline.domain.commands.session_controls import CancelSession, ResetConversation, SendNow, SetAutoRun
from wipline.domain.commands.task_messages import MessageTask
from wipline.resolvers.translation import Id, IdempotencyKey, given, mutation, translated
from wipline.schema.context import Info
from wipline.schema.enums import SendNowScope
from wipline.schema.fields import argument
from wipline.schema.inputs import AttachmentInput, MessageEnqueueInput
from wipline.schema.payloads import (
    AutoRunPayload,
    DrainPayload,
    MessageQueuePayload,
    SendNowPayload,
    SessionPayload,
    TaskPayload,
)

SessionId = Annotated[ID, argument("The session.")]
EntryId = Annotated[ID, argument("An entry of its queue.")]


@strawberry.type
class SessionMutations:
    @mutation("Add a message to a session's queue. With Auto-run on and the agent free, it starts at once.")
    async def message_enqueue(info: Info, input: MessageEnqueueInput) -> MessageQueuePayload:
        enqueue = messages.EnqueueMessage(**given(input, attachments=()))
        return MessageQueuePayload(message_queue=await info.context.run(enqueue))

    @mutation("Add a message to the queue of a task's present session. With none, start its agent with it.")
    async def task_message(
        info: Info,
        id: Id,
        text: Annotated[str, argument("What to say.")],
        attachments: Annotated[list[AttachmentInput] | None, argument("Files that go with it.")] = None,
        idempotency_key: IdempotencyKey = None,
    ) -> TaskPayload:
        message = MessageTask(id, text, translated(attachments or []), idempotency_key)
        return TaskPayload(task=await info.context.run(message))

    @mutation("Keep a message that you sent, and those behind it, from running while you edit it.")
    async def message_edit_begin(
        info: Info,
        session_id: SessionId,
        entry_id: EntryId,
        seconds: Annotated[int, argument("How long, up to 600. Call again for more.")] = 120,
    ) -> MessageQueuePayload:
        return MessageQueuePayload(
            message_queue=await info.context.run(messages.BeginEdit(session_id, entry_id, seconds))
        )

    @mutation("Let a message that you were editing run as it is.")
    async def message_edit_cancel(
        info: Info, session_id: SessionId, entry_id: EntryId
    ) -> MessageQueuePayload:
        return MessageQueuePayload(
            message_queue=await info.context.run(messages.CancelEdit(session_id, entry_id))
        )

    @mutation("Change the text of a waiting message that you sent. That ends its edit.")
    async def message_edit(
        info: Info, session_id: SessionId, entry_id: EntryId, text: str
    ) -> MessageQueuePayload:
        return MessageQueuePayload(
            message_queue=await info.context.run(messages.EditMessage(session_id, entry_id, text))
        )

    @mutation("Joins an entry onto the one before it. You must have sent both.")
    async def message_merge(info: Info, session_id: SessionId, entry_id: EntryId) -> MessageQueuePayload:
        return MessageQueuePayload(
            message_queue=await info.context.run(messages.MergeMessage(session_id, entry_id))
        )

    @mutation("Remove a waiting message.")
    async def message_remove(info: Info, session_id: SessionId, entry_id: EntryId) -> MessageQueuePayload:
        return MessageQueuePayload(
            message_queue=await info.context.run(messages.RemoveMessage(session_id, entry_id))
        )

    @mutation("Stop the present turn, run this next, and turn Auto-run on.")
    async def message_send_now(
        info: Info,
        session_id: SessionId,
        scope: SendNowScope = SendNowScope.ENTRY,
        entry_id: ID | None = None,
    ) -> SendNowPayload:
        count = await info.context.run(SendNow(session_id, scope is SendNowScope.ALL, entry_id))
        return SendNowPayload(session_id=session_id, dispatched=True, sent_count=count)

    @mutation("Put the waiting messages in another order.")
    async def message_queue_reorder(
        info: Info,
        session_id: SessionId,
        entry_ids: Annotated[list[ID], argument("Exactly the present entries.")],
    ) -> MessageQueuePayload:
        return MessageQueuePayload(
            message_queue=await info.context.run(messages.ReorderQueue(session_id, entry_ids))
        )

    @mutation("Remove every waiting message. Auto-run stays as it is.")
    async def message_queue_clear(info: Info, session_id: SessionId) -> MessageQueuePayload:
        return MessageQueuePayload(message_queue=await info.context.run(messages.ClearQueue(session_id)))

    @mutation("Turn Auto-run on, and start the first entry if the agent is free.")
    async def message_queue_drain(info: Info, session_id: SessionId) -> DrainPayload:
        return DrainPayload(
            session_id=session_id, drained=await info.context.run(SetAutoRun(session_id, True))
        )

    @mutation("Set Auto-run. Off lets the present turn finish, and then messages wait.")
    async def auto_run_set(info: Info, session_id: SessionId, enabled: bool) -> AutoRunPayload:
        dispatched = await info.context.run(SetAutoRun(session_id, enabled))
        return AutoRunPayload(session_id=session_id, auto_run=enabled, dispatched=dispatched)

    @mutation("Stop the present turn. If messages are waiting, Auto-run is turned off.")
    async def session_cancel(info: Info, session_id: SessionId) -> SessionPayload:
        return SessionPayload(session=await info.context.run(CancelSession(session_id)))

    @mutation(
        "Have the agent's next turn begin a new conversation, with the task and its last result. "
        "If the last turn failed in this step, that is taken up again now. "
        "The folder and the transcript stay."
    )
    async def session_reset(info: Info, session_id: SessionId) -> SessionPayload:
        return SessionPayload(session=await info.context.run(ResetConversation(session_id)))

    @mutation("Answer the question that an agent is waiting on.")
    async def question_answer(
        info: Info,
        session_id: SessionId,
        question_id: ID,
        answer: Annotated[
            JSON,
            argument(
                "For a permission: true, false or an option's id. "
                "For a clarification: an object that fits its schema, the value of its only field, "
                "or false to decline."
            ),
        ],
    ) -> SessionPayload:
        return SessionPayload(session=await info.context.run(AnswerQuestion(session_id, question_id, answer)))
