"""An erasure retracts all that a speaker said up to its time, and takes it out of the ledgers."""

import numpy as np
from numpy.typing import NDArray

from normfusion.fold import heard
from normfusion.fold.rows import Rows, concatenate, firsts_of, integers
from normfusion.theory.evidence import CLAIM, ERASURE, RETRACTION, Integers, is_testimony


class Erasing:
    """One erasure on its way through the ledgers."""

    def __init__(self, erasure: Rows) -> None:
        self._speaker, self.time = erasure.speaker.tolist()[0], int(erasure.time[0])
        (self.digest,) = heard.as_keys(heard.digests([self._speaker]))
        self._found: list[Rows] = []
        self._ids: set[tuple[str, str]] = set()

    def scan(self, page: Rows) -> NDArray[np.bool_] | None:
        """Which rows may stay, or None for all. Each ledger must come in its own order."""
        going = (page.speaker == self._speaker) & (page.time <= self.time) & is_testimony(page.claim)
        if going.any():
            self._found.append(found := page.take(np.flatnonzero(going)).compact())
            self._ids.update(found.places())
        retractions = np.flatnonzero(page.claim["status"] == RETRACTION)  # of theirs, they would give away the id
        going[retractions] = [place in self._ids for place in page.take(retractions).places()]
        return ~going if going.any() else None

    def retractions(self) -> Rows | None:
        """One for each testimony found, in an order that does not depend on how the ledgers were read."""
        if not self._found:
            return None
        rows = concatenate(self._found)
        places = rows.places()
        rows = rows.take(integers(sorted(range(len(rows)), key=places.__getitem__)))
        rows.claim, rows.time[:] = np.zeros(len(rows), CLAIM), self.time
        return rows


class Erased:
    """The speakers who have been erased, by digest, and up to when."""

    def __init__(self, times: dict[bytes, int] | None = None) -> None:
        self.times = times or {}
        self._prefixes = heard.as_digests(self.times)[:, 0]

    def covers(self, erasing: Erasing) -> bool:
        return erasing.digest in self.times and erasing.time <= self.times[erasing.digest]

    def silence(self, entries: heard.Entries) -> None:
        """Blank the entries of testimony that was erased before it arrived."""
        if self.times:
            suspects = np.flatnonzero(
                np.isin(entries["speaker"][:, 0], self._prefixes) & is_testimony(entries["claim"])
            )
            speakers, times = heard.as_keys(entries["speaker"][suspects]), entries["time"][suspects].tolist()
            late = [time <= self.times.get(each, time - 1) for each, time in zip(speakers, times, strict=True)]
            blank = np.zeros(1, heard.ENTRY)
            blank["claim"]["status"] = ERASURE
            entries[suspects[np.array(late, bool)]] = blank


def as_one_step(erasure: Rows, news: Rows, order: Integers, change: Integers) -> tuple[Rows, Integers, Integers]:
    """Merge each frame's retractions into one step, whose cause is the erasure. It is all that the ledger keeps."""
    firsts = firsts_of(news.frame)
    marks = news.take(firsts)
    marks.id, marks.claim["status"] = erasure.id.repeat(len(marks)), ERASURE
    marks.speaker = marks.discourse = np.zeros(len(marks), "S1")
    return marks, order[firsts], np.add.reduceat(change, firsts, axis=1)
