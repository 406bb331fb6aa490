"""This module writes the public JSON of many frames at once.

Every document is laid out alike in one row of a table of bytes, with a slot for each part that varies. What a part
does not fill stays NUL, and the NULs are dropped at the end. So no figure ever becomes a Python object.
"""

import msgspec
import numpy as np
from numpy.typing import NDArray

from normfusion.fold.states import BELIEVED, EVIDENCE, HOLDING, RULING_VERSION, VERSION
from normfusion.theory.consensus import consensus
from normfusion.theory.evidence import COUNT, TALLY, Floats, Integers
from normfusion.theory.ruling import ruling
from normfusion.theory.statuses import MASKS, RULINGS, STATUSES
from normfusion.theory.verdict import fused_mass, intervals

Slots = NDArray[np.bytes_]

_AT_ONCE = 1024  # their table stays in the processor's cache
_MILLION = 10**6

_BELIEVED = np.array(
    [msgspec.json.encode([status for bit, status in enumerate(STATUSES) if bits >> bit & 1]) for bits in range(64)]
)
_RULINGS = np.array([msgspec.json.encode(each) for each in (*RULINGS, None)])
# A share is eight bytes: "0." and three digits, and three more. Zeros at the end are NUL.
_DIGITS = [b"%03d" % each for each in range(1000)]
_FIRST = np.array([b"0." + each for each in _DIGITS] + [b"1.0"], "S8").view("<u8")
_ONLY = np.array([b"0." + (each.rstrip(b"0") or b"0") for each in _DIGITS] + [b"1.0"], "S8").view("<u8")
_LAST = np.array([bytes(5) + each.rstrip(b"0") for each in _DIGITS], "S8").view("<u8")


def rounded(figures: Floats) -> Floats:
    return np.round(figures, 6)


def documents(states: Integers) -> list[bytes]:
    """Return one document for each column."""
    written: list[bytes] = []
    for start in range(0, states.shape[1], _AT_ONCE):
        some = states[:, start : start + _AT_ONCE]
        written += _filled(_parts(some), some.shape[1])
    return written


def _parts(states: Integers) -> list[bytes | Slots]:
    mass = fused_mass(evidence := states[EVIDENCE])
    return [
        b'{"count":', _integers(evidence[COUNT]),
        b',"version":', _integers(states[VERSION]),
        b',"believed":', _BELIEVED[states[BELIEVED]],
        b',"tally":{', *_members(_integers(evidence[TALLY]), evidence[TALLY] > 0),
        b'},"mass":{', *_members(_shares(mass), rounded(mass) > 0),
        b'},"intervals":{', *_intervals(*intervals(mass)),
        b'},"consensus":{', *_intervals(*consensus(evidence)),
        b'},"ruling":', _RULINGS[ruling(states[HOLDING])],
        b',"ruling_version":', _integers(states[RULING_VERSION]),
        b"}\n",
    ]  # fmt: skip


def _integers(numbers: Integers) -> Slots:
    powers = 10 ** np.arange(len(str(numbers.max())))[::-1]
    leading = numbers[..., None] // powers
    digits = np.where((leading > 0) | (powers == 1), ord("0") + leading % 10, 0)
    return digits.astype(np.uint8).view(f"S{len(powers)}")[..., 0]


def _shares(figures: Floats) -> Slots:
    """Return the digits of figures from 0 to 1, to six places."""
    millionths = np.rint(figures * _MILLION).astype(np.int32)
    first = millionths // 1000
    last = millionths - 1000 * first
    return np.where(last, _FIRST.take(first) | _LAST.take(last), _ONLY.take(first)).view("S8")


_NAMES = np.array([[b"", b'"%b":' % name.encode(), b',"%b":' % name.encode()] for name in MASKS])


def _members(values: Slots, shown: NDArray[np.bool_]) -> list[Slots]:
    """Return the members of an object that has a value for some of the statuses and `unknown`."""
    values[~shown] = b""
    manner = shown * np.minimum(np.cumsum(shown, axis=0), 2)  # left out, first, or after a comma
    return [part for name, how, value in zip(_NAMES, manner, values, strict=True) for part in (name.take(how), value)]


def _intervals(low: Floats, high: Floats) -> list[bytes | Slots]:
    parts: list[bytes | Slots] = []
    for status, *interval in zip(STATUSES, _shares(low), _shares(high), strict=True):
        parts += b'%b"%b":[' % (b"," * bool(parts), status.encode()), interval[0], b",", interval[1], b"]"
    return parts


def _filled(parts: list[bytes | Slots], count: int) -> list[bytes]:
    """Take the parts of `count` documents, each either the same in all or a slot for each. Return the documents.

    The last part must end with a newline, which is where the table is split.
    """
    blank_row = b"".join([part if isinstance(part, bytes) else bytes(part.itemsize) for part in parts])
    table, start = bytearray(blank_row) * count, 0
    for part in parts:
        if isinstance(part, bytes):
            start += len(part)
        else:
            _column(table, len(blank_row), start, part.dtype)[:] = part
            start += part.itemsize
    without_padding = bytes(table.translate(None, b"\0"))
    return without_padding.split(b"\n")[:-1]


def _column(table: bytearray, row_bytes: int, start: int, slot: np.dtype[np.bytes_]) -> Slots:
    """Return a writable view of the slot that begins at byte `start` in each row of the table."""
    return np.ndarray(len(table) // row_bytes, slot, buffer=table, offset=start, strides=row_bytes)
