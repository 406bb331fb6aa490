"""This module chooses the commands that a partition's owner writes to its own log: expiries and a sweep's steps."""

import time
from bisect import bisect_right

import numpy as np

from normfusion.backends.redis.state import RedisState
from normfusion.events.fields import now_ms
from normfusion.fold.commands import Expire, Sweep
from normfusion.fold.states import CHUNKS, FIRST_CHUNK, unpack_states
from normfusion.theory.evidence import COUNT

_LEAST_MS = 100  # between two expiries
_STEP_ROWS, _ROWS_PER_CHUNK = 40_000, 10
_WAIT_PER_STEP, _MOST_STEPS = 2, 100  # seconds


class Sweeper:
    def __init__(self, state: RedisState) -> None:
        self._state = state
        self._expiry = 0  # the time of our last one
        self._awaited, self._written = 0, 0.0  # the offset after our last commands, and when we wrote them

    def seconds_to_expiry(self) -> float:
        if not (horizon := self._state.rules.horizon_ms) or self._is_waiting():
            return float("inf")
        cutoff = max(self._expiry - horizon, self._state.progress.cutoff)  # the broker's clock may have held it back
        return max(0, max(self._state.rules.next_expiry(cutoff), self._expiry + _LEAST_MS) - now_ms()) / 1000

    async def commands(self) -> list[Expire | Sweep]:
        """Return what to write now. Tell `written` where it went."""
        if self._is_waiting():
            return []
        if self._state.progress.needs_sweep:
            return [*await self._steps()]
        if self.seconds_to_expiry() > 0:
            return []
        self._expiry = now_ms()
        return [Expire(self._state.progress.generation, self._expiry)]

    def written(self, end: int) -> None:
        self._awaited, self._written = end, time.monotonic()

    def _is_waiting(self) -> bool:
        """During a rebuild, the log may hold the commands already."""
        return self._state.at.offset < self._awaited or self._state.at.is_rebuilding

    async def _steps(self) -> list[Sweep]:
        """Return the sweep's next step. Behind a backlog each waits long for its turn, so then it takes several."""
        sweeping, keys = self._state.progress.sweeping, await self._state.frame_keys()
        waited = time.monotonic() - self._written if sweeping and self._written else 0
        steps, after = list[Sweep](), sweeping.after if sweeping else ""
        for _ in range(min(_MOST_STEPS, 1 + int(waited / _WAIT_PER_STEP))):
            first = bisect_right(keys, after)
            states = unpack_states(await self._state.frame_states(keys[first : first + self._state.frames_at_once]))
            rows = np.cumsum(states[COUNT] + _ROWS_PER_CHUNK * (states[CHUNKS] - states[FIRST_CHUNK]))
            end = first + max(1, int(np.searchsorted(rows, _STEP_ROWS)))
            if end >= len(keys):
                return [*steps, Sweep(after, None)]
            steps.append(Sweep(after, after := keys[end - 1]))
        return steps
