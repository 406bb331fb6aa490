"""A file of events, for every command that takes one: progress on a long one, and a message for each bad row."""

import os
import sys
from collections.abc import Iterator
from io import BufferedReader
from typing import Any

import click

from normfusion.cli.output import note
from normfusion.files.lines import Lines
from normfusion.files.mapping import Mapping
from normfusion.files.opening import DataFile
from normfusion.fold.flips import Flips
from normfusion.fold.memory import MemoryFold
from normfusion.intake import Admitted, Intake

_LONG_BYTES = 8 << 20


def data_file(stream: BufferedReader, how: dict[str, Any]) -> DataFile:
    """`how` has the options of `options.reading`."""
    overrides = {name: value for name, value in how.items() if name not in ("mapping", "format")}
    name = "standard input" if stream is sys.stdin.buffer else str(stream.name)
    return DataFile(stream, name, Mapping.load(how.get("mapping"), **overrides), how.get("format"))


class EventFile:
    def __init__(self, stream: BufferedReader, how: dict[str, Any]) -> None:
        self._stream, self._file = stream, data_file(stream, how)
        self.repeatable = stream.seekable()
        """A file is the same each time that it is read. A pipe's lines are new."""
        self.accepted = self.rejected = 0

    def admit(self, intake: Intake) -> Iterator[tuple[Lines, Admitted]]:
        size = os.fstat(self._stream.fileno()).st_size
        hidden = size < _LONG_BYTES or not sys.stderr.isatty()
        with click.progressbar(length=size, label="Reading", file=sys.stderr, hidden=hidden) as progress:
            for lines in self._file.events():
                pieces, faults = intake.admit(lines.records), list(lines.faults)
                for admitted in pieces:
                    faults += [(lines.numbers[index], error) for index, error in admitted.errors.items()]
                    self.accepted += len(admitted.first_rows())
                    self._report(faults)
                    yield lines, admitted
                self._report(faults)
                if not hidden:
                    progress.update(self._stream.tell() - progress.pos)

    def fold_into(self, memory: MemoryFold, intake: Intake) -> Iterator[Flips]:
        for lines, admitted in self.admit(intake):
            flips, conflicts = memory.hear(admitted.rows)
            errors = {each.index: each.error for each in conflicts}
            self.reject_accepted([(lines.numbers[index], error) for index, error in errors.items()])
            yield flips

    def reject_accepted(self, faults: list[tuple[int, str]]) -> None:
        self.accepted -= len(faults)
        self._report(faults)

    def _report(self, faults: list[tuple[int, str]]) -> None:
        for number, error in sorted(set(faults)):
            sys.stderr.write("\r\x1b[K" if sys.stderr.isatty() else "")  # over the progress bar
            note(f"{self._file.name}, {self._file.unit} {number}: {error}")
            self.rejected += 1
        faults.clear()

    def finish(self, summary: str) -> None:
        """Print the summary, and exit with 1 if anything was rejected."""
        note(summary + (f"; {self.rejected:,} rejected." if self.rejected else "."))
        if self.rejected:
            sys.exit(1)
