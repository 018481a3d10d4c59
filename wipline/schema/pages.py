"""Splits a long list into pages, and checks the arguments that ask for one."""

import re
from collections.abc import Callable, Sequence
from typing import Annotated, Generic, TypeVar

import strawberry

from wipline.domain.core import limits
from wipline.domain.core.refusals import invalid
from wipline.schema.fields import argument, field

T = TypeVar("T")

First = Annotated[int, argument(f"How many to return, at most {limits.PAGE}.")]
After = Annotated[str | None, argument("The endCursor of the page before.")]


@strawberry.type(description="Where a page ends.")
class PageInfo:
    has_next_page: bool = field("Whether there is more after this page.")
    end_cursor: str | None = field("Give it as `after` for the next page. Null for an empty page.")


class Page(Generic[T]):
    """One page of a list, and its `page_info`."""

    def __init__(self, found: Sequence[T], first: int, cursor_of: Callable[[T], str]) -> None:
        """Keeps the `first` of `found`, which is longer than that if there is a next page."""
        self.nodes = found[:first]
        end_cursor = cursor_of(self.nodes[-1]) if self.nodes else None
        self.page_info = PageInfo(has_next_page=len(found) > first, end_cursor=end_cursor)


def check_first(first: int) -> int:
    return limits.check_range(first, 0, limits.PAGE, "first")


def check_page(first: int, after: str | None, cursor_pattern: str) -> str:
    """Refuses a page size or a cursor that does not fit, and returns the cursor, or "" for the start."""
    check_first(first)
    if after is not None and not re.fullmatch(cursor_pattern, after):
        raise invalid("That cursor is not from this list. Use the endCursor of its last page.", "after")
    return after or ""
