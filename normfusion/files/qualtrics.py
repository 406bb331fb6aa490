"""Qualtrics heads a table with two or three rows: codes, their wording, and perhaps a row of JSON."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

_IMPORT_ID = re.compile(r"""\s*\{\s*["']ImportId["']""")
_ZONE = re.compile(r"""["']timeZone["']\s*:\s*["']([^"']+)""")
_OWN_COLUMNS = {"responseid", "startdate", "enddate", "recordeddate", "ipaddress"}


class Header(NamedTuple):
    first: int
    last: int
    """With `first`, these are the numbers of its rows."""
    wording: list[str]
    zone: ZoneInfo | None


def qualtrics_header(rows: list[tuple[int, list[str]]]) -> Header | None:
    """Find it among a table's first rows that are not blank."""
    for place, (number, row) in enumerate(rows[1:], 1):
        if any(map(_IMPORT_ID.match, row)):
            above = rows[max(0, place - 2) : place]
            return Header(above[0][0], number, above[-1][1], _zone(row))
    for (first, codes), (last, wording) in pairwise(rows):
        if codes != wording and any(map(_is_own_column, codes, wording)):
            return Header(first, last, wording, None)
    return None


def _is_own_column(code: str, wording: str) -> bool:
    """Qualtrics words its own columns as their codes with spaces, such as "Response ID" for "ResponseId"."""
    name = wording.replace(" ", "").casefold()
    return name in _OWN_COLUMNS and (name == code.replace(" ", "").casefold() or bool(re.fullmatch(r"V\d+", code)))


def _zone(row: list[str]) -> ZoneInfo | None:
    if named := _ZONE.search(" ".join(row)):
        with suppress(ValueError, KeyError):
            return ZoneInfo(named[1].replace("\\/", "/"))
    return None
