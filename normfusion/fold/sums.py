"""Running sums give the verdict after every step, and so every flip."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from normfusion.columns.rows import Rows, firsts_of
from normfusion.errors import Halted
from normfusion.fold.flips import Flips
from normfusion.names.display import shown
from normfusion.theory.evidence import COUNT, HEIGHT, LOGS, WEIGHTS, Integers
from normfusion.theory.rules import Rules
from normfusion.theory.verdict import truths

# The rows of an array of frames' states: their evidence, and then
EVIDENCE = slice(0, HEIGHT)
BELIEVED = HEIGHT  # a bit for each true norm
VERSION = HEIGHT + 1  # flips so far
TESTIFIED = HEIGHT + 2  # 1 once testimony has come: only then is the frame public
CHUNKS = HEIGHT + 3  # closed ones, in the frame's ledger
STATE_HEIGHT = HEIGHT + 4
STATE_BYTES = 8 * STATE_HEIGHT

_BITS = (1 << np.arange(6, dtype=np.uint8))[:, None]
_FULL = 2**62  # one batch adds far less than this, so a sum that is checked after each batch never overflows

# One step's flips go out falses first, then trues in reverse, so that no two contrary norms ever hold at once.
_TURN_STATUS = np.array([0, 1, 2, 3, 4, 5, 5, 4, 3, 2, 1, 0])
_FIRST_TRUE_TURN = 6


def unpack_states(stored: Sequence[bytes | None]) -> Integers:
    """Return stored states as columns. Whatever follows a state's own bytes is left out."""
    packed = np.fromiter([each or b"" for each in stored], f"S{STATE_BYTES}", len(stored))
    return packed.view("<i8").reshape(-1, STATE_HEIGHT).T.copy()


def pack_states(states: Integers) -> list[bytes]:
    packed: list[bytes] = np.ascontiguousarray(states.T, "<i8").view(f"V{STATE_BYTES}").ravel().tolist()
    return packed


@dataclass(slots=True)
class Steps:
    """This class holds signed changes to evidence, sorted by frame and, within a frame, in the order of the log."""

    rows: Rows
    """These are the rows behind the steps. Each of their `frames` has at least one."""
    order: Integers
    """This is each step's place in the log."""
    change: Integers


def add_up(steps: Steps, states: Integers, rules: Rules) -> Flips:
    """Move `states`, one column for each frame, to the end of the steps. Return the flips on the way."""
    frame = steps.rows.frame
    firsts = firsts_of(frame)
    evidence = _running_sums(steps.change, firsts, states[EVIDENCE])
    _refuse_overflow(states, steps.rows.frames)

    after = believed_bits(evidence, rules)
    before = np.concatenate([after[:1], after[:-1]])
    before[firsts] = states[BELIEVED]
    states[BELIEVED] = after[np.append(firsts[1:], len(frame)) - 1]

    step, turn = _turns(before, after)
    version = _count_on(states[VERSION], frame[step])

    in_order = np.argsort(steps.order[step], kind="stable")
    step, turn, version = step[in_order], turn[in_order], version[in_order]
    return Flips.of(steps.rows.take(step), evidence[:, step], _TURN_STATUS[turn], turn >= _FIRST_TRUE_TURN, version)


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
