"""This module reads the hearer's log for "As Reliable as Me": each discourse, and whether they were truthful in it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from normfusion.errors import InvalidEvent, InvalidFile
from normfusion.events import fields
from normfusion.files.mapping import spelled
from normfusion.files.opening import DataFile

_COLUMNS = {"discourse", "truthful", "said", "believed"}
_WORDS = dict.fromkeys(["true", "yes", "y", "1", "1.0"], True) | dict.fromkeys(["false", "no", "n", "0", "0.0"], False)


def read_log(file: DataFile) -> Iterator[tuple[str, bool]]:
    for number, entry in _entries(file):
        try:
            entry = msgspec.json.decode(entry, type=dict) if isinstance(entry, bytes) else entry
            yield fields.name("discourse", str(entry.get("discourse") or "")), _truthful(entry)
        except ValueError as error:
            raise InvalidFile(f"{file.name}, {file.unit} {number}: {error}") from None


def _entries(file: DataFile) -> Iterator[tuple[int, Any]]:
    if file.unit == "row":
        with file.table(lambda row: len(_COLUMNS.intersection(row))) as table:
            for number, row in table.rows:
                yield number, dict(zip(map(spelled, table.header), row, strict=False))
    else:
        for lines in file.events():
            yield from zip(lines.numbers, lines.records, strict=True)


def _truthful(entry: dict[str, Any]) -> bool:
    if entry.get("said") and entry.get("believed"):
        return fields.status("said", str(entry["said"])) == fields.status("believed", str(entry["believed"]))
    if (truthful := _WORDS.get(spelled(str(entry.get("truthful"))))) is None:
        raise InvalidEvent("truthful: must be true or false, unless `said` and `believed` are given")
    return truthful
