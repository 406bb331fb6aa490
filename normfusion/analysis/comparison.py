"""This module puts populations side by side."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

import msgspec

from normfusion.results import Frame
from normfusion.theory.statuses import STATUSES, Status


class Difference(msgspec.Struct):
    behavior: str
    context: list[str]
    difference: float
    """This is the widest gap between two populations in the middle of a status's consensus, from 0 to 1."""
    status: Status
    """The gap is on this status."""
    frames: dict[str, Frame]
    """These are the frames of the populations that have evidence."""


class Outlier(msgspec.Struct):
    population: str
    difference: float
    """This is the mean, over its shared frames, of the widest gap between it and the mean of the others."""
    frames: int
    count: int


class Comparison(msgspec.Struct):
    norms: list[Difference]
    """These are the norms on which two or more of the populations have evidence, the most different first."""
    populations: list[Outlier]
    """The most different population comes first."""


def compare(frames: Iterable[Frame]) -> Comparison:
    topics: defaultdict[tuple[str, tuple[str, ...]], dict[str, Frame]] = defaultdict(dict)
    for frame in frames:
        if frame.count:
            topics[frame.behavior, tuple(frame.context)][frame.population] = frame
    norms = []
    gaps: defaultdict[str, list[tuple[float, int]]] = defaultdict(list)
    for (behavior, context), sides in topics.items():
        if len(sides) < 2:
            continue
        middles = {status: [sum(each.consensus[status]) / 2 for each in sides.values()] for status in STATUSES}
        spread = {status: round(max(found) - min(found), 5) for status, found in middles.items()}
        # A status and its complement have the same gap. Name the one that people used.
        status = max(STATUSES, key=lambda each: (spread[each], sum(side.tally.get(each, 0) for side in sides.values())))
        norms.append(Difference(behavior, list(context), spread[status], status, sides))
        for place, frame in enumerate(sides.values()):
            gap = max(abs(found[place] - (sum(found) - found[place]) / (len(found) - 1)) for found in middles.values())
            gaps[frame.population].append((gap, frame.count))
    outliers = [
        Outlier(population, round(fmean(gap for gap, _ in found), 5), len(found), sum(count for _, count in found))
        for population, found in gaps.items()
    ]
    return Comparison(
        sorted(norms, key=lambda each: -each.difference), sorted(outliers, key=lambda each: -each.difference)
    )
