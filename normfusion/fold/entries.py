"""This module folds one entry of the log, by handing it to the module for its kind."""

from normfusion.columns.rows import Rows
from normfusion.fold import forgetting, operations
from normfusion.fold.commands import Entry, Erasures, Expire, Forwarded, Moved, Purge, Restore, Sweep, Upgrade
from normfusion.fold.state import Changes, State
from normfusion.fold.testimony import fold_rows


async def fold_entry(entry: Entry | None, state: State, end: int) -> Changes:
    """Return all that the entry changes. `end` is the offset just after it.

    If the changes ask for a rework, `rework.rework` must finish it before the next entry.
    """
    match entry:
        case Rows() | Forwarded():
            return await fold_rows(entry, state, end)
        case Erasures():
            return await forgetting.erase(entry, state, end)
        case Expire():
            return await forgetting.expire(entry, state, end)
        case Sweep():
            return await forgetting.sweep(entry, state, end)
        case Restore():
            return await forgetting.restore(entry, state)
        case Moved():
            return await operations.judge_moved(entry, state, end)
        case Upgrade():
            return await operations.upgrade(entry, state, end)
        case Purge() | None:
            return Changes(state.progress)
        case _:
            return operations.operate(entry, state, end)
