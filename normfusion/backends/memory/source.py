"""This module answers questions from a state in memory."""

from collections.abc import AsyncIterator, Collection, Sequence

from normfusion.backends.memory.state import MemoryState
from normfusion.columns.rows import Rows
from normfusion.fold.catalog import Catalog
from normfusion.fold.dedup import as_keys
from normfusion.fold.progress import Progress
from normfusion.fold.tombstones import Tombstones
from normfusion.names.keys import escape, split_key
from normfusion.results import Frame
from normfusion.theory.rules import Rules


class MemorySource:
    def __init__(self, state: MemoryState) -> None:
        self._state = state

    async def rules(self, key: str | None = None) -> Rules:
        return self._state.rules

    async def populations(self) -> list[str]:
        return sorted({split_key(key)[0] for key in self._state.public_keys()})

    async def keys(self, population: str) -> list[str]:
        return self._state.public_keys(escape(population) + "|")

    async def first_keys(self, population: str, order: str, count: int) -> None:
        """Return None, since memory is quick enough to scan."""

    async def fitting_keys(self, population: str, facts: Collection[str]) -> None:
        """Return None, since memory is quick enough to scan."""

    async def behavior_keys(self, tokens: set[str], facts: Collection[str]) -> list[str]:
        return sorted(self._state.contexts.find(tokens, facts))

    async def frame(self, key: str) -> Frame | None:
        return next(self._state.frames([key]), None)

    async def frames(self, keys: Sequence[str]) -> list[Frame]:
        return list(self._state.frames(keys))

    def ledgers(self, keys: Sequence[str] | None) -> AsyncIterator[Rows]:
        return self._state.ledgers([*self._state.states] if keys is None else keys)

    async def states(self, keys: Sequence[str]) -> list[bytes | None]:
        return list(map(self._state.states.get, keys))

    async def has_ledgers(self, prefix: str) -> bool:
        return any(key.startswith(prefix) for key in self._state.states)

    async def catalog(self) -> Catalog:
        return self._state.catalog

    async def progress(self) -> list[Progress]:
        return [self._state.progress]

    async def whole_at(self) -> int:
        return self._state.progress.generation

    async def erased_count(self, speaker: bytes) -> int:
        return self._state.erased[speaker]

    async def tombstones(self) -> Tombstones:
        return self._state.tombstones

    async def unswept(self) -> Tombstones:
        return Tombstones()

    async def spent_keys(self) -> list[bytes]:
        return as_keys((await self._state.spent())["key"])
