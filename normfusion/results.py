"""What the pipeline gives back: frames, flips, rejections and receipts."""

from typing import Any

import msgspec

from normfusion.frames import split_key
from normfusion.theory.statuses import Status

Interval = tuple[float, float]


class Frame(msgspec.Struct, kw_only=True, gc=False):
    """What a population believes of one behavior in one context: a Redis document, with the frame's names."""

    frame: str = ""
    population: str = ""
    behavior: str = ""
    context: list[str] = msgspec.field(default_factory=list)
    count: int
    """Testimonies counted. 0 means no evidence."""
    version: int
    """The frame's latest flip."""
    believed: list[Status]
    """The statuses whose norms are true."""
    tally: dict[str, int]
    """How many testimonies named each status or `unknown`. Zeros are left out."""
    mass: dict[str, float]
    """Dempster's fusion. Zeros are left out."""
    intervals: dict[Status, Interval]
    """Belief and plausibility: the verdict, which saturates."""
    consensus: dict[Status, Interval]
    """How many agree."""

    @classmethod
    def from_document(cls, key: str, document: bytes) -> "Frame":
        frame = _FRAMES.decode(document)
        frame.frame = key
        frame.population, frame.behavior, frame.context = split_key(key)
        return frame

    def to_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


class Flip(msgspec.Struct, gc=False):
    """One norm became true, or stopped being true."""

    frame: str
    population: str
    behavior: str
    context: list[str]
    status: Status
    truth: bool
    belief: float
    plausibility: float
    consensus: Interval
    version: int
    """Counts the frame's flips from 1. Order by this."""
    count: int
    cause: str
    """The id of the event that caused it."""
    time: int
    """The cause's own time, in epoch milliseconds."""

    def to_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


class Rejection(msgspec.Struct, frozen=True):
    """An event that did not count."""

    index: int
    """Its place among the events given, from 0."""
    error: str
    """The field and the cause."""


class Receipt(msgspec.Struct, frozen=True):
    """Kafka has these events."""

    ids: list[str]
    """Each event's id, in the order given. A retraction needs it."""
    offsets: list[range]
    """Where they are in the client's partition of `testimony`."""


_FRAMES = msgspec.json.Decoder(Frame)
