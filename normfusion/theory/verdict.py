"""This module holds Olson and Forbus: Dempster's fusion, its intervals, and which norms are true."""

import numpy as np
from numpy.typing import NDArray

from normfusion.theory.evidence import (
    AT_ONCE,
    ATOMS,
    ATOMS_OF_PAIRS,
    COUNT,
    HEIGHT,
    LOGS,
    PAIRS,
    PAIRS_OF_ATOMS,
    SCALE,
    Claims,
    Floats,
    Integers,
    sum_of_two,
    weigh,
)
from normfusion.theory.rules import SLACK, Rules

_NEGLIGIBLE = -100.0  # exp of anything lower is as good as 0, and slow to compute


def fused_mass(evidence: Integers) -> Floats:
    """Return the mass of each status, and then of unknown, after Dempster's rule (Definition 11)."""
    mass = _scaled_mass(evidence)
    mass /= mass.sum(axis=0)
    return mass


def conflict(claims: Claims, rules: Rules) -> float:
    """Return K: the mass that falls on the empty set when all these claims are combined at once."""
    fused, log_unknowns = np.zeros((HEIGHT, 1), np.int64), 0.0
    for some in np.array_split(claims, 1 + len(claims) // AT_ONCE):
        fused += (each := weigh(some, rules)).sum(axis=1, keepdims=True)
        log_unknowns += np.log(fused_mass(each)[6]).sum()
    log_agreement = log_unknowns + fused[LOGS][ATOMS].max() / SCALE + np.log(_scaled_mass(fused).sum())
    return max(0.0, -float(np.expm1(log_agreement)))


def _scaled_mass(evidence: Integers) -> Floats:
    """Return masses in proportion, scaled so that the largest commonality is 1."""
    logs = np.zeros((7, evidence.shape[1]), np.int64)
    logs[:6] = evidence[LOGS]
    logs -= logs[ATOMS].max(axis=0)  # in integers, before any exp, so that nothing is lost
    mass = np.exp(np.maximum(logs / SCALE, _NEGLIGIBLE))  # commonalities so far; inverted in place below
    mass[PAIRS] -= mass[6]
    mass[ATOMS] -= sum_of_two(mass, PAIRS_OF_ATOMS) + mass[6]
    return np.maximum(mass, 0, out=mass)


def intervals(mass: Floats) -> tuple[Floats, Floats]:
    """Return belief and plausibility of each status (Definitions 6 and 7)."""
    belief = mass[:6].copy()
    belief[PAIRS] += sum_of_two(mass, ATOMS_OF_PAIRS)
    return belief, np.maximum(1 - belief[::-1], belief)


def truths(evidence: Integers, rules: Rules) -> NDArray[np.bool_]:
    """Tell whether each norm is true (equation 4), given a quorum."""
    belief, plausibility = intervals(fused_mass(evidence))
    true = belief + plausibility >= 2 * (rules.threshold - SLACK)
    true &= evidence[COUNT] >= rules.quorum
    return true
