"""Reading one row from PostgreSQL on the event loop, for the look-up that every request makes.

A hop to a thread, the pool's ping and SQLAlchemy together cost several times what a small graph's answer does. So these
reads have one connection of their own, and requests that wait for the same row share one read of it.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

import psycopg

Values = tuple[Any, ...]
_Read = tuple[str, tuple[tuple[str, object], ...]]  # a statement, and its parameters

_PATIENCE_SECONDS = 1  # after this, the caller turns to the pool, which can tell a slow server from a stalled one


class SharedReads:
    """For one event loop. ``arguments`` are psycopg's, for connecting."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._arguments = {**arguments, "autocommit": True}
        self._connection: psycopg.AsyncConnection[Values] | None = None
        self._in_use = asyncio.Lock()
        self._unsent: dict[_Read, asyncio.Task[list[Values] | None]] = {}

    async def fetch(self, statement: str, parameters: Mapping[str, object]) -> list[Values] | None:
        """The rows, as they were at some moment after this call. None if the server did not give them promptly."""
        read = statement, tuple(parameters.items())
        if read not in self._unsent:
            self._unsent[read] = asyncio.create_task(self._send_in_turn(read))
        return await asyncio.shield(self._unsent[read])  # one request's end must not cancel the others' read

    async def _send_in_turn(self, read: _Read) -> list[Values] | None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + _PATIENCE_SECONDS
        async with self._in_use:
            del self._unsent[read]  # a later request may know of a write that this read will miss
            if loop.time() >= deadline:
                return None
            sending = asyncio.create_task(self._send(read))
            await asyncio.wait([sending], timeout=deadline - loop.time())
            if sending.done():
                return sending.result()
            sending.cancel()  # it ends by itself, once psycopg has given up on the server
            return None

    async def _send(self, read: _Read) -> list[Values] | None:
        """The connection is kept for the next read only if this one went well."""
        statement, parameters = read
        connection = self._connection
        self._connection = None
        try:
            connection = connection or await psycopg.AsyncConnection.connect(**self._arguments)
            cursor = await connection.execute(statement.encode(), dict(parameters))
            rows = await cursor.fetchall()
            self._connection = connection
            return rows
        except psycopg.Error:
            return None
        finally:
            if connection is not None and connection is not self._connection:
                await connection.close()
