"""Records into rows: validate, make names canonical, settle ids and reliabilities, and fan out by population.

The work goes column by column, and a rule of `fields` runs once for each distinct spelling.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from normfusion import fields
from normfusion.fold import texts
from normfusion.fold.decoding import Decoded, Statement, decode, judge
from normfusion.fold.places import SEPARATOR, frame_keys
from normfusion.fold.rows import NO_TIME, Rows, distinct, integers
from normfusion.settings import Settings
from normfusion.theory.evidence import CLAIM, ERASURE, MASS_FUNCTION, RETRACTION, Claims, Integers
from normfusion.theory.statuses import MASKS

Piece = tuple[Rows, dict[int, str]]

_FEW = 16
_POPULATION_BYTES = 128  # a longer list may fan out a lot, so a model must check its reach


def route(records: Sequence[bytes | None], settings: Settings, make_id: Callable[[int], str]) -> Iterator[Piece]:
    """Yield pieces of bounded size: rows, and the errors of the records that gave none.

    Records go by their index: in the errors, in `make_id`, which names a record that has no id, and in the rows'
    `offset`. A row whose event has no time gets `NO_TIME`. A frame key may be listed many times.
    """

    def between(first: int, end: int) -> Iterator[Piece]:
        while first < end:
            piece = decode(records, first, end)
            try:
                yield _rows(piece, settings, make_id), piece.errors
            except ValueError:  # close in on the record at fault
                middle = (first + piece.end) // 2
                if middle - first >= _FEW:
                    yield from between(first, middle)
                    yield from between(middle, piece.end)
                else:
                    piece = _judged(records, piece)
                    yield _rows(piece, settings, make_id), piece.errors
            first = piece.end

    return between(0, len(records))


def _judged(records: Sequence[bytes | None], piece: Decoded) -> Decoded:
    whole = Decoded(piece.first, piece.end, judged=True)
    for alone in (judge(records, index) for index in range(piece.first, piece.end)):
        whole.statements += alone.statements
        whole.counts |= alone.counts
        whole.errors |= alone.errors
    return whole


def _rows(piece: Decoded, settings: Settings, make_id: Callable[[int], str]) -> Rows:
    said = piece.statements
    if not piece.judged and max([len(each.population) for each in said], default=0) > _POPULATION_BYTES:
        raise ValueError
    for meta in [each.meta for each in said if each.meta is not None]:
        fields.meta(meta)
    keys, (claim, discourse) = frame_keys(said), _claims(said, settings)
    speaker, time = _labels("speaker", [each.speaker for each in said]), _times([each.time for each in said])

    counts = np.ones(piece.end - piece.first, np.int64)
    counts[integers(piece.counts) - piece.first] = list(piece.counts.values())
    record = np.repeat(np.arange(piece.first, piece.end), counts)
    if None in (ids := [each.id for each in said]):
        ids = [make_id(index) if id is None else id for id, index in zip(ids, record.tolist(), strict=True)]

    rows = Rows(keys, np.arange(len(said)), _labels("id", ids), speaker, discourse, time, claim, 0 * record, record)
    if SEPARATOR in "".join(keys):
        rows = rows.take(np.repeat(rows.frame, [1 + each.count(SEPARATOR) for each in keys]))
        rows.frames, rows.frame = SEPARATOR.join(keys).split(SEPARATOR), np.arange(len(rows))
    return rows


def _claims(said: list[Statement], settings: Settings) -> tuple[Claims, texts.Texts]:
    """Each statement's claim and discourse."""
    manner, manners = distinct([(each.type, each.status, each.mass is not None, each.discourse) for each in said])
    codes = [_status_code(kind, status, has_mass) for kind, status, has_mass, _ in manners]
    discourses = ["" if given is None else fields.name("discourse", given) for *_, given in manners]
    presumed = np.array([settings.reliability.get(name, settings.default_reliability) for name in discourses])

    claims = np.zeros(len(said), CLAIM)
    claims["status"] = integers(codes)[manner]
    stated = np.fromiter([each.reliability for each in said], np.float64, len(said))  # None becomes NaN
    claims["stated"] = ~np.isnan(stated)
    claims["reliability"] = np.where(claims["stated"], stated, presumed[manner])
    if MASS_FUNCTION in codes:
        masses = [fields.masses(each.mass) for each in said if each.mass is not None]
        claims["mass"][claims["status"] == MASS_FUNCTION] = masses
    return claims, texts.column(discourses)[manner]


def _status_code(kind: str | None, status: str | None, has_mass: bool) -> int:
    if kind in ("retraction", "erasure"):
        return RETRACTION if kind == "retraction" else ERASURE
    named = fields.status_or_mass(status, has_mass)
    return MASS_FUNCTION if named is None else MASKS[named]


def _labels(field: str, given: list[Any]) -> texts.Texts:
    try:
        labels = texts.column(given)
    except TypeError:
        labels = texts.column(given := list(map(str, given)))
    # A short label that begins with a visible ASCII character is neither blank nor too long.
    if labels.dtype.hasobject or not ((labels >= b"!") & (labels < b"\x7f")).all():
        for each in given:
            fields.label(field, each)
    return labels


def _times(given: list[Any]) -> Integers:
    if set(map(type, given)) == {int}:
        fields.epoch_ms(min(given))
        fields.epoch_ms(max(given))
        return integers(given)
    return integers([NO_TIME if time is None else fields.epoch_ms(time) for time in given])
