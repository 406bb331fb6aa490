"""This module holds the events of the `testimony` topic. This is the one place where their schema is written.

The types also carry msgspec's constraints, because `ingest.decoding` derives quicker decoders from the models.
"""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from msgspec import Meta
from pydantic import BaseModel, BeforeValidator, Field, Strict, model_validator

from normfusion.errors import InvalidEvent
from normfusion.events import fields

Text = Annotated[str, Strict()]
Integer = Annotated[int, Strict()]
Share = Annotated[float, Strict(), Field(ge=0, le=1), Meta(ge=0, le=1)]

Id = Annotated[Text | Integer, Field(description="a string or an integer")]
OptionalId = Annotated[Text | Integer | None, Field(description="a string or an integer")]
Name = Annotated[Text, Field(description="a string")]
OptionalName = Annotated[Text | None, Field(description="a string")]
Population = Annotated[Text | tuple[Text, ...], Field(description="a name or a list of names")]
Context = Annotated[Text | tuple[Text, ...] | None, Field(description="a condition or a list of conditions")]
Reliability = Annotated[Share | None, Field(description="a number from 0 to 1")]
Mass = Annotated[dict[Text, Share] | None, Field(description="an object of statuses, each with a number from 0 to 1")]
Answers = Annotated[
    dict[Text, Annotated[bool, Strict()] | None],
    Field(description="an object of behaviors, each with true, false or null"),
]
Sequence = Annotated[
    Annotated[Integer, Field(ge=0, le=fields.MAX_SEQUENCE), Meta(ge=0, le=fields.MAX_SEQUENCE)] | None,
    Field(description="a whole number below 2^48"),
]
Time = Annotated[
    Integer | Annotated[float, Strict()] | Text | None,
    BeforeValidator(lambda value: value.isoformat() if isinstance(value, datetime) else value),
    Field(description="an RFC 3339 time or epoch milliseconds"),
]


class _Event(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True):
    time: Time = None
    meta: Any = None

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        for field, rule in _RULES:
            if (value := vars(self).get(field)) is not None:
                rule(value)
        return self


class _Placed(_Event, frozen=True):
    population: Population
    context: Context = None

    @model_validator(mode="after")
    def _check_reach(self) -> Self:
        frames, size = self._reach()
        field = "answers" if len(getattr(self, "answers", ())) ** 2 > frames else "population"
        if frames > fields.MAX_FRAMES:
            raise InvalidEvent(f"{field}: the event reaches {frames:,} frames; the limit is {fields.MAX_FRAMES:,}")
        if size > fields.MAX_KEY_CHARACTERS:
            limit = fields.MAX_KEY_CHARACTERS
            raise InvalidEvent(f"{field}: the event's frame keys add up to {size:,} characters; the limit is {limit:,}")
        return self

    def _reach(self) -> tuple[int, int]:
        """Return how many frames the event names, and how long their names are together."""
        populations, behaviors = fields.populations(self.population), self._behaviors()
        frames = len(populations) * len(behaviors)
        names = len("".join(populations)) * len(behaviors) + len("".join(behaviors)) * len(populations)
        return frames, names + frames * len("".join(fields.conditions(self.context)))

    def _behaviors(self) -> list[str]:
        raise NotImplementedError


class Testimony(_Placed, frozen=True):
    """A speaker says that a behavior has a status, or gives a mass function over the statuses."""

    __test__ = False  # for pytest, which collects any class named Test*

    type: Literal["testimony"] | None = None
    id: OptionalId = None
    speaker: Id
    behavior: Name
    status: OptionalName = None
    mass: Mass = None
    reliability: Reliability = None
    discourse: OptionalName = None
    sequence: Sequence = None

    def _behaviors(self) -> list[str]:
        return [fields.name("behavior", self.behavior)]

    @model_validator(mode="after")
    def _check_claim(self) -> Self:
        fields.status_or_mass(self.status, self.mass is not None)
        return self


class Endorsement(_Placed, frozen=True):
    """A speaker answers yes, no or unknown on one status for several behaviors: one testimony for each."""

    type: Literal["endorsement"] = "endorsement"
    id: OptionalId = None
    speaker: Id
    status: Name
    answers: Answers
    reliability: Reliability = None
    discourse: OptionalName = None
    sequence: Sequence = None

    def _behaviors(self) -> list[str]:
        return fields.behaviors(self.answers)

    @model_validator(mode="after")
    def _check_status(self) -> Self:
        fields.endorsed(self.status)
        return self


class Retraction(_Placed, frozen=True):
    """A retraction removes the testimony with this id from a frame, even if that testimony arrives later."""

    type: Literal["retraction"] = "retraction"
    id: Id
    behavior: Name

    def _behaviors(self) -> list[str]:
        return [fields.name("behavior", self.behavior)]


class Erasure(_Event, frozen=True):
    """An erasure withdraws what a speaker said: all up to `time` or, without one, all that was sent before it."""

    type: Literal["erasure"] = "erasure"
    id: OptionalId = None
    speaker: Id


class Tombstone(_Event, frozen=True):
    """A tombstone, which `export` writes, keeps late copies of erased testimony from counting. It withdraws nothing.

    With a `time`, the digest is that of a speaker who is erased up to then. Without, it is that of an erased id.
    """

    type: Literal["tombstone"] = "tombstone"
    digest: Name


Event = Testimony | Endorsement | Retraction | Erasure | Tombstone


_RULES: list[tuple[str, Any]] = [
    ("id", lambda value: fields.label("id", value)),
    ("speaker", lambda value: fields.label("speaker", value)),
    ("population", fields.populations),
    ("behavior", lambda value: fields.name("behavior", value)),
    ("context", fields.conditions),
    ("mass", fields.masses),
    ("discourse", lambda value: fields.name("discourse", value)),
    ("time", fields.epoch_ms),
    ("digest", fields.digest),
    ("meta", fields.meta),
]
