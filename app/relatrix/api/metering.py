"""Giving a reading request its ``Work``, and telling that when the client hangs up."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.types import Receive

from relatrix.engine import work
from relatrix.services.context import Service
from relatrix.settings import MEGABYTE

READERS = 128  # each holds a thread, if only to wait for its turn; more wait on the event loop
_MOST_COMPUTING = 8


class Meter:
    def __init__(self, service: Service) -> None:
        self._settings = service.settings
        self._turns = work.Turns(min(max(2, os.cpu_count() or 0), _MOST_COMPUTING), service.stopping)
        self._readers = asyncio.Semaphore(READERS)

    @asynccontextmanager
    async def metered(self, receive: Receive) -> AsyncIterator[None]:
        """The request's body must have been read."""
        own = work.Work(self._turns, self._settings.max_work_seconds, self._settings.max_reply_mb * MEGABYTE)
        watcher, token = asyncio.create_task(_watch(receive, own)), work.current.set(own)
        try:
            async with self._readers:
                own.require_wanted()
                yield
        finally:
            own.abandoned = True  # if this task was cancelled, its thread is still running
            watcher.cancel()
            work.current.reset(token)
            self._turns.leave(own)


async def _watch(receive: Receive, own: work.Work) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    own.abandoned = True
