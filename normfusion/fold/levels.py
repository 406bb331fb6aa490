"""What was heard, in memory, with no Python object for each testimony.

Entries lie in the order heard. An index finds them: for each, one word with its fingerprint and, below that, its
number. The words are kept in sorted *levels*, each at least twice the size of the next, so there are few to search.
"""

import numpy as np
from numpy.typing import NDArray

from normfusion.fold import heard
from normfusion.theory.evidence import is_testimony

_NUMBER = np.uint64(2**32 - 1)


class HeardInMemory:
    def __init__(self) -> None:
        self._keys, self._entries = bytearray(), bytearray()
        self._levels: list[NDArray[np.uint64]] = []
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

    def blank_keys(self) -> list[bytes]:
        """Return the keys whose testimony was retracted or erased."""
        blank = ~is_testimony(np.frombuffer(self._entries, heard.ENTRY)["claim"])
        return [*heard.as_keys(np.frombuffer(self._keys, "<u8").reshape(-1, 2)[blank]), *self._withdrawn]

    def write(self, seen: heard.NewlySeen) -> None:
        self._withdrawn.update(seen.withdrawn)
        if count := len(seen.keys):
            first = len(self._entries) // heard.ENTRY.itemsize
            level = np.sort(seen.keys[:, 0] << 32 | np.arange(first, first + count, dtype=np.uint64))
            while self._levels and len(self._levels[-1]) < 2 * len(level):
                level = np.sort(np.concatenate([self._levels.pop(), level]), kind="stable")
            self._levels.append(level)
            self._keys += seen.keys.tobytes()
            self._entries += seen.entries.tobytes()
