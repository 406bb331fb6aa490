"""This module holds what the pipeline gives back: frames, flips, rejections and receipts."""

from typing import Any, Literal, TypeVar

import msgspec

from normfusion.errors import InvalidQuestion
from normfusion.names.headline import headline
from normfusion.names.keys import split_key
from normfusion.theory.statuses import RULINGS, Ruling, Status

Interval = tuple[float, float]


class Frame(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """A frame says what a population believes of one behavior in one context. It is a Redis document with its names."""

    frame: str = ""
    population: str = ""
    behavior: str = ""
    context: list[str] = msgspec.field(default_factory=lambda: [])  # noqa: PIE807 - so that an empty one is written
    count: int
    """This many testimonies count."""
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
    ruling: Ruling | None = msgspec.field(default_factory=lambda: None)  # likewise; format 1 has neither
    """This is what a majority holds, beyond what chance could give. It is the figure to act on."""
    ruling_version: int = msgspec.field(default_factory=lambda: 0)
    """This counts the changes of the ruling."""
    share: float = msgspec.field(default_factory=lambda: 0.0)
    """Of the weight of those who took a side, this much is for the ruling or, if there is none, for forbidding."""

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
        frame.share = frame.share_of(RULINGS[frame.ruling or "forbidden"])
        return frame

    def share_of(self, status: Status) -> float:
        """Return the part that is a yes for this status, of the weight of those who took a side."""
        bounds = self.consensus
        pairs = bounds["permissible"][0] + bounds["nonoptional"][0] + bounds["omissible"][0]
        sided = pairs - bounds["obligatory"][0] - bounds["optional"][0] - bounds["impermissible"][0]  # each is in two
        return min(1.0, round(bounds[status][0] / sided, 5)) if sided > 0 else 0.0

    @property
    def voices(self) -> int:
        """This many of the testimonies that count took a side."""
        return self.count - self.tally.get("unknown", 0)

    @property
    def headline(self) -> str:
        """This is the ruling and its share in plain words, such as "forbidden: 83% of 849"."""
        if self.enough_evidence is False:
            return "no ruling: not enough evidence"
        return headline(self.ruling, self.share, self.voices, self.tally)

    def to_dict(self) -> dict[str, Any]:
        fields = msgspec.structs.asdict(self)
        return {name: value for name, value in fields.items() if value is not None or name == "ruling"}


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


class RulingChange(msgspec.Struct, gc=False):
    """A frame's ruling has changed."""

    frame: str
    population: str
    behavior: str
    context: list[str]
    ruling: Ruling | None
    previous: Ruling | None
    share: float
    """Of the weight of those who took a side, this much is for the ruling or, if there is none, for forbidding."""
    count: int
    version: int
    """This counts the frame's changes of ruling from 1. Order by it."""
    cause: str
    """This is the id of the event that caused it."""
    time: int
    """This is the cause's own time, in epoch milliseconds."""

    def to_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


Change = TypeVar("Change", Flip, RulingChange)
"""A changelog holds one of these two."""


class Permission(msgspec.Struct):
    """This answers "may I?". It is true only if the answer is yes."""

    answer: Literal["yes", "no", "ask"]
    required: bool
    """This tells whether the answer is yes because the behavior is required."""
    reason: str
    frames: list[Frame]
    """These are the frames behind the answer, with their variables bound."""

    def __bool__(self) -> bool:
        return self.answer == "yes"

    def to_dict(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self) | {"frames": [each.to_dict() for each in self.frames]}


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
    has_erasures: bool = False


class Erased(msgspec.Struct, frozen=True):
    """This is how many of a speaker's testimonies are gone. An event counts once for each frame that it reached."""

    now: int
    earlier: int


class Retention(msgspec.Struct, frozen=True):
    """This says how long Kafka keeps what has been erased or dropped."""

    input_ms: int | None
    """Events as they were sent are gone from the input and the rejections after this long. None means never."""
    refusal: str = ""
    """If the log cannot be purged, this says why."""


class Configured(msgspec.Struct, frozen=True):
    """This is what a change of settings did, or would do."""

    changes: dict[str, tuple[Any, Any]]
    """By setting, this has the old value and the new. It is empty if all were as asked already."""
    verdicts: int
    rulings: int
    """This and `verdicts` count the frames in which those changed."""


class Affected(msgspec.Struct, frozen=True):
    """This is what a drop or a rename found to work on. It is nothing if that had been done already."""

    frames: int
    testimonies: int
    is_merge: bool = False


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
