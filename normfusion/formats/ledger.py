"""A frame's ledger holds its rows, in order, in chunks.

A chunk is MessagePack: the chunk that was open before it, and then one batch's columns of ids, speakers, discourses,
claims, times and origins. A large one is compressed. A small one stays *open*: it is stored after the frame's state,
which a batch writes anyway, so a frame that gets little at a time does not need a new field of Redis each time.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise, repeat
from operator import add, attrgetter
from typing import Any

import msgspec
import numpy as np
from cramjam import zstd
from numpy.typing import NDArray

from normfusion.columns import texts
from normfusion.columns.claims import claims_from, claims_to_bytes
from normfusion.columns.rows import SOURCE, Rows, concatenate, distinct, firsts_of, integers
from normfusion.fold.dedup import Digests
from normfusion.fold.frames import FrameChanges
from normfusion.fold.states import CHUNKS, FIRST_CHUNK, STATE_BYTES, pack_states
from normfusion.theory.evidence import Integers


class _Chunk(msgspec.Struct, array_like=True, gc=False):
    earlier: bytes
    ids: texts.Flat
    speakers: texts.Flat
    discourses: texts.Flat
    claims: bytes
    times: bytes
    origins: bytes = b""
    """Each row has its source, its offset and, unless every row's is 0, its sequence. Format 1 has none."""


_COLUMNS = _Chunk.__struct_fields__[1:]
_NAME = np.dtype([("frame", "<u8", 2), ("chunk", "<u4")])
_MOST_OPEN, _WORTH_COMPRESSING = 500, 600
_ZSTD_MAGIC = bytes.fromhex("28b52ffd")
_decode = msgspec.msgpack.Decoder(_Chunk).decode


def chunk_names(frames: Digests, numbers: Integers) -> list[bytes]:
    names = np.empty(len(numbers), _NAME)
    names["frame"], names["chunk"] = frames, numbers
    packed: list[bytes] = names.view(f"V{_NAME.itemsize}").tolist()
    return packed


def closed_chunks(frames: Digests, states: Integers) -> tuple[Integers, list[bytes]]:
    """Return the frame and the name of each closed chunk of these frames, in order."""
    counts = states[CHUNKS] - states[FIRST_CHUNK]
    frame = np.repeat(np.arange(len(frames)), counts)
    numbers = np.arange(len(frame)) - (np.cumsum(counts) - states[CHUNKS])[frame]
    return frame, chunk_names(frames[frame], numbers)


def open_chunks(stored: Iterable[bytes | None]) -> list[bytes]:
    """Return the open chunk in each frame's stored state. It is empty for a frame that has none."""
    return [each[STATE_BYTES:] if each else b"" for each in stored]


def extend(changes: FrameChanges) -> tuple[list[bytes], dict[bytes, bytes]]:
    """Add the new rows to the ledgers. Return each frame's state to store, and by name the chunks that this closes."""
    frames, states, chunks = changes.digests, changes.states, open_chunks(changes.stored)
    if changes.new_rows:
        chunks = write_chunks(changes.new_rows, chunks)
    closing = np.flatnonzero(integers(map(len, chunks)) > _MOST_OPEN)
    closed = {}
    for frame, name in zip(closing.tolist(), chunk_names(frames[closing], states[CHUNKS, closing]), strict=True):
        closed[name], chunks[frame] = chunks[frame], b""
    states[CHUNKS, closing] += 1
    return list(map(add, pack_states(states), chunks)), closed


def write_chunks(rows: Rows, earlier: Sequence[bytes]) -> list[bytes]:
    """Return one chunk for each frame of rows that are sorted by frame. It takes in that frame's `earlier` one."""
    claims, times = claims_to_bytes(rows.claim), rows.time.astype("<i8").tobytes()
    numbers = [rows.source.view("<i8"), rows.offset, *([rows.sequence] if rows.sequence.any() else [])]
    columns = [
        *map(texts.flatten, (rows.id, rows.speaker, rows.discourse)),
        (claims, len(claims) // max(1, len(rows))),
        (times, 8),
        (np.column_stack(numbers).astype("<i8", copy=False).tobytes(), 8 * len(numbers)),
    ]
    bounds = np.searchsorted(rows.frame, np.arange(len(rows.frames) + 1))
    slices = (_slices(flat, bounds * width) for flat, width in columns)
    chunks = map(msgspec.msgpack.Encoder().encode, zip(earlier, *slices, strict=True))
    return [bytes(zstd.compress(each, level=1)) if len(each) > _WORTH_COMPRESSING else each for each in chunks]


def rewrite_chunks(page: Rows, places: Integers, kept: NDArray[np.bool_]) -> dict[int, bytes]:
    """Take what `read_chunks` gave, and the rows that stay. Return, by place, each chunk that loses any."""
    changed = np.unique(places[~kept])
    staying = np.flatnonzero(kept & np.isin(places, changed))
    remaining, rest = np.unique(places[staying]), page.take(staying)
    rest.frames, rest.frame = [""] * len(remaining), np.searchsorted(remaining, places[staying])
    written = zip(remaining.tolist(), write_chunks(rest, [b""] * len(remaining)), strict=True) if rest else ()
    return dict.fromkeys(changed.tolist(), b"") | dict(written)


def _slices(flat: texts.Flat, bounds: Integers) -> Iterator[texts.Flat]:
    return (flat[start:end] for start, end in pairwise(bounds.tolist()))


def read_chunks(frames: Sequence[str], chunks: Sequence[bytes]) -> tuple[Rows, Integers]:
    """Return the rows, and for each the place of its chunk in `chunks`. `frames` has each chunk's frame key."""
    parts, places = _parts(chunks)
    columns = [list(map(attrgetter(name), parts)) for name in _COLUMNS]
    counts = integers(len(each.times) for each in parts) // 8
    shapes = _shapes(columns, counts)
    by_shape = np.argsort(shapes, kind="stable")
    groups = np.split(by_shape, firsts_of(shapes[by_shape])[1:]) if parts else []
    rows = concatenate([_rows(columns, group.tolist()) for group in groups])
    part_of_row = np.repeat(by_shape, counts[by_shape])
    if len(groups) > 1:
        rows, part_of_row = rows.take(order := np.argsort(part_of_row, kind="stable")), part_of_row[order]
    frame, rows.frames = distinct(frames)
    rows.frame = frame[places[part_of_row]]
    return rows, places[part_of_row]


def _parts(chunks: Sequence[bytes]) -> tuple[list[_Chunk], Integers]:
    """Return each batch's part of each chunk, in order, and the place of its chunk."""
    parts, places = list[_Chunk](), list[int]()
    for place in reversed(range(len(chunks))):  # since a chunk holds its parts from the last to the first
        chunk = chunks[place]
        while chunk:
            part = _decode(zstd.decompress(chunk) if chunk.startswith(_ZSTD_MAGIC) else chunk)
            if part.times:
                parts.append(part)
                places.append(place)
            chunk = part.earlier
    return parts[::-1], integers(places)[::-1]


def _shapes(columns: list[list[Any]], counts: Integers) -> Integers:
    """Return a number for each part, which is the same for parts whose columns have the same widths.

    It has a byte for each column: the bytes of one item, or 255 for a column that is a list of long texts.
    """
    shapes = np.zeros(len(counts), np.int64)
    for column in columns:
        is_list = np.fromiter(map(isinstance, column, repeat(list)), bool)
        shapes = shapes << 8 | np.where(is_list, 255, integers(map(len, column)) // counts)
    return shapes


def _rows(columns: list[list[Any]], alike: list[int]) -> Rows:
    """Read parts whose columns have the same widths as if they were one."""
    picked = ([*map(column.__getitem__, alike)] for column in columns)
    joined: list[Any] = [b"".join(each) if isinstance(each[0], bytes) else [*chain(*each)] for each in picked]
    whole = _Chunk(b"", *joined)
    time = np.frombuffer(whole.times, "<i8")
    claims = claims_from(whole.claims, count := len(time))
    ids, speakers, discourses = (texts.unflatten(each, count) for each in joined[:3])
    source, offset, sequence = origins = np.zeros((3, count), np.int64)
    origins[: len(whole.origins) // len(whole.times)] = np.frombuffer(whole.origins, "<i8").reshape(count, -1).T
    return Rows([""], 0 * time, ids, speakers, discourses, time, sequence, claims, source.view(SOURCE), offset)
