"""JSON Lines, read in batches."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BufferedIOBase

from normfusion.fields import MAX_RECORD_BYTES

_READ_BYTES = 4 << 20


@dataclass(slots=True)
class Lines:
    records: list[bytes]
    numbers: list[int]
    """Each record's line or row, from 1."""
    faults: Sequence[tuple[int, str]] = ()
    """What is wrong with those that gave no record."""


def read_lines(stream: BufferedIOBase) -> Iterator[Lines]:
    """Yield the lines that are not blank, as soon as the stream has them. Any line end will do."""
    unfinished, number = b"", 1
    while True:
        chunk = stream.read1(_READ_BYTES)
        lines = (unfinished + chunk).splitlines(keepends=True)
        unfinished = lines.pop() if chunk and not chunk.endswith(b"\n") else b""
        if len(unfinished) > 2 * MAX_RECORD_BYTES:  # keep enough to have it refused, and its line end if it has one
            unfinished = unfinished.lstrip()[: 2 * MAX_RECORD_BYTES] + unfinished[-1:]
        lines = [line.removeprefix(BOM_UTF8).strip() for line in lines]
        yield Lines(list(filter(None, lines)), [at for at, line in enumerate(lines, number) if line])
        number += len(lines)
        if not chunk:
            return
