"""This module writes and reads the records of `normfusion-checkpoints`.

A checkpoint is one partition's state at one position, less what can be made again from its ledgers. It is a series of
*parts*, each cut into records under the checkpoint's id, and then a *seal*, without which it does not count.
"""

import msgspec
from cramjam import DecompressionError, lz4

from normfusion.formats.blocks import MAX_BYTES
from normfusion.formats.position import Position

SEAL = b"seal"
"""This is the key of a seal's record."""

_MORE, _LAST = b"\0", b"\1"  # a record's first byte tells whether it ends a part


class Part(msgspec.Struct, array_like=True, gc=False):
    table: str
    items: dict[bytes, bytes]


class Seal(msgspec.Struct, frozen=True):
    format: int
    manifest: str
    """This is the manifest that opened the log."""
    id: str
    first: int
    end: int
    """The records of the parts lie between this offset and `first`."""
    count: int
    checksum: int
    """This and `count` are of those records."""
    position: Position
    time: int

    @classmethod
    def read(cls, record: bytes) -> "Seal":
        return msgspec.json.decode(record, type=cls)

    def stored(self) -> bytes:
        return msgspec.json.encode(self)


def records_of(part: Part) -> list[bytes]:
    packed = bytes(lz4.compress_block(msgspec.msgpack.encode(part)))
    starts = range(0, len(packed), MAX_BYTES)
    return [(_LAST if start == starts[-1] else _MORE) + packed[start : start + MAX_BYTES] for start in starts]


def ends_part(record: bytes) -> bool:
    return record.startswith(_LAST)


def read_part(records: list[bytes]) -> Part:
    """It raises ValueError if they are damaged."""
    try:
        return msgspec.msgpack.decode(lz4.decompress_block(b"".join(each[1:] for each in records)), type=Part)
    except DecompressionError as error:
        raise ValueError(error) from None
