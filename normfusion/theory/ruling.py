"""A ruling is what a majority holds, beyond what chance could give. It is our own addition to the papers.

For a status, `yes` is the weight of those who said it or something narrower, and `total` that of all who took a side:

    margin = (2 * yes - total) / sqrt(v * ln(v / (3 * significance^2))),   where v = total + 3

The divisor is Robbins's normal-mixture boundary, which holds however often it is looked at. So if speakers are
independent and a status has no majority, the chance that its margin ever reaches 1 is below the significance.
A status begins to hold at a margin of 1, and stops below 1/2. The ruling is the first of `RULINGS` that holds.
"""

import math

import numpy as np
from numpy.typing import NDArray

from normfusion.theory.evidence import ATOMS_OF_PAIRS, PAIRS, SCALE, WEIGHTS, Floats, Integers, sum_of_two
from normfusion.theory.statuses import RULINGS, STATUSES

Bits = NDArray[np.uint8]
"""These have a bit for each of `RULINGS`, the lowest for the first."""

NO_RULING = len(RULINGS)
"""A ruling goes by its place in `RULINGS`, and this stands for none."""

_SPREAD = 3
_ROWS = np.array([STATUSES.index(status) for status in RULINGS.values()])
_SHARE_ROWS = np.append(_ROWS, STATUSES.index("impermissible"))
_BITS = (1 << np.arange(len(RULINGS), dtype=np.uint8))[:, None]
_FIRST_SET = np.array([next((n for n in range(NO_RULING) if bits >> n & 1), NO_RULING) for bits in range(32)])


def majorities(evidence: Integers, significance: float) -> tuple[Bits, Bits]:
    """Return the majorities that are clear enough to begin to hold, and those that are clear enough to go on."""
    yes, total = _support(evidence)
    spread, lead = total + _SPREAD, 2 * yes[_ROWS] - total
    boundary = np.sqrt(spread * (np.log(spread / _SPREAD) - 2 * math.log(significance)))
    return _as_bits(lead >= boundary), _as_bits(2 * lead >= boundary)


def holding(begin: Bits, go_on: Bits) -> Bits:
    """Take the majorities after each of a series of steps. Return those that hold after each.

    One holds if it has begun since it last stopped. The first step must have in `begin` all that hold after it.
    """
    step = np.arange(1, len(begin) + 1)
    last_begun = np.maximum.accumulate(step * (begin & _BITS > 0), axis=1)
    last_stopped = np.maximum.accumulate(step * (go_on & _BITS == 0), axis=1)
    return _as_bits(last_begun > last_stopped)


def ruling(held: Bits | Integers) -> Integers:
    places: Integers = _FIRST_SET[held]
    return places


def share(evidence: Integers, rulings: Integers) -> Floats:
    """Return `yes / total` for each ruling's status or, with no ruling, for impermissible. With no total it is 0."""
    yes, total = _support(evidence)
    shares: Floats = yes[_SHARE_ROWS[rulings], np.arange(len(total))] / np.where(total > 0, total, 1)
    return shares


def _support(evidence: Integers) -> tuple[Floats, Floats]:
    """Return `yes` for each status, and `total`."""
    yes = evidence[WEIGHTS][:6] / SCALE
    total = yes.sum(axis=0)
    yes[PAIRS] += sum_of_two(yes, ATOMS_OF_PAIRS)
    return yes, total


def _as_bits(flags: NDArray[np.bool_]) -> Bits:
    bits: Bits = (flags * _BITS).sum(axis=0, dtype=np.uint8)
    return bits
