"""This module waits until Redis has what was sent, and learns what of it was rejected."""

import asyncio
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.consumer import Consumer, Offsets
from normfusion.backends.kafka.rejections import read_rejected
from normfusion.backends.kafka.topics import Topics
from normfusion.backends.redis.connection import Store
from normfusion.client.event_producer import EventProducer
from normfusion.errors import Rejection, Unavailable
from normfusion.formats.position import Position
from normfusion.results import Receipt

_NO_WORKER_SECONDS, _STALLED_SECONDS = 10, 60
_LONGEST_PAUSE = 0.1

Unfinished = Callable[[list[Position]], list[Position]]
"""It picks the positions that are still waited for."""


@dataclass
class Waiter:
    """A waiter waits for as long as the workers make progress."""

    store: Store
    admin: Admin
    consumer: Consumer
    topics: Topics
    standing: str
    """This says how things stand if they make none."""

    async def routed(self, wanted: Offsets) -> None:
        topic_id = await self.admin.existing_id(self.topics.testimony)

        async def unrouted() -> Offsets:
            committed = await self.admin.committed(self.topics.group, topic_id)
            return {each: committed.get(each, 0) for each, end in wanted.items() if committed.get(each, 0) < end}

        await self._until_none(unrouted)

    async def folded(self, *, swept: bool = False) -> list[Position]:
        """Wait until all that the log holds now shows in Redis. With `swept`, that includes every erasure."""
        partitions = await self.admin.existing_partitions(self.topics.log)
        for _ in range(2):  # after a rename, folding may forward rows to another partition
            ends = [end for _, end in sorted((await self.consumer.ends(partitions)).items())]
            positions = await self.until(len(ends), partial(_short_of, ends, swept))
            if not any(each.progress.generation for each in positions):
                break
        return positions

    async def until(self, partitions: int, unfinished: Unfinished) -> list[Position]:
        """Return the positions once none is unfinished."""
        positions: list[Position] = []

        async def waited_for() -> list[Position]:
            positions[:] = await self.store.positions(partitions)
            return unfinished(positions)

        await self._until_none(waited_for)
        return positions

    async def _until_none(self, remaining: Callable[[], Awaitable[object]]) -> None:
        last, since, pause = None, time.monotonic(), 0.002
        while left := await remaining():
            if left != last:
                last, since = left, time.monotonic()
            stalled = time.monotonic() - since
            if stalled > _NO_WORKER_SECONDS and not await self.admin.members(self.topics.group):
                raise Unavailable("worker", f"{self.standing} no worker is running: start `normfusion worker`")
            if stalled > _STALLED_SECONDS:
                raise Unavailable("worker", f"{self.standing} the workers are not folding: see their logs")
            await asyncio.sleep(pause := min(1.5 * pause, _LONGEST_PAUSE))


def _short_of(ends: list[int], swept: bool, positions: list[Position]) -> list[Position]:
    return [each for each, end in zip(positions, ends, strict=True) if (each.settled if swept else each.folded) < end]


@asynccontextmanager
async def waiter(store: Store, standing: str) -> AsyncIterator[Waiter]:
    async with Admin(store.settings) as admin, Consumer(store.settings, fetch_max_wait_ms=10) as consumer:
        yield Waiter(store, admin, consumer, Topics(store.settings), standing)


async def wait_until_folded(store: Store, producer: EventProducer, receipt: Receipt) -> list[Rejection]:
    async with waiter(store, "Kafka has the events, but") as waiting:
        admin, consumer, topics, offsets = waiting.admin, waiting.consumer, waiting.topics, receipt.offsets
        await waiting.routed(dict(receipt.erased_below) | {producer.partition: offsets[-1].stop})
        await waiting.folded(swept=receipt.has_erasures)

        producer.rejected_before = rejected_ends = await consumer.ends(await admin.existing_partitions(topics.rejected))
        beginnings = await consumer.beginnings(rejected_ends)
        starts = {each: max(first, receipt.rejected_before.get(each, 0)) for each, first in beginnings.items()}
        firsts, indexes = [each.start for each in offsets], [0, *accumulate(map(len, offsets))]
        errors: dict[int, str] = {}
        async for rejected in read_rejected(consumer, starts, rejected_ends):
            batch = bisect_right(firsts, rejected.offset) - 1
            if rejected.source == producer.partition and rejected.offset in offsets[batch]:
                errors.setdefault(indexes[batch] + rejected.offset - firsts[batch], rejected.error)
    return [Rejection(index, errors[index]) for index in sorted(errors)]
