"""This module holds the statistics of Sarathy et al.'s Part 2.

In a *generation* study, people name actions for a context: each is a testimony of the status, in the order of its time.
In a *detection* study, they say yes or no to actions that are put to them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import groupby
from statistics import NormalDist, fmean

import msgspec

from normfusion.columns.rows import Rows
from normfusion.names.keys import split_key
from normfusion.results import Frame
from normfusion.theory.statuses import MASKS, NAMES, Status, complement

Context = tuple[str, ...]


class Action(msgspec.Struct):
    behavior: str
    named_by: int
    consensus: float
    """This is the share of the context's people who named it."""
    position: float
    """This is its mean rank in their lists. Actions with one time share the mean of their ranks."""
    other_contexts: int
    """This is how many other contexts have it among their top actions."""


class Detection(msgspec.Struct):
    local: float
    """This is the share of yes for the context's own top actions."""
    imported: float
    """This is the same for the top actions of other contexts."""
    d_prime: float


class Scene(msgspec.Struct):
    context: list[str]
    people: int
    actions: list[Action]
    """These are the top actions."""
    distinctiveness: float
    """This is the share of them that no other context has among its own."""
    detection: Detection | None


class Statistics(msgspec.Struct):
    status: Status
    scenes: list[Scene]
    distinctiveness: float
    detection: Detection | None
    """This and `distinctiveness` are over all the scenes."""


def statistics(generated: Rows, detected: Iterable[Frame], status: Status, top: int) -> Statistics:
    positions, people = _positions(generated, status)
    tops = {
        context: sorted(found, key=lambda each: (-len(found[each]), fmean(found[each]), each))[:top]
        for context, found in sorted(positions.items())
    }
    shared = Counter(behavior for behaviors in tops.values() for behavior in behaviors)

    answers: defaultdict[Context, Counter[tuple[bool, bool]]] = defaultdict(Counter)  # by (local, yes)
    for frame in detected:
        if (context := tuple(frame.context)) in tops and frame.behavior in shared:
            local = frame.behavior in tops[context]
            answers[context][local, True] += frame.tally.get(status, 0)
            answers[context][local, False] += frame.tally.get(NAMES[complement(MASKS[status])], 0)

    scenes = []
    for context, behaviors in tops.items():
        ranks, asked = positions[context], len(people[context])
        actions = [Action(b, len(ranks[b]), len(ranks[b]) / asked, fmean(ranks[b]), shared[b] - 1) for b in behaviors]
        distinct = fmean(not action.other_contexts for action in actions)
        scenes.append(Scene(list(context), asked, actions, distinct, _detection(answers[context])))
    distinct = sum(count == 1 for count in shared.values()) / max(1, shared.total())
    return Statistics(status, scenes, distinct, _detection(sum(answers.values(), Counter())))


def _positions(body: Rows, status: Status) -> tuple[dict[Context, dict[str, list[float]]], dict[Context, set[str]]]:
    """Return, by context, each behavior's rank with each person who named it, and everyone who answered."""
    names, wanted = list(map(split_key, body.frames)), MASKS[status]
    lists: defaultdict[tuple[Context, str], dict[str, tuple[int, int]]] = defaultdict(dict)
    people: defaultdict[Context, set[str]] = defaultdict(set)
    times = zip(body.time.tolist(), body.sequence.tolist(), strict=True)
    columns = times, body.frame.tolist(), body.speakers(), body.claim["status"].tolist()
    for time, frame, speaker, said in sorted(zip(*columns, strict=True)):
        _, behavior, context = names[frame]
        if said in (wanted, complement(wanted), MASKS["unknown"]):
            people[tuple(context)].add(speaker)
        if said == wanted:
            lists[tuple(context), speaker].setdefault(behavior, time)
    positions: defaultdict[Context, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for (scene, _), named in lists.items():
        before = 0
        for _, group in groupby(named, named.__getitem__):
            tied = list(group)
            for behavior in tied:
                positions[scene][behavior].append(before + (len(tied) + 1) / 2)
            before += len(tied)
    return dict(positions), people


def _detection(answers: Counter[tuple[bool, bool]]) -> Detection | None:
    rates, scores = [], []
    for local in True, False:
        if not (asked := answers[local, True] + answers[local, False]):
            return None
        rates.append(answers[local, True] / asked)
        # A rate of 0 or 1 has no z-score. The usual remedy is to move it by half an answer.
        scores.append(NormalDist().inv_cdf(min(max(rates[-1], 0.5 / asked), 1 - 0.5 / asked)))
    return Detection(rates[0], rates[1], scores[0] - scores[1])
