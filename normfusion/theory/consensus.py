"""This module holds Sarathy et al.: an interval that tracks how many agree, where the verdict saturates.

Their Algorithm 1 moves [alpha, beta] toward each answer by a share p2. Under the counting schedule,
p2 = m / (PRIOR + all m so far), the order does not matter, and the result is the interval of a mass function.
"""

from normfusion.theory.evidence import SCALE, WEIGHTS, Floats, Integers
from normfusion.theory.verdict import intervals

PRIOR = 1
"""This is the weight of the opening interval, [0, 1]."""


def consensus(evidence: Integers) -> tuple[Floats, Floats]:
    """Return alpha and beta of each status."""
    weights = evidence[WEIGHTS] / SCALE
    return intervals(weights / (PRIOR + weights.sum(axis=0)))
