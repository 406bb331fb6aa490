"""This module writes and reads the records of the log, `testimony-by-frame`.

A block is a format byte and then LZ4-compressed MessagePack: a command, or rows. Rows are a table of frame keys, and
columns of text and of little-endian numbers. Format 1 had only rows, with no sequence, and an erasure was a row.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import TypeVar

import msgspec
import numpy as np
from cramjam import DecompressionError, lz4
from msgspec.structs import replace

from normfusion.columns import texts
from normfusion.columns.claims import claims_from, claims_to_bytes
from normfusion.columns.rows import SOURCE, Rows, stable_order
from normfusion.fold.commands import Command, Entry, Erasures, Forwarded, Moved, split_commands
from normfusion.formats.manifest import FORMAT
from normfusion.names.keys import partitions_of

T = TypeVar("T")
_Tagging = Callable[..., "_Columns"]

OPERATION = b"operation"
"""An operator gives their block this key, so that it can be found without reading the others."""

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


class _ForwardedColumns(_Columns, tag="forwarded"):
    generation: int
    is_move: bool


_DECODERS: dict[int, msgspec.msgpack.Decoder[_Columns | Command]] = {
    1: msgspec.msgpack.Decoder(_Columns),
    2: msgspec.msgpack.Decoder(_TaggedColumns | _ForwardedColumns | Command),
}


def blocks_by_partition(entry: Entry, partitions: int) -> Iterator[tuple[int, bytes]]:
    """Yield an entry in blocks that fit a Kafka record, in order. What names no frame goes to every partition."""
    if isinstance(entry, Rows):
        return _by_frame(entry, partitions, _TaggedColumns)
    if isinstance(entry, Forwarded):
        tagged = partial(_ForwardedColumns, generation=entry.generation, is_move=entry.is_move)
        return _by_frame(entry.rows, partitions, tagged)
    if isinstance(entry, Moved):
        return _moved_by_frame(entry, partitions)
    if isinstance(entry, Erasures):
        return product(range(partitions), _fitting(entry.each, lambda some: block_of(replace(entry, each=some))))
    return product(range(partitions), [block_of(entry)])


def _moved_by_frame(moved: Moved, partitions: int) -> Iterator[tuple[int, bytes]]:
    frames = defaultdict(list)
    for frame, number in zip(moved.holding.items(), partitions_of(moved.holding, partitions), strict=True):
        frames[number].append(frame)
    for number, own in frames.items():
        yield from product([number], _fitting(own, lambda some: block_of(replace(moved, holding=dict(some)))))


def _fitting(items: list[T], as_block: Callable[[list[T]], bytes]) -> list[bytes]:
    """Return one block of the items or, if that is too large, several."""
    if len(block := as_block(items)) <= MAX_BYTES or len(items) == 1:
        return [block]
    return _fitting(items[: len(items) // 2], as_block) + _fitting(items[len(items) // 2 :], as_block)


def _by_frame(rows: Rows, partitions: int, tagged: _Tagging) -> Iterator[tuple[int, bytes]]:
    partition = np.array(partitions_of(rows.frames, partitions))[rows.frame]
    by_partition = np.split(stable_order(partition, partitions), np.cumsum(np.bincount(partition)))
    for number, which in enumerate(by_partition):
        for start in range(0, len(which), _MAX_ROWS):
            for block in _blocks(rows.take(which[start : start + _MAX_ROWS]).compact(), tagged):
                yield number, block


def _blocks(rows: Rows, tagged: _Tagging) -> Iterator[bytes]:
    if rows.size() <= _MAX_UNCOMPRESSED or len(rows) == 1:  # the limits on an event leave room for any one row
        numbers = np.concatenate([rows.frame, rows.time, rows.source.view("<i8"), rows.offset, rows.sequence])
        ids, speakers, discourses = (texts.flatten(each)[0] for each in (rows.id, rows.speaker, rows.discourse))
        columns = (ids, speakers, discourses), claims_to_bytes(rows.claim), numbers.astype("<i8", copy=False).tobytes()
        if len(block := block_of(tagged(rows.frames, *columns))) <= MAX_BYTES or len(rows) == 1:
            yield block
            return
    for half in np.array_split(np.arange(len(rows)), 2):
        yield from _blocks(rows.take(half).compact(), tagged)


def block_of(content: _Columns | Command) -> bytes:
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
    if isinstance(block, _ForwardedColumns):
        return Forwarded(rows, block.generation, block.is_move)
    return split_commands(rows)[0] if record[0] == 1 else rows
