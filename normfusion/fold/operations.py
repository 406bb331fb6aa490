"""This module folds the commands that begin a rework: an operator's, and the upgrade from format 1."""

import numpy as np
from msgspec.structs import replace

from normfusion.columns.rows import integers
from normfusion.fold import dedup
from normfusion.fold.commands import Configure, Drop, Moved, Rename, Upgrade
from normfusion.fold.frames import FrameChanges, judgement
from normfusion.fold.progress import Cause, Progress, Rework, Stage
from normfusion.fold.rework import CONFIGURE
from normfusion.fold.state import Changes, State
from normfusion.fold.states import LISTED, unpack_states
from normfusion.theory.evidence import COUNT
from normfusion.theory.rules import Rules

_DROP, _RENAME, _UPGRADE = b"drop", b"rename", b"upgrade"


def operate(operation: Configure | Drop | Rename, state: State, end: int) -> Changes:
    if operation.generation != state.progress.generation + 1:
        is_named = not isinstance(operation, Configure)  # then even a repeat leaves a name in the log
        return Changes(replace(state.progress, forgotten=end) if is_named else state.progress)
    progress = replace(state.progress, generation=operation.generation)
    if isinstance(operation, Configure):
        progress = _configured(progress, state.rules, state.rules.model_copy(update=operation.changes), operation.time)
    elif isinstance(operation, Drop):
        progress = replace(progress, rework=Rework(("drop",), Cause(_DROP, operation.time), operation.prefix))
    else:
        progress = replace(progress, rework=Rework(("move",), Cause(_RENAME, operation.time), operation.old))
    if not isinstance(operation, Configure) or progress.cutoff != state.progress.cutoff:
        progress = replace(progress, forgotten=end)
    return Changes(progress, catalog=state.catalog.after(operation), forwarded=[operation])


def _configured(progress: Progress, old: Rules, new: Rules, time: int) -> Progress:
    stages: tuple[Stage, ...] = ("judge",) if new.weigh_alike(old) else ("refold", "judge")
    cutoff = cutoff_under(new, old, time, progress.cutoff)
    if cutoff > progress.cutoff:
        stages = "expire", "refold", "judge"
    work = Rework(stages, Cause(CONFIGURE, time))
    return replace(progress, rework=work, cutoff=cutoff, verdicts_changed=0, rulings_changed=0)


def cutoff_under(new: Rules, old: Rules, time: int, cutoff: int) -> int:
    """Return the cutoff once the rules have changed at this time. It never falls."""
    return max(cutoff, time - new.horizon_ms) if new.horizon_ms not in (0, old.horizon_ms) else cutoff


async def judge_moved(moved: Moved, state: State, end: int) -> Changes:
    """Judge frames whose evidence has come from another name. One that is new here keeps the ruling that it had."""
    if moved.generation < state.progress.generation:
        return Changes(replace(state.progress, forgotten=end))
    keys = sorted(moved.holding)
    states = unpack_states(stored := await state.frame_states(keys))
    if not (present := np.flatnonzero(states[COUNT] + states[LISTED]).tolist()):
        return Changes(state.progress)
    judged = FrameChanges(keys := [keys[each] for each in present], [stored[each] for each in present])
    steps = judgement(keys, Cause(_RENAME, moved.time))
    steps.carried = integers(map(moved.holding.__getitem__, keys)) * (1 - judged.states[LISTED])
    judged.apply_command(steps, state.rules)
    return Changes(state.progress, judged)


async def upgrade(command: Upgrade, state: State, end: int) -> Changes:
    """Judge each frame once. If anyone was erased, list the spent ids, clear away empty frames, and ask for a purge."""
    if state.has_rulings:
        return Changes(state.progress)
    work = Rework(("judge",), Cause(_UPGRADE, command.time), is_upgrade=True)
    changes = Changes(Progress(rework=work, rows=state.index_size()[0]))
    if state.tombstones:
        changes.spent = [dedup.spent((await state.spent())["key"], command.time)]
        work = replace(work, stages=("refold", "judge"))
        changes.progress = replace(changes.progress.asking_for_sweep(end), rework=work, forgotten=end)
    return changes
