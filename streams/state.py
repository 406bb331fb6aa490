"""One partition's state in Redis. Every read and the commit raise `Moved` unless Redis is at the given position."""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple
from uuid import uuid4

import numpy as np
from msgspec.structs import replace

from normfusion.charter import Charter
from normfusion.fold.erasure import Erased, Erasing
from normfusion.fold.flips import Flips
from normfusion.fold.heard import Digests
from normfusion.fold.ledger import write_chunks
from normfusion.fold.run import Changes, public_documents
from normfusion.fold.sums import pack_states
from normfusion.store.connection import Store
from normfusion.store.keys import SHARDS
from normfusion.store.ledgers import partition_ledgers, scan
from normfusion.store.position import Position
from streams.heard import Heard
from streams.script import COMMIT, READ, Moved, Script, pairs


class ErasureWrites(NamedTuple):
    speaker: bytes
    time: int
    chunks: dict[bytes, bytes]


class State:
    _heard: Heard

    def __init__(self, store: Store, partition: int, charter: Charter) -> None:
        self._store, self._partition, self._keys = store, partition, store.keys(partition)
        self._charter, self._latest = charter.model_dump_json().encode(), charter.policy == "latest"
        self._erased = 0, Erased()

    async def position(self) -> Position:
        return await self._store.position(self._partition)

    async def outbox(self, at: Position) -> Flips:
        """The flips of the commit that reached this position."""
        return Flips.unpack((await self._fields(at, self._keys.last, [b"outbox"]))[0])

    async def heard(self, at: Position, keys: Digests) -> dict[bytes, bytes]:
        self._heard = Heard(self._store, self._keys, at, latest=self._latest)
        return await self._heard.read(keys)

    async def states(self, at: Position, frames: list[str]) -> list[bytes]:
        return await self._fields(at, self._keys.states, list(map(str.encode, frames)))

    async def candidates(self, at: Position, voices: dict[bytes, int]) -> list[bytes]:
        found = []
        for key, some in self._sharded("voices", voices).items():  # one at a time, to keep Redis free for readers
            script = Script(self._store, self._keys, at)
            script.add("GREATEST", key, pairs(some, [b"%d" % voices[voice] for voice in some]))
            found += await script.run(READ)
        return found

    async def erased(self, at: Position) -> Erased:
        """Kept between runs: the count of erasures tells whether it is current."""
        if self._erased[0] != at.erasures:
            parts = [some async for some in scan(self._store, self._keys.erased)]
            if await self.position() != at:
                raise Moved
            self._erased = at.erasures, Erased({speaker: int(time) for some in parts for speaker, time in some.items()})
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
        self, at: Position, to: Position, changes: Changes | None, erasure: ErasureWrites | None
    ) -> Position:
        """All or nothing. `to` gives the new offset and checksum. If the reply is lost, `position` tells which it was."""
        script, to = Script(self._store, self._keys, at), replace(to, commit=uuid4().hex)
        if changes:
            entries, log = await self._heard.write(script, changes)
            self._write_private(script, changes)
            self._write_public(script, changes)
            to = replace(to, serial=to.serial + len(changes.flips), entries=entries, log=log)
            to = replace(to, frames=to.frames + len(changes.debuts), testimonies=to.testimonies + changes.counted)
        if erasure:
            self._write_chunks(script, erasure.chunks)
            script.add("HSET", self._keys.erased, [erasure.speaker, b"%d" % erasure.time])
            to = replace(to, erasures=to.erasures + 1)
        outbox = (changes.flips if changes else Flips()).pack()
        script.add("HSET", self._keys.last, [b"outbox", outbox, b"charter", self._charter])
        script.add_for_keys("MSET", [self._keys.position.encode()], [to.stored()])
        await script.run(COMMIT)
        return to

    def _write_private(self, script: Script, changes: Changes) -> None:
        frames = list(map(str.encode, changes.news.frames))
        script.add("HSET", self._keys.states, pairs(frames, pack_states(changes.states)))
        self._write_chunks(script, changes.chunks())
        for key, candidates in self._sharded("voices", changes.candidates_added).items():
            script.add("ZADD", key, pairs([b"0"] * len(candidates), candidates))
        for key, candidates in self._sharded("voices", changes.candidates_removed).items():
            script.add("ZREM", key, candidates)

    def _write_chunks(self, script: Script, chunks: dict[bytes, bytes]) -> None:
        for key, names in self._sharded("ledger", chunks).items():
            script.add("HSET", key, pairs(names, list(map(chunks.__getitem__, names))))

    def _write_public(self, script: Script, changes: Changes) -> None:
        prefix = self._keys.frame_prefix
        frames, documents = public_documents(changes.news.frames, changes.states)
        script.add_for_keys("MSET", [(prefix + frame).encode() for frame in frames], documents)

        debuts: defaultdict[str, list[bytes]] = defaultdict(list)
        for frame in changes.debuts:
            debuts[frame.partition("|")[0]].append((prefix + frame).encode())
        script.add("SADD", self._keys.populations, list(map(str.encode, debuts)))
        for population, members in debuts.items():
            script.add("SADD", self._keys.frames_prefix + population, members)

    async def _fields(self, at: Position, key: str, fields: list[bytes]) -> list[bytes]:
        script = Script(self._store, self._keys, at)
        script.add("HMGET", key, fields)
        return await script.run(READ)

    def _sharded(self, name: str, items: Collection[bytes]) -> dict[str, list[bytes]]:
        """Items that begin with a digest, by the key that they belong in."""
        by_shard: defaultdict[int, list[bytes]] = defaultdict(list)
        for item in items:
            by_shard[item[0] % SHARDS].append(item)
        return {self._keys.shard(name, shard): some for shard, some in by_shard.items()}
