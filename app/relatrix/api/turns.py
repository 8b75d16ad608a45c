"""Writers queue here, on the event loop, where waiting holds no thread and no connection.

Otherwise writers stuck behind one long import would use up both, and stall every read.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

_FOR_ONE_GRAPH = 3
_IN_ALL = 10  # fewer than the pool's connections, and far fewer than the threads


class WriteTurns:
    def __init__(self) -> None:
        self._overall = asyncio.Semaphore(_IN_ALL)
        self._by_graph: WeakValueDictionary[str | None, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def turn(self, graph: str | None) -> AsyncIterator[None]:
        own = self._by_graph.setdefault(graph, asyncio.Semaphore(_FOR_ONE_GRAPH))
        async with own, self._overall:
            yield
