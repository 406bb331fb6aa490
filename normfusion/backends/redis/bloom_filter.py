"""A Bloom filter tells which ids are certainly new, so that a batch need not read their buckets of the id index.

The Bloom filter has a bit for each ending of a fingerprint, set once one with that ending has been seen. It vouches
only for the buckets that it has seen whole, so it starts empty and a takeover loads nothing. As it fills, it rules out
fewer ids, and never a wrong one.
"""

import numpy as np
from numpy.typing import NDArray

from normfusion.formats.id_index import bucket_of
from normfusion.theory.evidence import Integers

Fingerprints = NDArray[np.uint32]


class BloomFilter:
    def __init__(self, size: int) -> None:
        """The filter takes at most `size` bytes."""
        self._bits = np.zeros(1 << (size.bit_length() - 1), np.uint8)
        self._whole = np.zeros(1, bool)  # by bucket
        self._commit = ""

    def begin(self, commit: str, buckets: int) -> None:
        """Start a batch. A bucket split off a whole one is whole. After a commit that it did not follow, none is."""
        if commit != self._commit:
            self._commit, self._whole = commit, np.zeros(buckets, bool)
        elif split_off := buckets - len(self._whole):
            parents = bucket_of(np.arange(buckets - split_off, buckets), len(self._whole))
            self._whole = np.append(self._whole, self._whole[parents])

    def follow(self, before: str, after: str) -> None:
        """It has been shown every fingerprint that this commit added."""
        if before == self._commit:
            self._commit = after

    def see(self, fingerprints: Fingerprints) -> None:
        np.bitwise_or.at(self._bits, *self._places(fingerprints))

    def see_buckets(self, numbers: Integers, fingerprints: Fingerprints) -> None:
        """Note all the fingerprints that these buckets hold, which makes them whole."""
        if not self._whole[numbers].all():
            self.see(fingerprints)
            self._whole[numbers] = True

    def may_be_stored(self, fingerprints: Fingerprints, bucket: Integers) -> NDArray[np.bool_]:
        byte, bit = self._places(fingerprints)
        return (self._bits.take(byte) & bit > 0) | ~self._whole.take(bucket)

    def _places(self, fingerprints: Fingerprints) -> tuple[Integers, NDArray[np.uint8]]:
        byte = (fingerprints.astype(np.int64) >> 3) & (len(self._bits) - 1)
        return byte, np.uint8(1) << (fingerprints & 7).astype(np.uint8)
