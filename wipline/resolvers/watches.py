"""Defines the mutations of connections and watches."""

from typing import Annotated

import strawberry
from strawberry import ID

from wipline.domain.commands.connections import CreateConnection, DeleteConnection, UpdateConnection
from wipline.domain.commands.edits import as_edit
from wipline.domain.commands.polls import FindWatch
from wipline.domain.commands.watches import CreateWatch, DeleteWatch, UpdateWatch
from wipline.domain.core.refusals import invalid
from wipline.domain.model.tasks import Priority
from wipline.domain.model.watches import SignIn
from wipline.resolvers.translation import ORIGINAL, Id, given, mutation
from wipline.schema import inputs
from wipline.schema.context import Info
from wipline.schema.fields import argument
from wipline.schema.payloads import ConnectionPayload, WatchPayload, WatchPreviewPayload

_WATCH_WHEN_NULL = {
    "name": "",
    "settings": {},
    "interval_seconds": 60,
    "max_inflight": 0,
    "trusted_authors": (),
    "trust_all": False,
    "priority": Priority.NONE,
    "paused": False,
}


@strawberry.type
class WatchMutations:
    @mutation("Create a connection. Owner only.")
    async def connection_create(info: Info, input: inputs.ConnectionCreateInput) -> ConnectionPayload:
        return ConnectionPayload(
            connection=await info.context.run(CreateConnection(**given(input, sign_in=SignIn.BEARER)))
        )

    @mutation("Change a connection. Owner only.")
    async def connection_update(info: Info, id: Id, input: inputs.ConnectionUpdateInput) -> ConnectionPayload:
        changes = given(input, name="", url="", sign_in=SignIn.BEARER)
        return ConnectionPayload(connection=await info.context.run(UpdateConnection(id, **changes)))

    @mutation("Delete a connection that no watch uses. Owner only.")
    async def connection_delete(info: Info, id: Id) -> None:
        await info.context.run(DeleteConnection(id))

    @mutation("Create a watch. Its first poll begins at once.")
    async def watch_create(info: Info, input: inputs.WatchCreateInput) -> WatchPayload:
        return WatchPayload(watch=await info.context.run(CreateWatch(**given(input, **_WATCH_WHEN_NULL))))

    @mutation("Change a watch. Its next poll begins at once.")
    async def watch_update(
        info: Info,
        id: Id,
        input: inputs.WatchUpdateInput,
        original: Annotated[inputs.WatchUpdateInput | None, ORIGINAL] = None,
    ) -> WatchPayload:
        update = UpdateWatch(id, **given(input, **_WATCH_WHEN_NULL))
        edit = as_edit(update, given(original))
        return WatchPayload(watch=await info.context.run(edit))

    @mutation("Delete a watch. Its tasks stay.")
    async def watch_delete(info: Info, id: Id) -> None:
        await info.context.run(DeleteWatch(id))

    @mutation("Polls now, and answers when that poll has ended. A failure is in the watch's lastError.")
    async def watch_poll(info: Info, id: Id) -> WatchPayload:
        return WatchPayload(watch=await info.context.installation.scheduler.poll_now(info.context.actor, id))

    @mutation("Reads the source, and lists what a poll would create. It changes nothing.")
    async def watch_preview(
        info: Info,
        id: Annotated[ID | None, argument("A watch that exists, paused or not.")] = None,
        input: Annotated[inputs.WatchCreateInput | None, argument("Or one that does not.")] = None,
    ) -> WatchPreviewPayload:
        if (id is None) == (input is None):
            raise invalid("Give either the id of a watch or the input for one.", "id")
        watch = FindWatch(str(id)) if input is None else CreateWatch(**given(input, **_WATCH_WHEN_NULL))
        return WatchPreviewPayload(
            preview=await info.context.installation.previewer.preview(info.context.actor, watch)
        )
