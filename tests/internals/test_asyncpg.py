"""What wipline.internals.asyncpg relies on."""

import socket

import asyncpg

from wipline.internals.asyncpg import socket_of


async def test_the_socket_is_the_one_that_the_database_sees_and_takes_options(postgres):
    connection = await asyncpg.connect(await postgres.new_database())
    try:
        link = socket_of(connection)
        assert link.getsockname()[1] == await connection.fetchval("SELECT inet_client_port()")
        assert not link.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE), "asyncpg now sets it itself"

        link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)

        assert socket_of(connection).getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
    finally:
        await connection.close()
