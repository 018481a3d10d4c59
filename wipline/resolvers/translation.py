"""Turns GraphQL's inputs into a command's fields, and a refusal back into a payload."""

from collections.abc import Awaitable, Callable, Mapping
from functools import wraps
from typing import Annotated, Any

import strawberry

from wipline.domain.core.refusals import Refusal
from wipline.domain.model.messages import Upload
from wipline.domain.model.sessions import LaunchRequest
from wipline.domain.model.step_settings import ActionPlan, StepPlan
from wipline.internals.strawberry import to_camel_case
from wipline.schema.fields import argument, resolved
from wipline.schema.inputs import ActionInput, AttachmentInput, LaunchInput, StepInput
from wipline.schema.payloads import Outcome, UserError

Id = Annotated[strawberry.ID, argument("Which one.")]
IdempotencyKey = Annotated[
    str | None, argument("Makes a retry safe: a repeat with the same key changes nothing.")
]
ORIGINAL = argument(
    "The values that you began from. Inside an object or a list, only the keys and items in which the input "
    "differs from them are changed, so what others have changed there meanwhile is kept."
)

_IN_THE_DOMAIN: dict[type, Callable[..., object]] = {
    ActionInput: ActionPlan,
    AttachmentInput: Upload,
    LaunchInput: LaunchRequest,
    StepInput: StepPlan,
}


def mutation(description: str) -> Callable[[Callable[..., Awaitable[Outcome | None]]], Any]:
    """Declares a mutation, and turns a refusal that it raises into its payload's `errors`.

    A resolver that returns None has an Outcome for its payload.
    """

    def decorate(resolver: Callable[..., Awaitable[Outcome | None]]) -> Any:
        payload_type = resolver.__annotations__["return"] or Outcome

        @wraps(resolver)
        async def answering_refusals(**arguments: Any) -> Any:
            try:
                return await resolver(**arguments) or Outcome()
            except Refusal as refusal:
                path = _path_among(arguments, refusal.field)
                error = UserError(code=refusal.code, message=refusal.message, field=path)
                return payload_type(errors=[error])

        return resolved(payload_type, description)(answering_refusals)

    return decorate


def given(input: object, **when_null: object) -> dict[str, Any]:
    """Returns the input's fields that the caller sent. `when_null` has what a null clears a field to."""
    if input is None:
        return {}
    return {
        name: when_null.get(name) if value is None else translated(value)
        for name, value in vars(input).items()
        if value is not strawberry.UNSET
    }


def translated(value: Any) -> Any:
    """Turns an input value into the domain's form: a list into a tuple, a nested input into its struct."""
    if type(value) is list:
        return tuple(map(translated, value))
    in_the_domain = _IN_THE_DOMAIN.get(type(value))
    return in_the_domain(**given(value)) if in_the_domain else value


def _path_among(arguments: Mapping[str, object], field: tuple[str, ...]) -> list[str] | None:
    if not field:
        return None
    # The names of a watcher's settings are the plugin's own.
    ours = field.index("settings") + 1 if "settings" in field else len(field)
    path = [*map(to_camel_case, field[:ours]), *field[ours:]]
    return ["input", *path] if field[0] not in arguments and "input" in arguments else path
