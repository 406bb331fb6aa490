"""This module holds canonical names, and the key that a frame goes by everywhere."""

import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import lru_cache
from unicodedata import normalize

from normfusion.names.predicates import spaced_alike

_LONGEST_CACHED = 100


def canonical(name: str) -> str:
    """Return the one spelling of a name: NFKC, case-folded, with whitespace collapsed and predicates spaced alike."""
    return _cached(name) if len(name) <= _LONGEST_CACHED else _canonical(name)


def _canonical(name: str) -> str:
    return spaced_alike(" ".join(normalize("NFKC", normalize("NFKC", name).casefold()).split()))


_cached = lru_cache(1 << 16)(_canonical)


def escape(name: str) -> str:
    return name.replace("%", "%25").replace("|", "%7C").replace("&", "%26")


def unescape(part: str) -> str:
    return part.replace("%7C", "|").replace("%26", "&").replace("%25", "%")


def context_part(conditions: Iterable[str]) -> str:
    """Return canonical conditions as they stand in a key."""
    return "&".join(map(escape, sorted(set(conditions))))


join_parts = "|".join


def frame_key(population: str, behavior: str, context: str | Iterable[str] = ()) -> str:
    """Return `population|behavior|conditions`, from names in any spelling."""
    conditions = map(canonical, [context] if isinstance(context, str) else context)
    return join_parts((escape(canonical(population)), escape(canonical(behavior)), context_part(conditions)))


def split_key(key: str) -> tuple[str, str, list[str]]:
    """Return a frame key's population, behavior and conditions."""
    population, behavior, context = key.split("|")
    conditions = context.split("&") if context else []
    if "%" in key:
        return unescape(population), unescape(behavior), list(map(unescape, conditions))
    return population, behavior, conditions


def prefix_of(population: str, behavior: str | None = None) -> str:
    """Return what the keys of a population's frames, or of one behavior's, begin with."""
    return escape(canonical(population)) + "|" if behavior is None else frame_key(population, behavior)


def prefixes_of(key: str) -> tuple[str, str]:
    """Return the prefixes of a frame's population and behavior."""
    return key[: key.index("|") + 1], key[: key.rindex("|") + 1]


def with_prefix(keys: list[str], prefix: str) -> list[str]:
    """Return those of some sorted keys that have a prefix of `prefix_of`."""
    return keys[bisect_left(keys, prefix) : bisect_left(keys, prefix[:-1] + "}")]  # "}" comes just after "|"


def key_filter(behavior: str | None, context: str | Iterable[str] | None) -> Callable[[str], bool]:
    """Return a test for the frame keys with this behavior and exactly these conditions. None picks any."""
    _, *wanted = frame_key("", behavior or "", context or ()).split("|")
    tail = "" if context is None else f"|{wanted[1]}"
    middle = "|" if behavior is None else f"|{wanted[0]}|"
    return lambda key: middle in key and key.endswith(tail)


def partitions_of(keys: Iterable[str], partitions: int) -> list[int]:
    return [checksum % partitions for checksum in map(zlib.crc32, map(str.encode, keys))]
