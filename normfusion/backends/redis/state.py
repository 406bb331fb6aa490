"""This module keeps one partition's state in Redis. Each read and commit checks the position that it expects."""

from bisect import bisect_left, bisect_right
from collections.abc import AsyncIterator, Callable
from uuid import uuid4

import numpy as np
from msgspec.structs import replace

from normfusion.backends.redis import erased, listings
from normfusion.backends.redis.bloom_filter import BloomFilter
from normfusion.backends.redis.candidates import read_candidates, write_candidates
from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.frames import StoredFrames, ledgers
from normfusion.backends.redis.index_writer import IndexWriter
from normfusion.backends.redis.reader import Reader
from normfusion.backends.redis.seen_ids import SeenIds
from normfusion.backends.redis.transaction import Transaction, encoded
from normfusion.columns.claims import FREED
from normfusion.columns.rows import Rows
from normfusion.fold import dedup
from normfusion.fold.catalog import Catalog
from normfusion.fold.frames import FrameChanges, public_documents
from normfusion.fold.latest import LatestUpdate
from normfusion.fold.outbox import Flips, Outbox, RulingChanges
from normfusion.fold.state import Changes, Keep, update
from normfusion.fold.tombstones import Tombstone, Tombstones, Unswept
from normfusion.formats.manifest import CATALOG, FORMAT, KEY, Manifest
from normfusion.formats.position import Position
from normfusion.theory.rules import Rules

_OUTBOX_FIELDS = [b"outbox", b"rulings"]


class RedisState:
    """This class is a `State` for the fold. Call `begin`, and then let the fold's reads alternate with commits."""

    commit_with = Transaction

    # These decide which changes are published in which order, so every replay of a log must have the same.
    frames_at_once = 2000
    rows_at_once = 10_000
    retracted_at_once = 50_000

    at: Position
    rules: Rules

    def __init__(
        self, store: Store, partition: int, manifest: Manifest, bloom_bytes: int, on_progress: Callable[[], None]
    ) -> None:
        self._store, self._partition, self.keys = store, partition, store.keys(partition)
        self._manifest, self._bloom_bytes, self._on_progress = manifest, bloom_bytes, on_progress
        self._bloom, self.indexes = BloomFilter(bloom_bytes), IndexWriter(store, self.keys)
        self._cached_at: str | None = None  # the commit at which the catalog, the erasures and the keys hold
        self._frame_keys: list[str] | None = None

    async def position(self) -> Position:
        return await self._store.position(self._partition)

    async def outbox(self, at: Position) -> Outbox:
        """Return the changes of the commit that reached this position."""
        flips, rulings = await Reader(self._store, self.keys, at).fields(self.keys.last, _OUTBOX_FIELDS)
        return Outbox(Flips.unpack(flips), RulingChanges.unpack(rulings))

    async def begin(self, at: Position) -> None:
        """Go on from this position. What is cached holds from one of our own commits to the next."""
        if self._cached_at != at.commit:
            self._cached_at, self._frame_keys, reader = None, None, Reader(self._store, self.keys, at)
            (catalog,) = await reader.fields(self.keys.last, [CATALOG])
            self._set_catalog(Catalog.unpack(catalog))
            tombstones, unswept = await reader.whole(self.keys.erased), await reader.whole(self.keys.unswept)
            self.tombstones = Tombstones({speaker: Tombstone.unpack(each) for speaker, each in tombstones.items()})
            self.unswept = {speaker: Unswept.unpack(each) for speaker, each in unswept.items()}
            self._arrive(at)

    def _set_catalog(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self.rules = self._manifest.model_copy(update=catalog.settings)
        self._stored_manifest = self.rules.stored()

    def _arrive(self, at: Position) -> None:
        self.at, self.progress, self._cached_at = at, at.progress, at.commit
        self.has_rulings = at.has_rulings or self._manifest.format > 1
        self.reader = Reader(self._store, self.keys, at)
        self._frames = StoredFrames(self.reader)
        self._seen_ids = SeenIds(self._store, self.keys, at, self._bloom, latest=self.rules.policy == "latest")
        if not (at.progress.rework or at.progress.needs_sweep):
            self._frame_keys = None

    async def seen(self, keys: dedup.Digests) -> dict[bytes, bytes]:
        return await self._seen_ids.read(keys)

    def index_size(self) -> tuple[int, int]:
        return self.at.entries, self.at.freed

    async def spent(self) -> dedup.Spent:
        if not self.has_rulings:  # this is not read at a position, but the commit will show that nothing moved
            return dedup.spent(dedup.as_digests(await erased.blank_keys(self._store, self._partition)), 0)
        return np.frombuffer((await self.reader.strings([self.keys.spent]))[0], dedup.SPENT)

    async def candidates(self, latest: LatestUpdate) -> tuple[list[bytes], list[bytes]]:
        return await read_candidates(self.reader, latest)

    async def frame_keys(self) -> list[str]:
        if self._frame_keys is None:
            self._frame_keys = sorted(
                [key.decode() async for page in self.reader.scan(self.keys.states) for key in page]
            )
        return self._frame_keys

    async def frame_states(self, frames: list[str]) -> list[bytes]:
        return await self._frames.states(frames)

    async def ledgers(self, frames: list[str]) -> AsyncIterator[Rows]:
        async for _, page, _ in ledgers(lambda: self.reader, frames):
            self._on_progress()
            yield page

    async def prune(self, frames: list[str], keep: Keep) -> None:
        await self._frames.prune(frames, keep, self._on_progress)

    def transaction(self) -> Transaction:
        return self.commit_with(self._store, self.keys, self.at)

    async def commit(self, to: Position, changes: Changes, transaction: Transaction | None = None) -> Position:
        """Store the changes and go to that position, whole or not at all. If the reply is lost, `position` tells."""
        at, transaction, work = self.at, transaction or self.transaction(), changes.progress.rework
        has_rulings = self.has_rulings or to.has_rulings or bool(work and work.is_upgrade)
        to = replace(to, commit=uuid4().hex, format=FORMAT, progress=changes.progress, has_rulings=has_rulings)
        to = await self._write_index(transaction, to, changes)
        erased.write_erasures(transaction, self.keys, changes)
        if changes.frames:
            to = await self._write_frames(transaction, to, changes.frames)
        else:
            self.indexes.follow(transaction, at, to, [], [])

        self._cached_at = None  # until the commit is known to have gone through
        if changes.catalog:
            self._set_catalog(changes.catalog)
            transaction.add(b"HSET", self.keys.last, [CATALOG], [changes.catalog.pack()])
        packed = [each.pack() for each in changes.outbox]
        transaction.add(b"HSET", self.keys.last, [*_OUTBOX_FIELDS, KEY], [*packed, self._stored_manifest])
        transaction.add(b"SET", self.keys.position, [to.stored()])
        await transaction.commit()

        self._bloom.follow(at.commit, to.commit)
        update(self.tombstones, changes.tombstones)
        update(self.unswept, changes.unswept)
        if changes.frames and self._frame_keys is not None:
            _follow(self._frame_keys, changes.frames)
        self._arrive(to)
        return to

    def forget_cache(self) -> None:
        """Have the next `begin` read everything again, after commits that wrote more than their changes."""
        self._cached_at = None

    async def _write_index(self, transaction: Transaction, to: Position, changes: Changes) -> Position:
        if changes.clears_index:
            self._seen_ids.clear(transaction)
            transaction.add_keys(b"UNLINK", encoded([self.keys.current, self.keys.superseded]))
            self._bloom = BloomFilter(self._bloom_bytes)
            return replace(to, entries=0, entries_end=0, freed=0)
        if changes.latest:
            write_candidates(transaction, self.keys, changes.latest)
        if not changes.seen:
            return to
        entries, entries_end = await self._seen_ids.write(transaction, changes.seen)
        freed = to.freed + [*changes.seen.statuses.values()].count(FREED)
        return replace(to, entries=entries, entries_end=entries_end, freed=freed)

    async def _write_frames(self, transaction: Transaction, to: Position, frames: FrameChanges) -> Position:
        self._frames.write(transaction, frames)
        public, documents = public_documents(frames.keys, frames.states) if frames.is_judged else ([], [])
        self.indexes.follow(transaction, self.at, to, public, documents)
        new, gone = frames.new_frames, frames.gone_frames
        if gone:
            listings.unlist_frames(transaction, self.keys, gone)
            await listings.unlist_behaviors(transaction, self.reader, gone)
        listings.write_documents(transaction, self.keys, public, documents)
        listings.list_frames(transaction, self.keys, new)
        if self.has_rulings:  # format 1 has no behavior index, so its upgrade lists every frame
            listings.list_behaviors(transaction, self.keys, new if to.is_upgraded else public)
        return replace(
            to,
            frames=to.frames + len(new) - len(gone),
            testimonies=to.testimonies + frames.counted,
            has_versions=to.has_versions or bool(len(frames.emptied)),
            last_flip=to.last_flip + len(frames.outbox.flips),
            last_ruling=to.last_ruling + len(frames.outbox.rulings),
        )


def _follow(keys: list[str], frames: FrameChanges) -> None:
    """Bring a sorted list of all frame keys up to date with these changes."""
    if new := [key for key in frames.keys if bisect_left(keys, key) == bisect_right(keys, key)]:
        keys += new
        keys.sort()
    if emptied := set(frames.named(frames.emptied)):
        stretch = slice(bisect_left(keys, min(emptied)), bisect_right(keys, max(emptied)))
        keys[stretch] = [key for key in keys[stretch] if key not in emptied]
