"""A tombstone is what an erasure leaves of a speaker. It tells which of their testimony is erased, however late."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from normfusion.columns.rows import NO_TIME, Rows, integers
from normfusion.fold import dedup
from normfusion.fold.commands import Boundary, Erase
from normfusion.fold.progress import Cause
from normfusion.theory.evidence import Integers, is_testimony


class Origin(NamedTuple):
    """This says when a row was said, and where its event was in the input."""

    time: int
    undated: bool
    topic: int
    partition: int
    offset: int


def origins(rows: Rows) -> Iterator[Origin]:
    columns = rows.time, rows.source["undated"], rows.source["topic"], rows.source["partition"], rows.offset
    return map(Origin, *(each.tolist() for each in columns))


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
        return cls.before(erase.time, boundary)

    @classmethod
    def before(cls, time: int, boundary: Boundary) -> "Tombstone":
        """Return what covers all so far. Times are often cut to the second, so one in this second may be later."""
        return cls(dated=time // 1000 * 1000 - 1, boundary=boundary)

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

    @property
    def until(self) -> int:
        return max(self.time, self.dated)

    def covers(self, row: Origin) -> bool:
        """Tell whether a row that comes later in the log is erased."""
        return row.time <= self.time or (row.time <= self.dated and not row.undated) or self.is_past(row)

    def is_past(self, row: Origin) -> bool:
        """Tell whether the row came from below the boundary."""
        boundary = self.boundary
        return boundary is not None and row.topic == boundary.topic and row.offset < boundary.end_of(row.partition)

    def covers_folded(self, row: Origin) -> bool:
        """Tell the same of a row in a ledger. One with no offset in this topic came before the erasure."""
        return self.covers(row) or (self.boundary is not None and row.topic != self.boundary.topic)

    def covers_moved(self, row: Origin) -> bool:
        """Tell the same of a row from another partition's ledger, which may have reached it after the erasure."""
        has_offsets = self.boundary is not None and bool(self.boundary.ends)
        is_older = not row.topic or row.time <= self.dated + 1000  # format 1 kept no topic
        return self.covers_folded(row) if has_offsets and is_older else self.covers(row)


_decode = msgspec.json.Decoder(int | Tombstone).decode

Test = Callable[[Tombstone, Origin], bool]


class Unswept(msgspec.Struct, frozen=True, array_like=True):
    """This is an erasure whose testimony is still in the ledgers."""

    tombstone: Tombstone
    cause: Cause
    place: tuple[int, int]
    """These are its command's offset in the log, and its own place in that command."""

    @classmethod
    def unpack(cls, stored: bytes) -> "Unswept":
        return msgspec.msgpack.decode(stored, type=cls)

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)


class Tombstones(dict[bytes, Tombstone]):
    """This class holds the tombstones of one partition, by the digest of the speaker."""

    def __missing__(self, speaker: bytes) -> Tombstone:
        return Tombstone()

    def covered(self, rows: Rows, speakers: dedup.Digests, test: Test) -> tuple[Integers, list[bytes]]:
        """Return the numbers of the erased rows, and the digests of their speakers. `speakers` has each row's."""
        if not self:
            return integers([]), []
        theirs = dedup.among(dedup.fingerprints(speakers), dedup.fingerprints(dedup.as_digests(self)))
        theirs = theirs[is_testimony(rows.claim.take(theirs))]
        tombstones = map(self.__getitem__, dedup.as_keys(speakers[theirs]))
        covered = theirs[np.fromiter(map(test, tombstones, origins(rows.take(theirs))), bool)]
        return covered, dedup.as_keys(speakers[covered])

    def spend(self, keys: dedup.Digests, times: Integers, speakers: list[bytes]) -> dedup.Spent:
        """Return the records of these speakers' erased ids. Each has the erasure's time, or its own if later."""
        return dedup.spent(keys, np.maximum(times, integers(self[each].until for each in speakers)))
