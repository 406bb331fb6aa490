"""A rework is what a command does to every frame that it concerns, in as many commits as that takes.

Its progress is in each commit, so whoever owns the partition next goes on with it. No entry is folded meanwhile.
"""

from bisect import bisect_right
from collections.abc import AsyncIterator
from itertools import compress

import numpy as np
from msgspec.structs import replace

from normfusion.columns.claims import ERASURE, RETRACTION
from normfusion.columns.rows import RowBuffer, Rows
from normfusion.fold import dedup
from normfusion.fold.batch import Batch
from normfusion.fold.commands import Forwarded, Moved
from normfusion.fold.forgetting import spend_unknown
from normfusion.fold.frames import FrameChanges, judgement
from normfusion.fold.progress import Rework
from normfusion.fold.pruning import Scan, prune
from normfusion.fold.state import Changes, State
from normfusion.fold.states import EVIDENCE, HOLDING, unpack_states
from normfusion.fold.testimony import renamed
from normfusion.names.keys import with_prefix
from normfusion.theory.evidence import is_testimony

CONFIGURE = b"configure"

_ROWS_AT_ONCE, _BYTES_AT_ONCE = 30_000, 10 << 20
_ALL_TIME = 2**63 - 1


async def rework(state: State) -> AsyncIterator[Changes]:
    """Yield changes until the rework is done. Each must be stored before the next is asked for."""
    while work := state.progress.rework:
        async for changes in _refold(work, state) if work.stages[0] == "refold" else _next_frames(work, state):
            yield changes


async def _next_frames(work: Rework, state: State) -> AsyncIterator[Changes]:
    keys, stage = await state.frame_keys(), work.stages[0]
    keys = with_prefix(keys, work.prefix) if stage in ("drop", "move") else keys
    first = bisect_right(keys, work.after)
    if not (frames := keys[first : first + state.frames_at_once]):
        yield _next_stage(work, state)
        return
    if stage == "move":
        async for changes in _forward(frames, work, state):
            yield changes
    if stage == "judge":
        changes = await _judge(frames, work, state)
    elif stage == "expire":  # nothing is retracted, as the id index may be of another policy
        changes = await prune(frames, Scan({}, state.progress.cutoff, work.cause, most_retracted=-1), state)
    else:
        changes = await prune(frames, Scan({}, _ALL_TIME, work.cause, state.retracted_at_once), state)
        if changes.progress.rework != work:  # too many rows went to be retracted
            work = replace(work, stages=(stage, "refold"))
    changes.progress = replace(changes.progress, rework=replace(work, after=frames[-1]))
    if work.cause.id == CONFIGURE:
        changes.progress = replace(
            changes.progress,
            verdicts_changed=changes.progress.verdicts_changed + len(set(changes.outbox.flips.frames)),
            rulings_changed=changes.progress.rulings_changed + len(changes.outbox.rulings),
        )
    yield changes


def _next_stage(work: Rework, state: State) -> Changes:
    rest = replace(work, stages=work.stages[1:], after="") if work.stages[1:] else None
    return Changes(replace(state.progress, rework=rest))


async def _judge(frames: list[str], work: Rework, state: State) -> Changes:
    judged = FrameChanges(frames, await state.frame_states(frames))
    apply = judged.apply if work.is_upgrade else judged.apply_command  # an upgrade changes no verdict
    apply(judgement(frames, work.cause), state.rules, with_rulings=state.has_rulings)
    return Changes(state.progress, judged)


async def _refold(work: Rework, state: State) -> AsyncIterator[Changes]:
    """Make the id index, the candidates and the evidence again from the ledgers. An interruption restarts it."""
    yield Changes(state.progress, clears_index=True)
    begun: set[str] = set()
    async for rows in _batches(state.ledgers([*await state.frame_keys()])):
        weighed = await Batch(rows).weigh(state)
        changes = Changes(state.progress, seen=weighed.seen, latest=weighed.latest)
        if steps := weighed.steps:
            keys = steps.rows.frames
            changes.frames = FrameChanges(keys, await state.frame_states(keys), weighed.frames)
            changes.frames.states[EVIDENCE, np.flatnonzero([key not in begun for key in keys])] = 0
            changes.frames.add_unjudged(steps)
            begun.update(keys)
        yield changes
    spent, last = await state.spent(), _next_stage(work, state)
    for start in range(0, len(spent), _ROWS_AT_ONCE):
        seen, still_spent = await spend_unknown(spent[start : start + _ROWS_AT_ONCE], state)
        last.spent.append(still_spent)  # an upgrade also lists the retracted ids, which the ledgers account for
        yield Changes(state.progress, seen=seen)
    last.clears_spent = True
    yield last


async def _forward(frames: list[str], work: Rework, state: State) -> AsyncIterator[Changes]:
    """Send these frames' rows on under their new names, with one row for each id."""
    generation, retracted, paired = state.progress.generation, set[bytes](), set[bytes]()
    async for page in state.ledgers(frames):
        retracted.update(dedup.own_keys(page.where(page.claim["status"] == RETRACTION)))
    async for rows in _batches(state.ledgers(frames)):
        keys, testimony = dedup.own_keys(rows), is_testimony(rows.claim)
        rows.source["retracted"] = testimony & np.fromiter(map(retracted.__contains__, keys), bool)
        paired.update(compress(keys, rows.source["retracted"]))
        if rows := rows.where(testimony | ~np.fromiter(map(paired.__contains__, keys), bool)):
            yield Changes(state.progress, forwarded=[Forwarded(renamed(rows, state), generation, is_move=True)])
    holding = unpack_states(await state.frame_states(frames))[HOLDING].tolist()
    moved = Moved(generation, work.cause.time, dict(zip(map(state.catalog.renamed, frames), holding, strict=True)))
    yield Changes(state.progress, forwarded=[moved])


async def _batches(pages: AsyncIterator[Rows]) -> AsyncIterator[Rows]:
    """Yield the pages' testimony and retractions in batches."""
    batch = RowBuffer()
    async for page in pages:
        rows = np.flatnonzero(page.claim["status"] != ERASURE)
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            batch.add(page.take(rows[start : start + _ROWS_AT_ONCE]).compact())
            if batch.rows >= _ROWS_AT_ONCE or batch.size >= _BYTES_AT_ONCE:
                yield batch.joined()
                batch = RowBuffer()
    if batch.rows:
        yield batch.joined()
