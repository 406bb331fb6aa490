"""Redis, as a `Source` for questions."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import TYPE_CHECKING

from normfusion.charter import Charter
from normfusion.errors import NotFound
from normfusion.frames import partitions_of, unescape
from normfusion.results import Frame
from normfusion.store import lookup
from normfusion.store.connection import Store

if TYPE_CHECKING:
    from normfusion.fold.rows import Rows

_AT_ONCE = 2000  # keeps Redis free for other readers


class RedisSource:
    def __init__(self, store: Store) -> None:
        self.store = store

    async def rules(self) -> Charter:
        if charter := await self.store.charter():
            return charter
        raise NotFound(
            f"Redis at {self.store.address} holds no pipeline: check NORMFUSION_NAMESPACE, or start a worker"
        )

    async def populations(self) -> list[str]:
        found = {each for keys in await self.store.public_keys() for each in await self._members(keys.populations)}
        return sorted(map(unescape, found))

    async def keys(self, population: str) -> list[str]:
        places = await self.store.public_keys()
        return sorted(
            [
                each.removeprefix(keys.frame_prefix)
                for keys in places
                for each in await self._members(keys.frames(population))
            ]
        )

    async def first_keys(self, population: str, order: str, count: int) -> list[str] | None:
        charter = await self.store.charter()
        return await lookup.first_keys(self.store, charter.partitions, population, order, count) if charter else None

    async def fitting_keys(self, population: str, facts: Iterable[str]) -> list[str] | None:
        charter = await self.store.charter()
        return await lookup.fitting_keys(self.store, charter.partitions, population, facts) if charter else None

    async def frame(self, key: str) -> Frame | None:
        places = await self.store.public_keys()
        with self.store.reaching():
            document = await self.store.redis.get(places[partitions_of([key], len(places))[0]].frame_prefix + key)
        return Frame.from_document(key, document) if document else None

    async def frames(self, keys: Sequence[str]) -> list[Frame]:
        places, documents = await self.store.public_keys(), dict[str, bytes]()
        for place, some in _by_partition(keys, len(places)).items():
            for start in range(0, len(some), _AT_ONCE):
                asked = some[start : start + _AT_ONCE]
                with self.store.reaching():
                    stored = await self.store.redis.mget([places[place].frame_prefix + key for key in asked])
                documents |= dict(zip(asked, stored, strict=True))
        return [Frame.from_document(key, documents[key]) for key in keys if documents[key]]

    async def ledgers(self, keys: Sequence[str] | None) -> AsyncIterator["Rows"]:
        from normfusion.store.ledgers import frame_ledgers, partition_ledgers  # only now is numpy needed

        partitions = (await self.rules()).partitions
        if keys is None:
            readers = [partition_ledgers(self.store, number) for number in range(partitions)]
        else:
            readers = [frame_ledgers(self.store, *each) for each in _by_partition(keys, partitions).items()]
        for pages in readers:
            async for _, rows in pages:
                yield rows

    async def _members(self, key: str) -> set[str]:
        members: set[str] = set()
        cursor = None
        with self.store.reaching():
            while cursor != 0:
                cursor, some = await self.store.redis.sscan(key, cursor or 0, count=_AT_ONCE)
                members.update(map(bytes.decode, some))
        return members


def _by_partition(keys: Sequence[str], partitions: int) -> dict[int, list[str]]:
    found = defaultdict(list)
    for key, partition in zip(keys, partitions_of(keys, partitions), strict=True):
        found[partition].append(key)
    return found
