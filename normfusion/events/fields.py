"""This module holds what each field of an event may hold, and what it means.

Each function takes a field's value as JSON gave it, and returns its meaning or raises `InvalidEvent`.
The event models and the batch path both call these, so they cannot disagree.
"""

import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

import msgspec

from normfusion.errors import InvalidEvent
from normfusion.names.display import shown
from normfusion.names.keys import canonical
from normfusion.theory.rules import SLACK
from normfusion.theory.statuses import MASKS, STATUSES

MAX_RECORD_BYTES = 256 * 1024
MAX_EXPORTED_BYTES = 850_000
"""This holds for a record that is just as `export` writes it. Canonical names can be longer than those sent."""
MAX_NAME = 2000
MAX_CONDITIONS = 64
MAX_FRAMES = 10_000
MAX_KEY_CHARACTERS = 32_000_000  # over all the frames of one event
MAX_META_DEPTH = 32
MAX_SEQUENCE = 2**48 - 1
MAX_AHEAD_MS = 86_400_000
MAX_AHEAD_OFFLINE_MS = 366 * MAX_AHEAD_MS
"""No later correction can come to a file that is folded alone, so there only a wrong year or unit is refused."""

SYNONYMS = {
    "required": "obligatory",
    "forbidden": "impermissible",
    "prohibited": "impermissible",
    "permitted": "permissible",
    "allowed": "permissible",
    "non-optional": "nonoptional",
}

EPOCH, _MILLISECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
EARLIEST_MS, LATEST_MS = 10**11, 253_402_300_799_999  # March 1973, and the end of the year 9999
_YEAR_1_MS = -62_135_596_800_000


def label(field: str, value: str | int) -> str:
    """Return an id or a speaker, which is an exact string."""
    text = str(value)
    if not text or text.isspace():
        raise InvalidEvent(f"{field}: is blank")
    if len(text) > MAX_NAME:
        raise InvalidEvent(f"{field}: has {len(text):,} characters; the limit is {MAX_NAME:,}")
    return text


def name(field: str, value: str) -> str:
    """Return a canonical name. The limit holds before and after, as NFKC can lengthen a name."""
    return label(field, canonical(label(field, value)))


def names(field: str, value: str | Sequence[str] | None) -> list[str]:
    """Return one name or several, as a sorted set."""
    return sorted({name(field, each) for each in ([value] if isinstance(value, str) else value or ())})


def populations(value: str | Sequence[str]) -> list[str]:
    if found := names("population", value):
        return found
    raise InvalidEvent("population: the list is empty")


def conditions(value: str | Sequence[str] | None) -> list[str]:
    found = names("context", value)
    if len(found) > MAX_CONDITIONS:
        raise InvalidEvent(f"context: has {len(found):,} conditions; the limit is {MAX_CONDITIONS}")
    return found


def status(field: str, value: str) -> str:
    """Return one of the six statuses, or `unknown`."""
    spelled = value if value in MASKS else name(field, value)
    if (found := SYNONYMS.get(spelled, spelled)) in MASKS:
        return found
    raise InvalidEvent(f"{field}: {shown(value)} is not one of {', '.join(MASKS)}")


def status_or_mass(given: str | None, has_mass: bool) -> str | None:
    """Return a testimony's status, or None if it gives a mass function."""
    if given is None and not has_mass:
        raise InvalidEvent("status: is required, unless `mass` is given")
    if given is not None and has_mass:
        raise InvalidEvent("status: cannot be given together with `mass`")
    return None if given is None else status("status", given)


def endorsed(given: str) -> str:
    if (found := status("status", given)) == "unknown":
        raise InvalidEvent("status: an endorsement cannot be of `unknown`; answer null instead")
    return found


def behaviors(answers: Iterable[str]) -> list[str]:
    """Return the behaviors that an endorsement answers on."""
    found: dict[str, str] = {}
    for given in answers:
        if (first := found.setdefault(name("answers", given), given)) != given:
            raise InvalidEvent(f"answers: {shown(first)} and {shown(given)} are one behavior")
    if not found:
        raise InvalidEvent("answers: is empty")
    return list(found)


def masses(value: Mapping[str, float]) -> list[float]:
    """Return the mass of each of the six statuses. The rest lies on unknown."""
    found = {status("mass", key): mass for key, mass in value.items()}
    if len(found) < len(value):
        raise InvalidEvent("mass: names one status twice")
    if (total := math.fsum(found.values())) > 1 + SLACK:
        raise InvalidEvent(f"mass: the masses add up to {total:.10g}, which is over 1")
    return [found.get(each, 0.0) for each in STATUSES]


def epoch_ms(value: float | str | datetime) -> int:
    if isinstance(value, int | float):
        if value < EARLIEST_MS:
            raise InvalidEvent(f"time: {shown(value)} is under 1e11 and looks like seconds; give epoch milliseconds")
        if not value <= LATEST_MS:
            raise InvalidEvent(f"time: {shown(value)} is past the year 9999; give epoch milliseconds")
        return int(value)
    try:
        moment = msgspec.convert(value, datetime)
    except msgspec.ValidationError:
        raise InvalidEvent(f"time: {shown(value)} is not an RFC 3339 time, such as 2027-01-02T10:00:00Z") from None
    if moment.tzinfo is None:
        raise InvalidEvent(f"time: {shown(str(value))} has no time zone; add Z or an offset such as +01:00")
    if not _YEAR_1_MS <= (since := (moment - EPOCH) // _MILLISECOND) <= LATEST_MS:
        raise InvalidEvent(f"time: {shown(value)} is outside the years 1 to 9999")
    return since


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def not_ahead(moment: int, most_ms: int) -> None:
    """Refuse a time that would beat every later correction."""
    if moment > now_ms() + most_ms:
        when, limit = (
            f"{EPOCH + moment * _MILLISECOND:%Y-%m-%d %H:%M} UTC",
            "day" if most_ms == MAX_AHEAD_MS else "year",
        )
        raise InvalidEvent(f"time: {when} is more than a {limit} in the future; check its year, its unit and the clock")


def digest(value: str) -> bytes:
    if not re.fullmatch("[0-9a-f]{32}", value):
        raise InvalidEvent(f"digest: {shown(value)} is not 32 hexadecimal digits, as `normfusion export` writes them")
    return bytes.fromhex(value)


def meta(value: object, depth: int = 0) -> None:
    """Check apps' own data. It is ignored, but must be shallow enough for any JSON reader."""
    if isinstance(value, dict | list):
        if depth == MAX_META_DEPTH:
            raise InvalidEvent(f"meta: is nested more than {MAX_META_DEPTH} deep")
        for inner in value.values() if isinstance(value, dict) else value:
            meta(inner, depth + 1)
