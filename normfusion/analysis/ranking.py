"""This module reads two separate figures off the consensus: "people disagree" and "we do not know"."""

from typing import Literal

from normfusion.results import Frame
from normfusion.theory.statuses import STATUSES, Status

Order = Literal["contested", "uncertain", "count"]
FIGURES = {"contested": "disagreement", "uncertain": "uncertainty", "count": "count"}

_ATOMS, _PAIRS = STATUSES[:3], STATUSES[3:]
CONTESTED_FROM = 0.4
"""At this disagreement, the smaller side has a fifth of the weight."""
UNKNOWN_ABOVE = 1 / 3
"""It takes two fully reliable testimonies to get down to this uncertainty."""


def measure(frame: Frame) -> Frame:
    """Disagreement is twice the weight of the smaller side of the most even split. Uncertainty is that on no side."""
    alpha = {status: low for status, (low, _) in frame.consensus.items()}
    sides = zip(_ATOMS, reversed(_PAIRS), strict=True)
    frame.disagreement = round(2 * max(min(alpha[atom], alpha[others]) for atom, others in sides), 6)
    committed = sum(alpha[pair] for pair in _PAIRS) - sum(alpha[atom] for atom in _ATOMS)  # each atom is in two pairs
    frame.uncertainty = round(min(1, max(0, 1 - committed)), 5)
    if frame.uncertainty > UNKNOWN_ABOVE + 1e-5:
        frame.standing = "unknown"
    else:
        frame.standing = "contested" if frame.disagreement >= CONTESTED_FROM else "settled"
    return frame


def ranked(frames: list[Frame], by: Order) -> list[Frame]:
    """Return the frames with their figures, the highest first and then by key."""
    return sorted(map(measure, frames), key=lambda each: (-getattr(each, FIGURES[by]), each.frame))


def with_words(keys: list[str], words: list[str]) -> list[str]:
    """Pick the frame keys that have all the words in their behavior or conditions."""
    for word in words:
        keys = [key for key in keys if word in key.partition("|")[2]]
    return keys


def leading(frame: Frame) -> Status:
    """Return the narrowest true norm or, if none is true, the status with the most mass."""
    if atoms := [status for status in frame.believed if status in _ATOMS]:
        return atoms[0]
    return max(frame.believed or STATUSES, key=lambda status: frame.mass.get(status, 0))
