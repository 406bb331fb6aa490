"""This module prints tables for people and JSON lines for programs."""

import sys
from collections.abc import Iterable, Sequence
from datetime import timedelta
from itertools import islice

import click
import msgspec

from normfusion.analysis.ranking import leading
from normfusion.cli import spreadsheet
from normfusion.events.fields import EPOCH
from normfusion.names.display import printable
from normfusion.names.keys import split_key
from normfusion.results import Flip, Frame, Interval, RulingChange
from normfusion.theory.statuses import STATUSES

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
    """Print aligned columns. On 20,000 rows, tabulate took 2.3 times as long as this, and prettytable 2.9 times."""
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
    from wcwidth import wcswidth  # it takes 10 ms to load, which most tables need not pay

    return wcswidth(cell)


def interval(bounds: Interval) -> str:
    return "[{:.2f}, {:.2f}]".format(*bounds)


def show(form: str | None, items: Iterable[object], header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print `items` as JSON lines, or `rows` as CSV or a table."""
    if form == "json":
        json_lines(items)
    elif form == "csv":
        spreadsheet.write_csv([header, *rows])
    else:
        table(header, rows)


def frames(form: str | None, found: Iterable[Frame]) -> None:
    """Print frames. In a table, each frame's row is about its leading norm."""
    if form == "json":
        return json_lines(found)
    if form == "csv":
        return spreadsheet.frames_csv(list(found))
    summaries = list(map(_summary, found))
    return table(list(summaries[0]), [list(each.values()) for each in summaries]) if summaries else None


def _summary(frame: Frame) -> dict[str, object]:
    status = leading(frame)
    cells: dict[str, object] = {"population": frame.population, "behavior": frame.behavior}
    cells |= {"context": conditions(frame.context), "ruling": frame.headline, "verdict": verdict(frame)}
    cells |= {"belief": interval(frame.intervals[status]), "consensus": interval(frame.consensus[status])}
    if frame.standing:
        cells |= {"standing": frame.standing}
        cells |= {"disagreement": f"{frame.disagreement:.2f}", "uncertainty": f"{frame.uncertainty:.2f}"}
    tally = sorted(frame.tally.items(), key=lambda each: -each[1])
    cells |= {"count": f"{frame.count:,}", "tally": ", ".join(f"{count:,} {name}" for name, count in tally)}
    if frame.conflicts is not None:
        cells["conflicts with"] = "; ".join(conditions(split_key(key)[2]) for key in frame.conflicts)
    if frame.missing is not None:
        cells["has not testified"] = some_of(frame.missing)
    return cells


def verdict(frame: Frame) -> str:
    if frame.enough_evidence is False:
        return "not enough evidence"
    if frame.believed:
        return leading(frame)
    return f"none (nearest: {leading(frame)})" if frame.count else "no evidence"


def conditions(context: Sequence[str]) -> str:
    return ", ".join(context) or "(always)"


def some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")


def say(line: str = "", *, bold: bool = False) -> None:
    click.secho(printable(line), bold=bold or None)


def frame_details(frame: Frame) -> None:
    say(f"{title(frame)}: {frame.headline}", bold=True)
    say(f"The verdict on {plural(frame.count, 'testimony', 'testimonies')}: {verdict(frame)}")
    if frame.missing:
        say(f"{'not enough evidence; ' * (frame.enough_evidence is False)}has not testified: {some_of(frame.missing)}")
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


def moment(epoch_ms: int) -> str:
    return f"{EPOCH + timedelta(milliseconds=epoch_ms):%Y-%m-%d %H:%M:%S}"


def title(of: Frame | Flip | RulingChange) -> str:
    return f"{of.population} / {of.behavior}" + (f" / {', '.join(of.context)}" if of.context else "")


def changes_header(form: str | None, kind: type) -> None:
    """Print the header for flips, or for changes of ruling."""
    if form == "csv":
        spreadsheet.write_csv([spreadsheet.change_header(kind)])
    elif not form:
        own = f"{'flip':23}  {'belief':12}  {'consensus':12}" if kind is Flip else f"{'ruling':23}  {'was':12}  share"
        click.secho(f"{'time (UTC)':19}  {own}  {'count':>7}  frame", bold=True)


def changes(form: str | None, found: Iterable[Flip | RulingChange]) -> None:
    {"json": json_lines, "csv": spreadsheet.changes_csv, None: _change_rows}[form](found)


def _change_rows(found: Iterable[Flip | RulingChange]) -> None:
    """Print changes in columns of fixed width, since they are printed as they come."""
    for change in found:
        cells = _flip_cells(change) if isinstance(change, Flip) else _ruling_cells(change)
        click.echo(f"{moment(change.time)}  {cells}  {change.count:7,}  {printable(title(change))}")


def _flip_cells(flip: Flip) -> str:
    words = f"{'now' if flip.truth else 'no longer'} {flip.status}"
    bounds = f"{interval((flip.belief, flip.plausibility))}  {interval(flip.consensus)}"
    return f"{click.style(words.ljust(23), 'green' if flip.truth else 'red')}  {bounds}"


def _ruling_cells(change: RulingChange) -> str:
    words, share = (f"now {change.ruling}", f"{change.share:.0%}") if change.ruling else ("no ruling", "")
    return f"{click.style(words.ljust(23), bold=True)}  {change.previous or '-':12}  {share:>5}"
