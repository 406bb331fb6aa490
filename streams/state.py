"""One partition's state in Redis. Every read and the commit raise `Moved` unless Redis is at the given position."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from normfusion.charter import Charter
from normfusion.fold import heard
from normfusion.fold.erasure import Erased, Erasing
from normfusion.fold.flips import Flips
from normfusion.fold.ledger import write_chunks
from normfusion.fold.run import Changes, public_documents
from normfusion.fold.sums import pack_states
from normfusion.store.connection import Store
from normfusion.store.keys import SHARDS
from normfusion.store.ledgers import partition_ledgers, scan
from normfusion.store.position import Position
from normfusion.theory.evidence import Integers
from streams.script import COMMIT, READ, Moved, Script, pairs


class ErasureWrites(NamedTuple):
    speaker: bytes
    time: int
    chunks: dict[bytes, bytes]


class State:
    def __init__(self, store: Store, partition: int, charter: Charter) -> None:
        self._store, self._partition, self._keys = store, partition, store.keys(partition)
        self._charter = charter.model_dump_json().encode()
        self._erased = 0, Erased()

    async def position(self) -> Position:
        return await self._store.position(self._partition)

    async def outbox(self, at: Position) -> Flips:
        """The flips of the commit that reached this position."""
        script = Script(self._keys.cursor, at)
        script.add("HMGET", self._keys.cursor, [b"outbox"])
        return Flips.unpack((await self._read_hashes(script))[b"outbox"])

    async def heard(self, at: Position, keys: heard.Digests) -> dict[bytes, bytes]:
        script = Script(self._keys.cursor, at)
        for shard, which in _by_shard(keys):
            script.add("HMGET", self._keys.shard("heard", shard), heard.as_keys(keys.take(which, axis=0)))
        return await self._read_hashes(script)

    async def states(self, at: Position, frames: list[str]) -> list[bytes | None]:
        script, fields = Script(self._keys.cursor, at), list(map(str.encode, frames))
        script.add("HMGET", self._keys.states, fields)
        return list(map((await self._read_hashes(script)).get, fields))

    async def candidates(self, at: Position, voices: dict[bytes, int]) -> list[bytes]:
        if not voices:
            return []
        script = Script(self._keys.cursor, at)
        for key, some in self._sharded("voices", voices).items():
            script.add("GREATEST", key, pairs(some, [b"%d" % voices[voice] for voice in some]))
        return list(chain.from_iterable(await script.run(self._store, READ)))

    async def erased(self, at: Position) -> Erased:
        """Kept between runs: the count of erasures tells whether it is current."""
        if self._erased[0] != at.erasures:
            times = {
                speaker: int(time)
                async for some in scan(self._store, self._keys.erased)
                for speaker, time in some.items()
            }
            if await self.position() != at:
                raise Moved
            self._erased = at.erasures, Erased(times)
        return self._erased[1]

    async def search(self, erasing: Erasing, on_progress: Callable[[], None]) -> dict[bytes, bytes]:
        """Show it every ledger. Return the chunks to rewrite. Only the commit checks the position."""
        rewritten = {}
        async for names, page in partition_ledgers(self._store, self._partition):
            if (kept := erasing.scan(page)) is not None:
                for chunk in np.unique(page.offset[~kept]).tolist():
                    rest = page.take(np.flatnonzero(kept & (page.offset == chunk)))
                    rest.frames, rest.frame = [""], 0 * rest.frame
                    rewritten[names[chunk]] = write_chunks(rest)[0]
            on_progress()
        return rewritten

    async def commit(
        self, at: Position, to: Position, changes: Changes | None, erasure: ErasureWrites | None = None
    ) -> None:
        """All or nothing. If the reply is lost, the next `position` tells which."""
        script = Script(self._keys.cursor, at)
        if changes:
            self._write_private(script, changes)
            self._write_public(script, changes)
        if erasure:
            self._write_chunks(script, erasure.chunks)
            script.add("HSET", self._keys.erased, [erasure.speaker, b"%d" % erasure.time])
        outbox = (changes.flips if changes else Flips()).pack()
        script.add("HSET", self._keys.cursor, [b"position", to.stored(), b"outbox", outbox, b"charter", self._charter])
        await script.run(self._store, COMMIT)

    def _write_private(self, script: Script, changes: Changes) -> None:
        script.add(
            "HSET", self._keys.states, pairs(list(map(str.encode, changes.news.frames)), pack_states(changes.states))
        )
        for shard, which in _by_shard(changes.keys):
            keys, entries = heard.as_keys(changes.keys.take(which, axis=0)), heard.pack(changes.entries.take(which))
            script.add("HSET", self._keys.shard("heard", shard), pairs(keys, entries))
        self._write_chunks(script, dict(zip(*changes.chunks(), strict=True)))
        for key, candidates in self._sharded("voices", changes.candidates_added).items():
            script.add("ZADD", key, pairs([b"0"] * len(candidates), candidates))
        for key, candidates in self._sharded("voices", changes.candidates_removed).items():
            script.add("ZREM", key, candidates)

    def _write_chunks(self, script: Script, chunks: dict[bytes, bytes]) -> None:
        for key, names in self._sharded("ledger", chunks).items():
            script.add("HSET", key, pairs(names, [chunks[name] for name in names]))

    def _write_public(self, script: Script, changes: Changes) -> None:
        prefix = self._keys.frame_prefix
        documents = public_documents(changes.news.frames, changes.states)
        script.add("MSET", None, pairs([(prefix + frame).encode() for frame in documents], list(documents.values())))
        if self._store.cluster:  # so that the script waits out a migration of its slot, and never fails halfway
            for frame in documents:
                script.declare(prefix + frame)

        debuts: defaultdict[str, list[bytes]] = defaultdict(list)
        for frame in changes.debuts:
            debuts[frame.partition("|")[0]].append((prefix + frame).encode())
        script.add("SADD", self._keys.populations, list(map(str.encode, debuts)))
        for population, frames in debuts.items():
            script.add("SADD", self._keys.frames_prefix + population, frames)

    async def _read_hashes(self, script: Script) -> dict[bytes, bytes]:
        found = chain.from_iterable(await script.run(self._store, READ))
        return dict(zip(found, found, strict=True))

    def _sharded(self, name: str, items: Collection[bytes]) -> dict[str, Sequence[bytes]]:
        """Items that begin with a digest, by the key that they belong in."""
        by_shard: defaultdict[int, list[bytes]] = defaultdict(list)
        for item in items:
            by_shard[item[0] % SHARDS].append(item)
        return {self._keys.shard(name, shard): some for shard, some in by_shard.items()}


def _by_shard(keys: heard.Digests) -> Iterator[tuple[int, Integers]]:
    shard = (keys[:, 0] % SHARDS).astype(np.uint8)
    return enumerate(np.split(np.argsort(shard, kind="stable"), np.cumsum(np.bincount(shard))[:-1]))
