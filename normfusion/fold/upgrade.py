"""The upgrade from format 1 judges each frame once, and gives it a document with its ruling."""

from normfusion.columns.rows import end_to_end
from normfusion.fold import dedup
from normfusion.fold.batch import FrameChanges
from normfusion.fold.commands import Upgrade
from normfusion.fold.outbox import Flips, Outbox
from normfusion.fold.states import unpack_states
from normfusion.fold.sums import first_rulings
from normfusion.theory.rules import Rules

CAUSE = "upgrade"


def upgraded(upgrade: Upgrade, frames: list[str], stored: list[bytes | None], rules: Rules) -> FrameChanges:
    """Return what it does to these frames, which have these stored states. No verdict changes."""
    no_rows, states = end_to_end([], []), unpack_states(stored)
    no_rows.frames = frames
    outbox = Outbox(Flips(), first_rulings(frames, states, rules, CAUSE, upgrade.time))
    return FrameChanges(no_rows, dedup.frame_digests(frames), states, stored, [], 0, outbox, None)
