"""CSV, TSV and xlsx as a header and numbered rows of text, past any title and blank rows."""

import csv
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from itertools import chain, islice
from typing import IO, Any
from zipfile import BadZipFile

from normfusion.analysis.nearest import unknown
from normfusion.errors import InvalidFile
from normfusion.fields import MAX_RECORD_BYTES
from normfusion.files.mapping import Mapping, spelled

Row = tuple[int, list[str]]
Score = Callable[[list[str]], int]
"""How much a row, as `spelled`, looks like the header."""

_LOOK_AHEAD = 50
_PAGE = 1 << 15  # characters


@dataclass
class Table:
    header: list[str]
    rows: Iterator[Row]


def read_delimited(stream: IO[bytes], mapping: Mapping, score: Score) -> Table:
    lines = chain.from_iterable(_pages(stream, mapping.encoding))
    top = list(islice(lines, _LOOK_AHEAD))

    def fit(delimiter: str) -> int:
        return max((score(list(map(spelled, row))) for row in csv.reader(top, delimiter=delimiter)), default=0)

    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_RECORD_BYTES))
    return _table(_rows(chain(top, lines), max(",;\t|", key=fit)), mapping, score)


def _pages(stream: IO[bytes], encoding: str) -> Iterator[list[str]]:
    """Lines, many at a time. Only the last of a page can be too long."""
    try:
        text = io.TextIOWrapper(stream, encoding, newline=None)
        while page := text.read(_PAGE):
            lines = io.StringIO(page + text.readline(MAX_RECORD_BYTES)).readlines()
            if len(lines[-1]) > MAX_RECORD_BYTES:
                raise InvalidFile(f"has a line of over {MAX_RECORD_BYTES >> 10} KiB")
            yield lines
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
    """By openpyxl, because the quicker readers turn a cell such as #DIV/0! into a blank one."""
    from openpyxl import load_workbook

    def rows(name: str) -> Iterator[Row]:
        sheets[name].reset_dimensions()  # some programs write them wrong
        return enumerate((list(map(_as_typed, row)) for row in sheets[name].iter_rows(values_only=True)), 1)

    def fit(name: str) -> int:
        return max((score(list(map(spelled, row))) for _, row in islice(rows(name), _LOOK_AHEAD)), default=0)

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it does not know
    try:
        book = load_workbook(io.BytesIO(stream.read()), read_only=True, data_only=True)
        sheets: dict[str, Any] = {each.title: each for each in book.worksheets}
        fits = {name: fit(name) for name in sheets if mapping.sheet in (None, name)}
    except (BadZipFile, OSError, KeyError, ValueError, SyntaxError) as error:
        raise InvalidFile(f"cannot be read as an xlsx workbook ({error})") from None
    if not (best := [name for name in fits if fits[name] == max(fits.values())]):
        raise InvalidFile("has " + unknown("sheet", str(mapping.sheet), sheets))
    if len(best) > 1 and fits[best[0]]:
        raise InvalidFile(f"has several sheets that fit ({', '.join(best)}): choose one with --sheet")
    return _table(rows(best[0]), mapping, score)


def _as_typed(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else "" if cell is None else str(cell)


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
