"""A frame's ledger holds its rows, in order, in chunks.

A chunk is MessagePack: the chunk that was open before it, and then one batch's columns of ids, speakers, discourses,
claims, times and origins. A large one is compressed. A small one stays *open*: it is stored after the frame's state,
which a batch writes anyway, so a frame that gets little at a time does not need a new field of Redis each time.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from operator import add
from typing import Any

import msgspec
import numpy as np
from cramjam import zstd
from numpy.typing import NDArray

from normfusion.columns import texts
from normfusion.columns.claims import claims_from, claims_to_bytes
from normfusion.columns.rows import SOURCE, Rows, concatenate, distinct, integers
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

    def __len__(self) -> int:
        return len(self.times) // 8

    def columns(self) -> tuple[texts.Flat, ...]:
        return self.ids, self.speakers, self.discourses, self.claims, self.times, self.origins

    def widths(self) -> tuple[int | None, ...]:
        """Return the bytes of one item of each column, or None for a column that is a list of long texts."""
        count = len(self)
        return tuple([len(column) // count if isinstance(column, bytes) else None for column in self.columns()])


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
    parts, places = list[_Chunk](), list[int]()
    for place, chunk in enumerate(chunks):
        first = len(parts)
        while chunk:
            parts.insert(first, part := _decode(zstd.decompress(chunk) if chunk.startswith(_ZSTD_MAGIC) else chunk))
            places.append(place)
            chunk = part.earlier
    numbers = [number for number, part in enumerate(parts) if part.times]
    shape, _ = distinct(parts[number].widths() for number in numbers)
    by_shape = integers(numbers)[np.argsort(shape, kind="stable")]
    groups = np.split(by_shape, np.cumsum(np.bincount(shape))[:-1]) if numbers else []
    rows = concatenate([_rows([parts[number] for number in group.tolist()]) for group in groups])
    part_of_row = np.repeat(by_shape, integers(map(len, parts))[by_shape])
    if len(groups) > 1:
        rows, part_of_row = rows.take(order := np.argsort(part_of_row, kind="stable")), part_of_row[order]
    place_of_row = integers(places)[part_of_row]
    frame, rows.frames = distinct(frames)
    rows.frame = frame[place_of_row]
    return rows, place_of_row


def _rows(alike: list[_Chunk]) -> Rows:
    """Read chunks whose columns have the same widths as if they were one."""
    columns: list[Any] = [
        b"".join(parts) if isinstance(parts[0], bytes) else list(chain(*parts))
        for parts in zip(*map(_Chunk.columns, alike), strict=True)
    ]
    whole = _Chunk(b"", *columns)
    time, claims = np.frombuffer(whole.times, "<i8"), claims_from(whole.claims, count := len(whole))
    ids, speakers, discourses = (texts.unflatten(each, count) for each in whole.columns()[:3])
    source, offset, sequence = origins = np.zeros((3, count), np.int64)
    origins[: len(whole.origins) // len(whole.times)] = np.frombuffer(whole.origins, "<i8").reshape(count, -1).T
    return Rows([""], 0 * time, ids, speakers, discourses, time, sequence, claims, source.view(SOURCE), offset)
