"""In read-only mode, openpyxl does not tell which cells are merged. A sheet's XML does."""

from typing import Any


def sheet_xml(sheet: Any) -> bytes:
    with sheet._get_source() as source:
        return bytes(source.read())
