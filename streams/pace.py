"""How often a router that keeps up sends a round of blocks.

Each round costs every partition a run, however small. A round that began before the last one's runs were over would
take the processor from them, and every flip would come later.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

_SHORTEST, _LONGEST = 0.01, 0.1  # seconds


class Pace:
    def __init__(self) -> None:
        self._runs, self._idle = 0, asyncio.Event()
        self._idle.set()

    @contextmanager
    def run(self) -> Iterator[None]:
        self._runs += 1
        self._idle.clear()
        try:
            yield
        finally:
            self._runs -= 1
            if not self._runs:
                self._idle.set()

    @asynccontextmanager
    async def round(self) -> AsyncIterator[None]:
        """Lasts until this worker has no run in hand, within limits: a slow partition must not hold up the others."""
        began = time.monotonic()
        yield
        await asyncio.sleep(began + _SHORTEST - time.monotonic())
        with suppress(TimeoutError):
            async with asyncio.timeout(began + _LONGEST - time.monotonic()):
                await self._idle.wait()
