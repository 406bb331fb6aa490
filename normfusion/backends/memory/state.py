"""This module keeps the fold's state in memory, where a worker has Redis. It is a pipeline of one partition."""

import sys
from bisect import insort
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Coroutine, Iterator, Sequence
from itertools import groupby
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from normfusion.analysis.context_index import ContextIndex
from normfusion.backends.memory.sorted_runs import SortedRuns
from normfusion.columns.rows import NO_TIME, Rows, concatenate
from normfusion.errors import Rejection
from normfusion.events.fields import now_ms
from normfusion.fold import dedup
from normfusion.fold.catalog import Catalog
from normfusion.fold.commands import Entry, Expire, Operation, split_commands
from normfusion.fold.entries import fold_entry
from normfusion.fold.frames import FrameChanges, public_documents
from normfusion.fold.latest import SPEAKER_KEY_BYTES, LatestUpdate, discard
from normfusion.fold.outbox import Outbox
from normfusion.fold.progress import Progress
from normfusion.fold.rework import rework
from normfusion.fold.state import Changes, Keep, update
from normfusion.fold.states import LISTED, pack_states, pack_versions, states_from_versions, unpack_states
from normfusion.fold.tombstones import Tombstones, Unswept
from normfusion.results import Frame
from normfusion.theory.rules import Rules

T = TypeVar("T")

Folded = tuple[Outbox, list[Rejection]]
"""This is what changed, and the rejections. A rejection's index is its row's offset."""

_FRAMES_AT_ONCE, _SMALL_PAGE = 10_000, 2000


class MemoryState:
    """This class is a `State` that folds entries into itself."""

    has_rulings = True
    frames_at_once = rows_at_once = sys.maxsize
    retracted_at_once = 200_000

    def __init__(self, rules: Rules) -> None:
        self.rules, self.catalog, self.progress = rules, Catalog(), Progress()
        self.tombstones, self.unswept = Tombstones(), dict[bytes, Unswept]()
        self.states: dict[str, bytes] = {}
        self.erased: Counter[bytes] = Counter()
        self.contexts = ContextIndex()
        """This has the keys of the public frames, and perhaps of some that have gone."""
        self._pages: list[Rows] = []  # of the ledgers: each batch's new rows
        self._versions: dict[bytes, bytes] = {}
        self._spent = bytearray()
        self._clear_index()
        self._now = self._sequence = self._offset = 0

    def _clear_index(self) -> None:
        self._seen_ids, self._current = SortedRuns(), dict[bytes, bytes]()
        self._superseded: defaultdict[bytes, list[bytes]] = defaultdict(list)

    def fold(self, rows: Rows) -> Folded:
        """Expire what is due, and fold these rows."""
        if (rows.time == NO_TIME).any():
            self._now = max(self._now, now_ms())
            rows.settle_times(self._now, self._sequence + 1 + rows.offset)
            self._sequence += 1 + int(rows.offset.max())
        entries = [concatenate([each]) if isinstance(each, Rows) else each for each in split_commands(rows)]
        return self.fold_entries([*self.due_expiry(), *entries])

    def due_expiry(self) -> list[Entry]:
        is_due = self.rules.horizon_ms and now_ms() >= self.rules.next_expiry(self.progress.cutoff)
        return [Expire(self.progress.generation, now_ms())] if is_due else []

    def fold_entries(self, entries: Sequence[Entry]) -> Folded:
        return _result_of(self._fold_entries(deque(entries)))

    async def _fold_entries(self, log: deque[Entry]) -> Folded:
        outbox, rejections = Outbox.empty(), list[Rejection]()
        while log:
            self._offset += 1
            forwarded = list[Entry]()
            async for changes in self._changes(log.popleft()):
                self._store(changes)
                outbox.extend(changes.outbox)
                forwarded += [each for each in changes.forwarded if not isinstance(each, Operation)]
                for rows, errors in changes.rejected:
                    rejections += map(Rejection, rows.offset.tolist(), errors)
            log.extendleft(reversed(forwarded))
        return outbox, rejections

    async def _changes(self, entry: Entry) -> AsyncIterator[Changes]:
        yield await fold_entry(entry, self, self._offset)
        async for changes in rework(self):
            yield changes

    def frames(self, keys: Sequence[str] | None = None) -> Iterator[Frame]:
        """Yield those of these frames that are public. By default it yields all, in order of key."""
        keys = sorted(self.states) if keys is None else keys
        for start in range(0, len(keys), _FRAMES_AT_ONCE):
            some = keys[start : start + _FRAMES_AT_ONCE]
            yield from map(
                Frame.from_document, *public_documents(some, unpack_states(list(map(self.states.get, some))))
            )

    def public_keys(self, prefix: str = "") -> list[str]:
        keys = sorted(key for key in self.states if key.startswith(prefix))
        listed = unpack_states([self.states[key] for key in keys])[LISTED]
        return [key for key, public in zip(keys, listed.tolist(), strict=True) if public]

    async def seen(self, keys: dedup.Digests) -> dict[bytes, bytes]:
        return self._seen_ids.read(keys)

    def index_size(self) -> tuple[int, int]:
        return len(self._seen_ids), self._seen_ids.freed

    async def spent(self) -> dedup.Spent:
        return np.frombuffer(bytes(self._spent), dedup.SPENT)

    async def candidates(self, latest: LatestUpdate) -> tuple[list[bytes | None], list[bytes]]:
        superseded = [each for key, depth in latest.depths.items() for each in self._superseded.get(key, [])[-depth:]]
        return list(map(self._current.get, latest.speaker_keys)), superseded

    async def frame_keys(self) -> list[str]:
        return sorted(self.states)

    async def frame_states(self, frames: list[str]) -> list[bytes | None]:
        stored = list(map(self.states.get, frames))
        if self._versions:
            for place, digest in enumerate(dedup.as_keys(dedup.frame_digests(frames))):
                if not stored[place] and digest in self._versions:
                    (stored[place],) = states_from_versions([self._versions[digest]])
        return stored

    async def ledgers(self, frames: Sequence[str]) -> AsyncIterator[Rows]:
        wanted = set(frames)
        for page in [*self._pages]:
            yield page.where(_in_frames(page, wanted))

    async def prune(self, frames: list[str], keep: Keep) -> None:
        wanted, pages = set(frames), []
        for page in _joined(self._pages):
            kept = ~_in_frames(page, wanted)
            kept[~kept] = keep(page.where(~kept) if kept.any() else page)
            pages.append(page if kept.all() else page.where(kept))
        self._pages = list(filter(None, pages))

    def _store(self, changes: Changes) -> None:
        self.progress = changes.progress
        if changes.catalog:
            self.catalog, self.rules = changes.catalog, self.rules.model_copy(update=changes.catalog.settings)
        update(self.tombstones, changes.tombstones)
        self.erased.update(changes.erased)
        update(self.erased, {speaker: None for speaker, each in changes.tombstones.items() if not each})
        if changes.clears_spent:
            self._spent.clear()
        self._spent += b"".join(map(np.ndarray.tobytes, changes.spent))
        if changes.clears_index:
            self._clear_index()
            self.contexts = ContextIndex()
            self.contexts.add(self.public_keys())
        if changes.seen:
            self._seen_ids.write(changes.seen)
        if changes.latest:
            self._store_candidates(changes.latest)
        if changes.frames:
            self._store_frames(changes.frames)

    def _store_frames(self, changes: FrameChanges) -> None:
        if changes.new_rows:
            self._pages.append(changes.new_rows)
        self.contexts.add(changes.new_frames)
        self.states.update(zip(changes.keys, pack_states(changes.states), strict=True))
        if len(emptied := changes.emptied):
            digests, versions = dedup.as_keys(changes.digests[emptied]), pack_versions(changes.states[:, emptied])
            self._versions.update(zip(digests, versions, strict=True))
            for key in changes.named(emptied):
                del self.states[key]

    def _store_candidates(self, latest: LatestUpdate) -> None:
        self._current |= latest.current
        for candidate in sorted(latest.added):
            discard(ranked := self._superseded[candidate[:SPEAKER_KEY_BYTES]], candidate)
            insort(ranked, candidate)
        for candidate in latest.removed:
            discard(self._superseded[candidate[:SPEAKER_KEY_BYTES]], candidate)


def _joined(pages: list[Rows]) -> Iterator[Rows]:
    """Yield the same rows with small pages joined, since a scan costs as much for a page as for a few hundred rows."""
    for is_small, some in groupby(pages, lambda page: len(page) < _SMALL_PAGE):
        stretch = list(some)
        yield from [concatenate(stretch)] if is_small else stretch


def _in_frames(page: Rows, frames: set[str]) -> NDArray[np.bool_]:
    return np.fromiter(map(frames.__contains__, page.frames), bool)[page.frame]


def _result_of(call: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never waits, and return its result. It needs no event loop."""
    try:
        call.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise RuntimeError("the in-memory fold tried to wait")
