"""This module turns all that a pipeline holds into events that give the same state again."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from normfusion.columns.claims import RETRACTION
from normfusion.columns.rows import Rows, concatenate
from normfusion.columns.to_events import as_events, spelled_time
from normfusion.events import fields
from normfusion.fold import dedup
from normfusion.fold.tombstones import Tombstone, Tombstones

Events = list[dict[str, Any]]

_CLOCK_SKEW_MS = 60_000  # so that a worker whose clock is a little behind still accepts every time
_AT_ONCE = 10_000


class Export:
    """Give it each page of the ledgers, and then ask for the rest."""

    def __init__(self, now: int, unswept: Tombstones) -> None:
        """`unswept` tells which of the ledgers' rows are erased already."""
        self._unswept, self._erased = unswept, set[bytes]()
        self.capped = 0
        """This many events had a time that intake would now refuse."""
        self._now, self._limit = now, now + fields.MAX_AHEAD_MS - _CLOCK_SKEW_MS
        self._latest = now
        self._ahead: list[Rows] = []
        self._retracted: set[bytes] = set()

    def page(self, rows: Rows) -> Events:
        """Return its events, but for those whose times must be capped."""
        if self._unswept:
            erased, _ = self._unswept.covered(rows, dedup.digests(rows.speaker.tolist()), Tombstone.covers_folded)
            self._erased.update(dedup.own_keys(rows.take(erased)))
            rows = rows.where(np.fromiter((key not in self._erased for key in dedup.own_keys(rows)), bool))
        self._retracted.update(dedup.own_keys(rows.where(rows.claim["status"] == RETRACTION)))
        if (ahead := rows.time > self._limit).any():
            self._ahead.append(rows.where(ahead))
            rows = rows.take(np.flatnonzero(~ahead))
        self._latest = int(rows.time.max(initial=self._latest))
        return list(as_events(rows))

    def capped_pages(self) -> Iterator[Events]:
        """Yield the events that were held back, a millisecond apart, in their own order and after all others."""
        rows = concatenate(self._ahead)
        rows.time = self._latest + 1 + np.unique(rows.time, return_inverse=True)[1]
        for start in range(0, len(rows), _AT_ONCE):
            events = list(as_events(rows.take(np.arange(start, min(start + _AT_ONCE, len(rows))))))
            self.capped += len(events)
            yield events

    def erased_speakers(self, tombstones: Tombstones) -> Events:
        events = []
        for speaker, tombstone in sorted(tombstones.items()):
            if (time := tombstone.until) > self._limit:
                time, self.capped = self._now, self.capped + 1
            events.append({"type": "tombstone", "digest": speaker.hex(), "time": spelled_time(time)})
        return events

    def erased_ids(self, spent: Iterable[bytes]) -> Events:
        """Return a tombstone for each id that no longer counts and that no retraction accounts for."""
        keys = self._erased.union(spent) - self._retracted
        return [{"type": "tombstone", "digest": key.hex()} for key in sorted(keys)]
