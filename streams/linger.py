"""A router that keeps up lingers between its rounds of blocks.

Each round costs every partition a batch, however small. A round that began before the last one's batches were over
would take the processor from them, and every flip would come later.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

_SHORTEST = 0.01  # seconds


class Linger:
    def __init__(self, longest: float = 0.1) -> None:
        """A round lasts at most `longest` seconds."""
        self._longest = longest
        self._batches, self._idle = 0, asyncio.Event()
        self._idle.set()

    @contextmanager
    def batch(self) -> Iterator[None]:
        self._batches += 1
        self._idle.clear()
        try:
            yield
        finally:
            self._batches -= 1
            if not self._batches:
                self._idle.set()

    @asynccontextmanager
    async def round(self) -> AsyncIterator[None]:
        """Make a round last until no batch is in hand, but not so long that one partition holds up others."""
        began = time.monotonic()
        yield
        await asyncio.sleep(began + _SHORTEST - time.monotonic())
        with suppress(TimeoutError):
            async with asyncio.timeout(began + self._longest - time.monotonic()):
                await self._idle.wait()
