"""This module holds the pure fusion API: the evidence about one frame, with no servers."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from normfusion.errors import InvalidEvent
from normfusion.events import fields
from normfusion.names.display import shown
from normfusion.theory import verdict
from normfusion.theory.consensus import consensus
from normfusion.theory.evidence import CLAIM, COUNT, HEIGHT, MASS_FUNCTION, Floats, Integers, total
from normfusion.theory.rules import DoubtRule, Rules
from normfusion.theory.statuses import MASKS, STATUSES, Status

_Claim = tuple[int, bool, float, tuple[float, ...]]
_Batch = tuple[int, ...]
"""Many testimonies that were added at once are kept as their summed evidence."""

_NO_MASS: tuple[float, ...] = (0.0,) * 6


class Evidence:
    """This class is a body of testimony about one frame, fused by Dempster's rule.

    It follows the pipeline's rules: the order does not matter, an id counts once, and a retracted id stays retracted.
    """

    def __init__(
        self, *, threshold: float = 0.9, doubt: float = 0.1, doubt_rule: DoubtRule = "floor", quorum: int = 1
    ) -> None:
        self.rules = Rules(threshold=threshold, doubt=doubt, doubt_rule=doubt_rule, quorum=quorum)
        self._added: dict[Hashable, _Claim | _Batch] = {}
        self._retracted: set[Hashable] = set()
        self._sum = np.zeros((HEIGHT, 1), np.int64)
        self._unsummed: list[_Claim | _Batch] = []  # added up in bulk when next read

    def __len__(self) -> int:
        return int(self._evidence()[COUNT, 0])

    def __repr__(self) -> str:
        return f"<Evidence of {len(self)} testimonies; believed: {', '.join(self.believed()) or 'nothing'}>"

    def add(self, claim: str | Mapping[str, float], reliability: float = 1, *, id: Hashable = None) -> Hashable:
        """Add one testimony, of a status or a mass function, and return its id."""
        _check_share("reliability", reliability)
        if isinstance(claim, str):
            return self._add(id, (_mask(claim), True, reliability, _NO_MASS))
        for share in claim.values():
            _check_share("mass", share)
        return self._add(id, (MASS_FUNCTION, True, reliability, tuple(fields.masses(claim))))

    def add_many(self, statuses: Sequence[str], reliabilities: ArrayLike = 1, *, id: Hashable = None) -> Hashable:
        """Add many testimonies at once. They share one id, and so are retracted together."""
        claims = np.zeros(len(statuses), CLAIM)
        claims["status"], claims["reliability"] = np.frombuffer(bytes(map(_mask, statuses)), np.uint8), reliabilities
        for share in claims["reliability"].min(initial=1), claims["reliability"].max(initial=0):
            _check_share("reliability", float(share))
        return self._add(id, tuple(total(claims, self.rules)[:, 0].tolist()))

    def retract(self, id: Hashable) -> None:
        """Undo a testimony exactly, whether it has been added yet or not."""
        self._retracted.add(id)
        if id in self._added:
            self._sum -= self._weighed([self._added.pop(id)])

    def mass(self) -> dict[str, float]:
        """Return the fused mass of each status and of `unknown`."""
        return dict(zip(MASKS, verdict.fused_mass(self._evidence())[:, 0].tolist(), strict=True))

    def intervals(self) -> dict[Status, tuple[float, float]]:
        """Return each status's belief and plausibility."""
        return _by_status(*verdict.intervals(verdict.fused_mass(self._evidence())))

    def consensus(self) -> dict[Status, tuple[float, float]]:
        """Return each status's interval under the counting schedule: how many agree."""
        return _by_status(*consensus(self._evidence()))

    def believed(self) -> list[Status]:
        """Return the statuses whose norms are true."""
        truths = verdict.truths(self._evidence(), self.rules)[:, 0]
        return [status for status, true in zip(STATUSES, truths, strict=True) if true]

    def truth(self, status: str) -> bool:
        return fields.status("status", status) in self.believed()

    def _add(self, id: Hashable, said: _Claim | _Batch) -> Hashable:
        if id is None:
            id = object()
        elif id in self._added or id in self._retracted:
            if self._added.get(id, said) != said:
                raise InvalidEvent(f"id: {shown(id)} was already used for another claim")
            return id
        self._added[id] = said
        self._unsummed.append(said)
        return id

    def _evidence(self) -> Integers:
        if self._unsummed:
            self._sum += self._weighed(self._unsummed)
            self._unsummed = []
        return self._sum

    def _weighed(self, said: list[_Claim | _Batch]) -> Integers:
        repeats = Counter(said)
        claims = [each for each in repeats if len(each) != HEIGHT]
        evidence = total(np.array(claims, CLAIM), self.rules, np.array([repeats[each] for each in claims]))
        for batch in repeats.keys() - claims:
            evidence[:, 0] += np.array(batch) * repeats[batch]
        return evidence


def fuse(first: Evidence, *others: Evidence) -> Evidence:
    """Return a new body, the union of these. Testimony that they share counts once, and every retraction holds."""
    if any(other.rules != first.rules for other in others):
        raise ValueError("bodies of evidence with different thresholds, doubts, doubt rules or quorums cannot be fused")
    union = Evidence(**first.rules.model_dump(exclude={"policy", "significance", "horizon"}))
    for body in (first, *others):
        union._retracted |= body._retracted
    for body in (first, *others):
        for id, said in body._added.items():
            union._add(id, said)
    return union


@lru_cache(64)
def _mask(status: str) -> int:
    return MASKS[fields.status("status", status)]


def _check_share(field: str, share: float) -> None:
    if isinstance(share, bool) or not 0 <= share <= 1:
        raise InvalidEvent(f"{field}: must be a number from 0 to 1, not {shown(share)}")


def _by_status(low: Floats, high: Floats) -> dict[Status, tuple[float, float]]:
    return dict(zip(STATUSES, zip(low[:, 0].tolist(), high[:, 0].tolist(), strict=True), strict=True))
