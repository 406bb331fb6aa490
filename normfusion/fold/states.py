"""A frame's state is a column of integers: its evidence, and what has been published of it."""

from collections.abc import Sequence

import numpy as np

from normfusion.theory.evidence import HEIGHT, Integers

# These are the rows of an array of states.
EVIDENCE = slice(0, HEIGHT)
BELIEVED = HEIGHT  # a bit for each true norm
VERSION = HEIGHT + 1  # flips so far
TESTIFIED = HEIGHT + 2  # 1 once testimony has come: only then is the frame public
CHUNKS = HEIGHT + 3  # closed ones, in the frame's ledger
HOLDING = HEIGHT + 4  # a bit for each majority that holds
RULING_VERSION = HEIGHT + 5  # changes of ruling so far

# The last two are stored in the upper bytes of BELIEVED, which format 1 left at zero.
_STORED_HEIGHT, _HOLDING_SHIFT, _RULING_VERSION_SHIFT = HEIGHT + 4, 8, 16
STATE_BYTES = 8 * _STORED_HEIGHT


def unpack_states(stored: Sequence[bytes | None]) -> Integers:
    """Return stored states as columns. Whatever follows a state's own bytes is left out."""
    packed = np.fromiter([each or b"" for each in stored], f"S{STATE_BYTES}", len(stored))
    states = np.empty((RULING_VERSION + 1, len(stored)), np.int64)
    states[:_STORED_HEIGHT] = packed.view("<i8").reshape(-1, _STORED_HEIGHT).T
    states[RULING_VERSION] = states[BELIEVED] >> _RULING_VERSION_SHIFT
    states[HOLDING] = states[BELIEVED] >> _HOLDING_SHIFT & 0xFF
    states[BELIEVED] &= 0xFF
    return states


def pack_states(states: Integers) -> list[bytes]:
    stored = np.array(states[:_STORED_HEIGHT].T, "<i8", order="C")
    stored[:, BELIEVED] |= states[HOLDING] << _HOLDING_SHIFT | states[RULING_VERSION] << _RULING_VERSION_SHIFT
    packed: list[bytes] = stored.view(f"V{STATE_BYTES}").ravel().tolist()
    return packed
