"""This module reads a file of events for a command, with progress on a long one and a message for each bad row."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from io import BufferedReader
from typing import Any

import click

from normfusion.backends.memory.state import MemoryState
from normfusion.cli.output import note, plural
from normfusion.events.fields import now_ms
from normfusion.files.lines import Lines
from normfusion.files.mapping import Mapping
from normfusion.files.opening import DataFile
from normfusion.files.read_ahead import read_ahead
from normfusion.fold.outbox import Outbox
from normfusion.ingest.intake import Admitted, Intake
from normfusion.theory.evidence import is_testimony
from normfusion.theory.rules import Rules

Piece = tuple[Lines, Admitted]
"""A piece is some lines, and what was admitted of some of them."""

_LONG_BYTES = 8 << 20


def data_file(stream: BufferedReader, how: dict[str, Any]) -> DataFile:
    """Open a file with the options of `options.reading`, which are in `how`."""
    overrides = {name: value for name, value in how.items() if name not in ("mapping", "format")}
    name = "standard input" if stream is sys.stdin.buffer else str(stream.name)
    return DataFile(stream, name, Mapping.load(how.get("mapping"), **overrides), how.get("format"))


class EventFile:
    """This is a file of events. If it is long, a second process reads the table or checks the JSON."""

    def __init__(self, stream: BufferedReader, how: dict[str, Any]) -> None:
        self._stream, self._file = stream, data_file(stream, how)
        self._size = os.fstat(stream.fileno()).st_size
        self._in_parallel = self._size >= _LONG_BYTES and stream is not sys.stdin.buffer
        self.unit, self._is_table = self._file.unit, self._file.unit == "row"
        self.repeatable = stream.seekable()
        """A file is the same each time that it is read. A pipe's lines are new."""
        self.accepted = self.rejected = 0
        self.rules = Rules()
        """If these have a horizon, the summary says how many testimonies were too old to count."""
        self._too_old = 0

    def admit(self, intake: Intake) -> Iterator[Piece]:
        return self._counted(self._pieces(intake))

    def fold_into(self, memory: MemoryState, intake: Intake) -> Iterator[Outbox]:
        pieces, self.rules = self._pieces(intake), memory.rules
        if self._in_parallel and not self._is_table:
            pieces = read_ahead((replace(lines, records=[]), admitted) for lines, admitted in pieces)
        for lines, admitted in self._counted(pieces):
            outbox, conflicts = memory.fold(admitted.rows)
            errors = {each.index: each.error for each in conflicts}
            self.reject_accepted([(lines.numbers[index], error) for index, error in errors.items()])
            yield outbox

    def _pieces(self, intake: Intake) -> Iterator[Piece]:
        batches = self._file.events()
        for lines in read_ahead(batches) if self._in_parallel and self._is_table else batches:
            for admitted in intake.admit(lines.records):
                yield lines, admitted
                lines.faults = ()  # they go with the first piece alone

    def _counted(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        hidden = self._size < _LONG_BYTES or not sys.stderr.isatty()
        with click.progressbar(length=self._size, label="Reading", file=sys.stderr, hidden=hidden) as progress:
            for lines, admitted in pieces:
                self.accepted += len(admitted.first_rows())
                if horizon := self.rules.horizon_ms:
                    dated = is_testimony(admitted.rows.claim) & ~admitted.rows.source["undated"]
                    self._too_old += int((dated & (admitted.rows.time <= now_ms() - horizon)).sum())
                self._report([*lines.faults, *((lines.numbers[at], error) for at, error in admitted.errors.items())])
                yield lines, admitted
                if not hidden:
                    progress.update(os.lseek(self._stream.fileno(), 0, os.SEEK_CUR) - progress.pos)

    def reject_accepted(self, faults: list[tuple[int, str]]) -> None:
        self.accepted -= len(faults)
        self._report(faults)

    def _report(self, faults: list[tuple[int, str]]) -> None:
        for number, error in sorted(set(faults)):
            sys.stderr.write("\r\x1b[K" if sys.stderr.isatty() else "")  # over the progress bar
            note(f"{self._file.name}, {self._file.unit} {number}: {error}")
            self.rejected += 1

    def finish(self, summary: str) -> None:
        """Print the summary, and exit with 1 if anything was rejected."""
        if self._too_old:
            too_old = plural(self._too_old, "testimony is", "testimonies are")
            note(f"{too_old} past the horizon of {self.rules.horizon}, and so will not count.")
        note(summary + (f"; {self.rejected:,} rejected." if self.rejected else "."))
        if self.rejected:
            sys.exit(1)
