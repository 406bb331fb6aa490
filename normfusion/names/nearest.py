"""This module holds messages for names that no one has used."""

from collections.abc import Iterable
from difflib import get_close_matches
from heapq import nsmallest

from normfusion.names.display import shown
from normfusion.names.keys import canonical, split_key

_MOST_COMPARED = 20_000


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> str:
    names = nsmallest(_MOST_COMPARED, set(known), key=lambda each: (abs(len(each) - len(name)), each))
    by_start = {each[:100].casefold(): each for each in names}
    near = [each for each in names if name.casefold() in each.casefold()][:3]
    near += [by_start[each] for each in get_close_matches(name[:100].casefold(), by_start, 3, cutoff=0)]
    hint = f"nearest: {', '.join(map(shown, list(dict.fromkeys(near))[:3]))}" if near else "there are none yet"
    return f"no {kind} {shown(name)}{where}; {hint}"


def unknown_frame(keys: Iterable[str], population: str, behavior: str | None, context: Iterable[str]) -> str:
    """Name the behavior or the context that none of the population's frame keys has."""
    known, where = [split_key(key)[1:] for key in keys], f" in {shown(population)}"
    if behavior is not None:
        if not (fitting := [each for each in known if each[0] == canonical(behavior)]):
            return unknown("behavior", canonical(behavior), [each[0] for each in known], where)
        known, where = fitting, f" for {shown(canonical(behavior))}{where}"
    return unknown("context", ", ".join(sorted(map(canonical, context))), [", ".join(each[1]) for each in known], where)
