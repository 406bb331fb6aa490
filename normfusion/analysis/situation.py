"""This module finds the frames that a situation activates: those whose conditions all hold in it.

A variable takes one value in all of a frame's conditions and in its behavior.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy

import msgspec

from normfusion.analysis.facts import Facts, Relation, TooManyWays
from normfusion.errors import InvalidQuestion
from normfusion.events.fields import MAX_NAME
from normfusion.names.keys import canonical, split_key
from normfusion.names.predicates import VARIABLE, Bindings, bound, match
from normfusion.results import Frame
from normfusion.theory.calculus import contrary
from normfusion.theory.statuses import Status

MAX_FACTS = 10_000
MAX_WAYS = 100_000
MAX_CONFLICTS = 100

_TOO_MANY = "it fits the situation in too many ways to list, so its variables are unbound: ask about one behavior"


class Situation:
    """A situation is some facts, and perhaps the one behavior that is asked about."""

    def __init__(self, facts: Collection[str], behavior: str | None) -> None:
        if len(facts) > MAX_FACTS:
            raise InvalidQuestion(f"the situation has {len(facts):,} facts; the limit is {MAX_FACTS:,}")
        if (longest := max(map(len, facts), default=0)) > MAX_NAME:
            raise InvalidQuestion(f"a fact has {longest:,} characters; the limit is {MAX_NAME:,}")
        self.facts = frozenset(map(canonical, facts))
        self.index, self._asked = Facts(self.facts), None if behavior is None else canonical(behavior)

    def supposing(self, more: Iterable[str]) -> "Situation":
        """Return this situation with more facts, which are canonical and count toward no limit."""
        other = copy(self)
        other.facts = self.facts.union(more)
        other.index = Facts(other.facts)
        return other

    def may_activate(self, keys: Iterable[str]) -> list[str]:
        """Pick the frame keys of which each condition, taken alone, fits some fact."""
        named = ((key, *split_key(key)[1:]) for key in keys)
        return [
            key
            for key, behavior, conditions in named
            if self._given(behavior) is not None and all(map(self.index.matches, conditions))
        ]

    def instances(self, frames: Sequence[Frame]) -> list[Frame]:
        """Return each frame once for each way that it applies, with its variables bound."""
        return [each for pair in zip(frames, self._ways(frames), strict=True) for each in self._bound(*pair)]

    def _given(self, behavior: str) -> Bindings | None:
        """Return the values that the question gives to a stored behavior's variables, or None if it asks of another."""
        if self._asked in (None, behavior):
            return {}
        if "?" not in behavior:
            return None
        return match(behavior, self._asked or "") or {}  # a variable in plain text takes its value from a condition

    def _ways(self, frames: Sequence[Frame]) -> list[Relation | None]:
        """Return each frame's ways to fit. While there are too many in all, the frame that has the most gets None."""
        found: list[Relation | None] = []
        largest_first: list[tuple[int, int]] = []
        total, limit = 0, MAX_WAYS
        for frame in frames:
            try:
                found.append(ways := self.index.ways(frame.context, self._given(frame.behavior) or {}, limit))
            except TooManyWays:
                found.append(None)
                continue
            if len(ways) > 1:
                heapq.heappush(largest_first, (-len(ways), len(found) - 1))
                total += len(ways)
            while total > MAX_WAYS:
                size, place = heapq.heappop(largest_first)
                found[place], total, limit = None, total + size, -size
        return found

    def _bound(self, frame: Frame, ways: Relation | None) -> Iterator[Frame]:
        if ways is None:
            given = self._given(frame.behavior) or {}
            yield msgspec.structs.replace(frame, behavior=bound(frame.behavior, given), bindings=given, error=_TOO_MANY)
            return
        contexts = [[bound(condition, bindings) for condition in frame.context] for bindings in ways]
        for place in sorted(range(len(ways)), key=contexts.__getitem__):
            behavior = bound(frame.behavior, ways[place])
            if self._asked in (None, behavior, frame.behavior):
                yield msgspec.structs.replace(frame, behavior=behavior, context=contexts[place], bindings=ways[place])


def activated(frames: Iterable[Frame], situation: Situation) -> list[Frame]:
    """Return the frames that apply, with their conflicts marked: most conditions first, and then fewest variables."""
    found = situation.instances([frame for frame in frames if frame.count])
    _mark_conflicts(found)
    return sorted(found, key=lambda each: (-len(each.context), len(each.bindings or ()), bool(each.error)))


def _mark_conflicts(found: list[Frame]) -> None:
    """Set each frame's `conflicts`. A behavior that still has a variable stands for each behavior that it fits."""
    holders: defaultdict[str, defaultdict[Status, set[str]]] = defaultdict(lambda: defaultdict(set))
    for frame in found:
        for status in frame.believed:
            holders[frame.behavior][status].add(frame.frame)
    alike = {behavior: {behavior} for behavior in holders}
    if general := [behavior for behavior in holders if VARIABLE.search(behavior)]:
        behaviors = Facts(holders)
        for pattern in general:
            for behavior in behaviors.matches(pattern):
                alike[pattern].add(behavior)
                alike[behavior].add(pattern)

    known: dict[tuple[str, ...], list[str]] = {}
    for frame in found:
        if (case := (frame.behavior, *frame.believed)) not in known:
            theirs = (each for behavior in alike.get(frame.behavior, ()) for each in holders[behavior].items())
            opposed = (keys for status, keys in theirs if any(contrary(status, ours) for ours in frame.believed))
            known[case] = heapq.nsmallest(MAX_CONFLICTS, set[str]().union(*opposed))
        frame.conflicts = known[case]
