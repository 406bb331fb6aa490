"""The policy `latest`: each speaker counts once in a frame, with the greatest (time, id) that is not retracted.

A speaker in a frame is a *voice*. Each of its unretracted testimonies is a *candidate*: bytes that sort by time and id,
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
from normfusion.theory.evidence import CLAIM, RETRACTION, Claims

VOICE_BYTES = 16
NOBODY = b""
"""The winner of a voice that has no candidate."""

_TIME_BYTES = 8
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
        times = (about["time"].astype(np.uint64) ^ np.uint64(2**63)).astype(">u8").view(f"V{_TIME_BYTES}")
        parts = zip(times.tolist(), rows.id[row].tolist(), pack(self._claims), strict=True)
        self._candidates = [b"".join((time, id.translate(_SHIFT), b"\0", claim)) for time, id, claim in parts]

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


def _claims(candidates: list[bytes]) -> Claims:
    return unpack([each[_TIME_BYTES:].partition(b"\0")[2] for each in candidates], CLAIM)
