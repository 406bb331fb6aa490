"""A supervised task is a part of the worker that starts afresh after any error."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from normfusion.errors import Unavailable
from streams.ops.health import Health

_FINISH_SECONDS = 3
_FIRST_PAUSE, _LONGEST_PAUSE, _HALTED_PAUSE = 0.05, 2, 5


class SupervisedTask:
    """This runs `work` again and again. Even a halt is tried again, so that the operator's remedy needs no restart."""

    def __init__(self, name: str, work: Callable[["SupervisedTask"], Awaitable[None]], health: Health) -> None:
        self.name = name
        self.busy = asyncio.Lock()
        """`work` holds this over whatever `stop` should let it finish."""
        self.last_seen = time.monotonic()
        """This is when it last got through a round or failed. Every wait has a deadline, so this keeps moving."""
        self._health, self._pause, self._stopping = health, _FIRST_PAUSE, False
        self._cancelled = False
        self._task = asyncio.create_task(self._run(work), name=name)

    def report_progress(self) -> None:
        self.report(None)

    def report(self, problem: Exception | None) -> None:
        """`work` calls this after each round, with whatever holds it up and needs no fresh start."""
        if self._cancelled:  # the libraries sometimes swallow a cancellation
            raise asyncio.CancelledError
        self.last_seen, self._pause = time.monotonic(), _FIRST_PAUSE
        if problem:
            self._health.report(self.name, problem)
        else:
            self._health.clear(self.name)

    @asynccontextmanager
    async def turn(self, turns: asyncio.Semaphore) -> AsyncIterator[None]:
        """Wait for a turn. That is not being stuck: if a task ahead is, it shows there."""
        self.last_seen = math.inf
        async with turns:
            self.last_seen = time.monotonic()
            yield

    async def stop(self, closing_seconds: float = 1.5) -> None:
        """Let it finish what it is busy with, cancel it, and give it a while to close its connections."""
        self._stopping = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_FINISH_SECONDS), self.busy:
                pass
        self._cancelled = self._task.cancel()
        await asyncio.wait([self._task], timeout=closing_seconds)
        self._health.forget(self.name)

    async def _run(self, work: Callable[["SupervisedTask"], Awaitable[None]]) -> None:
        while not self._stopping:
            try:
                await work(self)
            except Exception as error:
                if self._stopping:
                    return
                self._health.report(self.name, error)
                self._pause = min(2 * self._pause, _LONGEST_PAUSE) if isinstance(error, Unavailable) else _HALTED_PAUSE
            self.last_seen = time.monotonic()
            await asyncio.sleep(self._pause)
