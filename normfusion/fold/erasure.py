"""An erasure finds a speaker's testimony in the ledgers, takes it out, and retracts it."""

import numpy as np
from numpy.typing import NDArray

from normfusion.columns.claims import ERASURE, RETRACTION
from normfusion.columns.rows import SOURCE, Rows, concatenate, firsts_of, integers
from normfusion.fold.commands import Erase
from normfusion.fold.tombstones import Tombstone
from normfusion.theory.evidence import CLAIM, Integers, is_testimony


class LedgerScan:
    """This class is one erasure on its way through the ledgers."""

    def __init__(self, erase: Erase, tombstone: Tombstone) -> None:
        self._erase, self._tombstone = erase, tombstone
        self._found: list[Rows] = []
        self._ids: set[tuple[str, str]] = set()

    def kept(self, page: Rows) -> NDArray[np.bool_] | None:
        """Tell which rows may stay, or return None if all may. Each ledger must come in its own order."""
        going = (page.speaker == self._erase.speaker) & is_testimony(page.claim)
        if going.any():
            going &= self._tombstone.covers_folded(page)
            self._found.append(found := page.take(np.flatnonzero(going)).compact())
            self._ids.update(found.places())
        retractions = np.flatnonzero(page.claim["status"] == RETRACTION)  # of theirs, they would give away the id
        going[retractions] = [place in self._ids for place in page.take(retractions).places()]
        return ~going if going.any() else None

    def retractions(self) -> Rows:
        """Return one for each testimony found, in an order that does not depend on how the ledgers were read."""
        rows = concatenate(self._found)
        places = rows.places()
        rows = rows.take(integers(sorted(range(len(rows)), key=places.__getitem__)))
        rows.claim, rows.time[:] = np.zeros(len(rows), CLAIM), self._erase.time
        return rows


def as_one_step(erase: Erase, new_rows: Rows, order: Integers, change: Integers) -> tuple[Rows, Integers, Integers]:
    """Merge each frame's retractions into one step, whose cause is the erasure. It is all that the ledger keeps."""
    firsts = firsts_of(new_rows.frame)
    marks = new_rows.take(firsts)
    marks.id, marks.claim["status"] = np.full(len(marks), erase.id, np.object_), ERASURE
    marks.speaker = marks.discourse = np.zeros(len(marks), "S1")
    marks.source, marks.offset, marks.sequence = np.zeros(len(marks), SOURCE), 0 * marks.time, 0 * marks.time
    return marks, order[firsts], np.add.reduceat(change, firsts, axis=1)
