"""The fold with its state in dictionaries, where a worker has Redis."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from normfusion.fold import heard
from normfusion.fold.erasure import Erased, Erasing
from normfusion.fold.flips import Flips
from normfusion.fold.latest import VOICE_BYTES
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
        self._heard: dict[bytes, bytes] = {}
        self._voices: defaultdict[bytes, list[bytes]] = defaultdict(list)
        self._erased = Erased()

    def hear(self, rows: Rows) -> tuple[Flips, list[Rejection]]:
        """A rejection's index is its row's offset."""
        flips, rejections = Flips(), []
        for part in rows.around_erasures():
            if (
                run := self._erasure_run(part)
                if part.is_erasure
                else Run(concatenate([part]), self.rules, self._erased)
            ):
                voices = run.sift({key: self._heard[key] for key in self._heard.keys() & heard.as_keys(run.keys)})
                candidates = [each for voice, count in voices.items() for each in self._voices[voice][-count:]]
                if changes := run.fold(list(map(self.states.get, run.rows.frames)), candidates):
                    self._store(changes)
                    flips.extend(changes.flips)
                rejections += [Rejection(int(part.offset[row]), error) for row, error in run.conflicts()]
        return flips, rejections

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
        self._heard.update(zip(heard.as_keys(changes.keys), heard.pack(changes.entries), strict=True))
        self._heard.update(dict.fromkeys(changes.withdrawn, b""))
        for candidate in sorted(changes.candidates_added):
            insort(self._voices[candidate[:VOICE_BYTES]], candidate)
        for candidate in changes.candidates_removed:
            ranked = self._voices[candidate[:VOICE_BYTES]]
            place = bisect_left(ranked, candidate)
            if ranked[place : place + 1] == [candidate]:
                del ranked[place]
