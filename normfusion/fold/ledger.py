"""Each frame's ledger: what was heard, in order, in chunks.

A chunk is MessagePack: the chunk that was open before it, and then one run's columns of ids, speakers, discourses,
claims and times. A large one is compressed. A small one stays *open*: it is stored after the frame's state, which a run
writes anyway, so a frame that hears little at a time does not need a new field of Redis each time.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, pairwise
from operator import add

import msgspec
import numpy as np
import zstandard

from normfusion.fold import texts
from normfusion.fold.heard import Digests
from normfusion.fold.rows import Rows, concatenate, distinct, integers
from normfusion.fold.sums import CHUNKS, STATE_BYTES, pack_states
from normfusion.theory.evidence import Integers, claims_from, claims_to_bytes

_Columns = tuple[texts.Flat, texts.Flat, texts.Flat, bytes, bytes]

_NAME = np.dtype([("frame", "<u8", 2), ("chunk", "<u4")])
_MOST_OPEN, _WORTH_COMPRESSING = 500, 600
_QUICKLY = zstandard.ZstdCompressionParameters.from_level(1, min_match=5, hash_log=12)
_decode = msgspec.msgpack.Decoder(tuple[bytes, texts.Flat, texts.Flat, texts.Flat, bytes, bytes]).decode


def chunk_names(frames: Digests, numbers: Integers) -> list[bytes]:
    names = np.empty(len(numbers), _NAME)
    names["frame"], names["chunk"] = frames, numbers
    packed: list[bytes] = names.view(f"V{_NAME.itemsize}").tolist()
    return packed


def open_chunks(stored: Iterable[bytes | None]) -> list[bytes]:
    """From frames' stored states. Empty for a frame that has none."""
    return [each[STATE_BYTES:] if each else b"" for each in stored]


def extend(
    news: Rows, frames: Digests, states: Integers, stored: Iterable[bytes | None]
) -> tuple[list[bytes], dict[bytes, bytes]]:
    """Add the news to the ledgers. Return each frame's state to store, and by name the chunks that this closes."""
    chunks = write_chunks(news, open_chunks(stored))
    closing = np.flatnonzero(integers(map(len, chunks)) > _MOST_OPEN)
    closed = {}
    for frame, name in zip(closing.tolist(), chunk_names(frames[closing], states[CHUNKS, closing]), strict=True):
        closed[name], chunks[frame] = chunks[frame], b""
    states[CHUNKS, closing] += 1
    return list(map(add, pack_states(states), chunks)), closed


def write_chunks(rows: Rows, earlier: Sequence[bytes]) -> list[bytes]:
    """One chunk for each frame of rows that are sorted by frame. It takes in that frame's `earlier` one."""
    claims, times = claims_to_bytes(rows.claim), rows.time.astype("<i8").tobytes()
    columns = [
        *map(texts.flatten, (rows.id, rows.speaker, rows.discourse)),
        (claims, len(claims) // max(1, len(rows))),
        (times, 8),
    ]
    bounds = np.searchsorted(rows.frame, np.arange(len(rows.frames) + 1))
    slices = (_slices(flat, bounds * width) for flat, width in columns)
    compress = zstandard.ZstdCompressor(compression_params=_QUICKLY).compress
    chunks = map(msgspec.msgpack.Encoder().encode, zip(earlier, *slices, strict=True))
    return [compress(each) if len(each) > _WORTH_COMPRESSING else each for each in chunks]


def _slices(flat: texts.Flat, bounds: Integers) -> Iterator[texts.Flat]:
    return (flat[start:end] for start, end in pairwise(bounds.tolist()))


def read_chunks(frames: Sequence[str], chunks: Sequence[bytes]) -> Rows:
    """`frames` has each chunk's frame key. A row's `offset` is its chunk's place in `chunks`."""
    expand, runs, places = zstandard.ZstdDecompressor().decompress, list[_Columns](), list[int]()
    for place, chunk in enumerate(chunks):
        first = len(runs)
        while chunk:
            decoded = _decode(expand(chunk) if chunk.startswith(zstandard.FRAME_HEADER) else chunk)
            chunk = decoded[0]
            runs.insert(first, decoded[1:])
            places.append(place)
    rows = concatenate([_rows(list(alike)) for _, alike in groupby(filter(_count, runs), _shape)])
    rows.offset = np.repeat(integers(places), integers(map(_count, runs)))
    frame, rows.frames = distinct(frames)
    rows.frame = frame[rows.offset]
    return rows


def _count(run: _Columns) -> int:
    return len(run[-1]) // 8


def _shape(run: _Columns) -> list[int]:
    """Runs with columns of the same widths can be read as one."""
    return [len(column) // _count(run) * isinstance(column, bytes) for column in run]


def _rows(runs: list[_Columns]) -> Rows:
    *text, claims, times = (
        b"".join(parts) if isinstance(parts[0], bytes) else list(chain(*parts)) for parts in zip(*runs, strict=True)
    )
    time = np.frombuffer(times, "<i8")  # type: ignore[arg-type]
    ids, speakers, discourses = (texts.unflatten(each, len(time)) for each in text)
    return Rows([""], 0 * time, ids, speakers, discourses, time, claims_from(claims, len(time)), 0 * time, 0 * time)  # type: ignore[arg-type]
