"""This module keeps the secondary indexes of `index_reader.py` current, without slowing a backlog.

A small batch updates them in its own commit. A large one leaves them stale, and readers then scan. Once the backlog is
over they are written again from the documents, a few frames at a time, between batches.
"""

import time
from collections.abc import Sequence

from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.index_reader import members
from normfusion.backends.redis.keys import Keys
from normfusion.backends.redis.transaction import PositionConflict, Transaction, encoded, numerals
from normfusion.formats.position import Position
from normfusion.results import Frame

_SMALL_BATCH = 300  # frames
_QUIET_SECONDS = 2


class IndexWriter:
    def __init__(self, store: Store, keys: Keys) -> None:
        self._store, self._keys = store, keys
        self._tracked: str | None = None  # the commit at which the frames up to the cursor are current
        self._cursor: int | None = 0  # of a scan of the frames; None when it is over
        self._quiet_from = 0.0

    def follow(
        self, transaction: Transaction, at: Position, to: Position, frames: Sequence[str], documents: Sequence[bytes]
    ) -> None:
        """Add to the commit from `at` to `to`."""
        if len(frames) > _SMALL_BATCH:
            self._quiet_from = time.monotonic() + _QUIET_SECONDS
        elif self._tracked == at.commit:
            self._write(transaction, to, frames, documents)
            self._tracked = to.commit

    def go_stale(self) -> None:
        """Stop following commits, since they write documents that `follow` is not shown."""
        self._tracked = None

    async def catch_up(self, at: Position) -> bool:
        """Take one step, if one is due. Return whether there are more."""
        if time.monotonic() < self._quiet_from:
            return False
        with self._store.translate_errors():
            if self._tracked != at.commit:
                current = not at.commit or await self._store.redis.get(self._keys.indexed_at) == at.commit.encode()
                self._tracked, self._cursor = at.commit, None if current else 0
            if self._cursor is None:
                return False
            self._tracked = None  # unless this step succeeds
            self._cursor, states = await self._store.redis.hscan(self._keys.states, self._cursor, count=_SMALL_BATCH)
            prefix = self._keys.frame_prefix.encode()
            position, *stored = await self._store.redis.mget([self._keys.position, *(prefix + key for key in states)])
        if position != at.stored():
            raise PositionConflict
        self._cursor = self._cursor or None
        public = {key.decode(): document for key, document in zip(states, stored, strict=True) if document}
        self._write(transaction := Transaction(self._store, self._keys, at), at, list(public), list(public.values()))
        await transaction.commit()
        self._tracked = at.commit
        return self._cursor is not None

    def _write(self, transaction: Transaction, at: Position, frames: Sequence[str], documents: Sequence[bytes]) -> None:
        if places := [each for frame in map(Frame.from_document, frames, documents) for each in members(frame)]:
            names, scores, keys = zip(*places, strict=True)
            sets = encoded(map(self._keys.index, names))
            transaction.add_each(b"ZADD", sets, numerals(scores), encoded(keys))
        if self._cursor is None:
            transaction.add(b"SET", self._keys.indexed_at, [at.commit.encode()])
