"""Commands are the entries of the log that concern every frame of a partition."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from normfusion.columns.claims import ERASURE, TOMBSTONE
from normfusion.columns.rows import Rows, firsts_of, integers
from normfusion.events import fields

_TOMBSTONES_AT_ONCE = 10_000


class Boundary(msgspec.Struct, frozen=True):
    """A boundary is the end offsets that the input topic had when an erasure was sent.

    The default is for input that has no offsets. Then just what was folded came before the erasure.
    """

    topic: int = -1
    ends: list[int] = []
    """There is one for each partition."""

    def end_of(self, partition: int) -> int:
        return self.ends[partition] if partition < len(self.ends) else 0

    def is_past(self, rows: Rows) -> NDArray[np.bool_]:
        """Tell which of the rows came from below these offsets."""
        ends = integers([*self.ends, 0]).take(rows.source["partition"], mode="clip")
        below: NDArray[np.bool_] = (rows.source["topic"] == self.topic) & (rows.offset < ends)
        return below

    def after(self, earlier: "Boundary | None") -> "Boundary":
        """Return the boundary that is past all that either one is past. One from a replaced topic is dropped."""
        if not earlier or earlier.topic != self.topic:
            return self
        partitions = range(max(len(self.ends), len(earlier.ends)))
        return Boundary(self.topic, [max(self.end_of(each), earlier.end_of(each)) for each in partitions])


class Erase(msgspec.Struct, tag="erase", array_like=True):
    """This command withdraws what a speaker said, and leaves a tombstone."""

    id: bytes
    speaker: bytes
    time: int
    partition: int
    offset: int
    """With `partition`, this tells where the erasure itself is in the input."""
    boundary: Boundary | None
    """It is None if the event gave its own time."""


class Restore(msgspec.Struct, tag="restore", array_like=True):
    """This command brings back the tombstones of an export."""

    speakers: list[tuple[bytes, int]]
    """Each has a speaker's digest, and the time up to which they are erased."""
    ids: list[bytes]
    """These are the digests under which erased testimony was deduplicated."""


class Upgrade(msgspec.Struct, tag="upgrade", array_like=True):
    """This command begins rulings in a partition of format 1. Its owner writes it, and any repeat is ignored."""

    time: int


Command = Erase | Restore | Upgrade
Entry = Rows | Command


def split_commands(rows: Rows) -> list[Rows | Erase | Restore]:
    """Return the rows in order, with their erasures and tombstones turned into commands. No part is empty."""
    status = rows.claim["status"]
    if not (status >= ERASURE).any():
        return [rows] if len(rows) else []
    entries: list[Rows | Erase | Restore] = []
    for stretch in np.split(np.arange(len(rows)), firsts_of(np.maximum(status, ERASURE - 1).astype(np.int64))[1:]):
        if status[stretch[0]] == ERASURE:
            entries += [_erase(rows, row) for row in stretch.tolist()]
        elif status[stretch[0]] == TOMBSTONE:
            parts = np.array_split(stretch, 1 + len(stretch) // _TOMBSTONES_AT_ONCE)
            entries += [_restore(rows.take(part)) for part in parts]
        else:
            entries.append(rows.take(stretch).compact())
    return entries


def _erase(rows: Rows, row: int) -> Erase:
    source = rows.source[row]
    place = int(source["partition"]), int(rows.offset[row])
    boundary = Boundary() if source["undated"] else None
    return Erase(bytes(rows.id[row]), bytes(rows.speaker[row]), int(rows.time[row]), *place, boundary)


def _restore(rows: Rows) -> Restore:
    columns = [*zip(map(fields.digest, rows.ids()), rows.time.tolist(), rows.source["undated"].tolist(), strict=True)]
    speakers = [(digest, time) for digest, time, undated in columns if not undated]
    return Restore(speakers, [digest for digest, _, undated in columns if undated])
