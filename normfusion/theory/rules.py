"""This module holds the choices that shape a verdict and a ruling."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, field_validator

SLACK = 1e-9
"""Differences below this are float noise."""

DoubtRule = Literal["floor", "paper"]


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

    @field_validator("threshold")
    @classmethod
    def _excludes_contraries(cls, threshold: float) -> float:
        if threshold <= 0.5 + SLACK:
            raise ValueError("must be above 0.5, or two contrary norms could both be true")
        return threshold
