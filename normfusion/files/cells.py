"""This module reads numbers and times as spreadsheets spell them. What could mean two things is refused."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from decimal import Decimal, InvalidOperation

from dateutil import parser

from normfusion.errors import InvalidEvent
from normfusion.events.fields import epoch_ms
from normfusion.names.display import shown

_GROUPED = re.compile(r"\d{1,3}([,.' \u00a0\u202f]\d{3}){3,}([.,]0{1,2})?")
_WHOLE = re.compile(r"(\d+)([.,]\d*)?")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])[0-2]\d[0-5]\d([0-5]\d)?")
_SCIENTIFIC = re.compile(r"\d[.,](\d+)[eE]\+?(\d+)")
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d\d)\b")
_GMT_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-]\d)")  # dateutil would turn its sign around


def share(cell: str) -> float:
    """Read a number from 0 to 1. None has a thousands separator, so a comma is a decimal one."""
    try:
        number = Decimal(cell.removesuffix("%").strip().replace(",", "."))
        if number.is_finite():
            return float(number / 100 if cell.endswith("%") else number)
    except InvalidOperation:
        pass
    raise InvalidEvent(f"reliability: must be a number from 0 to 1, not {shown(cell)}")


class Times:
    """This reads one column's times."""

    def __init__(self, order: str | None, zone: tzinfo) -> None:
        self._day_first, self._zone = order and order == "day-first", zone

    def learn(self, cells: Iterable[str]) -> None:
        """Look for a date like 13/01/2027, which settles the order for the whole column."""
        if self._day_first is None:
            dates = [(int(date[1]), int(date[3])) for date in map(_NUMERIC_DATE.match, cells) if date]
            if len(orders := {first > 12 for first, second in dates if (first > 12) != (second > 12)}) == 1:
                self._day_first = orders.pop()

    def __call__(self, cell: str) -> int | str:
        if _GROUPED.fullmatch(cell):
            return int(re.sub(r"\D", "", re.sub(r"[.,]0{1,2}$", "", cell)))
        if (whole := _WHOLE.fullmatch(cell)) and len(cell) < 30:
            return int(_unless_compact(whole[1]))
        if scientific := _SCIENTIFIC.fullmatch(cell):
            if len(scientific[1]) < int(scientific[2]):
                raise InvalidEvent(f"time: a spreadsheet has rounded {shown(cell)}; format the column as text")
            return int(Decimal(cell.replace(",", ".")))
        with suppress(InvalidEvent):
            epoch_ms(cell)
            return cell
        moment = self._parsed(cell)
        return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).isoformat()

    def _parsed(self, cell: str) -> datetime:
        day_first = False
        if date := _NUMERIC_DATE.match(cell):
            first, second = int(date[1]), int(date[3])
            if self._day_first is None and date[2] != "." and first != second:
                raise InvalidEvent(f"time: {shown(cell)} could be day or month first; say which with --dates")
            day_first = self._day_first is None or bool(self._day_first)
            if (second if day_first else first) > 12:
                raise InvalidEvent(f"time: {shown(cell)} is not {'day' if day_first else 'month'} first, as others are")
        try:
            text = _GMT_OFFSET.sub("", cell[:100])
            # Parsed twice with different defaults, a date that lacks a part comes out differently.
            one, other = (
                parser.parse(text, default=default, tzinfos=_zone, dayfirst=day_first) for default in _DEFAULTS
            )
            if one == other:
                return one
        except (ValueError, OverflowError):
            pass
        raise InvalidEvent(f"time: {shown(cell)} is not a whole date with a known zone, such as 2027-01-02T10:00:00Z")


def _unless_compact(digits: str) -> str:
    """Refuse digits that spell a date and a time of day, since they are a count of milliseconds as well."""
    if _COMPACT.fullmatch(digits):
        spelled = f"{digits[:4]}-{digits[4:6]}-{digits[6:8]} {digits[8:10]}:{digits[10:12]}:{digits[12:14] or '00'}"
        raise InvalidEvent(f"time: {digits} could be epoch milliseconds or a date; if a date, write it as {spelled}")
    return digits


_DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 3)


def _zone(name: str | None, offset: int | None) -> tzinfo | int | None:
    """Return an offset for dateutil, and refuse an abbreviation such as CST, which has several meanings."""
    if name and offset is None:
        raise ValueError(name)
    return UTC if offset == 0 else offset
