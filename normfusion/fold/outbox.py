"""The outbox holds a batch's flips and changes of ruling in columns. They become records only as they go out."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, ClassVar, Generic, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from normfusion.columns.rows import Rows
from normfusion.fold.documents import rounded
from normfusion.names.keys import split_key
from normfusion.results import Change, Flip, RulingChange
from normfusion.theory import ruling
from normfusion.theory.consensus import consensus
from normfusion.theory.evidence import COUNT, Integers
from normfusion.theory.statuses import RULINGS, STATUSES
from normfusion.theory.verdict import fused_mass, intervals

_AT_ONCE = 256
_COMMON = [(name, "<i8") for name in ("version", "count", "time")]
_RULING_NAMES = [*RULINGS, None]


class ChangeColumns(msgspec.Struct, Generic[Change], array_like=True):
    """These are changes for one changelog, in the order of publication."""

    frames: list[str] = msgspec.field(default_factory=list)
    causes: list[str] = msgspec.field(default_factory=list)
    numbers: bytes = b""

    NUMBERS: ClassVar[np.dtype[np.void]]
    """This is the layout of each change in `numbers`."""

    @classmethod
    def unpack(cls, packed: bytes | None) -> Self:
        return msgspec.msgpack.decode(packed, type=cls) if packed else cls()

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    def extend(self, later: Self) -> None:
        self.frames += later.frames
        self.causes += later.causes
        self.numbers += later.numbers

    def __len__(self) -> int:
        return len(self.frames)

    def __iter__(self) -> Iterator[Change]:
        return chain.from_iterable(self.parts())

    def parts(self, first: int = 0) -> Iterator[list[Change]]:
        """Yield the changes from this one on, a few at a time, since each spells out its frame's names."""
        for start in range(first, len(self), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            numbers = np.frombuffer(self.numbers, self.NUMBERS)[some]
            columns = {name: numbers[name].tolist() for name in self.NUMBERS.names or ()}
            yield self._changes(_names(self.frames[some]), self.causes[some], columns)

    def keys(self, changes: list[Change]) -> list[bytes]:
        """Return the key of each one's record. Compaction keeps the last record of each key."""
        raise NotImplementedError

    def _changes(self, names: list[Any], causes: list[str], columns: dict[str, Any]) -> list[Change]:
        raise NotImplementedError


def _names(frames: list[str]) -> list[Any]:
    """Return four columns: the keys, the populations, the behaviors and the contexts."""
    by_frame = {frame: split_key(frame) for frame in set(frames)}
    return [frames, *zip(*map(by_frame.__getitem__, frames), strict=True)]


class Flips(ChangeColumns[Flip]):
    NUMBERS = np.dtype(
        [
            ("status", "u1"),
            ("truth", "?"),
            *((name, "<f8") for name in ("belief", "plausibility", "alpha", "beta")),
            *_COMMON,
        ]
    )

    @classmethod
    def of(
        cls, causes: Rows, evidence: Integers, status: Integers, truth: NDArray[np.bool_], version: Integers
    ) -> Self:
        numbers = np.empty(len(causes), cls.NUMBERS)
        numbers["status"], numbers["truth"], numbers["version"] = status, truth, version
        numbers["count"], numbers["time"] = evidence[COUNT], causes.time
        bounds = *intervals(fused_mass(evidence)), *consensus(evidence)
        for name, bound in zip(("belief", "plausibility", "alpha", "beta"), bounds, strict=True):
            numbers[name] = rounded(bound[status, np.arange(len(causes))])
        return cls(causes.keys(), causes.ids(), numbers.tobytes())

    def keys(self, changes: list[Flip]) -> list[bytes]:
        return [f"{flip.frame}|{flip.status}".encode() for flip in changes]

    def _changes(self, names: list[Any], causes: list[str], columns: dict[str, Any]) -> list[Flip]:
        status, truth, belief, plausibility, alpha, beta, version, count, time = columns.values()
        norm = map(STATUSES.__getitem__, status), truth, belief, plausibility, zip(alpha, beta, strict=True)
        return list(map(Flip, *names, *norm, version, count, causes, time))


class RulingChanges(ChangeColumns[RulingChange]):
    NUMBERS = np.dtype([("ruling", "u1"), ("previous", "u1"), ("share", "<f8"), *_COMMON])

    @classmethod
    def of(cls, causes: Rows, evidence: Integers, rulings: tuple[Integers, Integers], version: Integers) -> Self:
        """`rulings` has each frame's ruling before the change, and after it."""
        numbers = np.empty(len(causes), cls.NUMBERS)
        numbers["previous"], numbers["ruling"] = rulings
        numbers["version"], numbers["count"], numbers["time"] = version, evidence[COUNT], causes.time
        numbers["share"] = rounded(ruling.share(evidence, rulings[1]))
        return cls(causes.keys(), causes.ids(), numbers.tobytes())

    def keys(self, changes: list[RulingChange]) -> list[bytes]:
        return [change.frame.encode() for change in changes]

    def _changes(self, names: list[Any], causes: list[str], columns: dict[str, Any]) -> list[RulingChange]:
        after, before, share, version, count, time = columns.values()
        rulings = map(_RULING_NAMES.__getitem__, after), map(_RULING_NAMES.__getitem__, before)
        return list(map(RulingChange, *names, *rulings, share, count, version, causes, time))


class Outbox(msgspec.Struct):
    """Wherever something has a part for each changelog, the parts are in this order."""

    flips: Flips
    rulings: RulingChanges

    @classmethod
    def empty(cls) -> Self:
        return cls(Flips(), RulingChanges())

    def __iter__(self) -> Iterator[ChangeColumns[Any]]:
        return iter([self.flips, self.rulings])

    def extend(self, later: Self) -> None:
        self.flips.extend(later.flips)
        self.rulings.extend(later.rulings)
