"""This module holds columns of text, as UTF-8.

Short texts lie side by side at one width, so that numpy moves them without making an object of each. A column with a
long one holds bytes objects instead. Either way `tolist` gives bytes, and `==` compares with `encoded(text)`.
numpy pads with NUL, so a NUL in a text is kept as 0xFF, which UTF-8 never uses.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Texts = NDArray[Any]
Flat = bytes | list[bytes]
"""This is a column as it is stored."""

_WIDEST = 64
_KEPT = np.tri(_WIDEST + 1, _WIDEST, -1, np.uint8)  # by length, ones for the bytes of a text and zeros for its padding


def column(texts: Sequence[str]) -> Texts:
    joined = "\0".join(texts).encode() + bytes(_WIDEST + 1)
    (ends,) = (np.frombuffer(joined, np.uint8)[:-_WIDEST] == 0).nonzero()
    lengths = ends.copy()
    lengths[1:] -= ends[:-1] + 1
    width = max(1, int(lengths.max()))
    if len(ends) != len(texts) or width > _WIDEST:
        return _of_bytes(list(map(encoded, texts)))
    from_each_byte = np.ndarray(ends[-1] + 1, f"S{width}", joined, strides=1)
    column: Texts = from_each_byte[ends - lengths]  # each text, and whatever follows it up to the width
    table = column.view(np.uint8).reshape(-1, width)
    table *= _KEPT[:, :width].take(lengths, axis=0)
    return column


def _of_bytes(texts: list[bytes]) -> Texts:
    width = max(map(len, texts), default=0)
    return np.fromiter(texts, f"S{width or 1}" if width <= _WIDEST else np.object_, len(texts))


def encoded(text: str) -> bytes:
    return text.encode().replace(b"\0", b"\xff")


def text(item: bytes) -> str:
    return item.replace(b"\xff", b"\0").decode()


def decoded(texts: Texts) -> list[str]:
    try:
        return list(map(bytes.decode, texts.tolist()))
    except UnicodeDecodeError:
        return list(map(text, texts.tolist()))


def size(texts: Texts) -> int:
    """Return a size for bounding a batch. Long texts count several times, as flips and ledgers copy them whole."""
    return 4 * sum(map(len, texts.tolist())) if texts.dtype.hasobject else texts.nbytes


def flatten(texts: Texts) -> tuple[Flat, int]:
    """Return the column as stored, and how many of its items make one text."""
    return (texts.tolist(), 1) if texts.dtype.hasobject else (texts.tobytes(), texts.itemsize)


def unflatten(flat: Flat, count: int) -> Texts:
    return np.frombuffer(flat, f"S{len(flat) // count}") if isinstance(flat, bytes) else _of_bytes(flat)
