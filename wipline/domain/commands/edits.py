"""Runs an update so that it keeps what others have changed inside the same objects and lists."""

from collections.abc import Mapping
from typing import Any

import msgspec

from wipline.domain.core.command import UNSET, Command, T
from wipline.domain.core.dry_runs import WrappingCommand
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction

_ORDERED = ("command",)
"""The lists that are one value, since their items mean nothing apart."""
_EMPTY_IS_ALL = ("event_kinds",)


class Edit(WrappingCommand[T], frozen=True):
    """Runs its inner update with only the keys and list items in which that differs from `original`."""

    original: Mapping[str, Any]
    """The values that the caller began from, by field."""

    def run(self, tx: Transaction) -> T:
        row = tx.get(self.inner.about, self.subject()[0])
        changes = {
            field: _edited(field, getattr(row, field), was, wanted)
            for field, wanted in self.inner.given(*self.original).items()
            if isinstance(was := self.original[field], dict | tuple | msgspec.Struct)
            and type(was) is type(wanted)
        }
        answer: T = replace(self.inner, **changes).run(tx)
        return answer


def as_edit(update: Command[T], original: Mapping[str, Any]) -> Command[T]:
    """Returns the update as an edit of the original values, if there are any."""
    return Edit(update, original) if original else update


def _edited(field: str, present: Any, was: Any, wanted: Any) -> Any:
    if isinstance(wanted, dict):
        return _with_keys_edited(present, was, wanted)
    if isinstance(wanted, tuple):
        return _with_items_edited(field, present or (), was, wanted)
    if present is None:
        raise Refusal(Code.STALE, f"Someone has removed the {field} meanwhile. Read it again.", field)
    return replace(present, **_with_keys_edited({}, *map(msgspec.structs.asdict, (was, wanted))))


def _with_keys_edited(present: dict[str, Any], was: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in present.items() if key in wanted or key not in was}
    return kept | {key: value for key, value in wanted.items() if value != was.get(key, UNSET)}


def _with_items_edited(
    field: str, present: tuple[Any, ...], was: tuple[Any, ...], wanted: tuple[Any, ...]
) -> tuple[Any, ...]:
    if present == was or field in _ORDERED:
        return wanted
    removed, known = set(was) - set(wanted), {*was, *present}
    items = (
        *(each for each in present if each not in removed),
        *(each for each in wanted if each not in known),
    )
    return wanted if field in _EMPTY_IS_ALL and not (present and wanted and items) else items
