"""This module reads JSON Lines in batches."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from io import BufferedIOBase
from itertools import chain
from typing import Self

from normfusion.events.fields import MAX_EXPORTED_BYTES

_READ_BYTES = 4 << 20
_KEPT_BYTES = MAX_EXPORTED_BYTES + 100


@dataclass(slots=True)
class Lines:
    records: list[bytes]
    numbers: list[int]
    """These give each record's line or row, from 1."""
    faults: Sequence[tuple[int, str]] = ()
    """These say what is wrong with the lines that gave no record."""

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            list(chain.from_iterable(each.records for each in parts)),
            list(chain.from_iterable(each.numbers for each in parts)),
            list(chain.from_iterable(each.faults for each in parts)),
        )


def read_lines(stream: BufferedIOBase) -> Iterator[Lines]:
    """Yield the lines that are not blank, as soon as the stream has them. Any line end will do."""
    unfinished, number = b"", 1
    while True:
        chunk = stream.read1(_READ_BYTES)
        text = unfinished + chunk
        # A last CR may be half a CRLF.
        end = 1 + max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) if chunk else len(text)
        lines, unfinished = text[:end].splitlines(), text[end:]
        if len(unfinished) > _KEPT_BYTES:  # keep enough to have it refused, and its line end if it has one
            unfinished = unfinished.lstrip()[:_KEPT_BYTES] + unfinished[-1:]
        if BOM_UTF8[:1] in text:  # also in the middle, where files were joined
            lines = [line.removeprefix(BOM_UTF8) for line in lines]
        numbers = [at for at, line in enumerate(lines, number) if line and not line.isspace()]
        yield Lines(lines if len(numbers) == len(lines) else [lines[at - number] for at in numbers], numbers)
        number += len(lines)
        if not chunk:
            return
