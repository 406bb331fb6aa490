"""A batch tells which of some rows are new, and what each of those does to its frame's evidence."""

from dataclasses import dataclass

import numpy as np

from normfusion.columns.claims import ERASURE
from normfusion.columns.rows import Rows, firsts_of, integers, stable_order
from normfusion.fold import dedup
from normfusion.fold.latest import LatestUpdate
from normfusion.fold.state import State
from normfusion.fold.sums import Steps
from normfusion.names.display import shown
from normfusion.theory.evidence import Claims, Integers, is_testimony, weigh
from normfusion.theory.rules import Rules


@dataclass(slots=True)
class Weighed:
    steps: Steps | None
    """There is one for each new row. Their rows have just their own frames."""
    frames: dedup.Digests
    """These are the digests of those frames."""
    seen: dedup.NewlySeen
    latest: LatestUpdate | None


class Batch:
    def __init__(self, rows: Rows) -> None:
        """`rows` is not empty, and lists each frame key once."""
        self.rows, self._frames = rows, dedup.frame_digests(rows.frames)
        self.keys = dedup.keys_of(rows, self._frames)
        self.entries = dedup.entries_of(rows)

    def spend(self, rows: Integers) -> None:
        """Have these rows take up their ids, and do no more."""
        self.entries[rows] = dedup.erased_entries(len(rows))

    async def weigh(self, state: State) -> Weighed:
        self.stored = await state.seen(self.keys)
        self._found = found = dedup.deduplicate(self.keys, self.entries, self.stored)
        self.newly_seen = found.fresh
        found.fresh = fresh = found.fresh[self.entries["claim"]["status"][found.fresh] != ERASURE]
        if not len(fresh):
            return Weighed(None, self._frames[:0], self._to_store(), None)

        by_frame = stable_order(self.rows.frame[fresh], len(self.rows.frames))
        new_rows = self.rows.take(order := fresh[by_frame])
        frames, latest = self._frames[new_rows.frame[firsts_of(new_rows.frame)]], None
        if state.rules.policy == "latest":
            latest = LatestUpdate(self.rows, self._frames, self.entries, found)
            begins, stops = latest.decide(*await state.candidates(latest))
            change = _replace(begins.take(by_frame), stops.take(by_frame), state.rules)
        else:
            change = self._add_or_subtract(new_rows, order, state.rules)
        return Weighed(Steps(new_rows.compact(), order, change), frames, self._to_store(), latest)

    def conflicts(self) -> list[tuple[Rows, list[str]]]:
        """Return the rows that reuse an id for another claim, if any do, with their errors."""
        if not len(self._found.conflicts):
            return []
        rows = self.rows.take(self._found.conflicts)
        errors = [
            f"id: {shown(id)} was already used in the frame {shown(frame)} with another speaker, status, mass or "
            "reliability; the first stands, so give a changed opinion a new id"
            for frame, id in rows.places()
        ]
        return [(rows, errors)]

    def _to_store(self) -> dedup.NewlySeen:
        withdrawing = integers(self._found.withdrawn)
        first = np.delete(self.newly_seen, np.searchsorted(self.newly_seen, withdrawing))
        withdrawn = dict(zip(dedup.as_keys(self.keys[withdrawing]), self._found.withdrawn.values(), strict=True))
        return dedup.NewlySeen(self.keys.take(first, axis=0), self.entries.take(first), withdrawn)

    def _add_or_subtract(self, new_rows: Rows, order: Integers, rules: Rules) -> Integers:
        """Return each step's change under `every`: testimony adds, and a retraction subtracts what it withdraws."""
        change = weigh(new_rows.claim, rules)
        if withdrawn := self._found.withdrawn:
            step_of_row = np.empty(len(self.rows), np.int64)
            step_of_row[order] = np.arange(len(order))
            claims = dedup.unpack(list(withdrawn.values()))["claim"]
            change[:, step_of_row[integers(withdrawn)]] -= weigh(claims, rules)
        return change


def _replace(begins: Claims, stops: Claims, rules: Rules) -> Integers:
    """Return each step's change under `latest`: it adds the speaker's new latest claim and subtracts the old."""
    change, replacing = weigh(begins, rules), np.flatnonzero(is_testimony(stops))
    change[:, replacing] -= weigh(stops.take(replacing), rules)
    return change
