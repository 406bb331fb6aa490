"""Each frame's ledger: what was heard, in order, in one chunk for each run that brought news of the frame.

A chunk is MessagePack: the columns of ids, speakers, discourses, claims and times. A large one is compressed.
"""

from collections.abc import Sequence
from itertools import chain, groupby, pairwise

import msgspec
import numpy as np
import zstandard

from normfusion.fold import texts
from normfusion.fold.heard import Digests
from normfusion.fold.rows import Rows, concatenate, distinct
from normfusion.theory.evidence import Integers, claims_from, claims_to_bytes

_Chunk = tuple[texts.Flat, texts.Flat, texts.Flat, bytes, bytes]

_NAME = np.dtype([("frame", "<u8", 2), ("chunk", "<u4")])
_WORTH_COMPRESSING = 400
_QUICKLY = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=8)
_decode = msgspec.msgpack.Decoder(_Chunk).decode


def chunk_names(frames: Digests, numbers: Integers) -> list[bytes]:
    names = np.empty(len(numbers), _NAME)
    names["frame"], names["chunk"] = frames, numbers
    packed: list[bytes] = names.view(f"V{_NAME.itemsize}").tolist()
    return packed


def write_chunks(rows: Rows) -> list[bytes]:
    """One chunk for each frame of rows that are sorted by frame."""
    claims, times = claims_to_bytes(rows.claim), rows.time.astype("<i8").tobytes()
    columns = [
        *map(texts.flatten, (rows.id, rows.speaker, rows.discourse)),
        (claims, len(claims) // max(1, len(rows))),
        (times, 8),
    ]
    bounds = np.searchsorted(rows.frame, np.arange(len(rows.frames) + 1))
    slices = ([flat[start:end] for start, end in pairwise((bounds * width).tolist())] for flat, width in columns)
    compress = zstandard.ZstdCompressor(compression_params=_QUICKLY).compress
    chunks = map(msgspec.msgpack.Encoder().encode, zip(*slices, strict=True))
    return [compress(each) if len(each) > _WORTH_COMPRESSING else each for each in chunks]


def read_chunks(frames: Sequence[str], chunks: Sequence[bytes]) -> Rows:
    """`frames` has each chunk's frame key. A row's `offset` is its chunk's place in `chunks`."""
    expand = zstandard.ZstdDecompressor().decompress
    decoded = [_decode(expand(each) if each.startswith(zstandard.FRAME_HEADER) else each) for each in chunks]
    rows = concatenate([_rows(list(alike)) for _, alike in groupby(filter(_count, decoded), _shape)])
    rows.offset = np.repeat(np.arange(len(chunks)), list(map(_count, decoded)))
    frame, rows.frames = distinct(frames)
    rows.frame = frame[rows.offset]
    return rows


def _count(chunk: _Chunk) -> int:
    return len(chunk[-1]) // 8


def _shape(chunk: _Chunk) -> list[int]:
    """Chunks with columns of the same widths can be read as one."""
    return [len(column) // _count(chunk) * isinstance(column, bytes) for column in chunk]


def _rows(chunks: list[_Chunk]) -> Rows:
    *text, claims, times = (
        b"".join(parts) if isinstance(parts[0], bytes) else list(chain(*parts)) for parts in zip(*chunks, strict=True)
    )
    time = np.frombuffer(times, "<i8")  # type: ignore[arg-type]
    ids, speakers, discourses = (texts.unflatten(each, len(time)) for each in text)
    return Rows([""], 0 * time, ids, speakers, discourses, time, claims_from(claims, len(time)), 0 * time, 0 * time)  # type: ignore[arg-type]
