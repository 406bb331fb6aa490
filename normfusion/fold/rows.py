"""Testimony in columns."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import chain, count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from normfusion.fold import texts
from normfusion.fold.texts import Texts
from normfusion.theory.evidence import CLAIM, ERASURE, Claims, Integers

H = TypeVar("H", bound=Hashable)

NO_TIME = -(2**63)
"""The time of an event that gives none, until the caller of `route` settles it."""


@dataclass(slots=True)
class Rows:
    """One row for each frame that a testimony or a retraction reaches, in the order heard."""

    frames: list[str]
    """Frame keys, which `frame` points into."""
    frame: Integers
    id: Texts
    speaker: Texts
    discourse: Texts
    time: Integers
    claim: Claims
    partition: Integers
    offset: Integers
    """With `partition`, where the event came from. Outside Kafka, its place in the input."""

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, which: Integers) -> "Rows":
        """These rows, in this order."""
        return Rows(self.frames, *(getattr(self, name).take(which) for name in _COLUMNS))

    def compact(self) -> "Rows":
        """Drop the frame keys that no row points to."""
        used = np.zeros(len(self.frames), bool)
        used[self.frame] = True
        if not used.all():
            self.frames, self.frame = self.keys(np.flatnonzero(used)), (np.cumsum(used) - 1)[self.frame]
        return self

    def keys(self, frame: Integers | None = None) -> list[str]:
        """Those of these frames; by default, each row's."""
        return list(map(self.frames.__getitem__, (self.frame if frame is None else frame).tolist()))

    def ids(self) -> list[str]:
        return texts.decoded(self.id)

    def speakers(self) -> list[str]:
        return texts.decoded(self.speaker)

    def places(self) -> list[tuple[str, str]]:
        """Each row's frame key and id."""
        return list(zip(self.keys(), self.ids(), strict=True))

    @property
    def is_erasure(self) -> bool:
        return bool(self.claim["status"][0] == ERASURE)

    def around_erasures(self) -> list["Rows"]:
        """These rows in order, with each erasure apart, since it concerns every frame. No part is empty."""
        erasures = np.flatnonzero(self.claim["status"] == ERASURE)
        if not len(erasures):
            return [self] if len(self) else []
        parts = np.split(np.arange(len(self)), np.union1d(erasures, erasures + 1))
        return [self.take(part).compact() for part in parts if len(part)]

    def size(self) -> int:
        """Roughly the bytes that the rows take, and that their flips, documents and ledgers grow with."""
        own = texts.size(self.id) + texts.size(self.speaker) + texts.size(self.discourse) + self.claim.nbytes
        return own + len(self) * len("".join(self.frames)) // max(1, len(self.frames))


_COLUMNS = [field.name for field in fields(Rows)[1:]]


def concatenate(parts: Sequence[Rows]) -> Rows:
    """All the rows, with each frame key listed once."""
    if not parts:
        numbers, nothing = np.zeros(0, np.int64), texts.column([])
        return Rows([], numbers, nothing, nothing, nothing, numbers, np.zeros(0, CLAIM), numbers, numbers)
    renumbered, frames = distinct(chain.from_iterable(part.frames for part in parts))
    starts = np.cumsum([0, *(len(part.frames) for part in parts)])
    frame = np.concatenate([renumbered[start + part.frame] for start, part in zip(starts, parts, strict=False)])
    return Rows(frames, frame, *(_joined([getattr(part, name) for part in parts]) for name in _COLUMNS[1:]))


def _joined(columns: list[NDArray[Any]]) -> NDArray[Any]:
    if columns[0].dtype.names:  # numpy would copy these field by field, which is slow
        return np.concatenate([each.view(f"V{each.itemsize}") for each in columns]).view(columns[0].dtype)
    return np.concatenate(columns)


class Gathering:
    """Joins small pieces into rows of about one size."""

    def __init__(self, size: int) -> None:
        self._size, self._total = size, 0
        self._parts: list[Rows] = []

    def add(self, piece: Rows) -> Rows | None:
        self._parts.append(piece)
        self._total += piece.size()
        return self.flush() if self._total >= self._size else None

    def flush(self) -> Rows:
        parts, self._parts, self._total = self._parts, [], 0
        return concatenate(parts)


def distinct(values: Iterable[H]) -> tuple[Integers, list[H]]:
    """Each value's place in the list of distinct values, and that list."""
    places: defaultdict[H, int] = defaultdict(count().__next__)
    return integers(map(places.__getitem__, values)), list(places)


def integers(values: Iterable[int]) -> Integers:
    return np.fromiter(values, np.int64)


def stable_order(numbers: Integers, below: int) -> Integers:
    """numpy sorts 16-bit integers in linear time."""
    return np.argsort(numbers.astype(np.min_scalar_type(below)), kind="stable")
