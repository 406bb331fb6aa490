"""Flips in columns: small enough for the outbox, and turned into records only as they go out."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from normfusion.fold.documents import rounded
from normfusion.fold.rows import Rows
from normfusion.frames import split_key
from normfusion.results import Flip
from normfusion.theory.consensus import consensus
from normfusion.theory.evidence import COUNT, Integers
from normfusion.theory.statuses import STATUSES
from normfusion.theory.verdict import fused_mass, intervals

_NUMBERS = np.dtype(
    [("status", "u1"), ("truth", "?")]
    + [(name, "<f8") for name in ("belief", "plausibility", "alpha", "beta")]
    + [(name, "<i8") for name in ("version", "count", "time")]
)


class Flips(msgspec.Struct, array_like=True):
    """A run's flips, in the order of publication."""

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
        names = lru_cache(1024)(split_key)
        numbers = np.frombuffer(self.numbers, _NUMBERS).tolist()
        for frame, cause, each in zip(self.frames, self.causes, numbers, strict=True):
            status, truth, belief, plausibility, alpha, beta, version, count, time = each
            population, behavior, context = names(frame)
            yield Flip(
                frame, population, behavior, context, STATUSES[status], truth,
                belief, plausibility, (alpha, beta), version, count, cause, time,
            )  # fmt: skip
