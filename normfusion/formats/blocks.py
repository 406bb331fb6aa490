"""This module writes and reads the records of the log, `testimony-by-frame`.

A block is a format byte and then LZ4-compressed MessagePack: a command, or rows. Rows are a table of frame keys, and
columns of text and of little-endian numbers. Format 1 had only rows, with no sequence, and an erasure was a row.
"""

from collections.abc import Iterator
from itertools import product

import msgspec
import numpy as np
from cramjam import DecompressionError, lz4

from normfusion.columns import texts
from normfusion.columns.claims import claims_from, claims_to_bytes
from normfusion.columns.rows import SOURCE, Rows, stable_order
from normfusion.fold.commands import Command, Entry, split_commands
from normfusion.formats.manifest import FORMAT
from normfusion.names.keys import partitions_of

MAX_BYTES = 900_000
_MAX_UNCOMPRESSED = 4_000_000
_MAX_ROWS = 12_000


class _Columns(msgspec.Struct, array_like=True, gc=False):
    frames: list[str]
    text: tuple[texts.Flat, texts.Flat, texts.Flat]
    """These are ids, speakers and discourses."""
    claims: bytes
    numbers: bytes
    """These are the columns frame, time, source, offset and sequence, one after another."""


class _TaggedColumns(_Columns, tag="rows"):
    """Format 2 begins with a tag, which tells rows from commands."""


_DECODERS: dict[int, msgspec.msgpack.Decoder[_Columns | Command]] = {
    1: msgspec.msgpack.Decoder(_Columns),
    2: msgspec.msgpack.Decoder(_TaggedColumns | Command),
}


def blocks_by_partition(entry: Entry, partitions: int) -> Iterator[tuple[int, bytes]]:
    """Yield each partition's rows, in order, in blocks that fit a Kafka record. A command goes to every partition."""
    return _by_frame(entry, partitions) if isinstance(entry, Rows) else product(range(partitions), [block_of(entry)])


def _by_frame(rows: Rows, partitions: int) -> Iterator[tuple[int, bytes]]:
    partition = np.array(partitions_of(rows.frames, partitions))[rows.frame]
    by_partition = np.split(stable_order(partition, partitions), np.cumsum(np.bincount(partition)))
    for number, which in enumerate(by_partition):
        for start in range(0, len(which), _MAX_ROWS):
            for block in _blocks(rows.take(which[start : start + _MAX_ROWS]).compact()):
                yield number, block


def _blocks(rows: Rows) -> Iterator[bytes]:
    if rows.size() <= _MAX_UNCOMPRESSED or len(rows) == 1:  # the limits on an event leave room for any one row
        numbers = np.concatenate([rows.frame, rows.time, rows.source.view("<i8"), rows.offset, rows.sequence])
        ids, speakers, discourses = (texts.flatten(each)[0] for each in (rows.id, rows.speaker, rows.discourse))
        columns = (ids, speakers, discourses), claims_to_bytes(rows.claim), numbers.astype("<i8", copy=False).tobytes()
        if len(block := block_of(_TaggedColumns(rows.frames, *columns))) <= MAX_BYTES or len(rows) == 1:
            yield block
            return
    for half in np.array_split(np.arange(len(rows)), 2):
        yield from _blocks(rows.take(half).compact())


def block_of(content: _TaggedColumns | Command) -> bytes:
    return bytes([FORMAT]) + lz4.compress_block(msgspec.msgpack.encode(content))


def read_block(record: bytes) -> Entry:
    """Return a block's entry. It raises ValueError for anything but a block of this format or an earlier one."""
    if not record or record[0] not in _DECODERS:
        raise ValueError(f"it is not in a format up to {FORMAT}")
    try:
        block = _DECODERS[record[0]].decode(lz4.decompress_block(memoryview(record)[1:]))
    except DecompressionError as error:
        raise ValueError(error) from None
    if isinstance(block, Command):
        return block
    numbers = np.frombuffer(block.numbers, "<i8")
    if record[0] == 1:
        numbers = np.append(numbers, np.zeros(len(numbers) // 4, np.int64))
    frame, time, source, offset, sequence = numbers.reshape(5, -1)
    ids, speakers, discourses = (texts.unflatten(each, len(frame)) for each in block.text)
    claims = claims_from(block.claims, len(frame))
    rows = Rows(block.frames, frame, ids, speakers, discourses, time, sequence, claims, source.view(SOURCE), offset)
    return split_commands(rows)[0] if record[0] == 1 else rows
