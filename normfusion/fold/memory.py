"""The fold with its state in memory, where a worker has Redis."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from normfusion.fold import heard
from normfusion.fold.erasure import Erased, Erasing
from normfusion.fold.flips import Flips
from normfusion.fold.latest import VOICE_BYTES, discard
from normfusion.fold.rows import Rows, concatenate
from normfusion.fold.run import Changes, Run, public_documents
from normfusion.fold.sums import pack_states, unpack_states
from normfusion.results import Frame, Rejection
from normfusion.theory.rules import Rules

_FRAMES_AT_ONCE = 10_000
_NUMBER = np.uint64(2**32 - 1)


class MemoryFold:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.ledgers: list[Rows] = []
        """Each run's news."""
        self.states: dict[str, bytes] = {}
        self._heard = _Heard()
        self._winners: dict[bytes, bytes] = {}
        self._reserves: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._erased = Erased()

    def hear(self, rows: Rows) -> tuple[Flips, list[Rejection]]:
        """A rejection's index is its row's offset."""
        flips, rejections = Flips(), []
        for part in rows.around_erasures():
            run = self._erasure_run(part) if part.is_erasure else Run(concatenate([part]), self.rules, self._erased)
            if run:
                flips.extend(self._fold(run))
                rejections += [Rejection(int(part.offset[row]), error) for row, error in run.conflicts()]
        return flips, rejections

    def _fold(self, run: Run) -> Flips:
        winners, reserves = [], []
        if contest := run.sift(self._heard.read(run.keys)):
            winners = list(map(self._winners.get, contest.voices))
            reserves = [each for voice, depth in contest.depths.items() for each in self._reserves[voice][-depth:]]
        if changes := run.fold(list(map(self.states.get, run.rows.frames)), winners, reserves):
            self._store(changes)
        return changes.flips if changes else Flips()

    def frames(self, keys: Sequence[str] | None = None) -> Iterator[Frame]:
        """Those of these that are public; by default all, in order of key."""
        keys = sorted(self.states) if keys is None else keys
        for start in range(0, len(keys), _FRAMES_AT_ONCE):
            some = keys[start : start + _FRAMES_AT_ONCE]
            yield from map(
                Frame.from_document, *public_documents(some, unpack_states(list(map(self.states.get, some))))
            )

    def _erasure_run(self, erasure: Rows) -> Run | None:
        erasing = Erasing(erasure)
        if self._erased.covers(erasing):
            return None
        for number, page in enumerate(self.ledgers):
            if (kept := erasing.scan(page)) is not None:
                self.ledgers[number] = page.take(np.flatnonzero(kept))
        self._erased = Erased(self._erased.times | {erasing.digest: erasing.time})
        return Run(found, self.rules, self._erased, erasure) if (found := erasing.retractions()) else None

    def _store(self, changes: Changes) -> None:
        self.ledgers.append(changes.news)
        self.states.update(zip(changes.news.frames, pack_states(changes.states), strict=True))
        self._heard.write(changes)
        if contest := changes.contest:
            self._winners |= contest.winners
            for reserve in sorted(contest.added):
                discard(ranked := self._reserves[reserve[:VOICE_BYTES]], reserve)
                insort(ranked, reserve)
            for reserve in contest.removed:
                discard(self._reserves[reserve[:VOICE_BYTES]], reserve)


class _Heard:
    """Entries in the order heard, and an index of sorted *levels*, each at least twice the size of the next."""

    def __init__(self) -> None:
        self._keys, self._entries = bytearray(), bytearray()
        self._levels: list[NDArray[np.uint64]] = []  # of words: a fingerprint, and below it an entry's number
        self._withdrawn: set[bytes] = set()

    def read(self, keys: heard.Digests) -> dict[bytes, bytes]:
        """The stored entries of these keys, and perhaps of a few others."""
        lowest, words = np.sort(keys[:, 0]) << 32, []
        for level in self._levels:
            firsts = np.searchsorted(level, lowest)
            found = level.take(firsts, mode="clip") ^ lowest <= _NUMBER
            ends = np.searchsorted(level, lowest[found] | _NUMBER, "right")
            for first, end in zip(firsts[found].tolist(), ends.tolist(), strict=True):
                words += level[first:end].tolist()
        numbers = np.array(words, np.uint64) & _NUMBER
        stored = heard.as_keys(np.frombuffer(self._keys, "<u8").reshape(-1, 2)[numbers])
        entries = dict(zip(stored, heard.pack(np.frombuffer(self._entries, heard.ENTRY).take(numbers)), strict=True))
        return entries | dict.fromkeys(self._withdrawn.intersection(stored), b"")

    def write(self, changes: Changes) -> None:
        self._withdrawn.update(changes.withdrawn)
        if count := len(changes.keys):
            first = len(self._entries) // heard.ENTRY.itemsize
            level = np.sort(changes.keys[:, 0] << 32 | np.arange(first, first + count, dtype=np.uint64))
            while self._levels and len(self._levels[-1]) < 2 * len(level):
                level = np.sort(np.concatenate([self._levels.pop(), level]), kind="stable")
            self._levels.append(level)
            self._keys += changes.keys.tobytes()
            self._entries += changes.entries.tobytes()
