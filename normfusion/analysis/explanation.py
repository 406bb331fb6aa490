"""This module explains why each norm of a frame is true or false."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from normfusion.analysis.bodies import counted
from normfusion.columns.claims import ERASURE
from normfusion.columns.rows import Rows
from normfusion.columns.texts import encoded, text
from normfusion.columns.to_events import as_events
from normfusion.fold.outbox import Flips
from normfusion.fold.states import ERASED, REVISED_AT, unpack_states
from normfusion.fold.sums import Steps, add_up
from normfusion.results import Flip, Frame, Interval
from normfusion.theory.calculus import derive
from normfusion.theory.evidence import CLAIM, Integers, is_testimony, total, weigh
from normfusion.theory.rules import Rules
from normfusion.theory.statuses import MASKS, STATUSES, Status
from normfusion.theory.verdict import conflict, truths

_BATCH_ROWS = 30_000
_MOST_TO_FLIP = 10**8

Fold = Callable[[Rows], Flips]
"""It folds rows into a state of its own, and returns their flips."""


class Reason(msgspec.Struct):
    status: Status
    truth: bool
    interval: Interval
    score: float
    """This is the middle of the interval, which is held against the threshold."""
    derivations: list[str]
    """These say how the calculus gets this truth from another norm of the frame."""
    flipped_by: Status
    to_flip: int | None
    """This many more testimonies of `flipped_by`, from new speakers, would flip it. It is None past 100 million."""


class Explanation(msgspec.Struct):
    frame: Frame
    rules: dict[str, Any]
    reliability: float
    """The testimonies that `to_flip` counts have this reliability."""
    norms: list[Reason]
    conflict: float
    """This is Dempster's K over the whole body of evidence. It nears 1 for any large body that is not unanimous."""
    speakers: int
    repeaters: dict[str, int]
    """These are the speakers with the most testimonies that count, if they have several."""
    testimonies: list[dict[str, Any]]
    """These are the latest that count, as events, newest first."""
    last_flips: list[Flip]
    """These are the flips of the last event that flipped anything since the last erasure, expiry or operation."""
    cause: dict[str, Any] | None
    """This is that event."""
    erased: bool
    """This tells whether an erasure has taken testimony out of the frame."""


def explain(
    frame: Frame, stored: bytes | None, ledger: Rows, rules: Rules, limit: int, reliability: float, fold: Fold
) -> Explanation:
    """Explain a frame from its stored state and its ledger. `fold` must have folded nothing yet."""
    body = counted(ledger, rules)
    fused = total(body.claim, rules)
    speakers = Counter(body.speaker.tolist())
    state, marks = unpack_states([stored])[:, 0], np.flatnonzero(ledger.claim["status"] == ERASURE)  # as in format 1
    start = marks[-1] + 1 if len(marks) else 0
    is_revised = 0 < frame.version <= state[REVISED_AT]
    last_flips, cause = ([], None) if is_revised else _last_flips(ledger, rules, start, frame.version, fold)
    return Explanation(
        frame=frame,
        rules={name: getattr(rules, name) for name in Rules.model_fields},
        reliability=reliability,
        norms=[_reason(frame, status, fused, rules, reliability) for status in STATUSES],
        conflict=round(conflict(body.claim, rules), 6),
        speakers=len(speakers),
        repeaters={text(speaker): count for speaker, count in speakers.most_common(5) if count > 1},
        testimonies=list(as_events(body.take(np.arange(len(body))[::-1][:limit]))),
        last_flips=last_flips,
        cause=cause,
        erased=bool(len(marks) or state[ERASED]),
    )


def _reason(frame: Frame, status: Status, fused: Integers, rules: Rules, reliability: float) -> Reason:
    truth, row = status in frame.believed, STATUSES.index(status)
    flipped_by = STATUSES[-1 - row] if truth else status
    one = weigh(np.array([(MASKS[flipped_by], True, reliability, (0,) * 6)], CLAIM), rules)
    more = range(1, _MOST_TO_FLIP + 1)
    place = bisect_left(more, True, key=lambda count: bool(truths(fused + count * one, rules)[row, 0] != truth))
    derivations = [str(each) for premise in frame.believed for each in derive(premise) if each.conclusion == status]
    interval = frame.intervals[status]
    to_flip = more[place] if place < len(more) else None
    return Reason(status, truth, interval, round(sum(interval) / 2, 6), derivations, flipped_by, to_flip)


def _last_flips(
    ledger: Rows, rules: Rules, start: int, version: int, fold: Fold
) -> tuple[list[Flip], dict[str, Any] | None]:
    """Fold the ledger again. Before `start`, an erasure has changed the history, so those flips never happened."""
    replay, part = _replay(ledger, rules, fold), ledger
    if before := ledger.take(np.flatnonzero(ledger.claim["status"][:start] != ERASURE)):
        replay(before)
    last: deque[Flip] = deque()
    for first in range(start, len(ledger), _BATCH_ROWS):
        rows = ledger.take(np.arange(first, min(first + _BATCH_ROWS, len(ledger))))
        if flips := replay(rows):
            last, part = deque(flips, len(STATUSES)), rows
    if not last:
        return [], None
    final, shift = last[-1], version - last[-1].version
    together = [each for each in last if (each.cause, each.count, each.time) == (final.cause, final.count, final.time)]
    causes = np.flatnonzero((part.id == encoded(final.cause)) & (part.time == final.time))
    renumbered = [msgspec.structs.replace(each, version=each.version + shift) for each in together]
    return renumbered, next(as_events(part.take(causes[-1:])))


def _replay(ledger: Rows, rules: Rules, fold: Fold) -> Fold:
    """Return a fold for the ledger. It has no repeats, so where nothing is withdrawn each row simply adds."""
    if rules.policy == "every" and is_testimony(ledger.claim).all():
        state = unpack_states([None])
        return lambda rows: (
            add_up(Steps(rows, np.arange(len(rows)), weigh(rows.claim, rules)), state, rules, with_rulings=False).flips
        )
    return fold
