"""The records of `testimony-by-frame`.

A block is a format byte and then rows, as LZ4-compressed MessagePack: a table of frame keys, and columns of text and
of little-endian numbers.
"""

from collections.abc import Iterator
from itertools import product

import msgspec
import numpy as np
from cramjam import DecompressionError, lz4

from normfusion.charter import FORMAT
from normfusion.fold import texts
from normfusion.fold.rows import Rows, stable_order
from normfusion.frames import partitions_of
from normfusion.theory.evidence import claims_from, claims_to_bytes

MAX_BYTES = 900_000
_MAX_UNCOMPRESSED = 4_000_000
_MAX_ROWS = 12_000


class _Block(msgspec.Struct, array_like=True, gc=False):
    frames: list[str]
    text: tuple[texts.Flat, texts.Flat, texts.Flat]
    """Ids, speakers and discourses."""
    claims: bytes
    numbers: bytes
    """The columns frame, time, partition and offset, one after another."""


_decode = msgspec.msgpack.Decoder(_Block).decode


def blocks_by_partition(rows: Rows, partitions: int) -> Iterator[tuple[int, bytes]]:
    """Each partition's rows, in order, in blocks that fit a Kafka record. An erasure is a block for every partition."""
    for part in rows.around_erasures():
        if part.is_erasure:
            yield from product(range(partitions), _blocks(part.compact()))
        else:
            yield from _by_frame(part, partitions)


def _by_frame(rows: Rows, partitions: int) -> Iterator[tuple[int, bytes]]:
    partition = np.array(partitions_of(rows.frames, partitions))[rows.frame]
    by_partition = np.split(stable_order(partition, partitions), np.cumsum(np.bincount(partition)))
    for number, which in enumerate(by_partition):
        for start in range(0, len(which), _MAX_ROWS):
            for block in _blocks(rows.take(which[start : start + _MAX_ROWS]).compact()):
                yield number, block


def _blocks(rows: Rows) -> Iterator[bytes]:
    if rows.size() <= _MAX_UNCOMPRESSED or len(rows) == 1:  # the limits on an event leave room for any one row
        numbers = np.concatenate([rows.frame, rows.time, rows.partition, rows.offset], dtype="<i8")
        text = [texts.flatten(each)[0] for each in (rows.id, rows.speaker, rows.discourse)]
        packed = msgspec.msgpack.encode((rows.frames, text, claims_to_bytes(rows.claim), numbers.data))
        if len(compressed := lz4.compress_block(packed)) < MAX_BYTES or len(rows) == 1:
            yield bytes([FORMAT]) + compressed
            return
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
    frame, time, partition, offset = np.frombuffer(block.numbers, "<i8").reshape(4, -1)
    ids, speakers, discourses = (texts.unflatten(each, len(frame)) for each in block.text)
    return Rows(
        block.frames, frame, ids, speakers, discourses, time, claims_from(block.claims, len(frame)), partition, offset
    )
