"""This module folds rows of testimony and retractions, less those that commands have taken out beforehand."""

from collections import Counter
from dataclasses import replace as with_fields

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from normfusion.columns.claims import RETRACTION
from normfusion.columns.rows import Rows, concatenate
from normfusion.fold import dedup
from normfusion.fold.batch import Batch
from normfusion.fold.commands import Forwarded
from normfusion.fold.frames import FrameChanges
from normfusion.fold.progress import NO_CUTOFF
from normfusion.fold.state import Changes, State
from normfusion.fold.tombstones import Tombstone, origins
from normfusion.theory.evidence import CLAIM, is_testimony

_DROPPED = "time: is from before this population or behavior was dropped; give a later time, or use another name"
_EXPIRED = "time: had passed the horizon before that was turned off; send it to a new namespace"


async def fold_rows(entry: Rows | Forwarded, state: State, end: int) -> Changes:
    """Return what the rows change. They must list each frame key once."""
    return await _Arrival(entry, state, end).fold()


def renamed(rows: Rows, state: State) -> Rows:
    return concatenate([with_fields(rows, frames=list(map(state.catalog.renamed, rows.frames)))])


def _with_their_retractions(moved: Rows) -> Rows:
    """Return the rows, followed by a retraction of each that is marked as retracted."""
    if not (retractions := moved.where(moved.source["retracted"])):
        return moved
    retractions.claim = np.zeros(len(retractions), CLAIM)
    retractions.speaker = retractions.discourse = np.zeros(len(retractions), "S1")
    rows = concatenate([moved, retractions])
    rows.source["retracted"] = False
    return rows


class _Arrival:
    def __init__(self, entry: Rows | Forwarded, state: State, end: int) -> None:
        self._state, self._end, self._changes = state, end, Changes(state.progress)
        if isinstance(entry, Rows):
            self._rows, self._generation, self._is_move = entry, None, False
        else:
            self._rows, self._generation, self._is_move = entry.rows, entry.generation, entry.is_move

    async def fold(self) -> Changes:
        state, generation = self._state, self._state.progress.generation
        if self._is_move and (self._generation or 0) < generation:  # it was complete, and its sender has replayed it
            self._forget()
            return self._changes
        if state.progress.cutoff != NO_CUTOFF:
            self._leave_expired()
        if state.catalog.drops:
            self._leave_dropped()
        if state.catalog.aliases and (self._generation or 0) <= generation:  # or else its names are newer than ours
            await self._forward_old_names()
        if self._is_move:
            await self._leave_known_ids()
            self._rows = _with_their_retractions(self._rows)
        if self._rows:
            await self._add()
        return self._changes

    def _leave_expired(self) -> None:
        expired = (self._rows.time <= self._state.progress.cutoff) & is_testimony(self._rows.claim)
        if not (self._state.rules.horizon_ms or self._is_move):
            self._reject(expired, _EXPIRED)
        self._leave(expired)

    def _leave_dropped(self) -> None:
        """A late copy goes in silence. What is sent anew with an old time may be meant to count, so it is rejected."""
        rows, drops = self._rows, list(map(self._state.catalog.dropped, self._rows.frames))
        late, refused = np.zeros((2, len(rows)), bool)
        suspects = np.flatnonzero(np.fromiter(map(bool, drops), bool)[rows.frame])
        columns = suspects.tolist(), rows.frame[suspects].tolist(), origins(rows.take(suspects))
        for row, frame, origin in zip(*columns, strict=True):
            if self._generation is None:
                late[row] = any(each.tombstone.is_past(origin) for each in drops[frame])
                refused[row] = not late[row] and any(each.tombstone.covers(origin) for each in drops[frame])
            else:
                late[row] = any(self._generation < each.generation for each in drops[frame])
        self._reject(refused := refused & is_testimony(rows.claim), _DROPPED)
        self._leave(late | refused)

    async def _forward_old_names(self) -> None:
        rows, state = self._rows, self._state
        is_old = np.fromiter((state.catalog.renamed(key) != key for key in rows.frames), bool)[rows.frame]
        if not is_old.any():
            return
        old, self._rows = rows.where(is_old), rows.where(~is_old)
        keys = dedup.own_keys(old)
        spent = dedup.erased_keys(await state.seen(dedup.as_digests(keys)))  # these ids stayed behind
        if old := old.where(np.fromiter((key not in spent for key in keys), bool)):
            self._changes.forwarded.append(Forwarded(renamed(old, state), state.progress.generation, self._is_move))
        self._forget()  # they may include late copies of something erased

    async def _leave_known_ids(self) -> None:
        """Where both names hold an id, the new name's stands, even against a retraction."""
        known = await self._state.seen(dedup.as_digests(keys := dedup.own_keys(self._rows)))
        self._leave(np.fromiter(map(known.__contains__, keys), bool))

    async def _add(self) -> None:
        state, changes, batch = self._state, self._changes, Batch(self._rows)
        test = Tombstone.covers_moved if self._is_move else Tombstone.covers
        late, speakers = state.tombstones.covered(batch.rows, batch.entries["speaker"], test)
        batch.spend(late)
        weighed = await batch.weigh(state)
        changes.seen, changes.latest = weighed.seen, weighed.latest
        changes.rejected += batch.conflicts()
        if len(late) or (state.tombstones and dedup.erased_keys(batch.stored)):
            self._forget()
            new = np.flatnonzero(np.isin(late, batch.newly_seen))
            changes.erased = Counter(speakers := [speakers[each] for each in new.tolist()])
            changes.spent.append(state.tombstones.spend(batch.keys[late[new]], batch.rows.time[late[new]], speakers))
        if not (steps := weighed.steps):
            return

        rows = steps.rows
        changes.frames = frames = FrameChanges(rows.frames, await state.frame_states(rows.frames), weighed.frames)
        if self._is_move:
            frames.add_unjudged(steps)
        else:
            frames.apply(steps, state.rules, with_rulings=state.has_rulings)
        if horizon := state.rules.horizon_ms:  # a retraction's age counts from its arrival, to outlive its testimony
            arrival = state.progress.cutoff + horizon
            rows.time[(rows.claim["status"] == RETRACTION) & (rows.time < arrival)] = arrival
        frames.new_rows = rows
        changes.progress = replace(changes.progress, rows=changes.progress.rows + len(rows))

    def _leave(self, unwanted: NDArray[np.bool_]) -> None:
        if unwanted.any():
            self._rows = self._rows.where(~unwanted)
            self._forget()

    def _reject(self, refused: NDArray[np.bool_], error: str) -> None:
        if count := int(refused.sum()):
            self._changes.rejected.append((self._rows.where(refused), [error] * count))

    def _forget(self) -> None:
        """Note that the log holds, in these rows, something that the state does not."""
        self._changes.progress = replace(self._changes.progress, forgotten=self._end)
