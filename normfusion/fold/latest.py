"""Under the policy `latest`, each speaker counts once in a frame: with their latest testimony that is not retracted.

A *speaker key* is the digest of a frame and a speaker. Each of its testimonies that is not retracted is a *candidate*:
its `sort_keys` and then its claim. The greatest candidate is *current*, and the others are *superseded*. Only a
retraction can bring one of those back, so for k retractions a batch reads the key's k greatest.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Sequence
from itertools import compress, count
from operator import add

import numpy as np

from normfusion.columns.claims import RETRACTION
from normfusion.columns.rows import Rows, integers
from normfusion.fold.dedup import Deduplicated, Digests, Entries, as_keys, may_recur, pack, unpack
from normfusion.theory.evidence import CLAIM, Claims, Integers

SPEAKER_KEY_BYTES = 16
NOTHING = b""
"""This is current for a key that has no candidate."""

_TIME_BYTES, _SEQUENCE_BYTES = 8, 6
_HAS_SEQUENCE = b"\xff"  # it sorts after the first byte of any id
_PLUS_ONE = bytes(range(1, 256)) + b"\1"


class LatestUpdate:
    """This is what the new rows of a batch do to their speaker keys."""

    def __init__(self, rows: Rows, frames: Digests, entries: Entries, found: Deduplicated) -> None:
        about = entries.take(found.fresh)  # for a retraction, the testimony that it withdraws
        about[np.searchsorted(found.fresh, integers(found.withdrawn))] = unpack(list(found.withdrawn.values()))
        self._fresh = len(about)
        self._places = np.flatnonzero(about["claim"]["status"] != RETRACTION)  # one that arrived first does nothing
        about, row = about.take(self._places), found.fresh[self._places]

        self._digests = frames.take(rows.frame[row], axis=0) ^ about["speaker"]
        self._claims = about["claim"]
        self._retracts = rows.claim["status"][row] == RETRACTION
        ordering = sort_keys(about["time"], about["sequence"], rows.id[row].tolist())
        self._candidates = list(map(add, ordering, pack(self._claims)))

        self.speaker_keys = as_keys(self._digests)
        """`decide` must be given the current candidate of each of these."""
        self.depths = Counter(compress(self.speaker_keys, self._retracts.tolist()))
        """By key, this is how many of its greatest superseded candidates `decide` must be given."""
        self.current: dict[bytes, bytes] = {}
        """After `decide`, this has each key's current candidate."""
        self.added: set[bytes] = set()
        self.removed: set[bytes] = set()
        """After `decide`, this and `added` have the changes to the superseded candidates, each after its key."""

    def decide(self, current: Sequence[bytes | None], superseded: list[bytes]) -> tuple[Claims, Claims]:
        """Return, for each row, the claim that begins to count and the one that stops. Zeros stand for none."""
        self._superseded: dict[bytes, list[bytes]] = {key: [] for key in self.depths}
        for each in sorted(superseded):
            self._superseded[each[:SPEAKER_KEY_BYTES]].append(each)
        so_far = dict(compress(zip(self.speaker_keys, current, strict=True), current))

        # A key that is new, and stands just once in the batch, needs no comparing.
        self.current = dict(zip(self.speaker_keys, self._candidates, strict=True))
        recurring = may_recur(self._digests, so_far)
        begun, stopped = [], []
        for row, retracts in zip(recurring.tolist(), self._retracts[recurring].tolist(), strict=True):
            key, step = self.speaker_keys[row], self._withdraw if retracts else self._enter
            before = so_far.get(key) or NOTHING
            so_far[key] = self.current[key] = after = step(key, self._candidates[row], before)
            begun.append(NOTHING if after is before else after)
            stopped.append(NOTHING if after is before else before)

        begins, stops = np.zeros((2, self._fresh), CLAIM)
        begins[self._places] = self._claims
        begins[self._places[recurring]], stops[self._places[recurring]] = _claims(begun), _claims(stopped)
        return begins, stops

    def _enter(self, key: bytes, candidate: bytes, current: bytes) -> bytes:
        """Add a candidate, and return the one that is then current."""
        earlier, current = (current, candidate) if current < candidate else (candidate, current)
        if earlier:
            self.added.add(key + earlier)
            self.removed.discard(key + earlier)
            if key in self._superseded:
                insort(self._superseded[key], key + earlier)
        return current

    def _withdraw(self, key: bytes, candidate: bytes, current: bytes) -> bytes:
        """Remove a candidate, and return the one that is then current."""
        superseded = self._superseded[key]
        if candidate == current:
            if not superseded:
                return NOTHING
            candidate = current = superseded[-1][SPEAKER_KEY_BYTES:]
        discard(superseded, key + candidate)
        self.added.discard(key + candidate)
        self.removed.add(key + candidate)
        return current


def discard(ranked: list[bytes], member: bytes) -> None:
    place = bisect_left(ranked, member)
    if ranked[place : place + 1] == [member]:
        del ranked[place]


def sort_keys(times: Integers, sequences: Integers, ids: list[bytes]) -> list[bytes]:
    """Return bytes for each testimony that sort by its time, then its sequence, then its id. Each ends with a NUL.

    This is the one definition of which testimony is later. The bytes are stored, as the start of each candidate.
    """
    starts = _sortable(times)
    if sequences.any():
        starts = [
            start + _HAS_SEQUENCE + sequence.to_bytes(_SEQUENCE_BYTES) if sequence else start
            for start, sequence in zip(starts, sequences.tolist(), strict=True)
        ]
    return list(map(add, starts, _terminated(ids)))


def _terminated(ids: list[bytes]) -> list[bytes]:
    """Return bytes for each id that sort by its code points, whatever follows them.

    UTF-8 sorts by code point. Adding 1 to each byte frees 0 to end the id. 0xFF, which stands for NUL, becomes 1.
    """
    return [id.translate(_PLUS_ONE) + b"\0" for id in ids]


def in_time_order(rows: Rows) -> Rows:
    """Return the rows from the earliest to the latest. The order of their arrival plays no part."""
    keys = sort_keys(rows.time, rows.sequence, rows.id.tolist())
    return rows.take(integers(sorted(range(len(rows)), key=keys.__getitem__)))


def latest_of_each(rows: Rows) -> Rows:
    """Of rows that are in time order, return each speaker's last in each frame."""
    last = dict(zip(zip(rows.frame.tolist(), rows.speaker.tolist(), strict=True), count()))
    return rows.take(np.sort(integers(last.values())))


def _sortable(numbers: Integers) -> list[bytes]:
    """Return eight bytes for each signed integer that sort as it does: big-endian, with the sign bit turned over."""
    packed: list[bytes] = (numbers.astype(np.uint64) ^ np.uint64(2**63)).astype(">u8").view("V8").tolist()
    return packed


def _claims(candidates: list[bytes]) -> Claims:
    """Return the claim that each candidate ends with, after the NUL that ends its id."""
    after_time = [each[_TIME_BYTES:] for each in candidates]
    from_id = [each[1 + _SEQUENCE_BYTES :] if each[:1] == _HAS_SEQUENCE else each for each in after_time]
    return unpack([each.partition(b"\0")[2] for each in from_id], CLAIM)
