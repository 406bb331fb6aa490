"""This module makes frame keys from the raw JSON of a statement's population, behavior and context.

A statement costs one lookup, of the three together. A name is made canonical once for each spelling.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import count, islice
from typing import Any, get_type_hints

import msgspec
import numpy as np

from normfusion.columns.rows import integers
from normfusion.events import fields
from normfusion.events.models import Testimony
from normfusion.ingest.decoding import Statement
from normfusion.names.keys import context_part, escape, join_parts
from normfusion.theory.evidence import Integers

_SEPARATOR = "\n"  # between several populations; no canonical name has one
_MOST_BYTES, _MOST_KEYS, _ENTRY_BYTES = 8_000_000, 32_000, 50


class _Part(dict[bytes, str]):
    """This class holds one field's part of a key, by spelling. It forgets everything when it is full."""

    def __init__(self, field: str, meaning: Callable[[Any], str]) -> None:
        self._read = msgspec.json.Decoder(get_type_hints(Testimony, include_extras=True)[field]).decode
        self._meaning, self._size = meaning, 0

    def __missing__(self, spelling: bytes) -> str:
        if self._size > _MOST_BYTES:
            self.clear()
            self._size = 0
        self[spelling] = part = self._meaning(self._read(spelling))
        self._size += _ENTRY_BYTES + len(spelling) + len(part)
        return part


_PARTS = (
    _Part("population", lambda given: _SEPARATOR.join(map(escape, fields.populations(given)))),
    _Part("behavior", lambda given: escape(fields.name("behavior", given))),
    _Part("context", lambda given: context_part(fields.conditions(given))),
)


class KeyCache:
    """This class is a growing list of frame keys. A key is listed once for each way that it was spelled."""

    def __init__(self) -> None:
        self.keys: list[str] = []
        self.size = 0
        """This is the length of the keys and their spellings together."""
        self._numbers: defaultdict[bytes, int] = defaultdict(count().__next__)
        self._bounds = np.zeros(1, np.int64)  # by number, where a spelling's keys begin

    @property
    def is_full(self) -> bool:
        return len(self.keys) >= _MOST_KEYS or self.size >= _MOST_BYTES

    @property
    def mean_length(self) -> int:
        return self.size // max(1, 2 * len(self.keys))

    def find(self, said: list[Statement]) -> tuple[Integers, Integers]:
        """Return how many frames each statement reaches, and their places in `keys`. A bad name raises ValueError."""
        joined, known = b"\0".join, len(self._numbers)
        spellings = [joined((each.population, each.behavior, each.context)) for each in said]
        numbers = integers(map(self._numbers.__getitem__, spellings))
        if new := list(islice(reversed(self._numbers), len(self._numbers) - known)):
            self._learn(new[::-1])
        if len(self.keys) == len(self._numbers):
            return np.ones_like(numbers), numbers
        counts = self._bounds[numbers + 1] - self._bounds[numbers]
        return counts, np.repeat(self._bounds[numbers + 1] - np.cumsum(counts), counts) + np.arange(counts.sum())

    def _learn(self, spellings: list[bytes]) -> None:
        names = (spelled := b"\0".join(spellings)).split(b"\0")
        parts = [map(part.__getitem__, names[place::3]) for place, part in enumerate(_PARTS)]
        try:
            keys = list(map(join_parts, zip(*parts, strict=True)))
        except ValueError:
            for spelling in spellings:
                del self._numbers[spelling]
            self._numbers.default_factory = count(len(self._numbers)).__next__
            raise
        counts = np.ones(len(keys), np.int64)
        if _SEPARATOR in (text := "".join(keys)):
            counts += [key.count(_SEPARATOR) for key in keys]
            text = "".join(keys := [each for key in keys for each in _for_each_population(key)])
        self._bounds = np.append(self._bounds, len(self.keys) + np.cumsum(counts))
        self.keys += keys
        self.size += len(spelled) + len(text)


def _for_each_population(key: str) -> list[str]:
    populations, bar, rest = key.partition("|")
    return [each + bar + rest for each in populations.split(_SEPARATOR)]
