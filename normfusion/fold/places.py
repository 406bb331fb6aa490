"""Frame keys, from the raw JSON of a statement's population, behavior and context."""

from collections.abc import Callable
from typing import Any, get_type_hints

import msgspec

from normfusion import fields
from normfusion.events import Testimony
from normfusion.fold.decoding import Statement
from normfusion.frames import context_part, escape, join_parts

SEPARATOR = "\n"
"""Between the keys of a statement that names several populations. No canonical name has one."""

_MOST_BYTES = 8_000_000


class _Memo(dict[bytes, Any]):
    """Forgets everything when it is full. A hit costs one lookup, and no Python call."""

    def __init__(self, compute: Callable[[bytes], Any]) -> None:
        self._compute, self._size = compute, 0

    def __missing__(self, spelling: bytes) -> Any:
        if self._size > _MOST_BYTES:
            self.clear()
            self._size = 0
        self[spelling] = value = self._compute(spelling)
        self._size += 50 + len(spelling) + len(value)
        return value


def _part(name: str, meaning: Callable[[Any], str]) -> _Memo:
    read = msgspec.json.Decoder(get_type_hints(Testimony, include_extras=True)[name]).decode
    return _Memo(lambda spelling: meaning(read(spelling)))


_populations = _part("population", lambda given: SEPARATOR.join(map(escape, fields.populations(given))))
_behavior = _part("behavior", lambda given: escape(fields.name("behavior", given)))
_context = _part("context", lambda given: context_part(fields.conditions(given)))


def _keys(spelling: bytes) -> str:
    populations, behavior, context = spelling.split(b"\0")
    rest = join_parts(("", _behavior[behavior], _context[context]))
    escaped: str = _populations[populations]
    return escaped.replace(SEPARATOR, rest + SEPARATOR) + rest


_places = _Memo(_keys)


def frame_keys(said: list[Statement]) -> list[str]:
    """Raises ValueError if any name is bad."""
    joined = b"\0".join
    return [_places[joined((each.population, each.behavior, each.context))] for each in said]
