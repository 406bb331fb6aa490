"""A file of events, for `send` and `fold`: progress on a long one, and a message for each bad line."""

import os
import sys
from collections.abc import Iterator
from io import BufferedIOBase

import click

from normfusion.cli.output import note
from normfusion.intake import Admitted, Intake
from normfusion.lines import Lines, read_lines
from normfusion.settings import Settings

_LONG_BYTES = 8 << 20


class EventFile:
    def __init__(self, stream: BufferedIOBase, settings: Settings) -> None:
        self._stream, self._settings = stream, settings
        self._piped = stream is sys.stdin.buffer
        self.name = "standard input" if self._piped else getattr(stream, "name", "")
        self.events = self.rejected = 0

    def __iter__(self) -> Iterator[tuple[Lines, Admitted]]:
        intake = Intake(self._settings, repeatable=not self._piped)
        size = os.fstat(self._stream.fileno()).st_size
        hidden = size < _LONG_BYTES or not sys.stderr.isatty()
        with click.progressbar(length=size, label="Reading", file=sys.stderr, hidden=hidden) as progress:
            for lines in read_lines(self._stream):
                self.events += len(lines.records)
                for admitted in intake.admit(lines.records):
                    for index in sorted(admitted.errors):
                        self.reject(lines.numbers[index], admitted.errors[index])
                    yield lines, admitted
                progress.update(lines.size)

    def reject(self, line: int, error: str) -> None:
        self.rejected += 1
        clear_progress = "\r\x1b[K" if sys.stderr.isatty() else ""
        sys.stderr.write(clear_progress)
        note(f"{self.name}, line {line}: {error}")

    def finish(self, summary: str) -> None:
        """Print the summary, and exit with 1 if any line was rejected."""
        note(summary + (f"; {self.rejected:,} rejected." if self.rejected else "."))
        if self.rejected:
            sys.exit(1)
