"""This module builds rows from records: it validates, settles ids and reliabilities, and fans out by population.

The work goes column by column, and a rule of `fields` runs once for each distinct spelling.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from normfusion.columns import texts
from normfusion.columns.claims import ERASURE, RETRACTION, TOMBSTONE
from normfusion.columns.rows import NO_TIME, SOURCE, Rows, distinct, end_to_end, integers
from normfusion.events import fields
from normfusion.ingest.decoding import Decoded, Statement, decode, validate
from normfusion.ingest.key_cache import KeyCache
from normfusion.settings import Settings
from normfusion.theory.evidence import CLAIM, MASS_FUNCTION, Claims, Integers
from normfusion.theory.statuses import MASKS

Piece = tuple[Rows, dict[int, str]]

_FEW = 16
_POPULATION_BYTES = 128  # a longer list may fan out a lot, so a model must check its reach
_FULL_BYTES = 16 << 20
_CODES = {"retraction": RETRACTION, "erasure": ERASURE, "tombstone": TOMBSTONE}


class RowBuilder:
    """This turns records into rows a small piece at a time, and gathers the pieces until they are taken."""

    def __init__(self, settings: Settings, ahead_ms: int = fields.MAX_AHEAD_MS) -> None:
        """A time may be up to `ahead_ms` past the clock."""
        self._settings, self._ahead_ms, self._key_cache = settings, ahead_ms, KeyCache()
        self._pieces: list[Rows] = []
        self._size = 0

    def add(self, records: Sequence[bytes], make_id: Callable[[int], str]) -> Iterator[Piece]:
        """Yield each piece's rows, which the caller may amend, and the errors of the records that gave none.

        Records go by their index: in the errors, in `make_id`, which names a record that has no id, and in the rows'
        `offset`. A row whose event has no time gets `NO_TIME`.
        """
        return self._between(records, 0, len(records), make_id)

    @property
    def is_full(self) -> bool:
        return self._size >= _FULL_BYTES or self._key_cache.is_full

    def take(self) -> Rows:
        """Return the rows since the last call. A frame key may be listed more than once."""
        rows = end_to_end(self._key_cache.keys, self._pieces).compact()
        rows.frames = rows.frames.copy()  # it may be the list that goes on growing
        self._pieces, self._size = [], 0
        if self._key_cache.is_full:
            self._key_cache = KeyCache()
        return rows

    def _between(
        self, records: Sequence[bytes], first: int, end: int, make_id: Callable[[int], str]
    ) -> Iterator[Piece]:
        while first < end:
            piece = decode(records, first, end, self._ahead_ms)
            try:
                yield self._gather(piece, make_id)
            except ValueError:  # close in on the record at fault
                middle = (first + piece.end) // 2
                if middle - first >= _FEW:
                    yield from self._between(records, first, middle, make_id)
                    yield from self._between(records, middle, piece.end, make_id)
                else:
                    yield self._gather(_validated(records, piece, self._ahead_ms), make_id)
            first = piece.end

    def _gather(self, piece: Decoded, make_id: Callable[[int], str]) -> Piece:
        rows = _rows(piece, self._key_cache, self._settings, make_id)
        if not piece.validated:
            fields.not_ahead(int(rows.time.max(initial=0)), self._ahead_ms)
        self._pieces.append(rows)
        self._size += rows.size(self._key_cache.mean_length)
        return rows, piece.errors


def _validated(records: Sequence[bytes], piece: Decoded, ahead_ms: int) -> Decoded:
    whole = Decoded(piece.first, piece.end, validated=True)
    for alone in (validate(records, index, ahead_ms) for index in range(piece.first, piece.end)):
        whole.statements += alone.statements
        whole.counts |= alone.counts
        whole.errors |= alone.errors
    return whole


def _rows(piece: Decoded, key_cache: KeyCache, settings: Settings, make_id: Callable[[int], str]) -> Rows:
    said = piece.statements
    if not piece.validated and max([len(each.population) for each in said], default=0) > _POPULATION_BYTES:
        raise ValueError
    for meta in [each.meta for each in said if each.meta is not None]:
        fields.meta(meta)
    (reach, frame), (claim, discourse) = key_cache.find(said), _claims(said, settings)
    speaker, time = _labels("speaker", [each.speaker for each in said]), _times([each.time for each in said])

    counts = np.ones(piece.end - piece.first, np.int64)
    counts[integers(piece.counts) - piece.first] = list(piece.counts.values())
    record = np.repeat(np.arange(piece.first, piece.end), counts)
    if None in (ids := [each.id for each in said]):
        ids = [make_id(index) if id is None else id for id, index in zip(ids, record.tolist(), strict=True)]

    source, sequence = np.zeros(len(said), SOURCE), _sequences([each.sequence for each in said])
    source["undated"] = time == NO_TIME
    rows = Rows(key_cache.keys, record, _labels("id", ids), speaker, discourse, time, sequence, claim, source, record)
    if len(frame) > len(said):
        rows = rows.take(np.repeat(np.arange(len(said)), reach))
    rows.frame = frame
    return rows


def _claims(said: list[Statement], settings: Settings) -> tuple[Claims, texts.Texts]:
    """Return each statement's claim and discourse."""
    discourse, given = _distinct_if_any([each.discourse for each in said])
    discourses = ["" if each is None else fields.name("discourse", each) for each in given]
    presumed = np.array([settings.reliability.get(name, settings.default_reliability) for name in discourses])

    claims = np.zeros(len(said), CLAIM)
    claims["status"] = codes = _status_codes(said)
    stated = np.fromiter([each.reliability for each in said], np.float64, len(said))  # None becomes NaN
    claims["stated"] = ~np.isnan(stated)
    claims["reliability"] = np.where(claims["stated"], stated, presumed[discourse])
    if MASS_FUNCTION in codes:
        masses = [fields.masses(each.mass) for each in said if each.mass is not None]
        claims["mass"][codes == MASS_FUNCTION] = masses
    return claims, texts.column(discourses)[discourse]


def _distinct_if_any(values: list[str | None]) -> tuple[Integers, list[str | None]]:
    return (np.zeros(len(values), np.int64), [None]) if values.count(None) == len(values) else distinct(values)


def _status_codes(said: list[Statement]) -> Integers:
    """Return each statement's status code. Most name a status and give no mass, and then the name alone tells."""
    manner, manners = distinct(
        [(each.mass is None and each.status) or (each.type, each.status, each.mass is not None) for each in said]
    )
    codes = [_status_code(None, each, False) if isinstance(each, str) else _status_code(*each) for each in manners]
    return integers(codes)[manner]


def _status_code(kind: str | None, status: str | None, has_mass: bool) -> int:
    if kind in _CODES:
        return _CODES[kind]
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


def _sequences(given: list[int | None]) -> Integers:
    return integers([each or 0 for each in given]) if any(given) else np.zeros(len(given), np.int64)


def _times(given: list[Any]) -> Integers:
    try:
        times = np.frombuffer(struct.pack(f"{len(given)}q", *given), np.int64).copy()
    except struct.error:  # they are not all integers
        return integers([NO_TIME if time is None else fields.epoch_ms(time) for time in given])
    fields.epoch_ms(int(times.min(initial=fields.LATEST_MS)))
    fields.epoch_ms(int(times.max(initial=fields.EARLIEST_MS)))
    return times
