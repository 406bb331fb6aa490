"""A frame's state is a column of integers: its evidence, and what has been published of it."""

from collections.abc import Sequence

import numpy as np

from normfusion.theory.evidence import HEIGHT, Integers

# These are the rows of an array of states.
EVIDENCE = slice(0, HEIGHT)
BELIEVED = HEIGHT  # a bit for each true norm
VERSION = HEIGHT + 1  # flips so far
LISTED = HEIGHT + 2  # 1 while the frame is public, which is while it has evidence
CHUNKS = HEIGHT + 3  # the number of the next chunk that its ledger will close
HOLDING = HEIGHT + 4  # a bit for each majority that holds
RULING_VERSION = HEIGHT + 5  # changes of ruling so far
ERASED = HEIGHT + 6  # 1 once an erasure has taken testimony out
REVISED_AT = HEIGHT + 7  # the version after the last command. A replay of the ledger cannot give the flips up to there
FIRST_CHUNK = HEIGHT + 8  # the chunks before this one have expired
_ROWS = HEIGHT + 9

# The rows after CHUNKS are stored in upper bits, which format 1 left at zero. This has each one's host and first bit.
_PACKED = [
    (RULING_VERSION, BELIEVED, 16),
    (HOLDING, BELIEVED, 8),
    (REVISED_AT, LISTED, 2),
    (ERASED, LISTED, 1),
    (FIRST_CHUNK, CHUNKS, 32),
]
_STORED_HEIGHT = HEIGHT + 4
STATE_BYTES = 8 * _STORED_HEIGHT

_VERSIONS = [VERSION, RULING_VERSION]


def unpack_states(stored: Sequence[bytes | None]) -> Integers:
    """Return stored states as columns. Whatever follows a state's own bytes is left out."""
    packed = np.fromiter([each or b"" for each in stored], f"S{STATE_BYTES}", len(stored))
    states = np.empty((_ROWS, len(stored)), np.int64)
    states[:_STORED_HEIGHT] = packed.view("<i8").reshape(-1, _STORED_HEIGHT).T
    for row, host, bit in _PACKED:
        states[row] = states[host] >> bit
        states[host] &= (1 << bit) - 1
    return states


def pack_states(states: Integers) -> list[bytes]:
    stored = np.array(states[:_STORED_HEIGHT].T, "<i8", order="C")
    for row, host, bit in _PACKED:
        stored[:, host] |= states[row] << bit
    packed: list[bytes] = stored.view(f"V{STATE_BYTES}").ravel().tolist()
    return packed


def pack_versions(states: Integers) -> list[bytes]:
    """Return each frame's two versions, which are all that is kept of one whose ledger is empty."""
    packed: list[bytes] = np.array(states[_VERSIONS].T, "<i8", order="C").view("V16").ravel().tolist()
    return packed


def states_from_versions(packed: Sequence[bytes]) -> list[bytes]:
    states = unpack_states([None] * len(packed))
    states[_VERSIONS] = np.frombuffer(b"".join(packed), "<i8").reshape(-1, 2).T
    return pack_states(states)
