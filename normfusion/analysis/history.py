"""This module follows a norm's intervals against the number of testimonies."""

import msgspec
import numpy as np

from normfusion.columns.rows import Rows
from normfusion.fold.documents import rounded
from normfusion.results import Frame, Interval, Recency
from normfusion.theory.consensus import consensus
from normfusion.theory.evidence import Floats, weigh
from normfusion.theory.recency import trajectory
from normfusion.theory.rules import Rules
from normfusion.theory.statuses import MASKS, STATUSES, UNKNOWN, Status
from normfusion.theory.verdict import fused_mass, intervals

_MOST_POINTS = 400


class History(msgspec.Struct):
    """A history runs over the testimonies that count now, in order of time."""

    frame: str
    status: Status
    threshold: float
    counts: list[int]
    """The counts begin at 0, and are thinned out if there are many."""
    verdict: list[Interval]
    consensus: list[Interval]
    share: float | None
    """This is the share of yes for this status, among the testimonies that named a status."""
    headline: str
    """This is the frame's ruling now, in plain words."""


def history(frame: Frame, body: Rows, rules: Rules, status: Status, schedule: Recency | None) -> History:
    testimonies, row = weigh(body.claim, rules), STATUSES.index(status)
    counts = np.unique(np.linspace(1, len(body), min(len(body), _MOST_POINTS)).astype(np.int64))
    evidence = testimonies.cumsum(axis=1)[:, counts - 1]
    agreed = (
        [each[:, counts - 1] for each in trajectory(testimonies, schedule.rate)] if schedule else consensus(evidence)
    )
    named = body.claim["status"][body.claim["status"] <= UNKNOWN]
    share = float(np.mean(named | MASKS[status] == MASKS[status])) if len(named) else None

    def band(low: Floats, high: Floats) -> list[Interval]:
        return [(0.0, 1.0), *zip(rounded(low[row]).tolist(), rounded(high[row]).tolist(), strict=True)]

    verdict = band(*intervals(fused_mass(evidence)))
    return History(
        frame.frame, status, rules.threshold, [0, *counts.tolist()], verdict, band(*agreed), share, frame.headline
    )
