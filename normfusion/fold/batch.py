"""A batch takes rows from what is stored to the changes to store. `entries.py` does the reading."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from normfusion.columns.claims import ERASURE
from normfusion.columns.rows import Rows, firsts_of, integers, stable_order
from normfusion.fold import dedup
from normfusion.fold.commands import Erase
from normfusion.fold.documents import documents
from normfusion.fold.erasure import as_one_step
from normfusion.fold.latest import LatestUpdate
from normfusion.fold.outbox import Outbox
from normfusion.fold.states import TESTIFIED, unpack_states
from normfusion.fold.sums import Steps, add_up
from normfusion.fold.tombstones import Tombstones
from normfusion.names.display import shown
from normfusion.theory.evidence import COUNT, Claims, Integers, is_testimony, weigh
from normfusion.theory.rules import Rules


@dataclass(slots=True)
class FrameChanges:
    """This class holds what a batch does to its frames."""

    new_rows: Rows
    """These are the rows that were not repeats, sorted by frame, with just their frames."""
    frames: dedup.Digests
    states: Integers
    stored: list[bytes | None]
    """This, `frames` and `states` have what was stored of each of those frames, its digest and its new state."""
    new_frames: list[str]
    """These are the frames that have just become public."""
    counted: int
    """This is how many more testimonies count than before."""
    outbox: Outbox
    latest: LatestUpdate | None
    """Under `latest`, this has the new current and superseded candidates."""


def public_documents(frames: Sequence[str], states: Integers) -> tuple[list[str], list[bytes]]:
    """Return frame keys and their documents. A frame that has had only retractions has none."""
    public = np.flatnonzero(states[TESTIFIED])
    return [frames[each] for each in public.tolist()], documents(states[:, public])


class Batch:
    def __init__(self, rows: Rows, rules: Rules, tombstones: Tombstones, erasure: Erase | None = None) -> None:
        """`rows` is not empty, and lists each frame key once. With `erasure`, they are its retractions."""
        self.rows, self._rules, self._erasure = rows, rules, erasure
        self._frames = dedup.frame_digests(rows.frames)
        self.keys = dedup.keys_of(rows, self._frames)
        self._entries = dedup.entries_of(rows)
        self._late = tombstones.late_copies(rows, self._entries["speaker"])
        self._late_speakers = self._entries["speaker"][self._late]
        self._entries[self._late] = dedup.erased_entries(len(self._late))
        self._latest_update: LatestUpdate | None = None

    def deduplicate(self, stored: dict[bytes, bytes]) -> LatestUpdate | None:
        """Tell new rows from repeats. Under `latest`, return the update, which says what else `fold` needs."""
        self._deduplicated = dedup.deduplicate(self.keys, self._entries, stored)
        self._newly_seen = fresh = self._deduplicated.fresh
        is_erased = self._entries["claim"]["status"][fresh] == ERASURE  # then the id is spent, and no more
        self._deduplicated.fresh = fresh[~is_erased]
        if self._rules.policy == "latest":
            self._latest_update = LatestUpdate(self.rows, self._frames, self._entries, self._deduplicated)
        return self._latest_update

    def conflicts(self) -> list[tuple[int, str]]:
        """Return the rows that reuse an id for another claim, each with its error."""
        rows = self._deduplicated.conflicts
        return [
            (
                row,
                f"id: {shown(id)} was already used in the frame {shown(frame)} with another speaker, status, mass or "
                "reliability; the first stands, so give a changed opinion a new id",
            )
            for row, (frame, id) in zip(rows.tolist(), self.rows.take(rows).places() if len(rows) else [], strict=True)
        ]

    def fold(
        self,
        stored: Sequence[bytes | None],
        current: Sequence[bytes | None],
        superseded: list[bytes],
        *,
        with_rulings: bool,
    ) -> FrameChanges | None:
        """Return what the batch does to its frames, or None if it has no new rows."""
        if not len(fresh := self._deduplicated.fresh):
            return None
        by_frame = stable_order(self.rows.frame[fresh], len(self.rows.frames))
        order = fresh[by_frame]
        new_rows = self.rows.take(order)
        touched = new_rows.frame[firsts_of(new_rows.frame)]
        stored = [stored[frame] for frame in touched.tolist()]
        states = unpack_states(stored)
        new_rows.compact()

        if self._latest_update:
            change = self._replace(*(each.take(by_frame) for each in self._latest_update.decide(current, superseded)))
        else:
            change = self._add_or_subtract(new_rows, order)
        if self._erasure:
            new_rows, order, change = as_one_step(self._erasure, new_rows, order, change)
        counted = int(change[COUNT].sum())
        outbox = add_up(Steps(new_rows, order, change), states, self._rules, with_rulings=with_rulings)

        was_public = states[TESTIFIED].copy()
        states[TESTIFIED, new_rows.frame[is_testimony(new_rows.claim)]] = 1
        new_frames = new_rows.keys(np.flatnonzero(states[TESTIFIED] > was_public))
        return FrameChanges(
            new_rows, self._frames[touched], states, stored, new_frames, counted, outbox, self._latest_update
        )

    def newly_seen(self) -> dedup.NewlySeen:
        withdrawing = integers(self._deduplicated.withdrawn)
        first = np.delete(self._newly_seen, np.searchsorted(self._newly_seen, withdrawing))
        withdrawn = dict(zip(dedup.as_keys(self.keys[withdrawing]), self._deduplicated.withdrawn.values(), strict=True))
        return dedup.NewlySeen(self.keys.take(first, axis=0), self._entries.take(first), withdrawn)

    def erased_on_arrival(self) -> Counter[bytes]:
        """Count, by the digest of the speaker, the new testimonies that a tombstone has covered."""
        if not len(self._late):
            return Counter()
        return Counter(dedup.as_keys(self._late_speakers[np.isin(self._late, self._newly_seen)]))

    def _add_or_subtract(self, new_rows: Rows, order: Integers) -> Integers:
        """Return each step's change under `every`: testimony adds, and a retraction subtracts what it withdraws."""
        change = weigh(new_rows.claim, self._rules)
        if withdrawn := self._deduplicated.withdrawn:
            step_of_row = np.empty(len(self.rows), np.int64)
            step_of_row[order] = np.arange(len(order))
            claims = dedup.unpack(list(withdrawn.values()))["claim"]
            change[:, step_of_row[integers(withdrawn)]] -= weigh(claims, self._rules)
        return change

    def _replace(self, begins: Claims, stops: Claims) -> Integers:
        """Return each step's change under `latest`: it adds the speaker's new latest claim and subtracts the old."""
        change, replacing = weigh(begins, self._rules), np.flatnonzero(is_testimony(stops))
        change[:, replacing] -= weigh(stops.take(replacing), self._rules)
        return change
