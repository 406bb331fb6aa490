"""The records of `testimony-by-frame`.

A block is a format byte and then rows, as LZ4-compressed MessagePack: a table of frame keys, lists of strings and
little-endian columns of numbers.
"""

from collections.abc import Iterator
from itertools import product

import msgspec
import numpy as np
from cramjam import DecompressionError, lz4

from normfusion.charter import FORMAT
from normfusion.fold.rows import Rows, integers, strings
from normfusion.frames import partition_of
from normfusion.theory.evidence import CLAIM

MAX_BYTES = 900_000
_MAX_UNCOMPRESSED = 4_000_000
_MAX_ROWS = 10_000


class _Block(msgspec.Struct, array_like=True, gc=False):
    frames: list[str]
    id: list[str]
    speaker: list[str]
    discourse: list[str]
    claim: bytes
    numbers: bytes
    """The columns frame, time, partition and offset, one after another."""


_decode = msgspec.msgpack.Decoder(_Block).decode


def blocks_by_partition(rows: Rows, partitions: int) -> Iterator[tuple[int, bytes]]:
    """Each partition's rows, in order, in blocks that fit a Kafka record. An erasure is a block for every partition."""
    for part in rows.around_erasures():
        if part.is_erasure:
            yield from product(range(partitions), _blocks(part))
        else:
            yield from _by_frame(part, partitions)


def _by_frame(rows: Rows, partitions: int) -> Iterator[tuple[int, bytes]]:
    partition = integers([partition_of(key, partitions) for key in rows.frames]).astype(np.uint16)[rows.frame]
    by_partition = np.split(np.argsort(partition, kind="stable"), np.cumsum(np.bincount(partition)))
    for number, which in enumerate(by_partition):
        if len(which):
            for part in np.array_split(which, -(-len(which) // _MAX_ROWS)):
                for block in _blocks(rows.take(part).compact()):
                    yield number, block


def _blocks(rows: Rows) -> Iterator[bytes]:
    numbers = np.concatenate([rows.frame, rows.time, rows.partition, rows.offset], dtype="<i8")
    texts = rows.id.tolist(), rows.speaker.tolist(), rows.discourse.tolist()
    packed = msgspec.msgpack.encode(_Block(rows.frames, *texts, rows.claim.tobytes(), numbers.tobytes()))
    if len(packed) <= _MAX_UNCOMPRESSED and len(compressed := lz4.compress_block(packed)) < MAX_BYTES:
        yield bytes([FORMAT]) + compressed
    else:  # the limits on an event leave room for any one row
        for half in np.array_split(np.arange(len(rows)), 2):
            yield from _blocks(rows.take(half).compact())


def read_block(record: bytes) -> Rows:
    """Raises ValueError for anything but a block of this format."""
    if record[:1] != bytes([FORMAT]):
        raise ValueError(f"it is not in format {FORMAT}")
    try:
        block = _decode(lz4.decompress_block(memoryview(record)[1:]))
    except DecompressionError as error:
        raise ValueError(error) from None
    frame, time, partition, offset = np.frombuffer(block.numbers, "<i8").reshape(4, len(block.id))
    texts = strings(block.id), strings(block.speaker), strings(block.discourse)
    return Rows(block.frames, frame, *texts, time, np.frombuffer(block.claim, CLAIM), partition, offset)
