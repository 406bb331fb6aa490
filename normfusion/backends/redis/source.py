"""This module answers questions from Redis."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from normfusion.backends.redis import behavior_index, index_reader
from normfusion.backends.redis.connection import Store
from normfusion.errors import NotFound, Unavailable
from normfusion.fold.progress import Progress
from normfusion.formats.manifest import CATALOG, Manifest
from normfusion.formats.position import Position, is_moving
from normfusion.names.keys import partitions_of, unescape
from normfusion.results import Frame

if TYPE_CHECKING:
    from normfusion.columns.rows import Rows
    from normfusion.fold.catalog import Catalog
    from normfusion.fold.tombstones import Tombstones

_TRIES, _PAUSE = 50, 0.1
_AT_ONCE = 1000  # keeps Redis and the event loop free for others


class RedisSource:
    def __init__(self, store: Store) -> None:
        self.store, self._behaviors = store, behavior_index.BehaviorReader(store)

    async def rules(self, key: str | None = None) -> Manifest:
        if manifest := await self.store.manifest():
            own = key and await self.store.manifest(partitions_of([key], manifest.partitions)[0])
            return own or manifest
        raise NotFound(
            f"Redis at {self.store.address} holds no pipeline: check NORMFUSION_NAMESPACE, or start a worker"
        )

    async def populations(self) -> list[str]:
        return await self._sorted_members([keys.populations for keys in await self.store.public_keys()], unescape)

    async def keys(self, population: str) -> list[str]:
        sets = [keys.frames(population) for keys in await self.store.public_keys()]
        return await self._sorted_members(sets, lambda member: member.partition(":frame:")[2])

    async def first_keys(self, population: str, order: str, count: int) -> list[str] | None:
        manifest = await self.store.manifest()
        return (
            await index_reader.first_keys(self.store, manifest.partitions, population, order, count)
            if manifest
            else None
        )

    async def fitting_keys(self, population: str, facts: Collection[str]) -> list[str] | None:
        manifest = await self.store.manifest()
        return await index_reader.fitting_keys(self.store, manifest.partitions, population, facts) if manifest else None

    async def behavior_keys(self, tokens: set[str], facts: Collection[str]) -> list[str]:
        manifest = await self.store.manifest()
        return await self._behaviors.keys(manifest.partitions, tokens, facts) if manifest else []

    async def frame(self, key: str) -> Frame | None:
        places = await self.store.public_keys()
        with self.store.translate_errors():
            document = await self.store.redis.get(places[partitions_of([key], len(places))[0]].frame_prefix + key)
        return Frame.from_document(key, document) if document else None

    async def frames(self, keys: Sequence[str]) -> list[Frame]:
        places, found = await self.store.public_keys(), list[Frame]()
        for start in range(0, len(keys), _AT_ONCE):
            some, documents = keys[start : start + _AT_ONCE], dict[str, bytes]()
            for place, asked in _by_partition(some, len(places)).items():
                with self.store.translate_errors():
                    stored = await self.store.redis.mget([places[place].frame_prefix + key for key in asked])
                documents |= dict(zip(asked, stored, strict=True))
            found += [Frame.from_document(key, documents[key]) for key in some if documents[key]]
        return found

    async def ledgers(self, keys: Sequence[str] | None) -> AsyncIterator["Rows"]:
        from normfusion.backends.redis.ledger_reader import LedgerReader  # only now is numpy needed

        partitions = (await self.rules()).partitions
        wanted = dict.fromkeys(range(partitions)) if keys is None else _by_partition(keys, partitions)
        for number, frames in wanted.items():
            async for rows in LedgerReader(self.store, number).read(frames):
                yield rows

    async def states(self, keys: Sequence[str]) -> list[bytes | None]:
        from normfusion.backends.redis.ledger_reader import LedgerReader

        found = dict[str, bytes | None]()
        for number, frames in _by_partition(keys, (await self.rules()).partitions).items():
            found |= zip(frames, await LedgerReader(self.store, number).states(frames), strict=True)
        return list(map(found.__getitem__, keys))

    async def has_ledgers(self, prefix: str) -> bool:
        from normfusion.backends.redis.ledger_reader import scan_hash

        for number in range((await self.rules()).partitions):
            async for states in scan_hash(self.store, self.store.keys(number).states):
                if any(key.startswith(prefix.encode()) for key in states):
                    return True
        return False

    async def catalog(self) -> "Catalog":
        from normfusion.fold.catalog import Catalog

        with self.store.translate_errors():
            return Catalog.unpack(await self.store.redis.hget(self.store.keys(0).last, CATALOG))

    async def positions(self) -> list[Position]:
        return await self.store.positions((await self.rules()).partitions)

    async def progress(self) -> list[Progress]:
        return [each.progress for each in await self.positions()]

    async def whole_at(self) -> int:
        may_be_absent = (await self.rules()).format == 1  # then a partition that has folded nothing has no position
        for _ in range(_TRIES):
            positions = await self.positions()
            is_lost = any(each.is_rebuilding or not (each.commit or may_be_absent) for each in positions)
            if not (is_lost or is_moving(positions)):
                return positions[0].progress.generation
            await asyncio.sleep(_PAUSE)
        if is_lost:
            raise self.store.rebuilding()
        raise Unavailable("worker", "a drop or a rename is under way: try again once the workers have finished it")

    async def erased_count(self, speaker: bytes) -> int:
        places = map(self.store.keys, range(manifest.partitions if (manifest := await self.store.manifest()) else 0))
        with self.store.translate_errors():
            return sum([int(await self.store.redis.hget(each.erased_counts, speaker) or 0) for each in places])

    async def tombstones(self) -> "Tombstones":
        from normfusion.backends.redis.erased import read_tombstones

        return await read_tombstones(self.store, 0)  # every partition has them all

    async def unswept(self) -> "Tombstones":
        from normfusion.backends.redis.erased import read_unswept
        from normfusion.fold.tombstones import Tombstones

        found = Tombstones()
        for number in range((await self.rules()).partitions):
            for speaker, each in (await read_unswept(self.store, number)).items():
                found[speaker] = each.tombstone.after(found[speaker])
        return found

    async def spent_keys(self) -> list[bytes]:
        from normfusion.backends.redis.erased import spent_keys

        partitions = range((await self.rules()).partitions)
        return [key for number in partitions for key in await spent_keys(self.store, number)]

    async def _sorted_members(self, sets: list[str], meaning: Callable[[str], str]) -> list[str]:
        """Return the sets' members, sorted a page at a time, since one large sort would hold up the event loop."""
        pages = []
        for key in sets:
            cursor = None
            while cursor != 0:
                with self.store.translate_errors():
                    cursor, some = await self.store.redis.sscan(key, cursor or 0, count=_AT_ONCE)
                pages.append(sorted(map(meaning, map(bytes.decode, some))))
        if len(pages) == 1:
            return pages[0]
        return await asyncio.to_thread(lambda: [member for member, _ in groupby(heapq.merge(*pages))])


def _by_partition(keys: Sequence[str], partitions: int) -> dict[int, list[str]]:
    found = defaultdict(list)
    for key, partition in zip(keys, partitions_of(keys, partitions), strict=True):
        found[partition].append(key)
    return found
