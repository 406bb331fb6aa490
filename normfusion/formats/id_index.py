"""The id index packs the seen ids so that Redis does little work for each testimony, and keeps little of it.

Entries are appended to *pages*, a batch at a time. An *index* finds them: for each, one word with 32 bits of its key,
the fingerprint, and its address in the pages. Words are kept in *buckets* by fingerprint, and buckets split one by one
as the index grows (linear hashing). A batch reads the buckets of its rows, fetches the few entries whose fingerprints
match, and compares whole keys. So the answer is exact. A `BloomFilter` spares most of those reads.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from normfusion.columns.claims import ERASURE, FREED, RETRACTION
from normfusion.columns.rows import firsts_of, stable_order
from normfusion.fold import dedup
from normfusion.fold.dedup import Digests, Entries
from normfusion.theory.evidence import MASS_FUNCTION, Integers

Words = NDArray[np.void]
WORD = np.dtype([("fingerprint", "<u4"), ("address", "<u4")])

UNIT = 8
"""Addresses count units of this many bytes."""
PAGE = 1 << 21
"""A page of entries is one Redis string of this many units. No batch's entries need more."""
LOG_UNITS = 1 << 32

_BUCKET_WORDS = 400  # on average

# Every entry has the first 24 bytes, with 48 bits of the speaker. `latest` needs 48, and a mass function all.
_STATUS_AT = 16
_LOGGED = np.dtype(
    {
        "names": ["key", "reliability", "status", "stated", "speaker", "sequence", "time", "mass"],
        "formats": ["<u8", "<f8", "u1", "?", ("<u8", 2), ("u1", 6), "<i8", ("<f8", 6)],
        "offsets": [0, 8, _STATUS_AT, 17, 18, 34, 40, 48],
    }
)
LONGEST, KEY_BYTES = _LOGGED.itemsize, 8  # the fingerprint is the rest of the key
_CLAIMED = ("status", "stated", "reliability", "mass")


def bucket_count(entries: int) -> int:
    return 1 + entries // _BUCKET_WORDS


def bucket_of(fingerprints: NDArray[np.uint32] | Integers, buckets: int) -> Integers:
    """Return each fingerprint's bucket: its low bits, less the top one if that bucket has not been split off yet."""
    mask = (1 << buckets.bit_length()) - 1
    bucket = fingerprints.astype(np.int64) & mask
    return np.where(bucket < buckets, bucket, bucket & (mask >> 1))


def by_bucket(words: Words, buckets: int) -> dict[int, bytes]:
    bucket = bucket_of(words["fingerprint"], buckets)
    order = stable_order(bucket, buckets)
    firsts = firsts_of(bucket[order])
    packed, bounds = words.take(order).tobytes(), np.append(firsts, len(words)) * WORD.itemsize
    return dict(zip(bucket[order[firsts]].tolist(), [packed[a:b] for a, b in pairwise(bounds.tolist())], strict=True))


def units(entries: Entries, latest: bool) -> Integers:
    """Return how many units each entry takes."""
    return np.where(entries["claim"]["status"] == MASS_FUNCTION, LONGEST, 48 if latest else 24) // UNIT


def write_entries(keys: Digests, entries: Entries, lengths: Integers) -> bytes:
    logged = np.zeros(len(entries), _LOGGED)
    logged["key"], logged["speaker"], logged["time"] = keys[:, 1], entries["speaker"], entries["time"]
    logged["sequence"] = _six_low_bytes(entries["sequence"].copy())
    for name in _CLAIMED if lengths.max(initial=0) * UNIT == LONGEST else _CLAIMED[:-1]:
        logged[name] = entries["claim"][name]
    table = logged.view("<u8").reshape(-1, LONGEST // UNIT)[:, : lengths.max(initial=0)]
    return (
        table if np.all(lengths == table.shape[1]) else table[np.arange(table.shape[1]) < lengths[:, None]]
    ).tobytes()


def blank(length: int, status: int) -> bytes:
    """Return what overwrites an entry of this many units, after its key, to leave it nothing but this status."""
    return (bytes(_STATUS_AT - KEY_BYTES) + bytes([status])).ljust(length * UNIT - KEY_BYTES, b"\0")


def read_entries(words: Words, stored: list[bytes]) -> tuple[list[bytes], list[bytes], list[int]]:
    """Take the `LONGEST` bytes at each word's address, which may run into the next entry.

    Return the keys, the entries and the addresses of those that are not freed.
    """
    logged = dedup.unpack(stored, _LOGGED)
    words, logged = words[(live := logged["status"] != FREED)], logged[live]
    entries = np.zeros(len(logged), dedup.ENTRY)
    entries["speaker"], entries["time"] = logged["speaker"], logged["time"]
    _six_low_bytes(sequence := np.zeros(len(logged), "<i8"))[:] = logged["sequence"]
    entries["sequence"] = sequence
    for name in _CLAIMED:
        entries["claim"][name] = logged[name]
    entries["claim"]["mass"][logged["status"] != MASS_FUNCTION] = 0
    keys = np.column_stack([words["fingerprint"].astype("<u8"), logged["key"]])
    return dedup.as_keys(keys), dedup.pack(entries), words["address"].tolist()


def blank_keys(words: Words, page: bytes) -> Digests:
    """Return the keys of those of these words whose entries, in this page, hold no claim."""
    table, rows = np.frombuffer(page, np.uint8).reshape(-1, UNIT), words["address"] % PAGE
    is_blank = np.isin(table[rows + _STATUS_AT // UNIT, 0], (RETRACTION, ERASURE))
    return np.column_stack([words["fingerprint"][is_blank].astype("<u8"), table[rows[is_blank]].view("<u8")])


def _six_low_bytes(numbers: Integers) -> NDArray[np.uint8]:
    """Return a view of them, with a row for each number."""
    return numbers.view(np.uint8).reshape(-1, 8)[:, :6]
