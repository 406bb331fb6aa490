"""The policy `latest`: each speaker counts once in a frame, with their greatest (time, sequence, id) not retracted.

A speaker in a frame is a *voice*. Each of its unretracted testimonies is a *candidate*: bytes that sort in that order,
and end with the claim. The greatest is the voice's *winner*. The rest are *reserves*, stored with the voice before
them, and only a retraction can bring one back: with k retractions, a run reads a voice's k greatest.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from normfusion.fold.heard import Digests, Entries, News, as_keys, may_recur, pack, unpack
from normfusion.fold.rows import Rows, integers
from normfusion.theory.evidence import CLAIM, RETRACTION, Claims, Integers

VOICE_BYTES = 16
NOBODY = b""
"""The winner of a voice that has no candidate."""

_TIME_BYTES, _SEQUENCE_BYTES = 8, 6
_HAS_SEQUENCE = b"\xff"  # it sorts after the first byte of any id
# UTF-8 sorts by code point. Moving each byte up by one frees 0 to end an id; 0xFF stands for NUL.
_SHIFT = bytes(range(1, 256)) + b"\1"


class Contest:
    """What the fresh rows of a run do to their voices."""

    def __init__(self, rows: Rows, frames: Digests, entries: Entries, news: News) -> None:
        about = entries.take(news.fresh)  # for a retraction, the testimony that it withdraws
        about[np.searchsorted(news.fresh, integers(news.withdrawn))] = unpack(list(news.withdrawn.values()))
        self._fresh = len(about)
        self._places = np.flatnonzero(about["claim"]["status"] != RETRACTION)  # one that arrived first does nothing
        about, row = about.take(self._places), news.fresh[self._places]

        self._digests = frames.take(rows.frame[row], axis=0) ^ about["speaker"]
        self._claims = about["claim"]
        self._retracts = rows.claim["status"][row] == RETRACTION
        self._candidates = _candidates(about, rows.id[row].tolist())

        self.voices = as_keys(self._digests)
        """Those whose winners `decide` must be given."""
        self.depths = Counter(compress(self.voices, self._retracts.tolist()))
        """By voice, how many of its greatest reserves `decide` must be given."""
        self.winners: dict[bytes, bytes] = {}
        self.added: set[bytes] = set()
        self.removed: set[bytes] = set()
        """With `winners` and `added`, what `decide` has changed: winners by voice, and reserves."""

    def decide(self, winners: Sequence[bytes | None], reserves: list[bytes]) -> tuple[Claims, Claims]:
        """For each row, the claim that begins to count and the one that stops; all zeros where there is none."""
        self._reserves: dict[bytes, list[bytes]] = {voice: [] for voice in self.depths}
        for each in sorted(reserves):
            self._reserves[each[:VOICE_BYTES]].append(each)
        stored = dict(compress(zip(self.voices, winners, strict=True), winners))

        # A voice that is heard for the first time, and just once, has no rival.
        self.winners = dict(zip(self.voices, self._candidates, strict=True))
        rivals = may_recur(self._digests, stored)
        current, begun, stopped = dict(stored), [], []
        for row, retracts in zip(rivals.tolist(), self._retracts[rivals].tolist(), strict=True):
            voice, candidate = self.voices[row], self._candidates[row]
            before = current.get(voice) or NOBODY
            current[voice] = self.winners[voice] = after = (self._withdraw if retracts else self._enter)(
                voice, candidate, before
            )
            begun.append(NOBODY if after is before else after)
            stopped.append(NOBODY if after is before else before)

        begins, stops = np.zeros((2, self._fresh), CLAIM)
        begins[self._places] = self._claims
        begins[self._places[rivals]], stops[self._places[rivals]] = _claims(begun), _claims(stopped)
        return begins, stops

    def _enter(self, voice: bytes, candidate: bytes, winner: bytes) -> bytes:
        """Return the new winner."""
        loser, winner = (winner, candidate) if winner < candidate else (candidate, winner)
        if loser:
            self.added.add(voice + loser)
            self.removed.discard(voice + loser)
            if voice in self._reserves:
                insort(self._reserves[voice], voice + loser)
        return winner

    def _withdraw(self, voice: bytes, candidate: bytes, winner: bytes) -> bytes:
        """Return the new winner."""
        reserves = self._reserves[voice]
        if candidate == winner:
            if not reserves:
                return NOBODY
            candidate = winner = reserves[-1][VOICE_BYTES:]
        discard(reserves, voice + candidate)
        self.added.discard(voice + candidate)
        self.removed.add(voice + candidate)
        return winner


def discard(ranked: list[bytes], member: bytes) -> None:
    place = bisect_left(ranked, member)
    if ranked[place : place + 1] == [member]:
        del ranked[place]


def _candidates(entries: Entries, ids: list[bytes]) -> list[bytes]:
    """Return bytes for each testimony that sort by its time, its sequence and its id, and that end with its claim."""
    ranks = _sortable(entries["time"])
    if entries["sequence"].any():
        ranks = [
            rank + _HAS_SEQUENCE + sequence.to_bytes(_SEQUENCE_BYTES) if sequence else rank
            for rank, sequence in zip(ranks, entries["sequence"].tolist(), strict=True)
        ]
    parts = zip(ranks, ids, pack(entries["claim"]), strict=True)
    return [b"".join((rank, id.translate(_SHIFT), b"\0", claim)) for rank, id, claim in parts]


def _sortable(numbers: Integers) -> list[bytes]:
    """Return eight bytes for each signed integer that sort as it does: big-endian, with the sign bit turned over."""
    packed: list[bytes] = (numbers.astype(np.uint64) ^ np.uint64(2**63)).astype(">u8").view("V8").tolist()
    return packed


def _claims(candidates: list[bytes]) -> Claims:
    """Return the claim that each candidate ends with, after the NUL that ends its id."""
    after_time = [each[_TIME_BYTES:] for each in candidates]
    from_id = [each[1 + _SEQUENCE_BYTES :] if each[:1] == _HAS_SEQUENCE else each for each in after_time]
    return unpack([each.partition(b"\0")[2] for each in from_id], CLAIM)
