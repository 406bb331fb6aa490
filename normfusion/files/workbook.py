"""This module reads an xlsx sheet as rows of text, with what openpyxl leaves out: merged cells and missing values."""

import re
from collections.abc import Iterator
from datetime import date
from functools import cached_property
from typing import Any

from openpyxl.utils.cell import get_column_letter, range_boundaries
from openpyxl.utils.escape import unescape

from normfusion.internals.sheet_xml import sheet_xml

Row = tuple[int, list[str]]

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ />]")


class Sheet:
    def __init__(self, values: Any, formulas: Any) -> None:
        """Take one sheet of openpyxl's, opened with and without `data_only`."""
        self._values, self._formulas = values, formulas
        self.faults: dict[int, dict[int, str]] = {}
        """By row and place, these say what is wrong with each cell that has no value, of the rows read so far."""
        for each in values, formulas:
            each.reset_dimensions()  # some programs write them wrong

    @cached_property
    def _xml(self) -> bytes:
        return sheet_xml(self._values)

    def rows(self) -> Iterator[Row]:
        written = self._formulas.iter_rows() if _FORMULA.search(self._xml) else None
        for number, cells in enumerate(self._values.iter_rows(), 1):
            row = [_as_typed(cell.value) for cell in cells]
            for place, (cell, source) in enumerate(zip(cells, next(written) if written else cells, strict=True)):
                if fault := _fault(cell, source):
                    self.faults.setdefault(number, {})[place] = f"cell {get_column_letter(place + 1)}{number} {fault}"
                    row[place] = row[place] or "="
            yield number, row

    def unmerged(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Give each cell of a merged range the text of its first cell, if that is among these rows."""
        starting: dict[int, list[tuple[int, int, int]]] = {}
        for reference in _MERGED.findall(self._xml):
            left, top, right, bottom = (each or 0 for each in range_boundaries(reference.decode()))
            starting.setdefault(top, []).append((left - 1, right, bottom))
        open_ranges: list[tuple[int, int, int, str]] = []
        for number, row in rows:
            begun = [(*each, row[each[0]]) for each in starting.get(number, ()) if each[0] < len(row)]
            open_ranges = [each for each in open_ranges if each[2] >= number] + begun
            for start, end, _, text in open_ranges:
                row += [""] * (end - len(row))
                row[start:end] = [text] * (end - start)
            yield number, row


def _fault(cell: Any, source: Any) -> str | None:
    if cell.data_type == "e":
        return f"holds the error {cell.value}"
    if source.data_type == "f" and cell.value is None and cell.data_type == "n":  # one that gives "" has the type "str"
        return "has a formula with no stored value; open the workbook in a spreadsheet program, and save it again"
    return None


def _as_typed(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else "" if cell is None else unescape(str(cell))
