"""This module holds testimony in columns."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from normfusion.columns import texts
from normfusion.columns.texts import Texts
from normfusion.theory.evidence import CLAIM, Claims, Integers

H = TypeVar("H", bound=Hashable)

NO_TIME = -(2**63)
"""This is the time of an event that gives none, until the caller of `RowBuilder.add` settles it."""

SOURCE = np.dtype([("partition", "<u2"), ("undated", "?"), ("retracted", "?"), ("topic", "<u4")])
"""A source says where an event came from, and whether it gave no time of its own.

`topic` is part of the input topic's id, which tells its offsets from those of an earlier topic with the same name.
It is 0 outside Kafka and in format 1. `retracted` is set only on testimony that a rename is moving, where it stands for
the retraction too, so that the two cannot be parted on the way.
"""


@dataclass(slots=True)
class Rows:
    """Each row is a testimony or a retraction in one frame that it reaches. They are in the order of arrival."""

    frames: list[str]
    """These are frame keys, which `frame` points into."""
    frame: Integers
    id: Texts
    speaker: Texts
    discourse: Texts
    time: Integers
    sequence: Integers
    """This orders the rows that have one time. It is 0 for an event that gave a time and no sequence."""
    claim: Claims
    source: NDArray[np.void]
    offset: Integers
    """This is the event's offset in its source. Outside Kafka, it is the event's place in the input."""

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, which: Integers) -> "Rows":
        """Return these rows, in this order."""
        return Rows(self.frames, *(getattr(self, name).take(which) for name in _COLUMNS))

    def where(self, wanted: NDArray[np.bool_]) -> "Rows":
        """Return the wanted rows, with just their own frames."""
        return self.take(np.flatnonzero(wanted)).compact()

    def compact(self) -> "Rows":
        """Drop the frame keys that no row points to."""
        used = np.zeros(len(self.frames), bool)
        used[self.frame] = True
        if not used.all():
            self.frames, self.frame = self.keys(np.flatnonzero(used)), (np.cumsum(used) - 1)[self.frame]
        return self

    def keys(self, frame: Integers | None = None) -> list[str]:
        """Return the keys of these frames or, by default, of each row's."""
        return list(map(self.frames.__getitem__, (self.frame if frame is None else frame).tolist()))

    def ids(self) -> list[str]:
        return texts.decoded(self.id)

    def speakers(self) -> list[str]:
        return texts.decoded(self.speaker)

    def places(self) -> list[tuple[str, str]]:
        """Return each row's frame key and id."""
        return list(zip(self.keys(), self.ids(), strict=True))

    def settle_times(self, times: Integers | int, sequences: Integers) -> None:
        """Give the rows that lack a time these times, and these sequence numbers unless they have their own."""
        lacking = self.time == NO_TIME
        self.sequence[:] = np.where(lacking & (self.sequence == 0), sequences, self.sequence)
        self.time[:] = np.where(lacking, times, self.time)

    def size(self, key_length: int | None = None) -> int:
        """Return roughly the bytes that the rows take, and that their flips, documents and ledgers grow with."""
        own = texts.size(self.id) + texts.size(self.speaker) + texts.size(self.discourse) + self.claim.nbytes
        return own + len(self) * (key_length or len("".join(self.frames)) // max(1, len(self.frames)))


_COLUMNS = [field.name for field in fields(Rows)[1:]]


class RowBuffer:
    """A buffer joins pieces into one `Rows` that lists each frame key once."""

    def __init__(self) -> None:
        self._pieces: list[Rows] = []
        self._numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self.rows = self.size = 0

    @property
    def frames(self) -> int:
        return len(self._numbers)

    def add(self, piece: Rows) -> None:
        """Add a piece. Its frames are numbered at once, while their keys are still in the processor's cache."""
        numbers = integers(map(self._numbers.__getitem__, piece.frames))
        self._pieces.append(replace(piece, frames=[], frame=numbers[piece.frame]))
        self.rows, self.size = self.rows + len(piece), self.size + piece.size()

    def joined(self) -> Rows:
        return end_to_end(list(self._numbers), self._pieces)


def end_to_end(frames: list[str], pieces: Sequence[Rows]) -> Rows:
    """Join pieces that all point into these frames."""
    if not pieces:
        numbers, nothing = np.zeros(0, np.int64), texts.column([])
        claims, sources = np.zeros(0, CLAIM), np.zeros(0, SOURCE)
        return Rows([], numbers, nothing, nothing, nothing, numbers, numbers, claims, sources, numbers)
    return Rows(frames, *(_joined([getattr(each, name) for each in pieces]) for name in _COLUMNS))


def concatenate(parts: Iterable[Rows]) -> Rows:
    buffer = RowBuffer()
    for part in parts:
        buffer.add(part)
    return buffer.joined()


def _joined(columns: list[NDArray[Any]]) -> NDArray[Any]:
    if columns[0].dtype.names:  # numpy would copy these field by field, which is slow
        return np.concatenate([each.view(f"V{each.itemsize}") for each in columns]).view(columns[0].dtype)
    return np.concatenate(columns)


def distinct(values: Iterable[H]) -> tuple[Integers, list[H]]:
    """Return each value's place in the list of distinct values, and that list."""
    places: defaultdict[H, int] = defaultdict(count().__next__)
    return integers(map(places.__getitem__, values)), list(places)


def integers(values: Iterable[int]) -> Integers:
    return np.fromiter(values, np.int64)


def firsts_of(numbers: Integers) -> Integers:
    """Return where each stretch of equal numbers begins."""
    begins = np.ones(len(numbers), bool)
    begins[1:] = numbers[1:] != numbers[:-1]
    return begins.nonzero()[0]


def stable_order(numbers: Integers, below: int) -> Integers:
    """Return the order that sorts the numbers, which are below a bound. numpy sorts 16-bit ones in linear time."""
    return np.argsort(numbers.astype(np.min_scalar_type(below)), kind="stable")
