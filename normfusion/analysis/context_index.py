"""A context index finds the few frames that `may` has to weigh, however many contexts a behavior has."""

import threading
from collections import defaultdict
from collections.abc import Iterable

from normfusion.analysis.near_misses import spellings
from normfusion.names.behaviors import behavior_token
from normfusion.names.keys import split_key
from normfusion.names.predicates import VARIABLE, parts


class ContextIndex:
    """This holds frame keys. It indexes those of a behavior when that is first asked about, from any thread."""

    def __init__(self) -> None:
        self._added: list[list[str]] = []
        self._by_token: defaultdict[str, _Contexts] = defaultdict(_Contexts)
        self._lock = threading.Lock()

    def add(self, keys: list[str]) -> None:
        self._added.append(keys)

    def find(self, tokens: set[str], facts: Iterable[str]) -> set[str]:
        """Return the keys with these tokens whose conditions are all among the facts or near them, and a few more."""
        with self._lock:
            while self._added:
                for key in self._added.pop():
                    self._by_token[behavior_token(key)].unindexed.append(key)
            if not (listed := tokens & self._by_token.keys()):
                return set()
            spelled = {each for fact in facts for name in (fact, *parts(fact)) for each in spellings(name)}
            return {key for token in listed for key in self._by_token[token].find(spelled)}


class _Contexts:
    """Each key is filed under one name that the facts must have, or nearly. That is whichever has the fewest so far."""

    def __init__(self) -> None:
        self.unindexed: list[str] = []
        self._keys: dict[str, list[str]] = {"": []}
        self._names: dict[str, list[str]] = {}  # by spelling

    def find(self, spelled: set[str]) -> list[str]:
        while self.unindexed:
            self._file(self.unindexed.pop())
        names = {name for each in spelled for name in self._names.get(each, ())}
        return [key for name in {"", *names} for key in self._keys[name]]

    def _file(self, key: str) -> None:
        fixed = (name for condition in split_key(key)[2] for name in _fixed_names(condition))
        name = min(fixed, key=lambda each: len(self._keys.get(each, ())), default="")
        if name not in self._keys:
            self._keys[name] = []
            for each in spellings(name):
                self._names.setdefault(each, []).append(name)
        self._keys[name].append(key)


def _fixed_names(condition: str) -> list[str]:
    """Return the condition or, if it has variables, those of its parts that have none."""
    return [part for part in parts(condition) if "?" not in part] if VARIABLE.search(condition) else [condition]
