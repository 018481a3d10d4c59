"""Long texts, such as descriptions and results. Each is stored once, and rows and events point to it."""

from collections.abc import Collection

import sqlalchemy as sa

from wipline.domain.core import limits
from wipline.domain.core.rows import Row, table_of
from wipline.domain.core.storage.lookups import among
from wipline.domain.core.transaction import Transaction

SHORT = 300


class LongText(Row, frozen=True, kw_only=True):
    is_bulky = True

    workspace_id: str
    task_id: str
    text: str


long_texts = table_of(LongText, "long_texts", "text", sa.Index("long_texts_by_task", "task_id"))


def store(tx: Transaction, task_id: str, text: str) -> str:
    """Stores a text for as long as its task exists, and returns its id."""
    return tx.put(LongText(id=tx.new_id(), workspace_id=tx.workspace_id, task_id=task_id, text=text)).id


def store_if_changed(tx: Transaction, task_id: str, text: str | None, last_id: str | None) -> str | None:
    """Stores a text unless it is None or the same as the last, and returns its id."""
    if text is None or (last_id and text == read(tx, "", last_id)):
        return last_id
    return store(tx, task_id, limits.cut(text, 2 * limits.LONG_TEXT))


def split(tx: Transaction, task_id: str, text: str) -> tuple[str, str | None]:
    """Returns a short text and no id, or stores a long one and returns "" and its id."""
    return (text, None) if len(text) <= SHORT else ("", store(tx, task_id, text))


def openings(connection: sa.Connection, ids: Collection[str]) -> dict[str, str]:
    """Returns the first characters of each of these texts, by id."""
    beginnings = sa.select(long_texts.c.id, sa.func.substr(long_texts.c.text, 1, SHORT))
    return dict(connection.execute(beginnings.where(among(long_texts.c.id, ids))).all())


def read(tx: Transaction, short: str, long_id: str | None) -> str:
    """Returns the whole text of a pair that `split` made."""
    return tx.get(LongText, long_id).text if long_id else short
