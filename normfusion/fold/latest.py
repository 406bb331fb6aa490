"""The policy `latest`: each speaker counts once in a frame, with the greatest (time, id) that is not retracted.

A speaker in a frame is a *voice*. Each of its unretracted testimonies is stored as a *candidate*: bytes that sort by
voice, time and id, and end with the claim. With k retractions in a run, only the voice's k + 1 greatest candidates
can come to count, so a run never reads more than those.
"""

from bisect import bisect_left, insort
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from normfusion.fold.heard import Digests, Entries, News, pack, unpack
from normfusion.fold.rows import Rows, integers
from normfusion.theory.evidence import CLAIM, RETRACTION, Claims

VOICE_BYTES = 16
_RANK = np.dtype([("voice", "<u8", 2), ("time", ">u8")])
_ID_AT = _RANK.itemsize
# UTF-8 sorts by code point. Moving each byte up by one frees 0 to end an id; 0xFF stands for NUL.
_SHIFT = bytes(range(1, 256)) + b"\1"


@dataclass(slots=True)
class Candidates:
    """What each fresh row of a run does to its voice."""

    candidates: list[bytes | None]
    """The one that it adds or retracts. None for a retraction that arrived first."""
    retracts: list[bool]
    added: set[bytes] = field(default_factory=set)
    removed: set[bytes] = field(default_factory=set)

    @classmethod
    def of(cls, rows: Rows, frames: Digests, entries: Entries, news: News) -> "Candidates":
        retracts = rows.claim["status"][news.fresh] == RETRACTION
        about = entries.take(news.fresh)
        about[np.searchsorted(news.fresh, integers(news.withdrawn))] = unpack(list(news.withdrawn.values()))
        ranks = np.empty(len(about), _RANK)
        ranks["voice"] = frames[rows.frame[news.fresh]] ^ about["speaker"]
        ranks["time"] = about["time"].astype(np.uint64) ^ np.uint64(2**63)
        claims = np.where(about["claim"]["status"] == RETRACTION, np.zeros(1, CLAIM), about["claim"])
        parts = zip(ranks.view(f"V{_ID_AT}").tolist(), rows.id[news.fresh].tolist(), pack(claims), strict=True)
        candidates = [rank + id.translate(_SHIFT) + b"\0" + claim if claim else None for rank, id, claim in parts]
        return cls(candidates, retracts.tolist())

    def needed(self) -> dict[bytes, int]:
        """For each voice, how many of its greatest stored candidates `replace` must be given."""
        voices = [each and each[:VOICE_BYTES] for each in self.candidates]
        retractions = Counter(voice for voice, retracts in zip(voices, self.retracts, strict=True) if retracts)
        return {voice: 1 + retractions.get(voice, 0) for voice in voices if voice}

    def replace(self, stored: list[bytes]) -> tuple[Claims, Claims]:
        """For each row, the claim that begins to count and the one that stops; all zeros where there is none."""
        by_voice: dict[bytes, list[bytes]] = {}
        for each in sorted(stored):
            by_voice.setdefault(each[:VOICE_BYTES], []).append(each)
        begins, stops = [b""] * len(self.candidates), [b""] * len(self.candidates)
        for row, candidate in enumerate(self.candidates):
            if candidate is None:
                continue
            ranked = by_voice.setdefault(candidate[:VOICE_BYTES], [])
            before = ranked[-1] if ranked else b""
            if self.retracts[row]:
                self.removed.add(candidate)
                place = bisect_left(ranked, candidate)
                if ranked[place : place + 1] == [candidate]:
                    del ranked[place]
            else:
                self.added.add(candidate)
                insort(ranked, candidate)
            after = ranked[-1] if ranked else b""
            if after is not before:
                begins[row], stops[row] = _claim(after), _claim(before)
        self.added -= self.removed
        return unpack(begins, CLAIM), unpack(stops, CLAIM)


def _claim(candidate: bytes) -> bytes:
    return candidate[_ID_AT:].partition(b"\0")[2]
