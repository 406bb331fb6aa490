"""The pure fusion API: the evidence about one frame, with no servers."""

from collections.abc import Hashable, Mapping

import numpy as np

from normfusion import fields
from normfusion.errors import InvalidEvent
from normfusion.theory import verdict
from normfusion.theory.consensus import consensus
from normfusion.theory.evidence import CLAIM, HEIGHT, MASS_FUNCTION, Floats, Integers, weigh
from normfusion.theory.rules import Rules
from normfusion.theory.statuses import MASKS, STATUSES, Status

_Claim = tuple[int, bool, float, tuple[float, ...]]
_NO_MASS: tuple[float, ...] = (0.0,) * 6


class Evidence:
    """A body of testimony about one frame, fused by Dempster's rule.

    It follows the pipeline's rules: the order does not matter, an id counts once, and a retracted id stays retracted.
    """

    def __init__(self, *, threshold: float = 0.9, doubt: float = 0.1, quorum: int = 1) -> None:
        self.rules = Rules(threshold=threshold, doubt=doubt, quorum=quorum)
        self._claims: dict[Hashable, _Claim] = {}
        self._retracted: set[Hashable] = set()
        self._sum = np.zeros((HEIGHT, 1), np.int64)
        self._unsummed: dict[int, list[_Claim]] = {1: [], -1: []}  # by sign; summed in bulk when next read

    def __len__(self) -> int:
        return len(self._claims)

    def __repr__(self) -> str:
        return f"<Evidence of {len(self)} testimonies; believed: {', '.join(self.believed()) or 'nothing'}>"

    def add(self, claim: str | Mapping[str, float], reliability: float = 1, *, id: Hashable = None) -> Hashable:
        """Hear one testimony, of a status or a mass function, and return its id."""
        _check_share("reliability", reliability)
        if isinstance(claim, str):
            status, mass = MASKS[fields.status("status", claim)], _NO_MASS
        else:
            for share in claim.values():
                _check_share("mass", share)
            status, mass = MASS_FUNCTION, tuple(fields.masses(claim))
        id = object() if id is None else id
        self._hear(id, (status, True, reliability, mass))
        return id

    def retract(self, id: Hashable) -> None:
        """Undo a testimony exactly, whether it has been heard yet or not."""
        self._retracted.add(id)
        if id in self._claims:
            self._unsummed[-1].append(self._claims.pop(id))

    def mass(self) -> dict[str, float]:
        """The fused mass of each status and of `unknown`."""
        return dict(zip(MASKS, verdict.fused_mass(self._evidence())[:, 0].tolist(), strict=True))

    def intervals(self) -> dict[Status, tuple[float, float]]:
        """Each status's belief and plausibility."""
        return _by_status(*verdict.intervals(verdict.fused_mass(self._evidence())))

    def consensus(self) -> dict[Status, tuple[float, float]]:
        """Each status's interval under the counting schedule: how many agree."""
        return _by_status(*consensus(self._evidence()))

    def believed(self) -> list[Status]:
        """The statuses whose norms are true."""
        truths = verdict.truths(self._evidence(), self.rules)[:, 0]
        return [status for status, true in zip(STATUSES, truths, strict=True) if true]

    def truth(self, status: str) -> bool:
        return fields.status("status", status) in self.believed()

    def _hear(self, id: Hashable, claim: _Claim) -> None:
        if id in self._claims:
            if self._claims[id] != claim:
                raise InvalidEvent(f"id: {fields.shown(id)} was already used for another claim")
        elif id not in self._retracted:
            self._claims[id] = claim
            self._unsummed[1].append(claim)

    def _evidence(self) -> Integers:
        for sign, claims in self._unsummed.items():
            if claims:
                self._sum += sign * weigh(np.array(claims, CLAIM), self.rules.doubt).sum(axis=1, keepdims=True)
                claims.clear()
        return self._sum


def fuse(first: Evidence, *others: Evidence) -> Evidence:
    """A new body: the union of these. Testimony that they share counts once, and every retraction holds."""
    if any(other.rules != first.rules for other in others):
        raise ValueError("bodies of evidence with different thresholds, doubts or quorums cannot be fused")
    union = Evidence(**first.rules.model_dump(exclude={"policy"}))
    for body in (first, *others):
        union._retracted |= body._retracted
    for body in (first, *others):
        for id, claim in body._claims.items():
            union._hear(id, claim)
    return union


def _check_share(field: str, share: float) -> None:
    if isinstance(share, bool) or not 0 <= share <= 1:
        raise InvalidEvent(f"{field}: must be a number from 0 to 1, not {fields.shown(share)}")


def _by_status(low: Floats, high: Floats) -> dict[Status, tuple[float, float]]:
    return dict(zip(STATUSES, zip(low[:, 0].tolist(), high[:, 0].tolist(), strict=True), strict=True))
