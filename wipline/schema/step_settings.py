"""Adds a field for each of a step's settings to the GraphQL types that have them."""

from collections.abc import Callable
from typing import Any, Literal, TypeVar

from strawberry import ID

from wipline.domain.model.step_settings import STEP_SETTINGS
from wipline.domain.model.workflows import Actions
from wipline.schema.fields import field, optional

T = TypeVar("T")


def with_step_settings(
    use: Literal["read", "create", "update"], action_type: Any
) -> Callable[[type[T]], type[T]]:
    """Decorates a class, before Strawberry does. To create a step, other steps are given by name."""

    def add_fields(cls: type[T]) -> type[T]:
        for setting in STEP_SETTINGS:
            name, description = setting.field, setting.description
            if use == "create":
                name, description = setting.plan_key, setting.plan_description
            held = (
                ID if name.endswith("_id") else list[action_type] if setting.type == Actions else setting.type
            )
            is_nullable = use == "update" or setting.default is None
            if use == "read":
                declared = field(description)
            elif is_nullable:
                declared = optional(description)
            elif setting.type == Actions:
                declared = field(description, default_factory=list)
            else:
                declared = field(description, default=setting.default)
            cls.__annotations__[name] = held | None if is_nullable else held
            setattr(cls, name, declared)
        return cls

    return add_fields
