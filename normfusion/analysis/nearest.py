"""Messages for names that no one has used."""

from collections.abc import Iterable
from difflib import get_close_matches

from normfusion.fields import shown

_MOST_COMPARED = 20_000


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> str:
    names = sorted(set(known), key=lambda each: (abs(len(each) - len(name)), each))[:_MOST_COMPARED]
    by_start = {each[:100].casefold(): each for each in names}
    near = [each for each in names if name.casefold() in each.casefold()][:3]
    near += [by_start[each] for each in get_close_matches(name[:100].casefold(), by_start, 3, cutoff=0)]
    hint = f"nearest: {', '.join(map(shown, list(dict.fromkeys(near))[:3]))}" if near else "there are none yet"
    return f"no {kind} {shown(name)}{where}; {hint}"
