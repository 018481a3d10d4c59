"""Provides short forms for declaring GraphQL fields."""

from collections.abc import Callable
from typing import Any

import strawberry


def field(description: str, **options: Any) -> Any:
    """Declares a field that is read from the attribute of the same name."""
    return strawberry.field(description=description, **options)


def resolved(graphql_type: Any, description: str) -> Callable[[Any], Any]:
    """Declares a field whose function takes no `self`, and returns the domain's object for `graphql_type`."""
    return strawberry.field(graphql_type=graphql_type, description=description)  # type: ignore[no-any-return]


def subscription(graphql_type: Any, description: str) -> Callable[[Any], Any]:
    """Declares a subscription whose generator yields lists of the domain's objects for `graphql_type`."""
    return strawberry.subscription(graphql_type=graphql_type, description=description)  # type: ignore[no-any-return]


def optional(description: str) -> Any:
    """Declares an input field that can be left out."""
    return strawberry.field(description=description, default=strawberry.UNSET)


def argument(description: str) -> Any:
    """Describes an argument, inside `Annotated`."""
    return strawberry.argument(description=description)
