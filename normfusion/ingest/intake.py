"""Intake validates events that do not come from Kafka, and gives an id to each that has none."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from uuid import uuid4

import msgspec
import numpy as np
from xxhash import xxh3_128_hexdigest

from normfusion.columns.claims import ERASURE
from normfusion.columns.rows import Rows, firsts_of
from normfusion.columns.texts import decoded
from normfusion.events.fields import MAX_AHEAD_MS, MAX_AHEAD_OFFLINE_MS, MAX_RECORD_BYTES
from normfusion.ingest.row_builder import RowBuilder
from normfusion.settings import Settings
from normfusion.theory.evidence import Integers


@dataclass(slots=True)
class Admitted:
    """This is the outcome for some records, which go by their index in the list that was given."""

    rows: Rows
    errors: dict[int, str]
    ids: dict[int, str]
    """These are the ids that were made for the records that had none."""

    def first_rows(self) -> Integers:
        """Return each valid record's first row."""
        return firsts_of(self.rows.offset)

    def valid_ids(self) -> list[str]:
        return decoded(self.rows.id[self.first_rows()])

    def has_erasures(self) -> bool:
        return bool((self.rows.claim["status"] == ERASURE).any())

    def undated_erasures(self) -> list[int]:
        """Return their places among the valid records."""
        firsts = self.first_rows()
        found = (self.rows.claim["status"][firsts] == ERASURE) & self.rows.source["undated"][firsts]
        places: list[int] = np.flatnonzero(found).tolist()
        return places

    def valid(self) -> list[int]:
        indexes: list[int] = self.rows.offset[self.first_rows()].tolist()
        return indexes


class Intake:
    def __init__(self, settings: Settings, *, repeatable: bool = False, offline: bool = False) -> None:
        """With `repeatable`, the same input gets the same ids again, so that a file sent twice counts once."""
        self._settings, self._repeatable = settings, repeatable
        self._builder: RowBuilder | None = None  # kept between calls for the frames that it knows, if a call ends well
        self._ahead_ms = MAX_AHEAD_OFFLINE_MS if offline else MAX_AHEAD_MS
        self._occurrences: Counter[str] = Counter()

    def admit(self, records: Sequence[bytes]) -> Iterator[Admitted]:
        make_id = cache(lambda index: self._make_id(records[index]))  # the builder may ask twice
        builder, self._builder = self._builder or RowBuilder(self._settings, self._ahead_ms), None
        ids, errors = dict[int, str](), dict[int, str]()
        for _, refused in builder.add(records, lambda index: ids.setdefault(index, make_id(index))):
            errors |= refused
            if builder.is_full:
                yield self._admitted(records, builder.take(), errors, dict(ids))
                errors = {}
                ids.clear()
        yield self._admitted(records, builder.take(), errors, ids)
        self._builder = builder

    def _admitted(self, records: Sequence[bytes], rows: Rows, errors: dict[int, str], ids: dict[int, str]) -> Admitted:
        longest = [index for index in ids if len(records[index]) > MAX_RECORD_BYTES // 2]
        if overfull := [index for index in longest if len(with_id(records[index], ids[index])) > MAX_RECORD_BYTES]:
            errors |= dict.fromkeys(overfull, f"record: with an id, is over the limit of {MAX_RECORD_BYTES >> 10} KiB")
            rows = rows.take(np.flatnonzero(~np.isin(rows.offset, overfull)))
        return Admitted(rows, errors, ids)

    def _make_id(self, record: bytes) -> str:
        if not self._repeatable:
            return uuid4().hex
        digest = xxh3_128_hexdigest(msgspec.json.format(record, indent=-1))
        self._occurrences[digest] += 1
        return f"{digest}-{self._occurrences[digest]}"


def with_id(record: bytes, id: str) -> bytes:
    """Return the record with this id. It goes last, where it overrides an `"id": null`."""
    return b'%b,"id":"%b"}' % (record.rstrip()[:-1], id.encode())
