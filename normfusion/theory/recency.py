"""This module holds Sarathy et al.'s Algorithm 1 under the recency schedule, where later answers weigh more.

From [0, 1], each testimony moves every norm's interval toward its answer, by p2 = rate * m:

    alpha <- (1 - p2) * alpha + p2 * [yes]
    beta  <- (1 - p2) * beta  + p2 * [not no]
"""

import numpy as np

from normfusion.theory.evidence import SCALE, WEIGHTS, Floats, Integers
from normfusion.theory.verdict import intervals


def recency(testimonies: Integers, rate: float | None, shuffles: int = 0, seed: int = 0) -> tuple[Floats, Floats]:
    """Return alpha and beta, as one column. `rate` defaults to 1/n. With `shuffles`, the mean over that many orders."""
    kept, yes, no = _moves(testimonies, rate)
    rng, count = np.random.default_rng(seed), testimonies.shape[1]
    share = np.zeros(count)  # how much of each move is left at the end
    for order in (rng.permutation(count) for _ in range(shuffles)) if shuffles else [np.arange(count)]:
        share[order] += np.cumprod(np.append(1, kept[order][::-1]))[:-1][::-1] / max(1, shuffles)
    return (yes * share).sum(axis=1, keepdims=True), 1 - (no * share).sum(axis=1, keepdims=True)


def trajectory(testimonies: Integers, rate: float | None) -> tuple[Floats, Floats]:
    """Return alpha and beta after each testimony."""
    kept, yes, no = _moves(testimonies, rate)
    moves = np.concatenate([yes, no]).T
    for turn in range(1, len(moves)):
        moves[turn] += kept[turn] * moves[turn - 1]
    return moves.T[:6], 1 - moves.T[6:]


def _moves(testimonies: Integers, rate: float | None) -> tuple[Floats, Floats, Floats]:
    """Return p1, and p2 times [yes] and times [no]. Beta is followed as 1 - beta, which moves toward [no]."""
    weights = testimonies[WEIGHTS] / SCALE * (rate or 1 / max(1, testimonies.shape[1]))
    yes, _ = intervals(weights)
    return 1 - weights.sum(axis=0), yes, yes[::-1]
