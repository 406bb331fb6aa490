"""This module reports where a population's norms do not follow the user's entailments. Nothing is ever inherited.

If doing A entails doing B, then an ideal reasoner who forbids B forbids A, and one who requires A requires B.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from normfusion.names.keys import canonical
from normfusion.results import Frame
from normfusion.theory.calculus import contrary
from normfusion.theory.statuses import Status


class Finding(msgspec.Struct):
    kind: Literal["inconsistent", "unsettled"]
    """The population believes the contrary of what would follow, or has evidence and believes neither."""
    chain: list[str]
    """These are behaviors, each of which entails the next."""
    context: list[str]
    status: Status
    """This status is true of `premise`, and so is expected of `conclusion`."""
    premise: Frame
    conclusion: Frame


def audit(frames: Iterable[Frame], entailments: Iterable[tuple[str, str]]) -> list[Finding]:
    """Return the findings, the inconsistent ones first. Only frames with the same conditions are compared."""
    by_behavior: defaultdict[str, dict[tuple[str, ...], Frame]] = defaultdict(dict)
    for frame in frames:
        if frame.count:
            by_behavior[frame.behavior][tuple(frame.context)] = frame
    findings = []
    for chain in _chains(entailments):
        for context in sorted(by_behavior[chain[0]].keys() & by_behavior[chain[-1]].keys()):
            first, last = by_behavior[chain[0]][context], by_behavior[chain[-1]][context]
            rules: list[tuple[Status, Frame, Frame]] = [("impermissible", last, first), ("obligatory", first, last)]
            for status, premise, conclusion in rules:
                if status in premise.believed and status not in conclusion.believed:
                    opposed = any(contrary(status, each) for each in conclusion.believed)
                    kind: Literal["inconsistent", "unsettled"] = "inconsistent" if opposed else "unsettled"
                    findings.append(Finding(kind, chain, list(context), status, premise, conclusion))
    return sorted(findings, key=lambda each: each.kind)


def _chains(entailments: Iterable[tuple[str, str]]) -> Iterator[list[str]]:
    """Return the shortest chain from each behavior to each that it entails, directly or not."""
    entails = defaultdict(list)
    for first, second in entailments:
        entails[canonical(first)].append(canonical(second))
    for start in entails:
        chains, reached = [[start]], {start}
        for chain in chains:
            for behavior in entails.get(chain[-1], []):
                if behavior not in reached:
                    reached.add(behavior)
                    chains.append([*chain, behavior])
        yield from chains[1:]
