"""One partition's state in Redis. Every read and the commit raise `Moved` unless Redis is at the given position."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple
from uuid import uuid4

import numpy as np
from msgspec.structs import replace

from normfusion.charter import Charter
from normfusion.fold import ledger
from normfusion.fold.erasure import Erased, Erasing
from normfusion.fold.flips import Flips
from normfusion.fold.heard import Digests
from normfusion.fold.latest import Contest
from normfusion.fold.run import Changes, public_documents
from normfusion.fold.sieve import Sieve
from normfusion.fold.sums import STATE_BYTES
from normfusion.store.connection import Store
from normfusion.store.ledgers import partition_ledgers, scan
from normfusion.store.position import Position
from streams.heard import Heard
from streams.lookup import Lookups
from streams.transaction import Moved, Transaction, encoded, numerals

_FIELDS_AT_ONCE, _VOICES_AT_ONCE = 16_384, 4000  # so that Redis is soon free for other readers


class ErasureWrites(NamedTuple):
    speaker: bytes
    time: int
    chunks: dict[bytes, bytes]
    states: dict[str, bytes]
    """By frame, with the open chunk rewritten."""


class State:
    _heard: Heard

    def __init__(self, store: Store, partition: int, charter: Charter, sieve_bytes: int) -> None:
        self._store, self._partition, self._keys = store, partition, store.keys(partition)
        self._charter, self._latest = charter.model_dump_json().encode(), charter.policy == "latest"
        self._erased = 0, Erased()
        self._sieve = Sieve(sieve_bytes)
        self.lookups = Lookups(store, self._keys)

    async def position(self) -> Position:
        return await self._store.position(self._partition)

    async def outbox(self, at: Position) -> Flips:
        """The flips of the commit that reached this position."""
        return Flips.unpack((await self._fields(at, self._keys.last, [b"outbox"]))[0])

    async def heard(self, at: Position, keys: Digests) -> dict[bytes, bytes]:
        self._heard = Heard(self._store, self._keys, at, self._sieve, latest=self._latest)
        return await self._heard.read(keys)

    async def states(self, at: Position, frames: list[str]) -> list[bytes]:
        return await self._fields(at, self._keys.states, encoded(frames))

    async def candidates(self, at: Position, contest: Contest | None) -> tuple[list[bytes], list[bytes]]:
        """The winners and the reserves that it asks for."""
        if not contest:
            return [], []
        return await self._fields(at, self._keys.winners, contest.voices), await self._reserves(at, contest.depths)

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

    async def erased(self, at: Position) -> Erased:
        """Kept between runs: the count of erasures tells whether it is current."""
        if self._erased[0] != at.erasures:
            parts = [some async for some in scan(self._store, self._keys.erased)]
            if await self.position() != at:
                raise Moved
            self._erased = at.erasures, Erased({speaker: int(time) for some in parts for speaker, time in some.items()})
        return self._erased[1]

    async def search(self, at: Position, erasing: Erasing, on_progress: Callable[[], None]) -> ErasureWrites:
        """Show it every ledger, and rewrite the chunks that it takes rows from."""
        writes = ErasureWrites(erasing.digest, erasing.time, {}, {})
        async for names, page in partition_ledgers(self._store, self._partition):
            if (kept := erasing.scan(page)) is not None:
                for place in np.unique(page.offset[~kept]).tolist():
                    rest = page.take(np.flatnonzero(kept & (page.offset == place)))
                    rest.frames, rest.frame = [""], 0 * rest.frame
                    name, (chunk,) = names[place], ledger.write_chunks(rest, [b""])
                    if isinstance(name, bytes):
                        writes.chunks[name] = chunk
                    else:
                        writes.states[name] = chunk
            on_progress()
        for frame, stored in zip(writes.states, await self.states(at, list(writes.states)), strict=True):
            writes.states[frame] = stored[:STATE_BYTES] + writes.states[frame]
        return writes

    async def commit(
        self, at: Position, to: Position, changes: Changes | None, erasure: ErasureWrites | None
    ) -> Position:
        """All or nothing. `to` gives the new offset and checksum. If the reply is lost, `position` tells which."""
        transaction, to = Transaction(self._store, self._keys, at), replace(to, commit=uuid4().hex)
        frames, documents = public_documents(changes.news.frames, changes.states) if changes else ([], [])
        self.lookups.follow(transaction, at, to, frames, documents)
        if erasure:  # first, as the changes build on its states
            self._write_frames(transaction, list(erasure.states), list(erasure.states.values()), erasure.chunks)
            transaction.add(b"HSET", self._keys.erased, [erasure.speaker], numerals([erasure.time]))
            to = replace(to, erasures=to.erasures + 1)
        if changes:
            entries, log = await self._heard.write(transaction, changes)
            self._write_private(transaction, changes)
            self._write_public(transaction, frames, documents, changes.debuts)
            to = replace(to, serial=to.serial + len(changes.flips), entries=entries, log=log)
            to = replace(to, frames=to.frames + len(changes.debuts), testimonies=to.testimonies + changes.counted)
        outbox = (changes.flips if changes else Flips()).pack()
        transaction.add(b"HSET", self._keys.last, [b"outbox", b"charter"], [outbox, self._charter])
        transaction.add(b"SET", self._keys.position, [to.stored()])
        await transaction.commit()
        self._sieve.follow(at.commit, to.commit)
        return to

    def _write_private(self, transaction: Transaction, changes: Changes) -> None:
        states, chunks = ledger.extend(changes.news, changes.frames, changes.states, changes.stored)
        self._write_frames(transaction, changes.news.frames, states, chunks)
        if contest := changes.contest:
            winners = contest.winners
            transaction.add(b"HSET", self._keys.winners, list(winners), list(winners.values()))
            transaction.add(b"HDEL", self._keys.winners, [voice for voice in contest.depths if not winners[voice]])
            added = sorted(contest.added)  # neighbors are quicker to insert
            transaction.add(b"ZADD", self._keys.reserves, [b"0"] * len(added), added)
            transaction.add(b"ZREM", self._keys.reserves, list(contest.removed))

    def _write_frames(
        self, transaction: Transaction, frames: list[str], states: list[bytes], chunks: dict[bytes, bytes]
    ) -> None:
        transaction.add(b"HSET", self._keys.states, encoded(frames), states)
        transaction.add(b"HSET", self._keys.ledger, list(chunks), list(chunks.values()))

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
