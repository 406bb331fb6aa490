"""Tables for people and JSON lines for programs."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import islice

import click
import msgspec

from normfusion.printable import printable
from normfusion.results import Flip, Frame, Interval
from normfusion.theory.statuses import STATUSES, Status

_WIDEST = 48  # a longer cell is shown whole, and pushes along the rest of its own row only


def note(message: str) -> None:
    click.echo(printable(message), err=True)


def plural(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def json_lines(items: Iterable[object]) -> None:
    items, encoder = iter(items), msgspec.json.Encoder()
    while some := list(islice(items, 1000)):
        sys.stdout.buffer.write(encoder.encode_lines(some))
    sys.stdout.buffer.flush()


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [
        max(width for cell in column if (width := _width(cell)) <= _WIDEST) for column in zip(*cells, strict=True)
    ]
    lines = [
        "  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)) for row in cells
    ]
    click.echo("\n".join([click.style(lines[0].rstrip(), bold=True), *map(str.rstrip, lines[1:])]))


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in cell)


def interval(bounds: Interval) -> str:
    return "[{:.2f}, {:.2f}]".format(*bounds)


def frames_table(frames: Iterable[Frame], *, with_population: bool = True) -> None:
    """A row for each frame, about its narrowest true norm or, if none is true, the status with the most support."""
    skip = 0 if with_population else 1
    header = ["population", "behavior", "context", "verdict", "belief", "consensus", "count", "tally"]
    table(header[skip:], (_summary(frame)[skip:] for frame in frames))


def _summary(frame: Frame) -> list[object]:
    status = leading(frame)
    verdict = status if frame.believed else f"none (nearest: {status})" if frame.count else "no evidence"
    tally = ", ".join(f"{count:,} {name}" for name, count in sorted(frame.tally.items(), key=lambda each: -each[1]))
    bounds = interval(frame.intervals[status]), interval(frame.consensus[status])
    return [
        frame.population,
        frame.behavior,
        ", ".join(frame.context) or "-",
        verdict,
        *bounds,
        f"{frame.count:,}",
        tally,
    ]


def leading(frame: Frame) -> Status:
    if atoms := [status for status in frame.believed if status in STATUSES[:3]]:
        return atoms[0]
    return max(frame.believed or STATUSES, key=lambda status: frame.mass.get(status, 0))


def frame_details(frame: Frame) -> None:
    click.secho(printable(f"{title(frame)}: {plural(frame.count, 'testimony', 'testimonies')}"), bold=True)
    rows: list[list[object]] = [
        [
            status,
            "true" if status in frame.believed else "-",
            interval(frame.intervals[status]),
            interval(frame.consensus[status]),
            f"{frame.tally.get(status, 0):,}",
        ]
        for status in STATUSES
    ]
    unknown = [["unknown", "", "", "", f"{frame.tally['unknown']:,}"]] if "unknown" in frame.tally else []
    table(["status", "verdict", "belief", "consensus", "said so"], [*rows, *unknown])


def title(of: Frame | Flip) -> str:
    return f"{of.population} / {of.behavior}" + (f" / {', '.join(of.context)}" if of.context else "")


def flips_header() -> None:
    click.secho(f"{'time (UTC)':19}  {'flip':23}  {'belief':12}  {'consensus':12}  {'count':>7}  frame", bold=True)


def flip_rows(flips: Iterable[Flip]) -> None:
    """Columns of fixed width, since flips are printed as they come."""
    for flip in flips:
        time = datetime.fromtimestamp(flip.time // 1000, UTC)
        change = click.style(
            f"{'now' if flip.truth else 'no longer'} {flip.status}".ljust(23), "green" if flip.truth else "red"
        )
        bounds = f"{interval((flip.belief, flip.plausibility))}  {interval(flip.consensus)}"
        click.echo(f"{time:%Y-%m-%d %H:%M:%S}  {change}  {bounds}  {flip.count:7,}  {printable(title(flip))}")
