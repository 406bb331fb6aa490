"""This module folds erasures and expiries.

Either one takes effect at once on whatever arrives later. What the ledgers hold is pruned at the same entry if the
partition is small. Otherwise its owner writes a *sweep* to the log, a few frames at a time, between other testimony.
"""

import sys
from bisect import bisect_right

import numpy as np
from msgspec.structs import replace

from normfusion.columns.claims import FREED
from normfusion.columns.rows import integers
from normfusion.events.fields import MAX_AHEAD_MS
from normfusion.fold import dedup
from normfusion.fold.commands import Erasures, Expire, Restore, Sweep
from normfusion.fold.progress import NO_CUTOFF, Cause, Rework, Sweeping
from normfusion.fold.pruning import Scan, prune
from normfusion.fold.state import Changes, State
from normfusion.fold.tombstones import Tombstone, Unswept

EXPIRY = b"expiry"

_FEW_FREED = 1000


async def erase(erasures: Erasures, state: State, end: int) -> Changes:
    tombstones, unswept = dict[bytes, Tombstone](), dict[bytes, Unswept]()
    for place, each in enumerate(erasures.each):
        speaker = dedup.speaker_digest(each.speaker)
        earlier = tombstones.get(speaker, state.tombstones[speaker])
        tombstone = Tombstone.of(each, earlier)
        has_offsets = not each.boundary or each.boundary.ends  # without them, a repeat cannot be told
        if not (has_offsets and tombstone.after(earlier) == earlier):
            tombstones[speaker], waiting = tombstone.after(earlier), unswept.get(speaker, state.unswept.get(speaker))
            both = tombstone.after(waiting.tombstone) if waiting else tombstone
            unswept[speaker] = Unswept(both, Cause(each.id, each.time), (end - 1, place))

    if not unswept:
        changes = Changes(state.progress)
    elif not state.has_rulings or (_is_small(state) and not erasures.may_wait):
        most = state.retracted_at_once if state.has_rulings else sys.maxsize  # format 1 did it all in one commit
        changes = await prune(await state.frame_keys(), Scan(unswept, NO_CUTOFF, Cause(EXPIRY, 0), most), state)
    else:
        changes = Changes(state.progress.asking_for_sweep(end), unswept={**unswept})
    changes.tombstones, changes.progress = {**tombstones}, replace(changes.progress, forgotten=end)
    return changes


async def expire(command: Expire, state: State, end: int) -> Changes:
    cutoff = command.time - state.rules.horizon_ms
    if command.generation != state.progress.generation or cutoff <= state.progress.cutoff:
        return Changes(state.progress)
    if _is_small(state):
        scan = Scan({}, cutoff, Cause(EXPIRY, command.time), state.retracted_at_once)
        changes = await prune(await state.frame_keys(), scan, state)
        _compact_index_if_sparse(changes, state)
    else:
        changes = Changes(state.progress.asking_for_sweep(end))
    changes.progress = replace(changes.progress, cutoff=cutoff, forgotten=end)
    await _expire_erasures(changes, cutoff, state)
    return changes


async def sweep(command: Sweep, state: State, end: int) -> Changes:
    progress = state.progress
    sweeping = progress.sweeping or Sweeping(end, "")
    if not progress.needs_sweep or command.after != sweeping.after:
        return Changes(progress)
    keys = await state.frame_keys()
    frames = keys[
        bisect_right(keys, command.after) : None if command.last is None else bisect_right(keys, command.last)
    ]
    cause = Cause(EXPIRY, progress.cutoff + state.rules.horizon_ms)
    changes = await prune(frames, Scan(state.unswept, progress.cutoff, cause, state.retracted_at_once), state)
    if command.last is not None:
        changes.progress = replace(changes.progress, sweeping=Sweeping(sweeping.began, command.last))
        return changes
    changes.progress = replace(changes.progress, sweeping=None, unswept_from=sweeping.began, forgotten=end)
    changes.unswept = dict.fromkeys(
        speaker for speaker, each in state.unswept.items() if each.place[0] < sweeping.began
    )
    _compact_index_if_sparse(changes, state)
    return changes


async def restore(command: Restore, state: State) -> Changes:
    changes, tombstones = Changes(state.progress), dict[bytes, Tombstone]()
    for speaker, time in command.speakers:
        tombstones[speaker] = Tombstone(dated=time).after(tombstones.get(speaker, state.tombstones[speaker]))
    changes.tombstones = {**tombstones}
    if ids := dict(command.ids):
        keys = dedup.as_digests(ids).copy()
        keys[:, 0] &= np.uint64(2**32 - 1)  # a key has 96 bits
        changes.seen, new = await spend_unknown(dedup.spent(keys, integers(ids.values())), state)
        changes.spent = [new] if state.has_rulings else []
    return changes


async def spend_unknown(spent: dedup.Spent, state: State) -> tuple[dedup.NewlySeen, dedup.Spent]:
    """Return the entries that keep these ids from counting, for those that the id index lacks, and just those ids."""
    seen = await state.seen(spent["key"])
    unknown = {key: row for row, key in enumerate(dedup.as_keys(spent["key"])) if key not in seen}
    new = spent[integers(unknown.values())]
    return dedup.NewlySeen(new["key"].copy(), dedup.erased_entries(len(new)), {}), new


def _is_small(state: State) -> bool:
    return state.progress.rows <= state.rows_at_once and not state.progress.needs_sweep


async def _expire_erasures(changes: Changes, cutoff: int, state: State) -> None:
    """Forget the spent ids and the tombstones whose testimony would have expired by now."""
    for speaker, tombstone in state.tombstones.items():
        if tombstone.until + MAX_AHEAD_MS <= cutoff and speaker not in state.unswept:
            changes.tombstones[speaker] = None
    spent = await state.spent()
    if (expired := spent["time"] <= cutoff).any():
        changes.spent, changes.clears_spent = [spent[~expired]], True
        keys = spent["key"][expired]
        stored = dedup.erased_keys(await state.seen(keys))
        changes.seen = changes.seen or dedup.NewlySeen(keys[:0], dedup.erased_entries(0), {})
        changes.seen.statuses |= dict.fromkeys(stored.intersection(dedup.as_keys(keys)), FREED)


def _compact_index_if_sparse(changes: Changes, state: State) -> None:
    """A freed entry keeps its room in the id index, until that is made again. Doing so changes no result."""
    entries, freed = state.index_size()
    if freed > max(_FEW_FREED, entries // 3) and not changes.progress.rework:
        changes.progress = replace(changes.progress, rework=Rework(("refold",), Cause(EXPIRY, 0)))
