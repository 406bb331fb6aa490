"""This module holds claims as integers that add up.

Dempster's rule multiplies commonalities, q(A) = the sum of m(B) over every B that contains A. So evidence keeps

    L(A) = round(2^32 * ln(q(A) / q(unknown)))

for each status, and fusion is addition. Integers add exactly in any order, subtraction retracts, and nothing
underflows, as float masses do after a few hundred agreeing testimonies.
"""

import numpy as np
from numpy.typing import NDArray

from normfusion.theory.rules import SLACK, Rules
from normfusion.theory.statuses import MASKS

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Claims = NDArray[np.void]

CLAIM = np.dtype([("status", "u1"), ("stated", "?"), ("reliability", "<f8"), ("mass", "<f8", 6)])
"""`status` is a mask or `MASS_FUNCTION`; any other claims nothing. `stated` tells whether the reliability was given."""
MASS_FUNCTION = 8

SCALE = 2**32

# The rows of an array of evidence.
LOGS = slice(0, 6)  # L of each status
WEIGHTS = slice(6, 13)  # raw reliability given to each status and to unknown, times SCALE
TALLY = slice(13, 20)  # testimonies that named each status or unknown
COUNT = 20  # testimonies
HEIGHT = 21

# By row number: the two pairs that contain each atom, and the two atoms of each pair.
ATOMS, PAIRS = slice(0, 3), slice(3, 6)
PAIRS_OF_ATOMS = np.array([[3, 3, 4], [4, 5, 5]])
ATOMS_OF_PAIRS = np.array([[0, 0, 1], [1, 2, 2]])

AT_ONCE = 8192  # columns that fit the processor's cache
_MASKS = np.array(list(MASKS.values()), np.uint8)[:, None]


def sum_of_two(figures: Floats, rows: Integers) -> Floats:
    """Add the two rows that `PAIRS_OF_ATOMS` or `ATOMS_OF_PAIRS` names for each status."""
    both = figures.take(rows, axis=0)
    return both[0] + both[1]  # type: ignore[no-any-return]


def is_testimony(claims: Claims) -> NDArray[np.bool_]:
    testimony: NDArray[np.bool_] = (claims["status"] > 0) & (claims["status"] <= MASS_FUNCTION)
    return testimony


def weigh(claims: Claims, rules: Rules) -> Integers:
    """Return the evidence of each claim alone."""
    named = claims["status"] == _MASKS
    weights = named.astype(np.float64)
    weights[:6] += claims["mass"].T
    weights *= claims["reliability"]

    evidence = np.empty((HEIGHT, len(claims)), np.int64)
    evidence[LOGS] = np.rint(SCALE * _log_commonalities(weights[:6], rules))
    evidence[WEIGHTS] = np.rint(SCALE * weights)
    evidence[TALLY] = named
    evidence[COUNT] = is_testimony(claims)
    return evidence


def total(claims: Claims, rules: Rules, repeats: Integers | None = None) -> Integers:
    """Return the evidence of all the claims together, as one column.

    Each counts once, or as often as `repeats` says.
    """
    evidence = np.zeros((HEIGHT, 1), np.int64)
    for start in range(0, len(claims), AT_ONCE):
        some = weigh(claims[start : start + AT_ONCE], rules)
        evidence[:, 0] += some.sum(axis=1) if repeats is None else some @ repeats[start : start + AT_ONCE]
    return evidence


def _log_commonalities(mass: Floats, rules: Rules) -> Floats:
    """Return ln(q(A) / q(unknown)), once doubt has scaled down the masses that leave too little on unknown."""
    unknown, doubt = np.round(1 - mass.sum(axis=0), 15), rules.doubt
    doubted = unknown < (doubt if rules.doubt_rule == "floor" else SLACK)
    claimed = np.where(doubted, 1 - unknown, 1) if rules.doubt_rule == "floor" else 1
    odds = mass * (np.where(doubted, (1 - doubt) / claimed, 1) / np.where(doubted, doubt, unknown))
    odds[ATOMS] += sum_of_two(odds, PAIRS_OF_ATOMS)
    return np.log1p(odds)
