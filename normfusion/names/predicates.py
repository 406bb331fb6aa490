"""This module holds the grammar of predicates, such as `in(library, ?x)`.

Arguments may be predicates too, and `?x` is a variable.
"""

import re
from functools import lru_cache

Bindings = dict[str, str]

VARIABLE = re.compile(r"\?\w+")
_PREDICATE = re.compile(r"(\w+)\((.*)\)")
_SPACED_PUNCTUATION = re.compile(r" ?([(),]) ?")


def spaced_alike(name: str) -> str:
    """Give a predicate one space after each comma and none beside its brackets. Return any other name as it is."""
    if name.endswith(")") and _PREDICATE.fullmatch(name):
        return _SPACED_PUNCTUATION.sub(r"\1", name).replace(",", ", ")
    return name


@lru_cache(16_384)
def parts(name: str) -> tuple[str, ...]:
    """Return a predicate's name and then its arguments, or nothing for any other name."""
    if not (predicate := _PREDICATE.fullmatch(name)):
        return ()
    found, depth, start = [predicate[1]], 0, 0
    for place, character in enumerate(inside := predicate[2] + ","):
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            found.append(inside[start:place].strip())
            start = place + 1
    return tuple(found) if start == len(inside) else ()


def match(pattern: str, fact: str) -> Bindings | None:
    """Return the values that make the pattern into the fact, or None if there are none."""
    bindings, pending = Bindings(), [(pattern, fact)]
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


def bound(name: str, bindings: Bindings) -> str:
    """Put in the values of those variables that have one."""
    return VARIABLE.sub(lambda variable: bindings.get(variable[0], variable[0]), name) if "?" in name else name
