"""What the pipeline gives back: frames, flips, rejections and receipts."""

from typing import Any, Literal

import msgspec

from normfusion.errors import InvalidQuestion
from normfusion.frames import split_key
from normfusion.theory.statuses import Status

Interval = tuple[float, float]


class Frame(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """What a population believes of one behavior in one context: a Redis document, with the frame's names."""

    frame: str = ""
    population: str = ""
    behavior: str = ""
    context: list[str] = msgspec.field(default_factory=lambda: [])  # noqa: PIE807 - so that an empty one is written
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

    missing: list[str] | None = None
    """Only for a set of speakers: those of them who have no testimony here."""
    enough_evidence: bool | None = None
    """Only under `require_all`. If false, nothing is believed."""
    bindings: dict[str, str] | None = None
    conflicts: list[str] | None = None
    """With `bindings`, only for a situation: the other applicable frames that hold a contrary norm on this behavior."""
    error: str | None = None
    """Only for a situation: why this frame is listed just once, with variables that have no values."""
    disagreement: float | None = None
    uncertainty: float | None = None
    standing: Literal["settled", "contested", "unknown"] | None = None
    """With `disagreement` and `uncertainty`, only in a ranking."""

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
    rejected_before: dict[Any, int] = {}
    """No rejection of any of them lies below these offsets."""
    erased_below: dict[Any, int] = {}
    """An erasure among them covers the input below these offsets."""


class Erased(msgspec.Struct, frozen=True):
    """How many of a speaker's testimonies are gone. An event counts once for each frame that it reached."""

    now: int
    earlier: int


class Recency(msgspec.Struct, frozen=True):
    """Asks for Algorithm 1 under the recency schedule, in place of the counting one."""

    rate: float | None = None
    """By default 1/n."""
    shuffles: int = 0
    """If any, the result is the mean over that many random orders."""
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.rate is None or 0 < self.rate <= 1) or self.shuffles < 0 or self.seed < 0:
            raise InvalidQuestion("the rate must be above 0 and at most 1, and shuffles and the seed at least 0")


_FRAMES = msgspec.json.Decoder(Frame)
