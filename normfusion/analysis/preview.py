"""This module tells what a change of settings would do, by judging frames as the fold would."""

from collections.abc import Sequence

import numpy as np

from normfusion.analysis.bodies import counted
from normfusion.columns.rows import Rows, integers
from normfusion.fold.frames import FrameChanges, judgement
from normfusion.fold.progress import Cause
from normfusion.fold.states import EVIDENCE
from normfusion.theory.evidence import AT_ONCE, is_testimony, weigh
from normfusion.theory.rules import Rules


def would_change(
    keys: list[str], stored: Sequence[bytes | None], ledger: Rows | None, rules: Rules, cutoff: int
) -> tuple[int, int]:
    """Count the frames whose verdicts, and whose rulings, would change. With no ledger, evidence is as stored."""
    frames = FrameChanges(keys, stored)
    if ledger is not None:
        body = counted(ledger.where((ledger.time > cutoff) | ~is_testimony(ledger.claim)), rules)
        number = {key: place for place, key in enumerate(keys)}
        frame, evidence = integers(map(number.__getitem__, body.frames))[body.frame], frames.states[EVIDENCE]
        evidence[:] = 0
        for start in range(0, len(body), AT_ONCE):
            some = slice(start, start + AT_ONCE)
            np.add.at(evidence.T, frame[some], weigh(body.claim[some], rules).T)
    frames.apply(judgement(keys, Cause(b"", 0)), rules)
    return len(set(frames.outbox.flips.frames)), len(frames.outbox.rulings)
