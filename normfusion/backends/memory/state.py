"""This module keeps the fold's state in memory, where a worker has Redis."""

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Coroutine, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from normfusion.analysis.context_index import ContextIndex
from normfusion.backends.memory.sorted_runs import SortedRuns
from normfusion.columns.rows import NO_TIME, Rows, concatenate
from normfusion.errors import Rejection
from normfusion.events.fields import now_ms
from normfusion.fold.batch import FrameChanges, public_documents
from normfusion.fold.commands import split_commands
from normfusion.fold.dedup import Digests
from normfusion.fold.entries import Changes, fold_entry
from normfusion.fold.erasure import LedgerScan
from normfusion.fold.latest import SPEAKER_KEY_BYTES, LatestUpdate, discard
from normfusion.fold.outbox import Outbox
from normfusion.fold.states import pack_states, unpack_states
from normfusion.fold.tombstones import Tombstones
from normfusion.results import Frame
from normfusion.theory.rules import Rules

T = TypeVar("T")

_FRAMES_AT_ONCE = 10_000


class MemoryState:
    """This class is a `State` that folds rows into itself."""

    has_rulings = True

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.ledgers: list[Rows] = []
        """These are each batch's new rows."""
        self.states: dict[str, bytes] = {}
        self.contexts = ContextIndex()
        """This has the keys of the public frames."""
        self.seen_ids = SortedRuns()
        self.erased: Counter[bytes] = Counter()
        self._current: dict[bytes, bytes] = {}
        self._superseded: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._tombstones = Tombstones()
        self._now = self._sequence = 0

    def fold(self, rows: Rows) -> tuple[Outbox, list[Rejection]]:
        """Fold rows, and return what changed and the rejections. A rejection's index is its row's offset."""
        if (rows.time == NO_TIME).any():
            self._now = max(self._now, now_ms())
            rows.settle_times(self._now, self._sequence + 1 + rows.offset)
            self._sequence += 1 + int(rows.offset.max())
        outbox, rejections = Outbox.empty(), []
        for entry in split_commands(rows):
            entry = concatenate([entry]) if isinstance(entry, Rows) else entry
            self._store(changes := _result_of(fold_entry(entry, self.rules, self)))
            outbox.extend(changes.outbox)
            if isinstance(entry, Rows):
                rejections += [Rejection(int(entry.offset[row]), error) for row, error in changes.conflicts]
        return outbox, rejections

    def frames(self, keys: Sequence[str] | None = None) -> Iterator[Frame]:
        """Yield those of these frames that are public. By default it yields all, in order of key."""
        keys = sorted(self.states) if keys is None else keys
        for start in range(0, len(keys), _FRAMES_AT_ONCE):
            some = keys[start : start + _FRAMES_AT_ONCE]
            yield from map(
                Frame.from_document, *public_documents(some, unpack_states(list(map(self.states.get, some))))
            )

    async def tombstones(self) -> Tombstones:
        return self._tombstones

    async def seen(self, keys: Digests) -> dict[bytes, bytes]:
        return self.seen_ids.read(keys)

    async def frame_states(self, frames: list[str]) -> list[bytes | None]:
        return list(map(self.states.get, frames))

    async def candidates(self, latest: LatestUpdate) -> tuple[list[bytes | None], list[bytes]]:
        superseded = [
            each for speaker_key, depth in latest.depths.items() for each in self._superseded[speaker_key][-depth:]
        ]
        return list(map(self._current.get, latest.speaker_keys)), superseded

    async def scan_ledgers(self, scan: LedgerScan) -> None:
        for number, page in enumerate(self.ledgers):
            if (kept := scan.kept(page)) is not None:
                self.ledgers[number] = page.take(np.flatnonzero(kept))

    def _store(self, changes: Changes) -> None:
        self._tombstones.update(changes.tombstones)
        self.erased.update(changes.erased)
        if changes.seen:
            self.seen_ids.write(changes.seen)
        if changes.frames:
            self._store_frames(changes.frames)

    def _store_frames(self, changes: FrameChanges) -> None:
        self.ledgers.append(changes.new_rows)
        self.contexts.add(changes.new_frames)
        self.states.update(zip(changes.new_rows.frames, pack_states(changes.states), strict=True))
        if latest := changes.latest:
            self._current |= latest.current
            for candidate in sorted(latest.added):
                discard(ranked := self._superseded[candidate[:SPEAKER_KEY_BYTES]], candidate)
                insort(ranked, candidate)
            for candidate in latest.removed:
                discard(self._superseded[candidate[:SPEAKER_KEY_BYTES]], candidate)


def _result_of(call: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never waits, and return its result. It needs no event loop."""
    try:
        call.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise RuntimeError("the in-memory fold tried to wait")
