"""This module holds the seen ids in memory, with no Python object for each.

Entries lie in the order in which they were seen. An index finds them by fingerprint. It is kept in sorted runs, as in a
log-structured merge tree: each run is at least twice the size of the next, so there are few to search.
"""

import numpy as np
from numpy.typing import NDArray

from normfusion.columns.claims import FREED, RETRACTION
from normfusion.columns.rows import integers
from normfusion.fold import dedup
from normfusion.theory.evidence import Integers

Words = NDArray[np.uint64]
"""A word of the index has a fingerprint in its high half, and the number of an entry in its low half."""

_LOW_HALF = np.uint64(2**32 - 1)


class SortedRuns:
    def __init__(self) -> None:
        self._keys, self._entries = bytearray(), bytearray()
        self._runs: list[Words] = []
        self.freed = 0

    def __len__(self) -> int:
        return len(self._entries) // dedup.ENTRY.itemsize

    def read(self, keys: dedup.Digests) -> dict[bytes, bytes]:
        """Return the stored entries of these keys, and perhaps of a few others."""
        numbers = self._numbers(keys)
        return dict(
            zip(dedup.as_keys(self._all_keys()[numbers]), dedup.pack(self._all_entries().take(numbers)), strict=True)
        )

    def write(self, seen: dedup.NewlySeen) -> None:
        if count := len(seen.keys):
            self._add_run(np.sort(_words(seen.keys[:, 0], np.arange(len(self), len(self) + count, dtype=np.uint64))))
            self._keys += seen.keys.tobytes()
            self._entries += seen.entries.tobytes()
        if statuses := dict.fromkeys(seen.withdrawn, RETRACTION) | seen.statuses:
            numbers = self._numbers(dedup.as_digests(statuses))
            number_of = dict(zip(dedup.as_keys(self._all_keys()[numbers]), numbers.tolist(), strict=True))
            blank = dedup.erased_entries(len(statuses))
            blank["claim"]["status"] = list(statuses.values())
            self._all_entries()[integers(map(number_of.__getitem__, statuses))] = blank
            self.freed += list(statuses.values()).count(FREED)

    def _numbers(self, keys: dedup.Digests) -> Integers:
        """Return the numbers of the entries that have these keys' fingerprints, and are not freed."""
        wanted = np.sort(keys[:, 0])
        numbers = integers(number for run in self._runs for number in _entry_numbers(run, wanted))
        live: Integers = numbers[self._all_entries()["claim"]["status"][numbers] != FREED]
        return live

    def _all_entries(self) -> dedup.Entries:
        return np.frombuffer(self._entries, dedup.ENTRY)

    def _add_run(self, run: Words) -> None:
        """Merge a sorted run with those that are less than twice its size, and keep the result as the last run."""
        while self._runs and len(self._runs[-1]) < 2 * len(run):
            run = np.sort(np.concatenate([self._runs.pop(), run]), kind="stable")
        self._runs.append(run)

    def _all_keys(self) -> dedup.Digests:
        return np.frombuffer(self._keys, "<u8").reshape(-1, 2)


def _words(fingerprints: NDArray[np.uint64], numbers: NDArray[np.uint64] | np.uint64) -> Words:
    return fingerprints << np.uint64(32) | numbers


def _entry_numbers(run: Words, fingerprints: NDArray[np.uint64]) -> list[int]:
    """Return the numbers of the entries in a sorted run that have one of these fingerprints."""
    firsts = np.searchsorted(run, _words(fingerprints, np.uint64(0)))
    found = run.take(firsts, mode="clip") >> 32 == fingerprints
    ends = np.searchsorted(run, _words(fingerprints[found], _LOW_HALF), "right")
    spans = zip(firsts[found].tolist(), ends.tolist(), strict=True)
    return [number for first, end in spans for number in (run[first:end] & _LOW_HALF).tolist()]
