"""Defines the mutations of listeners."""

from typing import Annotated

import strawberry

from wipline.domain.commands.edits import as_edit
from wipline.domain.commands.listeners import CreateListener, DeleteListener, UpdateListener
from wipline.resolvers.translation import ORIGINAL, Id, given, mutation
from wipline.schema import inputs
from wipline.schema.context import Info
from wipline.schema.payloads import ListenerPayload

_WHEN_NULL = {"settings": {}, "paused": False}


@strawberry.type
class ListenerMutations:
    @mutation("Send the workspace's events to a webhook or another plugin. Owner only.")
    async def listener_create(info: Info, input: inputs.ListenerCreateInput) -> ListenerPayload:
        return ListenerPayload(listener=await info.context.run(CreateListener(**given(input, **_WHEN_NULL))))

    @mutation("Change a listener. A failed event is tried again at once. Owner only.")
    async def listener_update(
        info: Info,
        id: Id,
        input: inputs.ListenerUpdateInput,
        original: Annotated[inputs.ListenerUpdateInput | None, ORIGINAL] = None,
    ) -> ListenerPayload:
        update = UpdateListener(id, **given(input, **_WHEN_NULL))
        edit = as_edit(update, given(original))
        return ListenerPayload(listener=await info.context.run(edit))

    @mutation("Delete a listener. Owner only.")
    async def listener_delete(info: Info, id: Id) -> None:
        await info.context.run(DeleteListener(id))
