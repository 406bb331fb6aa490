"""A near miss is a fact that almost spells a condition, such as `door is closed` for `door closed`."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from normfusion.names.predicates import VARIABLE, bound, match, parts

_WORD = re.compile(r"[^\W_]+")
_FILLER = {"a", "an", "the", "is", "are", "am", "was", "were", "be", "been", "being"}
_FILLER |= {"it", "its", "i", "my", "our", "their", "in", "at", "on", "of", "to"}
_ENDING = re.compile(r"(?<=\w{3})(ing|ed|es|s|e)$")
_TYPO_LENGTHS = range(5, 61)


class NearMisses:
    def __init__(self, facts: frozenset[str]) -> None:
        self._facts, self._predicates = facts, sorted(filter(parts, facts))
        self._by_spelling: defaultdict[str, set[str]] = defaultdict(set)
        for fact in facts:
            for spelling in spellings(fact):
                self._by_spelling[spelling].add(fact)
        self._found: dict[str, dict[str, str]] = {}

    def of(self, conditions: Iterable[str]) -> dict[str, str]:
        """Return what would fit one of these conditions and is not a fact, each with the fact that nearly spells it."""
        return {meant: fact for condition in conditions for meant, fact in self._of_one(condition).items()}

    def _of_one(self, condition: str) -> dict[str, str]:
        if condition not in self._found:
            if VARIABLE.search(condition):
                found = {meant: fact for fact in self._predicates if (meant := _respelled(condition, fact))}
            else:
                near = spellings(condition) & self._by_spelling.keys()
                found = {condition: min(fact for each in near for fact in self._by_spelling[each])} if near else {}
            self._found[condition] = {meant: fact for meant, fact in found.items() if meant not in self._facts}
        return self._found[condition]


def _respelled(pattern: str, fact: str) -> str | None:
    """Return the fact as the pattern would spell it, if each of the pattern's fixed parts is near the fact's."""
    ours, theirs, bindings = parts(pattern), parts(fact), dict[str, str]()
    if len(ours) != len(theirs):
        return None
    for part, given in zip(ours, theirs, strict=True):
        if (found := match(part, given)) is None and spellings(part).isdisjoint(spellings(given)):
            return None
        bindings |= found or {}
    return bound(pattern, bindings)


@lru_cache(4096)
def spellings(name: str) -> frozenset[str]:
    """Return forms of a name, such that two names that share one are near.

    They leave out punctuation, small words, endings and word order, or one letter. A digit or a "not" always counts.
    """
    words = _WORD.findall(name) or [name]
    letters = "".join(kept := [word for word in words if word not in _FILLER] or words)
    forms = {"".join(words), letters, " ".join(sorted(_ENDING.sub("", word) for word in kept))}
    if len(letters) in _TYPO_LENGTHS:
        forms |= {letters[:at] + letters[at + 1 :] for at, letter in enumerate(letters) if not letter.isdigit()}
    return frozenset(forms)
