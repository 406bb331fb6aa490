"""This module answers questions from a state in memory."""

from collections.abc import AsyncIterator, Collection, Sequence

import numpy as np

from normfusion.backends.memory.state import MemoryState
from normfusion.columns.rows import Rows
from normfusion.fold.states import TESTIFIED, unpack_states
from normfusion.fold.tombstones import Tombstones
from normfusion.names.keys import escape, split_key
from normfusion.results import Frame
from normfusion.theory.rules import Rules


class MemorySource:
    def __init__(self, state: MemoryState) -> None:
        self._state = state

    async def rules(self) -> Rules:
        return self._state.rules

    async def populations(self) -> list[str]:
        return sorted({split_key(key)[0] for key in self._public("")})

    async def keys(self, population: str) -> list[str]:
        return self._public(escape(population) + "|")

    async def first_keys(self, population: str, order: str, count: int) -> None:
        """Return None, since memory is quick enough to scan."""

    async def fitting_keys(self, population: str, facts: Collection[str]) -> None:
        """Return None, since memory is quick enough to scan."""

    async def behavior_keys(self, tokens: set[str], facts: Collection[str]) -> list[str]:
        return sorted(self._state.contexts.find(tokens, facts))

    def _public(self, prefix: str) -> list[str]:
        keys = sorted(key for key in self._state.states if key.startswith(prefix))
        testified = unpack_states([self._state.states[key] for key in keys])[TESTIFIED]
        return [key for key, public in zip(keys, testified.tolist(), strict=True) if public]

    async def frame(self, key: str) -> Frame | None:
        return next(self._state.frames([key]), None)

    async def frames(self, keys: Sequence[str]) -> list[Frame]:
        return list(self._state.frames(keys))

    async def ledgers(self, keys: Sequence[str] | None) -> AsyncIterator[Rows]:
        wanted = set(self._state.states if keys is None else keys)
        for page in self._state.ledgers:
            yield page.take(
                np.flatnonzero(np.array([key in wanted for key in page.frames], bool)[page.frame])
            ).compact()

    async def erased_count(self, speaker: bytes) -> int:
        return self._state.erased[speaker]

    async def tombstones(self) -> Tombstones:
        return await self._state.tombstones()

    async def blank_keys(self) -> list[bytes]:
        return self._state.seen_ids.blank_keys()
