"""An engine for PostgreSQL that gives up on a server that has stopped answering.

A paused server's kernel still acknowledges every packet, and the server enforces its own timeouts, so neither ends the
wait. A plain deadline would also end long imports and waits for a lock. So when a statement has been silent for a
while, we ask whether the server still answers a new connection.
"""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.errors import ConnectionTimeout
from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.exc import DisconnectionError

_SILENCE_SECONDS = 2
_REST_SECONDS = 1  # between attempts to reach a stalled server, in which whoever waited for a connection is refused


class _Server:
    """While it is stalled, one thread at a time tries it and the others are refused at once."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self.stalled = False
        self._arguments = arguments
        self._tried_at = 0.0
        self._trying = threading.Lock()

    def connect(self) -> "_Connection":
        if not self.stalled:
            return self._connect()
        if time.monotonic() - self._tried_at < _REST_SECONDS or not self._trying.acquire(blocking=False):
            raise ConnectionTimeout("the server is not answering")
        try:
            return self._connect()
        finally:
            self._trying.release()

    def answers(self) -> bool:
        """A refusal, such as for too many connections, is an answer."""
        if self.stalled or time.monotonic() - self._tried_at > _SILENCE_SECONDS:
            with suppress(psycopg.OperationalError):
                self.connect().close()
        return not self.stalled

    def _connect(self) -> "_Connection":
        stalled = False
        try:
            connection = _Connection.connect(**self._arguments)
        except ConnectionTimeout:
            stalled = True
            raise
        finally:
            self.stalled, self._tried_at = stalled, time.monotonic()
        connection.worth_waiting = self.answers
        return connection


class _Connection(psycopg.Connection[Any]):
    worth_waiting: Callable[[], bool]

    def wait(self, gen: Any, *more: Any, **options: Any) -> Any:
        return super().wait(self._watched(gen), *more, **options)

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes an exchange several times a second, saying what the socket is ready for, if anything."""
        heard_at = time.monotonic()
        try:
            wanted = next(exchange)
            while True:
                if ready := (yield wanted):
                    heard_at = time.monotonic()
                elif time.monotonic() - heard_at > _SILENCE_SECONDS:
                    if not self.worth_waiting():
                        self.pgconn.finish()
                        raise psycopg.OperationalError("the server is not answering")
                    heard_at = time.monotonic()
                wanted = exchange.send(ready)
        except StopIteration as end:
            return end.value

    def run_briefly(self, statement: str) -> None:
        """For a statement that never waits, so that silence alone shows the connection to be lost."""
        patient, self.worth_waiting = self.worth_waiting, lambda: False
        was, self.autocommit = self.autocommit, True
        self.execute(statement.encode(), prepare=False)
        self.worth_waiting, self.autocommit = patient, was


def engine(url: URL, pool_timeout: float) -> Engine:
    made = create_engine(url, pool_size=8, max_overflow=8, pool_timeout=pool_timeout)
    servers: list[_Server] = []

    @event.listens_for(made, "do_connect")
    def connect(_dialect: object, _record: object, _: object, arguments: dict[str, Any]) -> _Connection:
        if not servers:
            servers.append(_Server(arguments))
        connection = servers[0].connect()
        # A machine that vanishes in mid-transaction must not keep its locks on a graph or a job.
        connection.execute("SET idle_in_transaction_session_timeout = '30s'")
        connection.commit()
        return connection

    @event.listens_for(made, "checkout")
    def ping(connection: _Connection, *_: object) -> None:
        if servers[0].stalled:
            raise DisconnectionError("the server was not answering")
        try:
            connection.run_briefly(";")
        except psycopg.Error as error:
            raise DisconnectionError(str(error)) from error  # the pool then connects again

    return made
