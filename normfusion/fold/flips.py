"""This module holds flips in columns: small enough for the outbox, and turned into records only as they go out."""

from collections.abc import Iterator
from itertools import chain
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from normfusion.columns.rows import Rows
from normfusion.fold.documents import rounded
from normfusion.names.keys import split_key
from normfusion.results import Flip
from normfusion.theory.consensus import consensus
from normfusion.theory.evidence import COUNT, Integers
from normfusion.theory.statuses import STATUSES
from normfusion.theory.verdict import fused_mass, intervals

_AT_ONCE = 256
_NUMBERS = np.dtype(
    [("status", "u1"), ("truth", "?")]
    + [(name, "<f8") for name in ("belief", "plausibility", "alpha", "beta")]
    + [(name, "<i8") for name in ("version", "count", "time")]
)


class Flips(msgspec.Struct, array_like=True):
    """This class holds a batch's flips, in the order of publication."""

    frames: list[str] = msgspec.field(default_factory=list)
    causes: list[str] = msgspec.field(default_factory=list)
    numbers: bytes = b""

    @classmethod
    def of(
        cls, causes: Rows, evidence: Integers, status: Integers, truth: NDArray[np.bool_], version: Integers
    ) -> Self:
        numbers = np.empty(len(causes), _NUMBERS)
        numbers["status"], numbers["truth"], numbers["version"] = status, truth, version
        numbers["count"], numbers["time"] = evidence[COUNT], causes.time
        bounds = *intervals(fused_mass(evidence)), *consensus(evidence)
        for name, bound in zip(("belief", "plausibility", "alpha", "beta"), bounds, strict=True):
            numbers[name] = rounded(bound[status, np.arange(len(causes))])
        return cls(causes.keys(), causes.ids(), numbers.tobytes())

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return msgspec.msgpack.decode(packed, type=cls)

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def extend(self, later: "Flips") -> None:
        self.frames += later.frames
        self.causes += later.causes
        self.numbers += later.numbers

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Flip]:
        return chain.from_iterable(self.parts())

    def parts(self, first: int = 0) -> Iterator[list[Flip]]:
        """Yield the flips from this one on, a few at a time, since each spells out its frame's names."""
        for start in range(first, len(self), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            frames, numbers = self.frames[some], np.frombuffer(self.numbers, _NUMBERS)[some]
            names = {frame: split_key(frame) for frame in set(frames)}
            status, truth, belief, plausibility, alpha, beta, version, count, time = (
                numbers[name].tolist() for name in _NUMBERS.fields or ()
            )
            place = zip(*map(names.__getitem__, frames), strict=True)
            norm = map(STATUSES.__getitem__, status), truth, belief, plausibility, zip(alpha, beta, strict=True)
            yield list(map(Flip, frames, *place, *norm, version, count, self.causes[some], time))
