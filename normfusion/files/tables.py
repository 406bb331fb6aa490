"""This module reads CSV, TSV and xlsx as a header and numbered rows of text, past any title and blank rows."""

import csv
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import IO
from zipfile import BadZipFile
from zoneinfo import ZoneInfo

from normfusion.errors import InvalidFile
from normfusion.events.fields import MAX_RECORD_BYTES
from normfusion.files.mapping import Mapping, spelled
from normfusion.files.qualtrics import qualtrics_header
from normfusion.names.nearest import unknown

Row = tuple[int, list[str]]
Score = Callable[[list[str]], int]
"""A score tells how much a row, as `spelled`, looks like the header."""

_LOOK_AHEAD = 50
PAGE_CHARACTERS = 1 << 15


@dataclass
class Table:
    header: list[str]
    rows: Iterator[Row]
    wording: list[str]
    """This has each column's question in full, where the header has only its code. Otherwise this is the header."""
    zone: ZoneInfo | None
    """This is the time zone that the file itself names."""
    faults: dict[int, dict[int, str]] = field(default_factory=dict)
    """By row and place, these say what is wrong with each cell that has no value."""


def read_delimited(stream: IO[bytes], mapping: Mapping, score: Score) -> Table:
    lines = chain.from_iterable(_pages(stream, mapping.encoding))
    top = list(islice(lines, _LOOK_AHEAD))

    def fit(delimiter: str) -> int:
        return max((score(list(map(spelled, row))) for row in csv.reader(top, delimiter=delimiter)), default=0)

    csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_RECORD_BYTES))
    return _table(_rows(chain(top, lines), max(",;\t|", key=fit)), mapping, score)


def _pages(stream: IO[bytes], encoding: str) -> Iterator[list[str]]:
    """Yield lines, many at a time. Only the last of a page can be too long."""
    try:
        text = io.TextIOWrapper(stream, encoding, newline=None)
        while page := text.read(PAGE_CHARACTERS):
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
    """Read a workbook with openpyxl, because the quicker readers turn a cell such as #DIV/0! into a blank one."""
    from openpyxl import load_workbook

    from normfusion.files.workbook import Sheet

    def fit(name: str) -> int:
        rows = islice(sheets[name].rows(), _LOOK_AHEAD)
        return max((score(list(map(spelled, row))) for _, row in rows), default=0)

    warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it does not know
    try:
        content = stream.read()
        values, formulas = (load_workbook(io.BytesIO(content), read_only=True, data_only=on) for on in (True, False))
        sheets = {each.title: Sheet(each, formulas[each.title]) for each in values.worksheets}
        fits = {name: fit(name) for name in sheets if mapping.sheet in (None, name)}
    except (BadZipFile, OSError, KeyError, ValueError, SyntaxError) as error:
        raise InvalidFile(f"cannot be read as an xlsx workbook ({error})") from None
    if not (best := [name for name in fits if fits[name] == max(fits.values())]):
        raise InvalidFile("has " + unknown("sheet", str(mapping.sheet), sheets))
    if len(best) > 1 and fits[best[0]]:
        raise InvalidFile(f"has several sheets that fit ({', '.join(best)}): choose one with --sheet")
    sheet = sheets[best[0]]
    table = _table(sheet.rows(), mapping, score)
    return replace(table, rows=sheet.unmerged(table.rows), faults=sheet.faults)


def _table(rows: Iterator[Row], mapping: Mapping, score: Score) -> Table:
    top = list(islice(rows, _LOOK_AHEAD))
    if not any("".join(row).strip() for _, row in top):
        raise InvalidFile("is empty")
    filled = [(number, row) for number, row in top if "".join(row).strip()]
    number, header = max(filled, key=lambda each: score(list(map(spelled, each[1]))))
    first, last, wording, zone = number, number, header, None
    if (block := qualtrics_header(filled)) and block.first <= number <= block.last:
        first, last, wording, zone = block
    # Two rows to skip is the usual way to say "the rest of Qualtrics's header", even of an export that has only one.
    skipped = 0 if last > first and mapping.skip_rows <= 2 else mapping.skip_rows
    body = islice(chain(top, rows), max(last, first + skipped), None)
    return Table(
        [each.strip() for each in header],
        (row for row in body if row[1] != header and "".join(row[1]).strip()),
        [each.strip() for each in wording],
        zone,
    )
