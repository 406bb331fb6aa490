"""Activation: the frames whose conditions all hold in a situation.

A condition is a name or a predicate, `in(library, ?x)`, whose arguments may be predicates too.
`?x` is a variable. It takes one value in all of a frame's conditions, and carries into the behavior.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import msgspec

from normfusion.errors import InvalidQuestion
from normfusion.fields import shown
from normfusion.results import Frame
from normfusion.theory.calculus import contrary

Bindings = dict[str, str]

VARIABLE = re.compile(r"\?\w+")
_PREDICATE = re.compile(r"(\w+)\((.*)\)")
_MOST_MATCHES = 100_000


def matches(conditions: Sequence[str], facts: frozenset[str]) -> list[Bindings]:
    """Each way to give the variables values such that every condition is a fact."""
    if any("?" not in condition and condition not in facts for condition in conditions):
        return []
    ways: list[Bindings] = [{}]
    for condition in conditions:
        if "?" in condition:
            if len(ways) * len(facts) > _MOST_MATCHES:
                raise InvalidQuestion(
                    f"the situation fits {shown(', '.join(conditions))} in too many ways: give fewer facts"
                )
            ways = [
                found for way in ways for fact in sorted(facts) if (found := _unify(condition, fact, way)) is not None
            ]
    return ways


def _unify(pattern: str, fact: str, bindings: Bindings) -> Bindings | None:
    bindings, pending = dict(bindings), [(pattern, fact)]
    while pending:
        pattern, fact = pending.pop()
        if VARIABLE.fullmatch(pattern):
            if bindings.setdefault(pattern, fact) != fact:
                return None
        elif (ours := parts(pattern)) and (theirs := parts(fact)) and (len(ours), ours[0]) == (len(theirs), theirs[0]):
            pending += zip(ours[1:], theirs[1:], strict=True)
        elif pattern != fact:
            return None
    return bindings


@lru_cache(4096)
def parts(name: str) -> tuple[str, ...]:
    """A predicate's name and then its arguments. Nothing for any other name."""
    if not (predicate := _PREDICATE.fullmatch(name)):
        return ()
    found, depth, start = [predicate[1]], 0, 0
    for place, character in enumerate(inside := predicate[2] + ","):
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            found.append(inside[start:place].strip())
            start = place + 1
    return tuple(found) if start == len(inside) else ()


def activated(frames: Iterable[Frame], facts: frozenset[str]) -> list[Frame]:
    """Each frame once for each way that it applies: those with more conditions first, then with fewer variables."""
    found = [each for frame in frames if frame.count for each in _instances(frame, facts)]
    by_behavior = defaultdict(list)
    for frame in found:
        by_behavior[frame.behavior].append(frame)
    for frame in found:
        frame.conflicts = sorted({other.frame for other in by_behavior[frame.behavior] if _opposed(frame, other)})
    return sorted(found, key=lambda each: (-each.frame.count("&") - bool(each.context), len(each.bindings or ())))


def _instances(frame: Frame, facts: frozenset[str]) -> Iterator[Frame]:
    for bindings in matches(frame.context, facts):
        behavior, *context = (_bound(name, bindings) for name in (frame.behavior, *frame.context))
        yield msgspec.structs.replace(frame, behavior=behavior, context=context, bindings=bindings)


def _bound(name: str, bindings: Bindings) -> str:
    return VARIABLE.sub(lambda variable: bindings.get(variable[0], variable[0]), name)


def _opposed(one: Frame, other: Frame) -> bool:
    return any(contrary(ours, theirs) for ours in one.believed for theirs in other.believed)
