"""One partition's state in Redis. Every read and the commit raise `Moved` unless Redis is at the expected position."""

from collections import defaultdict
from collections.abc import Callable
from uuid import uuid4

import numpy as np
from msgspec.structs import replace

from normfusion.charter import Charter
from normfusion.fold import ledger
from normfusion.fold.entries import Changes
from normfusion.fold.erasure import LedgerScan
from normfusion.fold.flips import Flips
from normfusion.fold.heard import Digests
from normfusion.fold.latest import Contest
from normfusion.fold.run import FrameChanges, public_documents
from normfusion.fold.sieve import Sieve
from normfusion.fold.sums import STATE_BYTES
from normfusion.fold.tombstones import Tombstones
from normfusion.store.connection import Store
from normfusion.store.erased import read_tombstones
from normfusion.store.ledgers import partition_ledgers
from normfusion.store.position import Position
from streams.heard import Heard
from streams.lookup import Lookups
from streams.transaction import Moved, Transaction, encoded, numerals

_FIELDS_AT_ONCE, _VOICES_AT_ONCE = 16_384, 4000  # so that Redis is soon free for other readers


class RedisState:
    """A `State` for the fold. Each entry of the log takes a `begin`, the fold's reads, and a `commit`."""

    def __init__(
        self, store: Store, partition: int, charter: Charter, sieve_bytes: int, on_progress: Callable[[], None]
    ) -> None:
        self._store, self._partition, self._keys = store, partition, store.keys(partition)
        self._charter, self._latest = charter.stored(), charter.policy == "latest"
        self._sieve, self._on_progress = Sieve(sieve_bytes), on_progress
        self._tombstones, self._tombstones_at = Tombstones(), ""
        self.lookups = Lookups(store, self._keys)

    async def position(self) -> Position:
        return await self._store.position(self._partition)

    async def outbox(self, at: Position) -> Flips:
        """The flips of the commit that reached this position."""
        return Flips.unpack((await self._fields(at, self._keys.last, [b"outbox"]))[0])

    def begin(self, at: Position) -> None:
        self._at, self._heard = at, Heard(self._store, self._keys, at, self._sieve, latest=self._latest)
        self._rewritten_chunks: dict[bytes, bytes] = {}
        self._rewritten_states: dict[str, bytes] = {}

    async def seen(self, keys: Digests) -> dict[bytes, bytes]:
        return await self._heard.read(keys)

    async def frame_states(self, frames: list[str]) -> list[bytes]:
        stored = await self._fields(self._at, self._keys.states, encoded(frames))
        return list(map(self._rewritten_states.get, frames, stored)) if self._rewritten_states else stored

    async def candidates(self, contest: Contest) -> tuple[list[bytes], list[bytes]]:
        winners = await self._fields(self._at, self._keys.winners, contest.voices)
        return winners, await self._reserves(self._at, contest.depths)

    async def _reserves(self, at: Position, voices: dict[bytes, int]) -> list[bytes]:
        found, in_order = [], sorted(voices)
        for start in range(0, len(in_order), _VOICES_AT_ONCE):
            some = in_order[start : start + _VOICES_AT_ONCE]
            key, limit, offset = ([each] * len(some) for each in (self._keys.reserves.encode(), b"LIMIT", b"0"))
            highs, lows = [b"(%b\xff" % voice for voice in some], [b"[" + voice for voice in some]
            transaction = Transaction(self._store, self._keys, at)
            transaction.add_each(
                b"ZREVRANGEBYLEX", key, highs, lows, limit, offset, numerals(map(voices.__getitem__, some))
            )
            found += await transaction.read()
        return found

    async def tombstones(self) -> Tombstones:
        """They are kept from one of our own commits to the next."""
        if self._tombstones_at != self._at.commit:
            found = await read_tombstones(self._store, self._partition) if self._at.erasures else Tombstones()
            if await self.position() != self._at:
                raise Moved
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

    async def commit(self, offset: int, checksum: int, changes: Changes) -> Position:
        """All or nothing, up to this offset of the log. If the reply is lost, `position` tells which."""
        at, moved = self._at, changes.frames
        transaction = Transaction(self._store, self._keys, at)
        to = replace(at, offset=offset, checksum=checksum, commit=uuid4().hex)
        frames, documents = public_documents(moved.news.frames, moved.states) if moved else ([], [])
        self.lookups.follow(transaction, at, to, frames, documents)
        self._write_erasures(transaction, changes)  # first, as the frames' changes build on the rewritten states
        to = replace(to, erasures=to.erasures + len(changes.tombstones))
        if changes.seen:
            entries, log = await self._heard.write(transaction, changes.seen)
            to = replace(to, entries=entries, log=log)
        if moved:
            self._write_private(transaction, moved)
            self._write_public(transaction, frames, documents, moved.debuts)
            to = replace(to, serial=to.serial + len(moved.flips))
            to = replace(to, frames=to.frames + len(moved.debuts), testimonies=to.testimonies + moved.counted)
        transaction.add(b"HSET", self._keys.last, [b"outbox", b"charter"], [changes.flips.pack(), self._charter])
        transaction.add(b"SET", self._keys.position, [to.stored()])
        await transaction.commit()
        self._sieve.follow(at.commit, to.commit)
        if self._tombstones_at == at.commit:
            self._tombstones.update(changes.tombstones)
            self._tombstones_at = to.commit
        return to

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
        states, chunks = ledger.extend(changes.news, changes.frames, changes.states, changes.stored)
        transaction.add(b"HSET", self._keys.states, encoded(changes.news.frames), states)
        transaction.add(b"HSET", self._keys.ledger, list(chunks), list(chunks.values()))
        if contest := changes.contest:
            winners = contest.winners
            transaction.add(b"HSET", self._keys.winners, list(winners), list(winners.values()))
            transaction.add(b"HDEL", self._keys.winners, [voice for voice in contest.depths if not winners[voice]])
            added = sorted(contest.added)  # neighbors are quicker to insert
            transaction.add(b"ZADD", self._keys.reserves, [b"0"] * len(added), added)
            transaction.add(b"ZREM", self._keys.reserves, list(contest.removed))

    def _write_public(
        self, transaction: Transaction, frames: list[str], documents: list[bytes], debuts: list[str]
    ) -> None:
        prefix = self._keys.frame_prefix
        transaction.add_keys(b"MSET", [(prefix + frame).encode() for frame in frames], documents)

        joining: defaultdict[str, list[bytes]] = defaultdict(list)
        for frame in debuts:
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
