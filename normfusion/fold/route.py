"""Records into rows: validate, make names canonical, settle ids and reliabilities, and fan out by population.

The work goes column by column, and a rule of `fields` runs once for each distinct spelling.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from normfusion import events, fields
from normfusion.errors import InvalidEvent
from normfusion.fold.decoding import Decoded, Statement, decode
from normfusion.fold.rows import NO_TIME, Rows, Strings, distinct, integers, strings
from normfusion.frames import context_part, escape, join_parts
from normfusion.settings import Settings
from normfusion.theory.evidence import CLAIM, ERASURE, MASS_FUNCTION, RETRACTION, Claims, Integers
from normfusion.theory.statuses import MASKS


def route(
    records: Sequence[bytes | None], settings: Settings, make_id: Callable[[int], str]
) -> Iterator[tuple[Rows, dict[int, str]]]:
    """Yield pieces of bounded size: rows, and the errors of the records that gave none.

    Records go by their index: in the errors, in `make_id`, which names a record that has no id, and in the rows'
    `offset`. A row whose event has no time gets `NO_TIME`.
    """
    for decoded in decode(records):
        try:
            rows = _rows(decoded, settings, make_id)
        except InvalidEvent:
            rows = _rows(_without_invalid(decoded), settings, make_id)
        yield rows, decoded.errors


def _without_invalid(decoded: Decoded) -> Decoded:
    """Judge one statement at a time, to learn which are at fault."""
    valid = []
    for place, statement in enumerate(decoded.statements):
        try:
            events.check(statement)
            _status_code(statement.type, statement.status, statement.mass is not None)
            valid.append(place)
        except InvalidEvent as error:
            decoded.errors[int(decoded.record[place])] = str(error)
    return Decoded([decoded.statements[place] for place in valid], decoded.record[valid], decoded.errors)


def _rows(decoded: Decoded, settings: Settings, make_id: Callable[[int], str]) -> Rows:
    said = decoded.statements
    for meta in [each.meta for each in said if each.meta is not None]:
        fields.meta(meta)
    frames, frame, fan_out = _frames(said)
    claim, discourse = _claims(said, settings)
    speaker, time = _labels("speaker", [each.speaker for each in said]), _times(said)
    ids = [each.id for each in said]
    if None in ids:
        ids = [make_id(record) if id is None else id for id, record in zip(ids, decoded.record.tolist(), strict=True)]
    rows = Rows(frames, frame, _labels("id", ids), speaker, discourse, time, claim, 0 * time, decoded.record)
    if len(frame) > len(said):
        rows = rows.take(np.repeat(np.arange(len(said)), fan_out))
        rows.frame = frame
    return rows


def _frames(said: list[Statement]) -> tuple[list[str], Integers, Integers]:
    """The frame keys, the frames of all the statements end to end, and how many each statement has."""
    populations = cache(lambda given: [escape(name) for name in fields.populations(given)])
    behavior = cache(lambda given: escape(fields.name("behavior", given)))
    context = cache(lambda given: context_part(fields.conditions(given)))

    spelling, spellings = distinct([(each.population, each.behavior, each.context) for each in said])
    keys = [join_parts((one, behavior(b), context(c))) for p, b, c in spellings for one in populations(p)]
    widths = integers([len(populations(p)) for p, _, _ in spellings])
    fan_out = widths[spelling]
    # A statement's frames are consecutive in `keys`, and end where those of its spelling end.
    frame = np.repeat(np.cumsum(widths)[spelling] - np.cumsum(fan_out), fan_out) + np.arange(fan_out.sum())
    return keys, frame, fan_out


def _claims(said: list[Statement], settings: Settings) -> tuple[Claims, Strings]:
    """Each statement's claim and discourse."""
    manner, manners = distinct([(each.type, each.status, each.mass is not None, each.discourse) for each in said])
    codes = integers(_status_code(kind, status, has_mass) for kind, status, has_mass, _ in manners)
    discourses = ["" if given is None else fields.name("discourse", given) for *_, given in manners]
    presumed = np.array([settings.reliability.get(name, settings.default_reliability) for name in discourses])

    claims = np.zeros(len(said), CLAIM)
    claims["status"] = codes[manner]
    stated = np.fromiter([each.reliability for each in said], np.float64)  # None becomes NaN
    claims["stated"] = ~np.isnan(stated)
    claims["reliability"] = np.where(claims["stated"], stated, presumed[manner])
    if MASS_FUNCTION in codes:
        masses = [fields.masses(each.mass) for each in said if each.mass is not None]
        claims["mass"][claims["status"] == MASS_FUNCTION] = masses
    return claims, strings(discourses)[manner]


def _status_code(kind: str | None, status: str | None, has_mass: bool) -> int:
    if kind in ("retraction", "erasure"):
        return RETRACTION if kind == "retraction" else ERASURE
    named = fields.status_or_mass(status, has_mass)
    return MASS_FUNCTION if named is None else MASKS[named]


def _labels(field: str, given: list[str | int]) -> Strings:
    labels = list(map(str, given))
    if labels:  # if any label is blank or too long, one of these is
        fields.label(field, min(labels, key=str.strip))
        fields.label(field, max(labels, key=len))
    return strings(labels)


def _times(said: list[Statement]) -> Integers:
    given = [each.time for each in said]
    if set(map(type, given)) == {int}:
        fields.epoch_ms(min(given))
        fields.epoch_ms(max(given))
        return integers(given)
    return integers([NO_TIME if time is None else fields.epoch_ms(time) for time in given])
