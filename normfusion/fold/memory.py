"""The fold with its state in memory, where a worker has Redis."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from normfusion.fold.erasure import Erased, Erasing
from normfusion.fold.flips import Flips
from normfusion.fold.latest import VOICE_BYTES, discard
from normfusion.fold.levels import HeardInMemory
from normfusion.fold.rows import Rows, concatenate
from normfusion.fold.run import Changes, Run, public_documents
from normfusion.fold.sums import pack_states, unpack_states
from normfusion.results import Frame, Rejection
from normfusion.theory.rules import Rules

_FRAMES_AT_ONCE = 10_000


class MemoryFold:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.ledgers: list[Rows] = []
        """Each run's news."""
        self.states: dict[str, bytes] = {}
        self._heard = HeardInMemory()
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
