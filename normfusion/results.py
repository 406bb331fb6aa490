"""This module holds what the pipeline gives back: frames, flips, rejections and receipts."""

from typing import Any, Literal

import msgspec

from normfusion.errors import InvalidQuestion
from normfusion.names.keys import split_key
from normfusion.theory.statuses import Status

Interval = tuple[float, float]


class Frame(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """A frame says what a population believes of one behavior in one context. It is a Redis document with its names."""

    frame: str = ""
    population: str = ""
    behavior: str = ""
    context: list[str] = msgspec.field(default_factory=lambda: [])  # noqa: PIE807 - so that an empty one is written
    count: int
    """This many testimonies count. 0 means no evidence."""
    version: int
    """This is the version of the frame's latest flip."""
    believed: list[Status]
    """These are the statuses whose norms are true."""
    tally: dict[str, int]
    """This counts the testimonies that named each status or `unknown`. Zeros are left out."""
    mass: dict[str, float]
    """This is Dempster's fusion. Zeros are left out."""
    intervals: dict[Status, Interval]
    """These are belief and plausibility: the verdict, which saturates."""
    consensus: dict[Status, Interval]
    """These intervals show how many agree."""

    missing: list[str] | None = None
    """For a set of speakers, these are the ones who have no testimony here."""
    enough_evidence: bool | None = None
    """This is set only under `require_all`. If it is false, nothing is believed."""
    bindings: dict[str, str] | None = None
    conflicts: list[str] | None = None
    """In a situation, these are the other applicable frames that hold a contrary norm on this behavior."""
    error: str | None = None
    """In a situation, this says why the frame is listed just once, with variables that have no values."""
    disagreement: float | None = None
    uncertainty: float | None = None
    standing: Literal["settled", "contested", "unknown"] | None = None
    """This, `disagreement` and `uncertainty` are set only in a ranking."""

    @classmethod
    def from_document(cls, key: str, document: bytes) -> "Frame":
        frame = _FRAMES.decode(document)
        frame.frame = key
        frame.population, frame.behavior, frame.context = split_key(key)
        return frame

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in msgspec.structs.asdict(self).items() if value is not None}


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
    """This counts the frame's flips from 1. Order by it."""
    count: int
    cause: str
    """This is the id of the event that caused it."""
    time: int
    """This is the cause's own time, in epoch milliseconds."""

    def to_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


class Receipt(msgspec.Struct, frozen=True):
    """Kafka has these events."""

    ids: list[str]
    """This has each event's id, in the order given. A retraction needs it."""
    offsets: list[range]
    """These say where they are in the client's partition of `testimony`."""
    rejected_before: dict[Any, int] = {}
    """No rejection of any of them lies below these offsets."""
    erased_below: dict[Any, int] = {}
    """An erasure among them covers the input below these offsets."""


class Erased(msgspec.Struct, frozen=True):
    """This is how many of a speaker's testimonies are gone. An event counts once for each frame that it reached."""

    now: int
    earlier: int


class Recency(msgspec.Struct, frozen=True):
    """This asks for Algorithm 1 under the recency schedule, in place of the counting one."""

    rate: float | None = None
    """The default is 1/n."""
    shuffles: int = 0
    """If any, the result is the mean over that many random orders."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.rate is None or 0 < self.rate <= 1) or self.shuffles < 0 or self.seed < 0:
            raise InvalidQuestion("the rate must be above 0 and at most 1, and shuffles and the seed at least 0")


_FRAMES = msgspec.json.Decoder(Frame)
