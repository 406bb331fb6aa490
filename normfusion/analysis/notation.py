"""This module holds norm systems and norm frames (Sarathy et al., Definitions 1 to 3), in the paper's notation."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from normfusion.names.predicates import VARIABLE
from normfusion.results import Frame, Interval
from normfusion.theory.statuses import MASKS, Status

OPERATORS: dict[Status, str] = {"obligatory": "O", "impermissible": "F", "permissible": "P", "omissible": "¬O"}
"""¬F is P, and ¬P is F. Optional is P and ¬O together, and has no operator of its own."""


class NormFrame(msgspec.Struct):
    """A norm frame holds the norms with the same conditions and operator. Its text has one line for each."""

    context: list[str]
    status: Status
    operator: str
    norms: dict[str, Interval]
    """This has the consensus of each behavior."""

    def lines(self) -> list[str]:
        conditions = _with_capitals(", ".join(self.context)) or "true"
        return [
            f"[{round(alpha, 2):g}, {round(beta, 2):g}] :: {conditions} ⟹ {self.operator} {_with_capitals(behavior)}"
            for behavior, (alpha, beta) in self.norms.items()
        ]

    def __str__(self) -> str:
        return "\n".join(self.lines())


def norm_system(frames: Iterable[Frame], status: Status | None = None) -> list[NormFrame]:
    """Return the norms under one operator or, for each frame, under those that its testimony speaks to."""
    grouped: defaultdict[tuple[tuple[str, ...], Status], dict[str, Interval]] = defaultdict(dict)
    for frame in frames:
        for each in ([status] if status else _spoken_to(frame)) if frame.count else []:
            grouped[tuple(frame.context), each][frame.behavior] = frame.consensus[each]
    return [
        NormFrame(list(context), each, OPERATORS[each], grouped[context, each]) for context, each in sorted(grouped)
    ]


def _spoken_to(frame: Frame) -> list[Status]:
    """Return, of each status and its complement, the one with more support. The other's interval mirrors it."""
    pairs: list[tuple[Status, Status]] = [("obligatory", "omissible"), ("permissible", "impermissible")]
    said = {MASKS[name] for name in frame.tally}
    named = [pair for pair in pairs if any(MASKS[each] in said for each in pair)]
    return [max(pair, key=lambda each: frame.consensus[each]) for pair in named or pairs]


def _with_capitals(name: str) -> str:
    return VARIABLE.sub(lambda variable: variable[0][1:].upper(), name)
