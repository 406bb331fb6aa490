"""This module tells new rows from repeats. Within a frame an id counts once, and a retraction is final.

What is kept of an id is an *entry*. Its key is a 96-bit digest of the frame and the id.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_digest

from normfusion.columns.claims import ERASURE, RETRACTION
from normfusion.columns.rows import Rows, integers
from normfusion.theory.evidence import CLAIM, Integers

Digests = NDArray[np.uint64]
"""Digests have two columns, so that one row is 128 bits."""
Entries = NDArray[np.void]

ENTRY = np.dtype([("speaker", "<u8", 2), ("time", "<i8"), ("sequence", "<i8"), ("claim", CLAIM)])
_STATUS_AT = ENTRY.itemsize - CLAIM.itemsize
_WHOLE_CLAIM = f"V{CLAIM.itemsize}"  # numpy copies a claim far quicker as bytes than field by field

Spent = NDArray[np.void]
"""Spent ids are those of erased testimony. Each has its key, and a time by which it expires."""
SPENT = np.dtype([("key", "<u8", 2), ("time", "<i8")])

_SPEAKER_BITS = np.uint64(2**48 - 1)  # as many as the id index is sure to keep
_FRAME_SEED = 1  # so that swapping a frame key with an id gives another digest


def digests(texts: Iterable[bytes]) -> Digests:
    return as_digests(map(xxh3_128_digest, texts))


def speaker_digest(speaker: bytes) -> bytes:
    return xxh3_128_digest(speaker)


def frame_digests(frames: Iterable[str]) -> Digests:
    return as_digests([xxh3_128_digest(key.encode(), _FRAME_SEED) for key in frames])


def keys_of(rows: Rows, frames: Digests) -> Digests:
    """Return each row's key, whose first column is its 32-bit fingerprint. `frames` are the frames' digests."""
    keys = digests(rows.id.tolist()) ^ frames.take(rows.frame, axis=0)
    keys[:, 0] >>= 32
    return keys


def own_keys(rows: Rows) -> list[bytes]:
    """Return each row's key as bytes."""
    return as_keys(keys_of(rows, frame_digests(rows.frames)))


def as_digests(packed: Iterable[bytes]) -> Digests:
    return np.fromiter(packed, "S16").view("<u8").reshape(-1, 2)


def as_keys(digests: Digests) -> list[bytes]:
    keys: list[bytes] = np.ascontiguousarray(digests).view("V16").ravel().tolist()
    return keys


def pack(entries: Entries) -> list[bytes]:
    """Return each entry's bytes, less the zeros at the end: only a mass function pays for its masses."""
    packed: list[bytes] = entries.view(f"S{entries.itemsize}").tolist()
    return packed


def unpack(packed: Sequence[bytes], dtype: np.dtype[np.void] = ENTRY) -> Entries:
    return np.array(packed, f"S{dtype.itemsize}").view(dtype)


def entries_of(rows: Rows) -> Entries:
    entries = np.empty(len(rows), ENTRY)
    entries["speaker"] = digests(rows.speaker.tolist())
    entries["time"], entries["sequence"] = rows.time, rows.sequence
    entries["claim"].view(_WHOLE_CLAIM)[:] = rows.claim.view(_WHOLE_CLAIM)
    return entries


def erased_entries(count: int) -> Entries:
    """Return entries that keep an id from ever counting, and say nothing else."""
    entries = np.zeros(count, ENTRY)
    entries["claim"]["status"] = ERASURE
    return entries


def spent(keys: Digests, times: Integers | int) -> Spent:
    records = np.empty(len(keys), SPENT)
    records["key"], records["time"] = keys, times
    return records


def erased_keys(stored: dict[bytes, bytes]) -> set[bytes]:
    return {key for key, entry in stored.items() if _status(entry) == ERASURE}


@dataclass(slots=True)
class NewlySeen:
    keys: Digests
    entries: Entries
    """This is what was first seen under each of `keys`, which are new."""
    withdrawn: dict[bytes, bytes]
    """By key, these are the entries that have since been retracted."""
    statuses: dict[bytes, int] = field(default_factory=dict)
    """By key, these are the statuses of stored entries that have been erased or freed. They must have been read."""


@dataclass(slots=True)
class Deduplicated:
    fresh: Integers
    """These are the rows that tell something new: a first testimony under its id, or a first retraction."""
    withdrawn: dict[int, bytes]
    """For each retraction of a testimony that counted, this has that testimony's entry, by row."""
    conflicts: Integers
    """These are the rows that reuse an id for another claim."""


def deduplicate(keys: Digests, entries: Entries, seen: dict[bytes, bytes]) -> Deduplicated:
    """Sort rows into new ones, repeats and conflicts. `seen` has the stored entry of each key that has one."""
    fresh = np.ones(len(keys), bool)
    withdrawn, repeats = {}, {}
    seen = dict(seen)
    rows = may_recur(keys, seen)
    for row, key, entry in zip(rows.tolist(), as_keys(keys[rows]), pack(entries.take(rows)), strict=True):
        first = seen.get(key)
        if first is None:
            seen[key] = entry
        elif _status(first) in (RETRACTION, ERASURE) or _status(entry) == ERASURE:
            fresh[row] = False
        elif _status(entry) == RETRACTION:
            seen[key], withdrawn[row] = entry, first
        else:
            fresh[row], repeats[row] = False, first
    repeated = integers(repeats)
    conflicts = repeated[_differ(entries.take(repeated), unpack(list(repeats.values())))]
    return Deduplicated(np.flatnonzero(fresh), withdrawn, conflicts)


def may_recur(keys: Digests, stored: Iterable[bytes]) -> Integers:
    """Return every row whose key is stored or stands twice in the batch, and by chance a few more.

    The rest are plainly new.
    """
    ours = fingerprints(keys)
    ranked = np.sort(np.concatenate([ours, fingerprints(as_digests(stored))]))
    return among(ours, ranked[1:][ranked[1:] == ranked[:-1]])


def fingerprints(keys: Digests) -> NDArray[np.uint32]:
    return keys[:, 0].astype(np.uint32)


def among(values: NDArray[np.uint32], wanted: NDArray[np.uint32]) -> Integers:
    """Return the places of the fingerprints that are wanted.

    A table of their top bits rules out most of them quickly.
    """
    shift = 32 - min(22, 5 + len(wanted).bit_length())
    table = np.zeros(1 << (32 - shift), bool)
    table[wanted >> shift] = True
    places = np.flatnonzero(table.take(values >> shift))
    ranked, maybe = np.sort(wanted), values[places]
    return places[ranked.take(np.searchsorted(ranked, maybe), mode="clip") == maybe] if len(places) else places


def _differ(ours: Entries, theirs: Entries) -> NDArray[np.bool_]:
    """Tell which repeats, which are ours, make another claim. A reliability is compared only if they state one."""
    a, b = ours["claim"], theirs["claim"]
    differ: NDArray[np.bool_] = (
        ((ours["speaker"][:, 0] ^ theirs["speaker"][:, 0]) & _SPEAKER_BITS > 0)
        | (a["status"] != b["status"])
        | (a["mass"] != b["mass"]).any(axis=1)
        | (a["stated"] & (a["reliability"] != b["reliability"]))
    )
    return differ


def _status(entry: bytes) -> int:
    return entry[_STATUS_AT] if len(entry) > _STATUS_AT else 0
