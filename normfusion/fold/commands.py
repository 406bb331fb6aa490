"""Commands are the entries of the log that are not testimony. A partition folds them in the same order."""

from dataclasses import dataclass
from itertools import compress
from typing import Any

import msgspec
import numpy as np

from normfusion.columns.claims import ERASURE, TOMBSTONE
from normfusion.columns.rows import Rows, firsts_of
from normfusion.events import fields
from normfusion.theory.evidence import Integers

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

    def after(self, earlier: "Boundary | None") -> "Boundary":
        """Return the boundary that is past all that either one is past. One from a replaced topic is dropped."""
        if not earlier or earlier.topic != self.topic:
            return self
        partitions = range(max(len(self.ends), len(earlier.ends)))
        return Boundary(self.topic, [max(self.end_of(each), earlier.end_of(each)) for each in partitions])


class Erase(msgspec.Struct, array_like=True):
    """This withdraws what a speaker said, and leaves a tombstone."""

    id: bytes
    speaker: bytes
    time: int
    partition: int
    offset: int
    """With `partition`, this tells where the erasure itself is in the input."""
    boundary: Boundary | None
    """It is None if the event gave its own time."""


class Erasures(msgspec.Struct, tag="erase", array_like=True):
    """A router writes this command."""

    each: list[Erase]
    may_wait: bool = False
    """If so, they wait for a sweep even in a small partition. A router says so when erasures come thick and fast."""


class Restore(msgspec.Struct, tag="restore", array_like=True):
    """This command brings back the tombstones of an export. A router writes it."""

    speakers: list[tuple[bytes, int]]
    """Each has a speaker's digest, and the time up to which they are erased."""
    ids: list[tuple[bytes, int]]
    """Each has a digest under which erased testimony was deduplicated, and the time of its event."""


# A partition's owner writes these, so that the fold never reads a clock, and a replay does the same at the same entry.


class Upgrade(msgspec.Struct, tag="upgrade", array_like=True):
    """This command begins rulings in a partition of format 1. A repeat is ignored."""

    time: int


class Expire(msgspec.Struct, tag="expire", array_like=True):
    """This command expires what is a horizon older than its time. It is ignored in any other generation."""

    generation: int
    time: int


class Sweep(msgspec.Struct, tag="sweep", array_like=True):
    """This command takes what is erased or expired out of some frames. It is ignored unless they are the next."""

    after: str
    last: str | None
    """The frames' keys are above `after` and up to `last`. None stands for all the rest."""


# An operator writes these.


class Purge(msgspec.Struct, tag="purge", array_like=True):
    """This command asks for a checkpoint now, so that the log before it can go."""


class Operation(msgspec.Struct, array_like=True):
    """An operation is written to partition 0, whose owner copies it to the others if it is the first of its generation.

    Any other is ignored. The next is written only when this one is complete in every partition.
    """

    generation: int
    id: str
    time: int


class Configure(Operation, tag="configure"):
    changes: dict[str, Any]


class Drop(Operation, tag="drop"):
    prefix: str
    """The frames whose keys begin with this go: `population|` or `population|behavior|`."""
    boundary: Boundary


class Rename(Operation, tag="rename"):
    old: str
    new: str
    """This and `old` are prefixes of keys: `population|behavior|`."""
    is_merge: bool


# One partition writes these to another, after a rename.


@dataclass(slots=True)
class Forwarded:
    """These rows had an old name, and now have the name that it stood for in this generation."""

    rows: Rows
    generation: int
    is_move: bool
    """If so, they were in a ledger, and a `Moved` follows. Otherwise they have just arrived."""


class Moved(msgspec.Struct, tag="moved", array_like=True):
    """This command says that all of some frames' rows have been forwarded, so that the frames can be judged."""

    generation: int
    time: int
    holding: dict[str, int]
    """By frame, these are the majorities that held under the old name."""


Command = Erasures | Restore | Upgrade | Expire | Sweep | Purge | Configure | Drop | Rename | Moved
Entry = Rows | Forwarded | Command


def split_commands(rows: Rows) -> list[Rows | Erasures | Restore]:
    """Return the rows in order, with their erasures and tombstones turned into commands. No part is empty."""
    status = rows.claim["status"]
    if not (status >= ERASURE).any():
        return [rows] if len(rows) else []
    entries: list[Rows | Erasures | Restore] = []
    for stretch in np.split(np.arange(len(rows)), firsts_of(np.maximum(status, ERASURE - 1).astype(np.int64))[1:]):
        if status[stretch[0]] == ERASURE:
            entries += _erasures(rows, stretch)
        elif status[stretch[0]] == TOMBSTONE:
            parts = np.array_split(stretch, 1 + len(stretch) // _TOMBSTONES_AT_ONCE)
            entries += [_restore(rows.take(part)) for part in parts]
        else:
            entries.append(rows.take(stretch).compact())
    return entries


def _erasures(rows: Rows, stretch: Integers) -> list[Erasures]:
    """Return commands that each name a speaker only once, so that every erasure is a step of its own."""
    commands, speakers = list[Erasures](), set[bytes]()
    for row in stretch.tolist():
        source, speaker = rows.source[row], bytes(rows.speaker[row])
        if not commands or speaker in speakers:
            commands.append(Erasures([]))
            speakers.clear()
        speakers.add(speaker)
        place, boundary = (int(source["partition"]), int(rows.offset[row])), Boundary() if source["undated"] else None
        commands[-1].each.append(Erase(bytes(rows.id[row]), speaker, int(rows.time[row]), *place, boundary))
    return commands


def _restore(rows: Rows) -> Restore:
    pairs, undated = [*zip(map(fields.digest, rows.ids()), rows.time.tolist(), strict=True)], rows.source["undated"]
    return Restore([*compress(pairs, ~undated)], [*compress(pairs, undated)])
