"""This module keeps one partition's state in Redis. Each read and commit checks the position that it expects."""

from collections import defaultdict
from collections.abc import Callable
from itertools import chain
from uuid import uuid4

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from normfusion.backends.redis.behavior_index import lines_by_bucket
from normfusion.backends.redis.bloom_filter import BloomFilter
from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.erased import read_tombstones
from normfusion.backends.redis.index_writer import IndexWriter
from normfusion.backends.redis.ledger_reader import partition_ledgers, scan_hash
from normfusion.backends.redis.seen_ids import SeenIds
from normfusion.backends.redis.transaction import PositionConflict, Transaction, encoded, numerals
from normfusion.fold.batch import FrameChanges, public_documents
from normfusion.fold.commands import Upgrade
from normfusion.fold.dedup import Digests
from normfusion.fold.entries import Changes
from normfusion.fold.erasure import LedgerScan
from normfusion.fold.latest import LatestUpdate
from normfusion.fold.outbox import Flips, Outbox, RulingChanges
from normfusion.fold.states import STATE_BYTES
from normfusion.fold.tombstones import Tombstones
from normfusion.fold.upgrade import upgraded
from normfusion.formats import ledger
from normfusion.formats.manifest import KEY, Manifest
from normfusion.formats.position import Position

_FIELDS_AT_ONCE, _KEYS_AT_ONCE = 16_384, 4000  # so that Redis is soon free for other readers
_OUTBOX_FIELDS = [b"outbox", b"rulings"]


class RedisState:
    """This class is a `State` for the fold. Each entry of the log takes a `begin`, the fold's reads, and a `commit`."""

    commit_with = Transaction
    upgraded_at_once = 5000

    def __init__(
        self, store: Store, partition: int, manifest: Manifest, bloom_bytes: int, on_progress: Callable[[], None]
    ) -> None:
        self._store, self._partition, self._keys = store, partition, store.keys(partition)
        self._manifest, self._latest = manifest.stored(), manifest.policy == "latest"
        self._bloom, self._on_progress = BloomFilter(bloom_bytes), on_progress
        self._tombstones, self._tombstones_at = Tombstones(), ""
        self._rules, self._began_in_format_1 = manifest, manifest.format == 1
        self._all_frames: tuple[int, list[str]] | None = None  # during an upgrade: its offset, and the sorted keys
        self.indexes = IndexWriter(store, self._keys)

    async def position(self) -> Position:
        return await self._store.position(self._partition)

    async def outbox(self, at: Position) -> Outbox:
        """Return the changes of the commit that reached this position."""
        flips, rulings = await self._fields(at, self._keys.last, _OUTBOX_FIELDS)
        return Outbox(Flips.unpack(flips), RulingChanges.unpack(rulings))

    def needs_upgrade(self, at: Position) -> bool:
        return self._began_in_format_1 and not at.has_rulings

    def begin(self, at: Position) -> None:
        self._at, self._seen_ids = at, SeenIds(self._store, self._keys, at, self._bloom, latest=self._latest)
        self.has_rulings = not self.needs_upgrade(at)
        self._rewritten_chunks: dict[bytes, bytes] = {}
        self._rewritten_states: dict[str, bytes] = {}

    async def seen(self, keys: Digests) -> dict[bytes, bytes]:
        return await self._seen_ids.read(keys)

    async def frame_states(self, frames: list[str]) -> list[bytes]:
        stored = await self._fields(self._at, self._keys.states, encoded(frames))
        return list(map(self._rewritten_states.get, frames, stored)) if self._rewritten_states else stored

    async def candidates(self, latest: LatestUpdate) -> tuple[list[bytes], list[bytes]]:
        current = await self._fields(self._at, self._keys.current, latest.speaker_keys)
        return current, await self._superseded(self._at, latest.depths)

    async def _superseded(self, at: Position, speaker_keys: dict[bytes, int]) -> list[bytes]:
        found, in_order = [], sorted(speaker_keys)
        for start in range(0, len(in_order), _KEYS_AT_ONCE):
            some = in_order[start : start + _KEYS_AT_ONCE]
            key, limit, offset = ([each] * len(some) for each in (self._keys.superseded.encode(), b"LIMIT", b"0"))
            highs, lows = (
                [b"(%b\xff" % speaker_key for speaker_key in some],
                [b"[" + speaker_key for speaker_key in some],
            )
            transaction = Transaction(self._store, self._keys, at)
            transaction.add_each(
                b"ZREVRANGEBYLEX", key, highs, lows, limit, offset, numerals(map(speaker_keys.__getitem__, some))
            )
            found += await transaction.read()
        return found

    async def tombstones(self) -> Tombstones:
        """Return the tombstones, which are cached from one of our own commits to the next."""
        if self._tombstones_at != self._at.commit:
            found = await read_tombstones(self._store, self._partition) if self._at.erasures else Tombstones()
            if await self.position() != self._at:
                raise PositionConflict
            self._tombstones, self._tombstones_at = found, self._at.commit
        return self._tombstones

    async def scan_ledgers(self, scan: LedgerScan) -> None:
        open_chunks: dict[str, bytes] = {}
        async for names, page, places in partition_ledgers(self._store, self._partition):
            if (kept := scan.kept(page)) is not None:
                for place in np.unique(places[~kept]).tolist():
                    rest = page.take(np.flatnonzero(kept & (places == place)))
                    rest.frames, rest.frame = [""], 0 * rest.frame
                    name, (chunk,) = names[place], ledger.write_chunks(rest, [b""])
                    if isinstance(name, bytes):
                        self._rewritten_chunks[name] = chunk
                    else:
                        open_chunks[name] = chunk
            self._on_progress()
        for frame, stored in zip(open_chunks, await self.frame_states(list(open_chunks)), strict=True):
            self._rewritten_states[frame] = stored[:STATE_BYTES] + open_chunks[frame]

    async def upgrade(self, upgrade: Upgrade, offset: int, checksum: int) -> tuple[Position, Outbox]:
        """Judge and commit the next page of frames. The position moves to this offset only with the last page."""
        at, done = self._at, self._at.upgrading or 0
        if self._all_frames is None or self._all_frames[0] != at.offset:
            pages = [some.keys() async for some in scan_hash(self._store, self._keys.states)]
            if await self.position() != at:
                raise PositionConflict
            self._all_frames = at.offset, sorted(set(map(bytes.decode, chain(*pages))))
        _, keys = self._all_frames
        frames = keys[done : done + self.upgraded_at_once]
        changes = Changes(
            upgraded(upgrade, frames, [*await self.frame_states(frames)], self._rules) if frames else None
        )
        to = replace(at, upgrading=done + len(frames), last_ruling=at.last_ruling or 0)
        if done + len(frames) == len(keys):
            to, self._all_frames = replace(to, offset=offset, checksum=checksum, upgrading=UNSET), None
        return await self._commit(to, changes, lists_all=True), changes.outbox

    async def commit(self, offset: int, checksum: int, changes: Changes) -> Position:
        """Store the changes and this offset of the log, whole or not at all. If the reply is lost, `position` tells."""
        to = replace(self._at, offset=offset, checksum=checksum)
        return await self._commit(replace(to, last_ruling=to.last_ruling or 0) if self.has_rulings else to, changes)

    async def _commit(self, to: Position, changes: Changes, *, lists_all: bool = False) -> Position:
        """With `lists_all`, every frame that changes joins the behavior index, and not just the new ones."""
        at, moved, to = self._at, changes.frames, replace(to, commit=uuid4().hex)
        transaction = self.commit_with(self._store, self._keys, at)
        frames, documents = public_documents(moved.new_rows.frames, moved.states) if moved else ([], [])
        self.indexes.follow(transaction, at, to, frames, documents)
        self._write_erasures(transaction, changes)  # first, as the frames' changes build on the rewritten states
        to = replace(to, erasures=to.erasures + len(changes.tombstones))
        if changes.seen:
            entries, entries_end = await self._seen_ids.write(transaction, changes.seen)
            to = replace(to, entries=entries, entries_end=entries_end)
        if moved:
            self._write_private(transaction, moved)
            self._write_public(transaction, frames, documents, moved.new_frames)
            self._list_behaviors(transaction, frames if lists_all else moved.new_frames if self.has_rulings else [])
            to = replace(to, frames=to.frames + len(moved.new_frames), testimonies=to.testimonies + moved.counted)
            to = to.after_publishing(*map(len, moved.outbox))
        packed = [each.pack() for each in changes.outbox]
        transaction.add(b"HSET", self._keys.last, [*_OUTBOX_FIELDS, KEY], [*packed, self._manifest])
        transaction.add(b"SET", self._keys.position, [to.stored()])
        await transaction.commit()
        self._bloom.follow(at.commit, to.commit)
        if self._tombstones_at == at.commit:
            self._tombstones.update(changes.tombstones)
            self._tombstones_at = to.commit
        return to

    def _list_behaviors(self, transaction: Transaction, frames: list[str]) -> None:
        lines = lines_by_bucket(frames)
        transaction.add_each(b"APPEND", encoded(map(self._keys.behaviors, lines)), list(lines.values()))

    def _write_erasures(self, transaction: Transaction, changes: Changes) -> None:
        if states := self._rewritten_states:
            transaction.add(b"HSET", self._keys.states, encoded(states), list(states.values()))
        if chunks := self._rewritten_chunks:
            transaction.add(b"HSET", self._keys.ledger, list(chunks), list(chunks.values()))
        if tombstones := changes.tombstones:
            transaction.add(b"HSET", self._keys.erased, list(tombstones), [each.pack() for each in tombstones.values()])
        counts = +changes.erased
        keys = [self._keys.erased_counts.encode()] * len(counts)
        transaction.add_each(b"HINCRBY", keys, list(counts), numerals(counts.values()))

    def _write_private(self, transaction: Transaction, changes: FrameChanges) -> None:
        states, chunks = ledger.extend(changes.new_rows, changes.frames, changes.states, changes.stored)
        transaction.add(b"HSET", self._keys.states, encoded(changes.new_rows.frames), states)
        transaction.add(b"HSET", self._keys.ledger, list(chunks), list(chunks.values()))
        if latest := changes.latest:
            current = latest.current
            transaction.add(b"HSET", self._keys.current, list(current), list(current.values()))
            transaction.add(
                b"HDEL", self._keys.current, [speaker_key for speaker_key in latest.depths if not current[speaker_key]]
            )
            added = sorted(latest.added)  # neighbors are quicker to insert
            transaction.add(b"ZADD", self._keys.superseded, [b"0"] * len(added), added)
            transaction.add(b"ZREM", self._keys.superseded, list(latest.removed))

    def _write_public(
        self, transaction: Transaction, frames: list[str], documents: list[bytes], new_frames: list[str]
    ) -> None:
        prefix = self._keys.frame_prefix
        transaction.add_keys(b"MSET", [(prefix + frame).encode() for frame in frames], documents)

        joining: defaultdict[str, list[bytes]] = defaultdict(list)
        for frame in new_frames:
            joining[frame.partition("|")[0]].append((prefix + frame).encode())
        transaction.add(b"SADD", self._keys.populations, encoded(joining))
        for population, members in joining.items():
            transaction.add(b"SADD", self._keys.frames_prefix + population, members)

    async def _fields(self, at: Position, key: str, fields: list[bytes]) -> list[bytes]:
        found = []
        for start in range(0, len(fields), _FIELDS_AT_ONCE):
            transaction = Transaction(self._store, self._keys, at)
            transaction.add(b"HMGET", key, fields[start : start + _FIELDS_AT_ONCE])
            found += await transaction.read()
        return found
