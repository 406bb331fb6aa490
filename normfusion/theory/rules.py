"""This module holds the choices that shape a verdict and a ruling."""

import re
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, Field, field_validator

SLACK = 1e-9
"""Differences below this are float noise."""

DoubtRule = Literal["floor", "paper"]

_UNIT_MS = {"d": 86_400_000, "h": 3_600_000, "min": 60_000, "s": 1000}  # "m" could be taken for months
_DURATION = re.compile(rf"([1-9]\d{{0,8}}) ?({'|'.join(_UNIT_MS)})")


def milliseconds(duration: str) -> int:
    if not (found := _DURATION.fullmatch(duration)):
        raise ValueError("must be a whole number and d, h, min or s, such as 90d")
    return int(found[1]) * _UNIT_MS[found[2]]


def spelled_duration(given: object) -> str:
    """Return the one spelling of a duration, which has the largest unit that divides it."""
    length = milliseconds(f"{round(given.total_seconds())}s" if isinstance(given, timedelta) else str(given))
    return next(f"{length // size}{unit}" for unit, size in _UNIT_MS.items() if length % size == 0)


class Rules(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    threshold: Annotated[float, Field(le=1)] = 0.9
    """A norm is true when the middle of its interval reaches this."""
    doubt: Annotated[float, Field(ge=SLACK, lt=1)] = 0.1
    """This is the mass that a testimony must leave on unknown."""
    doubt_rule: DoubtRule = "floor"
    """This says whether doubt applies to all testimony that leaves less, or only to certainty (equation 1)."""
    policy: Literal["every", "latest"] = "latest"
    """This says whether every testimony counts, or only each speaker's latest in a frame."""
    quorum: Annotated[int, Field(ge=1, le=2**62)] = 1
    """No norm of a frame is true until this many testimonies count."""
    significance: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The chance that a status with no majority ever becomes the ruling is below this."""
    horizon: str = "off"
    """Testimony stops counting once it is this old."""

    @property
    def horizon_ms(self) -> int:
        """This is 0 if there is no horizon."""
        return 0 if self.horizon == "off" else milliseconds(self.horizon)

    def next_expiry(self, cutoff: int) -> int:
        """Return when to raise this cutoff. That leaves half of a hundredth of the horizon for doing the work."""
        return cutoff + self.horizon_ms + self.horizon_ms // 200

    def weigh_alike(self, other: "Rules") -> bool:
        """Tell whether both get the same evidence from the same testimony."""
        return (self.doubt, self.doubt_rule, self.policy) == (other.doubt, other.doubt_rule, other.policy)

    @field_validator("horizon", mode="before")
    @classmethod
    def _duration_or_off(cls, horizon: object) -> str:
        return "off" if horizon == "off" else spelled_duration(horizon)

    @field_validator("threshold")
    @classmethod
    def _excludes_contraries(cls, threshold: float) -> float:
        if threshold <= 0.5 + SLACK:
            raise ValueError("must be above 0.5, or two contrary norms could both be true")
        return threshold
