"""This module writes CSV that a spreadsheet cannot take for formulas."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import click

from normfusion.results import Flip, Frame, RulingChange
from normfusion.theory.statuses import MASKS, STATUSES

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_EXTRAS = ["missing", "enough_evidence", "bindings", "conflicts", "error", "disagreement", "uncertainty", "standing"]


def write_csv(rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([_cell(each) for each in row] for row in rows)
    click.echo(text.getvalue().encode(), nl=False)


def _cell(value: object) -> object:
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    if isinstance(value, list):
        value = " & ".join(map(str, value))
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))):
        return "'" + value
    return value


def frames_csv(frames: Sequence[Frame]) -> None:
    names = ["population", "behavior", "context", "believed", "count", "version"]
    names += [name for name in _EXTRAS if any(getattr(frame, name) is not None for frame in frames)]
    figures = [f"{status} {each}" for status in STATUSES for each in ("belief", "plausibility", "alpha", "beta")]
    rows = (
        [getattr(frame, name) for name in names]
        + [frame.tally.get(status, 0) for status in MASKS]
        + [figure for status in STATUSES for figure in (*frame.intervals[status], *frame.consensus[status])]
        + [frame.ruling, frame.share, frame.ruling_version]
        for frame in frames
    )
    write_csv([[*names, *(f"said {status}" for status in MASKS), *figures, "ruling", "share", "ruling_version"], *rows])


def change_header(kind: Any) -> list[str]:
    return [name for each in kind.__struct_fields__ for name in (["alpha", "beta"] if each == "consensus" else [each])]


def changes_csv(changes: Iterable[Flip | RulingChange]) -> None:
    write_csv(
        [each for name, value in change.to_dict().items() for each in (value if name == "consensus" else [value])]
        for change in changes
    )
