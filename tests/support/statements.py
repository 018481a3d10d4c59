"""Watches the SQL that a server sends for its callers."""

import asyncio
import traceback
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import sqlalchemy as sa

from wipline.runtime.loops import retry_forever

TURNS_TO_COME_TO_REST = 100


class Statement(str):
    parameters = ()


@contextmanager
def statements(client, on_each=lambda sql: None):
    """Yields a list that grows, without what the background reads by itself."""
    seen, watched, database = [], set(), client.installation.database
    read, write, one_at_a_time = database.read, database.write, asyncio.Lock()

    def note(connection, _cursor, sql, parameters, *_):
        if connection in watched:
            seen.append(Statement(sql))
            seen[-1].parameters = parameters
            on_each(sql)

    def watch(work, connection, *args, **kwargs):
        watched.add(connection)
        try:
            return work(connection, *args, **kwargs)
        finally:
            watched.discard(connection)

    async def watched_read(work, *args, **kwargs):
        if _in_the_background():
            return await read(work, *args, **kwargs)
        # Loaders merge what is asked in one turn of the loop, so answers that coincide would vary the count.
        async with one_at_a_time:
            for _ in range(TURNS_TO_COME_TO_REST):
                await asyncio.sleep(0)
            return await read(partial(watch, work), *args, **kwargs)

    def watched_write(work, *args, **kwargs):
        return write(work if _in_the_background() else partial(watch, work), *args, **kwargs)

    sa.event.listen(database.engine, "before_cursor_execute", note)
    try:
        with patch.multiple(database, read=watched_read, write=watched_write):
            yield seen
    finally:
        sa.event.remove(database.engine, "before_cursor_execute", note)


def _in_the_background():
    return any(frame.f_code is retry_forever.__code__ for frame, _ in traceback.walk_stack(None))
