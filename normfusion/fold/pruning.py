"""Pruning takes rows out of some frames' ledgers, and withdraws what they counted for.

Erasure and expiry prune, and so do a drop and a rename, for which every row has expired.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace as with_fields

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from normfusion.columns.claims import ERASURE, FREED, RETRACTION
from normfusion.columns.rows import Rows, concatenate, integers
from normfusion.fold import dedup
from normfusion.fold.batch import Batch
from normfusion.fold.frames import FrameChanges, command_steps, judgement
from normfusion.fold.progress import NO_CUTOFF, Cause, Rework
from normfusion.fold.state import Changes, State
from normfusion.fold.states import ERASED, EVIDENCE
from normfusion.fold.tombstones import Tombstone, Tombstones, Unswept
from normfusion.theory.evidence import CLAIM, is_testimony


class Scan:
    """A scan is shown ledgers, tells which rows stay, and notes the others."""

    def __init__(self, erasures: Mapping[bytes, Unswept], cutoff: int, cause: Cause, most_retracted: int) -> None:
        """`cause` is that of the expiry. If more than `most_retracted` rows go, it does not keep them."""
        in_order = sorted(erasures, key=lambda speaker: erasures[speaker].place)
        self.causes = [*(erasures[speaker].cause for speaker in in_order), cause]
        self._cause_of = {speaker: number for number, speaker in enumerate(in_order)}
        self._tombstones, self._cutoff = Tombstones({each: erasures[each].tombstone for each in erasures}), cutoff

        self.count, self.most_retracted = 0, most_retracted
        self.gone: list[Rows] = []
        """These are the rows that go, unless they are too many. Each one's `offset` is the number of its cause."""
        self.first_cause = len(in_order)
        """This is the number of the earliest cause for which any row goes."""

        self.changed: set[str] = set()
        self.not_empty: set[str] = set()
        self.erased_from: set[str] = set()
        """This and the two above are the frames that lose a row, that keep one, and that lose one to an erasure."""

        self.erased: Counter[bytes] = Counter()
        self.spent: list[dedup.Spent] = []
        self.spent_keys: set[bytes] = set()
        """This and `spent` have the ids of the erased testimony, which `erased` counts by speaker."""
        self.kept_retractions: set[bytes] = set()
        """These ids stay taken even if their testimony goes."""
        self._kept_testimony: list[NDArray[np.uint64]] = []

    def keep(self, page: Rows) -> NDArray[np.bool_]:
        status, cause = page.claim["status"], np.full(len(page), len(self.causes) - 1)
        going: NDArray[np.bool_] = (page.time <= self._cutoff) & (status != RETRACTION)
        if self._tombstones:
            erased, speakers = self._erased(page)
            going[erased], cause[erased] = True, integers(map(self._cause_of.__getitem__, speakers))
        self._retractions(page, going)

        is_row = status != ERASURE  # format 1 left a mark where an erasure had been
        self.not_empty.update(page.keys(np.unique(page.frame[is_row & ~going])))
        self.changed.update(page.keys(np.unique(page.frame[going])))
        if (gone := going & is_row).any():
            self.count, self.first_cause = self.count + int(gone.sum()), min(self.first_cause, int(cause[gone].min()))
            if self.count <= self.most_retracted:
                self.gone.append(with_fields(page, offset=cause).where(gone))
        return ~going

    def _erased(self, page: Rows) -> tuple[NDArray[np.int64], list[bytes]]:
        erased, speakers = self._tombstones.covered(page, dedup.digests(page.speaker.tolist()), Tombstone.covers_folded)
        if speakers:
            rows = page.take(erased).compact()
            self.spent_keys.update(keys := dedup.own_keys(rows))
            self.spent.append(self._tombstones.spend(dedup.as_digests(keys), rows.time, speakers))
            self.erased.update(speakers)
            self.erased_from.update(rows.frames)
        return erased, speakers

    def _retractions(self, page: Rows, going: NDArray[np.bool_]) -> None:
        """One goes with erased testimony, whose id it would give away. It expires only once its testimony has."""
        if self._cutoff != NO_CUTOFF:
            kept = page.where(~going & is_testimony(page.claim))
            self._kept_testimony.append(dedup.keys_of(kept, dedup.frame_digests(kept.frames))[:, 1].copy())
        if not len(places := np.flatnonzero(page.claim["status"] == RETRACTION)):
            return
        keys = dedup.own_keys(page.take(places).compact())
        if (expired := page.time[places] <= self._cutoff).any():
            expired &= ~np.isin(dedup.as_digests(keys)[:, 1], np.concatenate(self._kept_testimony))
        going[places] = expired | np.fromiter(map(self.spent_keys.__contains__, keys), bool)
        self.kept_retractions.update(key for key, goes in zip(keys, going[places].tolist(), strict=True) if not goes)


async def prune(frames: list[str], scan: Scan, state: State) -> Changes:
    """Return what pruning these frames, which are sorted, changes.

    If it does not retract the rows, the changes ask for a rework, which brings the evidence into line.
    """
    await state.prune(frames, scan.keep)
    changes = Changes(replace(state.progress, rows=state.progress.rows - scan.count), erased=scan.erased)
    changes.spent = scan.spent if state.has_rulings else []  # the upgrade finds those of format 1
    if not (keys := [key for key in frames if key in scan.changed or key not in scan.not_empty]):
        return changes
    changes.frames = changed = FrameChanges(keys, await state.frame_states(keys))
    changed.emptied = np.flatnonzero([key not in scan.not_empty for key in keys])
    changed.states[ERASED, np.flatnonzero([key in scan.erased_from for key in keys])] = 1
    if scan.count <= scan.most_retracted:
        await _retract(scan, changes, changed, state)
        return changes

    cause = scan.causes[scan.first_cause]
    changes.progress = replace(changes.progress, rework=Rework(("refold", "judge"), cause))
    _judge_emptied(changed, cause, state)
    return changes


async def _retract(scan: Scan, changes: Changes, changed: FrameChanges, state: State) -> None:
    """Retract the rows that go. Each frame takes those of one cause as one step."""
    rows, causes = concatenate(scan.gone), len(scan.causes)
    number = {key: place for place, key in enumerate(changed.keys)}
    # A step's number is its frame's times `causes`, plus its cause's. A frame that loses only marks gets a step too.
    rows.offset = integers(map(number.__getitem__, rows.frames))[rows.frame] * causes + rows.offset
    untouched = np.setdiff1d(np.arange(len(number)), rows.offset // causes)
    all_steps = np.union1d(rows.offset, untouched * causes)
    steps = command_steps(changed.keys, all_steps // causes, all_steps % causes, scan.causes)
    if rows:
        rows = rows.take(np.argsort(rows.offset, kind="stable"))
        rows.claim = np.zeros(len(rows), CLAIM)
        weighed = await (batch := Batch(rows)).weigh(state)
        changes.seen, changes.latest = weighed.seen, weighed.latest
        keys = set(dedup.as_keys(batch.keys)) - scan.kept_retractions
        weighed.seen.statuses = {key: ERASURE if key in scan.spent_keys else FREED for key in keys}
        if weighed.steps:
            np.add.at(steps.change.T, np.searchsorted(all_steps, weighed.steps.rows.offset), weighed.steps.change.T)
    changed.apply_command(steps, state.rules, with_rulings=state.has_rulings)


def _judge_emptied(changed: FrameChanges, cause: Cause, state: State) -> None:
    """Judge just the frames that are emptied, since the rework will not find them."""
    if len(changed.emptied):
        emptied = FrameChanges(keys := changed.named(changed.emptied), [changed.stored[n] for n in changed.emptied])
        emptied.states[EVIDENCE] = 0
        emptied.apply_command(judgement(keys, cause), state.rules, with_rulings=state.has_rulings)
        changed.states[:, changed.emptied], changed.outbox = emptied.states, emptied.outbox
