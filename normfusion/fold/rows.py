"""Testimony in columns."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, fields
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from normfusion.theory.evidence import CLAIM, ERASURE, Claims, Integers

Strings = NDArray[np.object_]
H = TypeVar("H", bound=Hashable)

NO_TIME = -(2**63)
"""The time of an event that gives none, until the caller of `route` settles it."""


@dataclass(slots=True)
class Rows:
    """One row for each frame that a testimony or a retraction reaches, in the order heard."""

    frames: list[str]
    """Frame keys, which `frame` points into."""
    frame: Integers
    id: Strings
    speaker: Strings
    discourse: Strings
    time: Integers
    claim: Claims
    partition: Integers
    offset: Integers
    """With `partition`, where the event came from. Outside Kafka, its place in the input."""

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, which: Integers) -> "Rows":
        """These rows, in this order."""
        return Rows(self.frames, **{name: getattr(self, name).take(which) for name in COLUMNS})

    def compact(self) -> "Rows":
        """Drop the frame keys that no row points to."""
        used = np.zeros(len(self.frames), bool)
        used[self.frame] = True
        self.frames = [self.frames[each] for each in np.flatnonzero(used).tolist()]
        self.frame = (np.cumsum(used) - 1)[self.frame]
        return self

    def places(self) -> list[tuple[str, str]]:
        """Each row's frame key and id."""
        return list(zip(strings(self.frames)[self.frame].tolist(), self.id.tolist(), strict=True))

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

    def characters(self) -> int:
        """The length of all the rows' text, which their flips, documents and ledgers grow with."""
        texts = self.id.tolist() + self.speaker.tolist() + self.discourse.tolist()
        return int(integers(map(len, self.frames))[self.frame].sum()) + len("".join(texts))


COLUMNS = [field.name for field in fields(Rows)[1:]]


def concatenate(parts: Sequence[Rows]) -> Rows:
    """All the rows, with each frame key listed once."""
    if not parts:
        numbers, texts = np.zeros(0, np.int64), strings([])
        return Rows([], numbers, texts, texts, texts, numbers, np.zeros(0, CLAIM), numbers, numbers)
    renumbered, frames = distinct(key for part in parts for key in part.frames)
    starts = np.cumsum([0, *(len(part.frames) for part in parts)])
    frame = np.concatenate([renumbered[start + part.frame] for start, part in zip(starts, parts, strict=False)])
    others = {name: _joined([getattr(part, name) for part in parts]) for name in COLUMNS[1:]}
    return Rows(frames, frame, **others)


def _joined(columns: list[NDArray[Any]]) -> NDArray[Any]:
    if columns[0].dtype.names:  # numpy would copy these field by field, which is slow
        return np.frombuffer(b"".join([column.data for column in columns]), columns[0].dtype)
    return np.concatenate(columns)


def distinct(values: Iterable[H]) -> tuple[Integers, list[H]]:
    """Each value's place in the list of distinct values, and that list."""
    places: defaultdict[H, int] = defaultdict(count().__next__)
    return integers(map(places.__getitem__, values)), list(places)


def integers(values: Iterable[int]) -> Integers:
    return np.fromiter(values, np.int64)


def strings(values: Sequence[object]) -> Strings:
    return np.fromiter(values, np.object_, len(values))
