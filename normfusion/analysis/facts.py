"""This module matches conditions against facts. An index finds each condition's facts, and these are joined."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from normfusion.names.predicates import Bindings, match, parts

Relation = list[Bindings]
"""A relation lists each way to give the same variables their values."""


class TooManyWays(Exception):
    """A join would have more rows than it may."""


class Facts:
    def __init__(self, facts: Iterable[str]) -> None:
        self._all = frozenset(facts)
        self._index: defaultdict[tuple[object, ...], list[str]] = defaultdict(list)
        for fact in self._all:
            for key in _index_keys(fact):
                self._index[key].append(fact)
        self._matches: dict[str, dict[str, Bindings]] = {}

    def matches(self, pattern: str) -> dict[str, Bindings]:
        """Return each fact that fits the pattern, with the values of the variables."""
        if "?" not in pattern:
            return {pattern: {}} if pattern in self._all else {}
        if pattern not in self._matches:
            choices: list[Sequence[str] | frozenset[str]] = [self._index.get(key, ()) for key in _index_keys(pattern)]
            found = ((fact, match(pattern, fact)) for fact in min(choices, key=len, default=self._all))
            self._matches[pattern] = {fact: bindings for fact, bindings in found if bindings is not None}
        return self._matches[pattern]

    def ways(self, conditions: Sequence[str], given: Bindings, limit: int) -> Relation:
        """Return each way to add values to those given, such that every condition is a fact."""
        relations = [[given], *(list(self.matches(each).values()) for each in conditions)]
        while len(relations) > 1 and all(relations):
            pairs = combinations(range(len(relations)), 2)
            first, second = min(pairs, key=lambda pair: _cost(relations[pair[0]], relations[pair[1]]))
            relations[first] = _join(relations[first], relations.pop(second), limit)
        return relations[0] if all(relations) else []


def _index_keys(name: str) -> list[tuple[object, ...]]:
    """Return a key for a predicate's name, and one for each argument that has no variable."""
    if not (found := parts(name)):
        return []
    fixed = [(found[0], len(found), place, each) for place, each in enumerate(found[1:]) if "?" not in each]
    return [(found[0], len(found)), *fixed]


def _cost(left: Relation, right: Relation) -> tuple[bool, int]:
    """Relations that share a variable are joined first, since others multiply."""
    return left[0].keys().isdisjoint(right[0]), len(left) * len(right)


def _join(left: Relation, right: Relation, limit: int) -> Relation:
    shared = sorted(left[0].keys() & right[0].keys())
    by_values = defaultdict(list)
    for row in right:
        by_values[tuple(map(row.__getitem__, shared))].append(row)
    partners = [by_values.get(tuple(map(row.__getitem__, shared)), ()) for row in left]
    if sum(map(len, partners)) > max(limit, len(left), len(right)):
        raise TooManyWays
    return [row | other for row, others in zip(left, partners, strict=True) for other in others]
