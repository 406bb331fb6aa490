"""A tombstone is what an erasure leaves of a speaker. It tells which of their testimony is erased, however late."""

from collections import defaultdict

import msgspec
import numpy as np
from numpy.typing import NDArray

from normfusion.columns.rows import NO_TIME, Rows, integers
from normfusion.fold import dedup
from normfusion.fold.commands import Boundary, Erase
from normfusion.theory.evidence import Integers, is_testimony


class Tombstone(msgspec.Struct, frozen=True, omit_defaults=True):
    time: int = NO_TIME
    """All testimony up to this time is erased."""
    dated: int = NO_TIME
    """So is testimony that itself gives a time up to this one. A record's timestamp may come from a slow clock."""
    boundary: Boundary | None = None
    """So is testimony that Kafka had acknowledged by then, whatever its time."""

    @classmethod
    def of(cls, erase: Erase, earlier: "Tombstone") -> "Tombstone":
        """Return what this erasure covers. One that was routed twice keeps the boundary that it had the first time."""
        if not (boundary := erase.boundary):
            return cls(time=erase.time)
        if (first := earlier.boundary) and first.topic == boundary.topic:
            boundary = first if erase.offset < first.end_of(erase.partition) else boundary
        # Times are often cut to the second, so one in the erasure's own second may be from after it.
        return cls(dated=erase.time // 1000 * 1000 - 1, boundary=boundary)

    @classmethod
    def unpack(cls, stored: bytes) -> "Tombstone":
        """Read a stored tombstone. Format 1 stored just the time."""
        found = _decode(stored)
        return cls(time=found) if isinstance(found, int) else found

    def pack(self) -> bytes:
        return msgspec.json.encode(self)

    def after(self, earlier: "Tombstone") -> "Tombstone":
        """Return the tombstone that covers all that either one covers."""
        boundary = self.boundary.after(earlier.boundary) if self.boundary else earlier.boundary
        return Tombstone(max(self.time, earlier.time), max(self.dated, earlier.dated), boundary)

    def covers(self, rows: Rows) -> NDArray[np.bool_]:
        """Tell which of the speaker's rows are erased, of those that come later in the log."""
        covered: NDArray[np.bool_] = (rows.time <= self.time) | ((rows.time <= self.dated) & ~rows.source["undated"])
        return covered | self.boundary.is_past(rows) if self.boundary else covered

    def covers_folded(self, rows: Rows) -> NDArray[np.bool_]:
        """Tell the same of rows that are in the ledgers. One with no offset in this topic came before the erasure."""
        return self.covers(rows) | (rows.source["topic"] != self.boundary.topic if self.boundary else False)


_decode = msgspec.json.Decoder(int | Tombstone).decode


class Tombstones(dict[bytes, Tombstone]):
    """This class holds the tombstones of one partition, by the digest of the speaker."""

    def __missing__(self, speaker: bytes) -> Tombstone:
        return Tombstone()

    def late_copies(self, rows: Rows, speakers: dedup.Digests) -> Integers:
        """Return the numbers of the rows that were erased before they arrived. `speakers` has each row's digest."""
        if not self:
            return integers([])
        suspects = np.flatnonzero(np.isin(speakers[:, 0], dedup.as_digests(self)[:, 0]) & is_testimony(rows.claim))
        by_speaker = defaultdict(list)
        for row, speaker in zip(suspects.tolist(), dedup.as_keys(speakers[suspects]), strict=True):
            by_speaker[speaker].append(row)
        late: list[int] = []
        for speaker, theirs in by_speaker.items():
            late += integers(theirs)[self[speaker].covers(rows.take(integers(theirs)))].tolist()
        return integers(late)
