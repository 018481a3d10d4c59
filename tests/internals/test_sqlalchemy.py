"""What wipline.internals.sqlalchemy relies on."""

import asyncio
from functools import partial

import asyncpg
import pytest
import sqlalchemy as sa
from sqlalchemy.ext.asyncio import create_async_engine

from wipline.internals.sqlalchemy import greenlet_spawn


async def test_a_synchronous_connection_outlives_its_greenlet_and_does_not_block_the_loop(postgres):
    connect = partial(asyncpg.connect, await postgres.new_database())
    engine, order = create_async_engine("postgresql+asyncpg://", async_creator=connect), []
    connection = await greenlet_spawn(engine.sync_engine.connect)
    try:
        asyncio.get_running_loop().call_soon(order.append, "the loop")
        order.append(await greenlet_spawn(connection.scalar, statement=sa.text("SELECT 'the answer'")))
        assert order == ["the loop", "the answer"]

        with pytest.raises(sa.exc.ProgrammingError):
            await greenlet_spawn(connection.exec_driver_sql, "nonsense")
    finally:
        await greenlet_spawn(connection.close)
        await engine.dispose()
