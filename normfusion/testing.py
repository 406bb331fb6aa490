"""A whole pipeline in memory, with the client's interface: for your own tests, and for files.

    async with MemoryClient() as client:
        await client.send(event)
        assert (await client.get("flarps", "wearing shoes")).believed == ["omissible"]

It runs the same validation, fold and questions as the real one. Settings come only from what it is given.
"""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from normfusion.client.base import BaseClient
from normfusion.client.blocking import BlockingClient
from normfusion.client.encoding import Checked
from normfusion.client.subscription import Places, Subscriptions
from normfusion.fold.memory import MemoryFold
from normfusion.fold.rows import Rows
from normfusion.fold.sums import TESTIFIED, unpack_states
from normfusion.fold.tombstones import Tombstones
from normfusion.frames import escape, split_key
from normfusion.results import Flip, Frame, Receipt, Rejection
from normfusion.settings import Settings
from normfusion.theory.rules import Rules


class MemoryClient(BaseClient):
    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        super().__init__(settings or Settings(), **overrides)
        self.fold = MemoryFold(self.settings.rules)
        self._log = _Log()
        self._sent = 0
        self._conflicts: dict[int, str] = {}

    async def source(self) -> "_MemorySource":
        return _MemorySource(self.fold)

    def after_fork(self) -> "MemoryClient":
        self._log.grown, self._subscriptions = asyncio.Event(), Subscriptions()
        return self

    async def _send(self, events: Checked) -> Receipt:
        first = self._sent
        for start, _, admitted in events.pieces:
            flips, conflicts = self.fold.hear(admitted.rows)
            self._log.flips += flips
            self._conflicts |= {first + start + each.index: each.error for each in reversed(conflicts)}
        self._sent += len(events.ids)
        self._log.grown.set()
        return Receipt(events.ids, [range(first, self._sent)])

    async def _wait(self, receipt: Receipt) -> list[Rejection]:
        sent = [offset for some in receipt.offsets for offset in some]
        return [Rejection(index, self._conflicts[at]) for index, at in enumerate(sent) if at in self._conflicts]

    def _feed(self, from_beginning: bool, group: str | None) -> "_MemoryFeed":
        return _MemoryFeed(self._log, from_beginning, group)


class BlockingMemoryClient(BlockingClient):
    """`MemoryClient`, for code that is not async."""

    wraps = MemoryClient
    client: MemoryClient


class _MemorySource:
    def __init__(self, fold: MemoryFold) -> None:
        self._fold = fold

    async def rules(self) -> Rules:
        return self._fold.rules

    async def populations(self) -> list[str]:
        return sorted({split_key(key)[0] for key in self._public("")})

    async def keys(self, population: str) -> list[str]:
        return self._public(escape(population) + "|")

    async def first_keys(self, population: str, order: str, count: int) -> None:
        """Memory is quick enough to scan."""

    async def fitting_keys(self, population: str, facts: Collection[str]) -> None:
        """Likewise."""

    def _public(self, prefix: str) -> list[str]:
        keys = sorted(key for key in self._fold.states if key.startswith(prefix))
        testified = unpack_states([self._fold.states[key] for key in keys])[TESTIFIED]
        return [key for key, public in zip(keys, testified.tolist(), strict=True) if public]

    async def frame(self, key: str) -> Frame | None:
        return next(self._fold.frames([key]), None)

    async def frames(self, keys: Sequence[str]) -> list[Frame]:
        return list(self._fold.frames(keys))

    async def ledgers(self, keys: Sequence[str] | None) -> AsyncIterator[Rows]:
        wanted = set(self._fold.states if keys is None else keys)
        for page in self._fold.ledgers:
            yield page.take(
                np.flatnonzero(np.array([key in wanted for key in page.frames], bool)[page.frame])
            ).compact()

    async def erased_count(self, speaker: bytes) -> int:
        return self._fold.erased[speaker]

    async def tombstones(self) -> Tombstones:
        return await self._fold.tombstones()

    async def blank_keys(self) -> list[bytes]:
        return self._fold.seen_ids.blank_keys()


class _Log:
    def __init__(self) -> None:
        self.flips: list[Flip] = []
        self.groups: dict[str, int] = {}
        self.grown = asyncio.Event()


class _MemoryFeed:
    def __init__(self, log: _Log, from_beginning: bool, group: str | None) -> None:
        self._log, self._from_beginning, self._group = log, from_beginning, group
        self._at = 0

    async def open(self, starts: Places | None) -> Places:
        default = 0 if self._from_beginning else len(self._log.flips)
        self._at = starts[0] if starts else self._log.groups.get(self._group or "", default)
        return {0: self._at}

    async def read(self, seconds: float) -> list[tuple[int, int, Flip]]:
        if self._at >= len(self._log.flips):
            self._log.grown.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._log.grown.wait(), seconds)
        start, self._at = self._at, len(self._log.flips)
        return [(0, offset, flip) for offset, flip in enumerate(self._log.flips[start:], start)]

    async def commit(self, done: Places) -> None:
        if self._group:
            self._log.groups[self._group] = done[0]

    async def close(self) -> None:
        """There is no connection."""
