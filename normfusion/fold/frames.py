"""This module holds what an entry does to some frames' states."""

from collections.abc import Sequence

import numpy as np

from normfusion.columns import texts
from normfusion.columns.rows import SOURCE, Rows, firsts_of, integers
from normfusion.fold import dedup
from normfusion.fold.documents import documents
from normfusion.fold.outbox import Outbox
from normfusion.fold.progress import Cause
from normfusion.fold.states import EVIDENCE, LISTED, REVISED_AT, VERSION, unpack_states
from normfusion.fold.sums import Steps, add_up
from normfusion.theory.evidence import CLAIM, COUNT, HEIGHT, Integers
from normfusion.theory.rules import Rules


class FrameChanges:
    def __init__(self, keys: list[str], stored: Sequence[bytes | None], digests: dedup.Digests | None = None) -> None:
        self.keys, self.stored = keys, stored
        self.digests = dedup.frame_digests(keys) if digests is None else digests
        self.states = unpack_states(stored)
        """These are the new states."""
        self.new_rows: Rows | None = None
        """These rows join the ledgers. They are sorted by frame, and point into `keys`."""
        self.emptied = integers([])
        """The ledgers of these frames are now empty, so only their versions are kept."""
        self.outbox = Outbox.empty()
        self.is_judged = False
        """Until frames are judged, nothing public of them changes."""
        self._was_listed, self._count = self.states[LISTED].copy(), self.states[COUNT].sum()

    def apply(self, steps: Steps, rules: Rules, *, with_rulings: bool = True) -> None:
        """Add the steps to the evidence, and judge the frames after each."""
        self.outbox, self.is_judged = add_up(steps, self.states, rules, with_rulings=with_rulings), True
        self.states[LISTED] = self.states[COUNT] > 0

    def apply_command(self, steps: Steps, rules: Rules, *, with_rulings: bool = True) -> None:
        """Do the same with steps that no ledger keeps."""
        self.apply(steps, rules, with_rulings=with_rulings)
        self.states[REVISED_AT] = self.states[VERSION]

    def add_unjudged(self, steps: Steps) -> None:
        self.states[EVIDENCE] += np.add.reduceat(steps.change, firsts_of(steps.rows.frame), axis=1)

    @property
    def counted(self) -> int:
        """This is how many more testimonies count than before."""
        return int(self.states[COUNT].sum() - self._count)

    @property
    def new_frames(self) -> list[str]:
        """These frames have just become public."""
        return self.named(np.flatnonzero(self.states[LISTED] > self._was_listed))

    @property
    def gone_frames(self) -> list[str]:
        """These frames are no longer public."""
        return self.named(np.flatnonzero(self.states[LISTED] < self._was_listed))

    def named(self, frames: Integers) -> list[str]:
        return list(map(self.keys.__getitem__, frames.tolist()))


def command_steps(keys: list[str], frame: Integers, cause: Integers, causes: Sequence[Cause]) -> Steps:
    """Return a step for each pair of a frame and a cause, which are sorted. None of them changes anything yet."""
    ids, times = np.array([each.id for each in causes], np.object_), integers(each.time for each in causes)
    zeros, blank = np.zeros(len(frame), np.int64), texts.column([""]).repeat(len(frame))
    claims, sources = np.zeros(len(frame), CLAIM), np.zeros(len(frame), SOURCE)
    rows = Rows(keys, frame, ids[cause], blank, blank, times[cause], zeros, claims, sources, zeros)
    return Steps(rows, cause * len(keys) + frame, np.zeros((HEIGHT, len(frame)), np.int64))


def judgement(keys: list[str], cause: Cause) -> Steps:
    """Return the steps that judge each frame once."""
    return command_steps(keys, np.arange(len(keys)), np.zeros(len(keys), np.int64), [cause])


def public_documents(frames: Sequence[str], states: Integers) -> tuple[list[str], list[bytes]]:
    """Return frame keys and their documents. A frame with no evidence has none."""
    public = np.flatnonzero(states[LISTED])
    return [frames[each] for each in public.tolist()], documents(states[:, public])
