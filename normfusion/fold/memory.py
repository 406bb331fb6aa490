"""The fold with its state in dictionaries, where a worker has Redis."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterator

from normfusion.fold import heard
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
        self._rules = rules
        self._heard: dict[bytes, bytes] = {}
        self._states: dict[str, bytes] = {}
        self._voices: defaultdict[bytes, list[bytes]] = defaultdict(list)

    def hear(self, rows: Rows) -> tuple[Flips, list[Rejection]]:
        """Fold one run. A rejection's index is its row's offset."""
        if not len(rows):
            return Flips(), []
        run = Run(concatenate([rows]), self._rules)
        voices = run.sift({key: self._heard[key] for key in self._heard.keys() & heard.as_keys(run.keys)})
        candidates = [each for voice, count in voices.items() for each in self._voices[voice][-count:]]
        changes = run.fold(list(map(self._states.get, run.rows.frames)), candidates)
        if changes:
            self._store(changes)
        rejections = [Rejection(int(rows.offset[row]), error) for row, error in run.conflicts()]
        return changes.flips if changes else Flips(), rejections

    def frames(self) -> Iterator[Frame]:
        """Every public frame, in order of key."""
        keys = sorted(self._states)
        for start in range(0, len(keys), _FRAMES_AT_ONCE):
            some = keys[start : start + _FRAMES_AT_ONCE]
            written = public_documents(some, unpack_states([self._states[key] for key in some]))
            yield from map(Frame.from_document, written, written.values())

    def _store(self, changes: Changes) -> None:
        self._heard.update(zip(heard.as_keys(changes.keys), heard.pack(changes.entries), strict=True))
        self._states.update(zip(changes.news.frames, pack_states(changes.states), strict=True))
        for candidate in sorted(changes.candidates_added):
            insort(self._voices[candidate[:VOICE_BYTES]], candidate)
        for candidate in changes.candidates_removed:
            ranked = self._voices[candidate[:VOICE_BYTES]]
            place = bisect_left(ranked, candidate)
            if ranked[place : place + 1] == [candidate]:
                del ranked[place]
