"""One partition's state in Redis. Every read and the commit raise `Moved` unless Redis is at the given position."""

from collections import defaultdict
from collections.abc import Callable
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
from normfusion.store.ledgers import partition_ledgers, scan
from normfusion.store.position import Position
from streams.heard import Heard
from streams.lookup import Lookups
from streams.script import COMMIT, READ, Moved, Script, interleave

_VOICES_AT_ONCE = 4000  # so that Redis is soon free for other readers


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
        self.lookups = Lookups(store, self._keys)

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
        found, asked = [], interleave(sorted(voices), [b"%d" % count for _, count in sorted(voices.items())])
        for start in range(0, len(asked), 2 * _VOICES_AT_ONCE):
            script = Script(self._store, self._keys, at)
            script.add("GREATEST", self._keys.voices, asked[start : start + 2 * _VOICES_AT_ONCE])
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
        """All or nothing. `to` gives the new offset and checksum. If the reply is lost, `position` tells which."""
        script, to = Script(self._store, self._keys, at), replace(to, commit=uuid4().hex)
        frames, documents = public_documents(changes.news.frames, changes.states) if changes else ([], [])
        self.lookups.follow(script, at, to, frames, documents)
        if changes:
            entries, log = await self._heard.write(script, changes)
            self._write_private(script, changes)
            self._write_public(script, frames, documents, changes.debuts)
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
        script.add("HSET", self._keys.states, interleave(frames, pack_states(changes.states)))
        self._write_chunks(script, changes.chunks())
        added = sorted(changes.candidates_added)  # neighbors are quicker to insert
        script.add("ZADD", self._keys.voices, interleave([b"0"] * len(added), added))
        script.add("ZREM", self._keys.voices, list(changes.candidates_removed))

    def _write_chunks(self, script: Script, chunks: dict[bytes, bytes]) -> None:
        script.add("HSET", self._keys.ledger, interleave(list(chunks), list(chunks.values())))

    def _write_public(self, script: Script, frames: list[str], documents: list[bytes], debuts: list[str]) -> None:
        prefix = self._keys.frame_prefix
        script.add_for_keys("MSET", [(prefix + frame).encode() for frame in frames], documents)

        joining: defaultdict[str, list[bytes]] = defaultdict(list)
        for frame in debuts:
            joining[frame.partition("|")[0]].append((prefix + frame).encode())
        script.add("SADD", self._keys.populations, list(map(str.encode, joining)))
        for population, members in joining.items():
            script.add("SADD", self._keys.frames_prefix + population, members)

    async def _fields(self, at: Position, key: str, fields: list[bytes]) -> list[bytes]:
        script = Script(self._store, self._keys, at)
        script.add("HMGET", key, fields)
        return await script.run(READ)
