"""CSV, TSV and xlsx as a header and numbered rows of text, past any title and blank rows."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import chain, islice
from typing import IO

from normfusion.errors import InvalidFile
from normfusion.fields import MAX_RECORD_BYTES
from normfusion.files.mapping import Mapping, spelled

Row = tuple[int, list[str]]
Score = Callable[[list[str]], int]
"""How much a row, as `spelled`, looks like the header."""

_LOOK_AHEAD = 50


@dataclass
class Table:
    header: list[str]
    rows: Iterator[Row]


def read_delimited(stream: IO[bytes], mapping: Mapping, score: Score) -> Table:
    lines = _lines(stream, mapping.encoding)
    top = list(islice(lines, _LOOK_AHEAD))

    def fit(delimiter: str) -> int:
        return max((score(list(map(spelled, row))) for row in csv.reader(top, delimiter=delimiter)), default=0)

    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_RECORD_BYTES))
    return _table(_rows(chain(top, lines), max(",;\t|", key=fit)), mapping, score)


def _lines(stream: IO[bytes], encoding: str) -> Iterator[str]:
    try:
        text = io.TextIOWrapper(stream, encoding, newline=None)
        while line := text.readline(MAX_RECORD_BYTES + 1):
            if len(line) > MAX_RECORD_BYTES:
                raise InvalidFile(f"has a line of over {MAX_RECORD_BYTES >> 10} KiB")
            yield line
        text.detach()
    except UnicodeError:
        raise InvalidFile("is not UTF-8: save it as such, or give its --encoding, such as cp1252 or utf-16") from None
    except LookupError:
        raise InvalidFile(f"cannot be read as {encoding!r}: there is no such encoding") from None


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    number = 0
    try:
        for number, row in enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True), 1):
            yield number, row
    except csv.Error as error:
        raise InvalidFile(f"has a quotation mark out of place in row {number + 1} ({error})") from None


def read_workbook(stream: IO[bytes], mapping: Mapping, score: Score) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    def rows(name: str, most: int | None = None) -> Iterator[Row]:
        cells = book.get_sheet_by_name(name).to_python(skip_empty_area=False, nrows=most)
        return enumerate((list(map(_as_typed, row)) for row in cells), 1)

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        names = [mapping.sheet] if mapping.sheet else book.sheet_names
        fits = {n: max((score(list(map(spelled, row))) for _, row in rows(n, _LOOK_AHEAD)), default=0) for n in names}
        best = [name for name in names if fits[name] == max(fits.values())]
        if len(best) > 1 and fits[best[0]]:
            raise InvalidFile(f"has several sheets that fit ({', '.join(best)}): choose one with --sheet")
        return _table(rows(best[0]), mapping, score)
    except CalamineError as error:
        raise InvalidFile(f"cannot be read as a workbook ({error})") from None


def _as_typed(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _table(rows: Iterator[Row], mapping: Mapping, score: Score) -> Table:
    top = list(islice(rows, _LOOK_AHEAD))
    if not any("".join(row).strip() for _, row in top):
        raise InvalidFile("is empty")
    place = max(range(len(top)), key=lambda each: (score(list(map(spelled, top[each][1]))), any(top[each][1])))
    header = top[place][1]
    body = islice(chain(top[place + 1 :], rows), mapping.skip_rows, None)
    return Table(
        [each.strip() for each in header], (row for row in body if row[1] != header and "".join(row[1]).strip())
    )
