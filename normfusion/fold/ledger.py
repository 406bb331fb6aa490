"""Each frame's ledger: what was heard, in order, in one chunk for each run that brought news of the frame."""

from collections.abc import Sequence
from itertools import chain, pairwise

import msgspec
import numpy as np

from normfusion.fold.heard import Digests, pack, unpack
from normfusion.fold.rows import Rows, distinct, integers, strings
from normfusion.theory.evidence import CLAIM, Integers

_NUMBERS = np.dtype([("time", "<i8"), ("claim", CLAIM)])
_NAME = np.dtype([("frame", "<u8", 2), ("chunk", "<u4")])
_decode = msgspec.msgpack.Decoder(list[tuple[str, str, str, bytes]]).decode


def chunk_names(frames: Digests, numbers: Integers) -> list[bytes]:
    names = np.empty(len(numbers), _NAME)
    names["frame"], names["chunk"] = frames, numbers
    packed: list[bytes] = names.view(f"V{_NAME.itemsize}").tolist()
    return packed


def write_chunks(rows: Rows) -> list[bytes]:
    """One chunk for each frame of rows that are sorted by frame."""
    numbers = np.empty(len(rows), _NUMBERS)
    numbers["time"], numbers["claim"] = rows.time, rows.claim
    lines = list(zip(rows.id.tolist(), rows.speaker.tolist(), rows.discourse.tolist(), pack(numbers), strict=True))
    bounds = np.searchsorted(rows.frame, np.arange(len(rows.frames) + 1)).tolist()
    encode = msgspec.msgpack.Encoder().encode
    return [encode(lines[start:end]) for start, end in pairwise(bounds)]


def read_chunks(frames: Sequence[str], chunks: Sequence[bytes]) -> Rows:
    """`frames` has each chunk's frame key. A row's `offset` is its chunk's place in `chunks`."""
    decoded = list(map(_decode, chunks))
    chunk = np.repeat(np.arange(len(chunks)), integers(map(len, decoded)))
    lines = list(chain.from_iterable(decoded))
    ids, speakers, discourses, packed = zip(*lines, strict=True) if lines else ((), (), (), ())
    numbers, (frame, keys) = unpack(packed, _NUMBERS), distinct(frames)
    texts = strings(ids), strings(speakers), strings(discourses)
    return Rows(keys, frame[chunk], *texts, numbers["time"].copy(), numbers["claim"].copy(), 0 * chunk, chunk)
