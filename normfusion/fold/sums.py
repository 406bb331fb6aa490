"""Running sums give the verdict and the ruling after every step, and so every change."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from normfusion.columns.rows import Rows, firsts_of
from normfusion.errors import Halted
from normfusion.fold.outbox import Flips, Outbox, RulingChanges
from normfusion.fold.states import BELIEVED, EVIDENCE, HOLDING, RULING_VERSION, VERSION
from normfusion.names.display import shown
from normfusion.theory import ruling
from normfusion.theory.evidence import COUNT, LOGS, WEIGHTS, Integers
from normfusion.theory.rules import Rules
from normfusion.theory.verdict import truths

_BITS = (1 << np.arange(6, dtype=np.uint8))[:, None]
_FULL = 2**62  # one batch adds far less than this, so a sum that is checked after each batch never overflows

# One step's flips go out falses first, then trues in reverse, so that no two contrary norms ever hold at once.
_TURN_STATUS = np.array([0, 1, 2, 3, 4, 5, 5, 4, 3, 2, 1, 0])
_FIRST_TRUE_TURN = 6


@dataclass(slots=True)
class Steps:
    """This class holds signed changes to evidence, sorted by frame and, within a frame, in the order of the log."""

    rows: Rows
    """These are the rows behind the steps. Each of their `frames` has at least one."""
    order: Integers
    """This is each step's place in the log."""
    change: Integers
    carried: Integers | int = 0
    """By frame, these majorities may go on as if they held, since they did under the frame's old name."""


def add_up(steps: Steps, states: Integers, rules: Rules, *, with_rulings: bool = True) -> Outbox:
    """Move `states`, one column for each frame, to the end of the steps. Return what changed on the way."""
    firsts = firsts_of(steps.rows.frame)
    evidence = _running_sums(steps.change, firsts, states[EVIDENCE])
    _refuse_overflow(states, steps.rows.frames)
    flips = _flips(steps, firsts, evidence, states, rules)
    return Outbox(flips, _ruling_changes(steps, firsts, evidence, states, rules) if with_rulings else RulingChanges())


def _flips(steps: Steps, firsts: Integers, evidence: Integers, states: Integers, rules: Rules) -> Flips:
    after = believed_bits(evidence, rules)
    step, turn = _turns(_before_each(after, firsts, states[BELIEVED]), after)
    version = _count_on(states[VERSION], steps.rows.frame[step])

    in_order = np.argsort(steps.order[step], kind="stable")
    step, turn, version = step[in_order], turn[in_order], version[in_order]
    return Flips.of(steps.rows.take(step), evidence[:, step], _TURN_STATUS[turn], turn >= _FIRST_TRUE_TURN, version)


def _ruling_changes(
    steps: Steps, firsts: Integers, evidence: Integers, states: Integers, rules: Rules
) -> RulingChanges:
    begin, go_on = ruling.majorities(evidence, rules.significance)
    if not (go_on.any() or states[HOLDING].any()):
        return RulingChanges()
    # A frame's first step settles what holds from its own state, so that nothing carries over from the frame before.
    holding = (states[HOLDING] | steps.carried).astype(np.uint8)
    begin[firsts] = go_on[firsts] = begin[firsts] | go_on[firsts] & holding
    step = np.union1d(firsts, firsts_of(begin.astype(np.int64) << 8 | go_on))  # between these, nothing can change
    held = ruling.holding(begin[step], go_on[step])
    before, after = map(ruling.ruling, (_before_each(held, np.searchsorted(step, firsts), states[HOLDING]), held))

    changed = np.flatnonzero(before != after)
    version = _count_on(states[RULING_VERSION], steps.rows.frame[step[changed]])
    in_order = np.argsort(steps.order[step[changed]], kind="stable")
    changed, version = changed[in_order], version[in_order]
    causes, rulings = steps.rows.take(step[changed]), (before[changed], after[changed])
    return RulingChanges.of(causes, evidence[:, step[changed]], rulings, version)


def _before_each(after: NDArray[np.uint8], firsts: Integers, stored: Integers) -> NDArray[np.uint8]:
    """Take some bits after each step, and each frame's stored bits. Return the bits before each step.

    `stored` is moved on to the bits after each frame's last step.
    """
    before = np.concatenate([after[:1], after[:-1]])
    before[firsts] = stored
    stored[:] = after[np.append(firsts[1:], len(after)) - 1]
    return before


def _turns(before: NDArray[np.uint8], after: NDArray[np.uint8]) -> tuple[Integers, Integers]:
    """Take the believed bits around each step. Return each flip's step, and its place in `_TURN_STATUS`."""
    changed = np.flatnonzero(after != before)
    ended, begun = (before & ~after)[changed] & _BITS, (after & ~before)[changed] & _BITS
    which, turn = np.nonzero(np.concatenate([ended, begun[::-1]]).T)
    return changed[which], turn


def _count_on(versions: Integers, frame: Integers) -> Integers:
    """Take each frame's last version, and the frame of each new change, sorted. Return the version of each change.

    `versions` is moved on to each frame's new last one.
    """
    place_in_frame = np.arange(len(frame)) - np.searchsorted(frame, frame)
    numbered = versions[frame] + 1 + place_in_frame
    versions += np.bincount(frame, minlength=len(versions))
    return numbered


def believed_bits(evidence: Integers, rules: Rules) -> NDArray[np.uint8]:
    bits: NDArray[np.uint8] = (truths(evidence, rules) * _BITS).sum(axis=0, dtype=np.uint8)
    return bits


def _running_sums(change: Integers, firsts: Integers, totals: Integers) -> Integers:
    """Return the evidence after each step. `totals` moves from before each frame's first step to after its last.

    One cumulative sum serves all frames: each frame's first step also swaps the last frame's total for its own.
    """
    gains = np.add.reduceat(change, firsts, axis=1)
    change[:, firsts] += totals
    totals += gains
    change[:, firsts[1:]] -= totals[:, :-1]
    return np.cumsum(change, axis=1, out=change)


def _refuse_overflow(states: Integers, frames: list[str]) -> None:
    largest = np.maximum(states[LOGS].max(axis=0), states[WEIGHTS].max(axis=0))
    if largest.max() >= _FULL:
        full = largest.argmax()
        raise Halted(
            f"the frame {shown(frames[full])} is full, at {states[COUNT, full]:,} testimonies: "
            "export into a new namespace, and divide its population there"
        )
