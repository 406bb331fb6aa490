"""This module holds Olson and Forbus's Hypothesis 1, "As Reliable as Me"."""

from collections import Counter
from collections.abc import Iterable

from normfusion.events import fields


def as_reliable_as_me(log: Iterable[tuple[str, bool]]) -> dict[str, float]:
    """Return a `[reliability]` table, from the discourse of each view that the hearer gave and its truthfulness."""
    occasions: Counter[str] = Counter()
    truthful: Counter[str] = Counter()
    for discourse, was_truthful in log:
        occasions[name := fields.name("discourse", discourse)] += 1
        truthful[name] += was_truthful
    return {name: truthful[name] / occasions[name] for name in sorted(occasions)}
