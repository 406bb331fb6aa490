"""This module chooses a file's reader, by its name or its first character."""

import gzip
import re
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import PurePath
from typing import Any

import msgspec

from normfusion.errors import InvalidFile
from normfusion.files.lines import Lines, read_lines
from normfusion.files.mapping import Mapping
from normfusion.files.row_mapper import RowMapper, header_score
from normfusion.files.tables import Score, Table, read_delimited, read_workbook

_KINDS = {"csv": "csv", "tsv": "csv", "tab": "csv", "xlsx": "xlsx", "xlsm": "xlsx"}
_ITEMS_AT_ONCE = 20_000


class DataFile:
    def __init__(self, stream: BufferedReader, name: str, mapping: Mapping, kind: str | None = None) -> None:
        """`kind` is csv, tsv, xlsx, json or jsonl. By default the name's ending tells, or else the first character."""
        self.name, self._mapping = name, mapping
        self._stream: Any = gzip.GzipFile(fileobj=stream) if name.lower().endswith(".gz") else stream
        ending = kind or PurePath(name.lower().removesuffix(".gz")).suffix[1:]
        with self._naming_the_file():
            self._kind = _KINDS.get(ending) or self._kind_by_start("json" in ending)
        self.unit = {"jsonl": "line", "json": "item"}.get(self._kind, "row")

    def _kind_by_start(self, is_json: bool) -> str:
        start = self._stream.peek(4096).removeprefix(BOM_UTF8).lstrip()
        if re.match(rb"\[\s*([]{]|$)", start):
            return "json"
        return "jsonl" if is_json or start[:1] in b"{[" else "csv"

    def events(self) -> Iterator[Lines]:
        with self._naming_the_file():
            if self.unit == "row":
                yield from RowMapper(self._table(header_score(self._mapping)), self._mapping)
                return
            if self._mapping.model_fields_set:
                raise InvalidFile("is JSON, and a mapping and its options are for tables")
            if self._stream.peek(2).startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                raise InvalidFile("is UTF-16, and JSON must be UTF-8: save it as such")
            yield from self._items() if self._kind == "json" else read_lines(self._stream)

    @contextmanager
    def table(self, score: Score) -> Iterator[Table]:
        with self._naming_the_file():
            if self.unit != "row":
                raise InvalidFile("is JSON, not a table")
            yield self._table(score)

    def _table(self, score: Score) -> Table:
        return (read_workbook if self._kind == "xlsx" else read_delimited)(self._stream, self._mapping, score)

    def _items(self) -> Iterator[Lines]:
        try:
            items = msgspec.json.decode(self._stream.read().removeprefix(BOM_UTF8), type=list[msgspec.Raw])
        except (ValueError, RecursionError) as error:
            raise InvalidFile(f"is not a JSON array ({error})") from None
        for start in range(0, len(items), _ITEMS_AT_ONCE):
            some = items[start : start + _ITEMS_AT_ONCE]
            yield Lines(list(map(bytes, some)), list(range(start + 1, start + 1 + len(some))))

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InvalidFile as error:
            raise InvalidFile(f"{self.name} {error}") from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InvalidFile(f"{self.name} is not a whole gzip file ({error})") from None
