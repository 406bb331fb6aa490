"""This module waits until Redis has what was sent, and learns what of it was rejected."""

import asyncio
import time
from bisect import bisect_right
from collections.abc import Awaitable, Callable
from itertools import accumulate

from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.consumer import Consumer
from normfusion.backends.kafka.rejections import read_rejected
from normfusion.backends.kafka.topics import Topics
from normfusion.backends.redis.connection import Store
from normfusion.client.event_producer import EventProducer
from normfusion.errors import Rejection, Unavailable
from normfusion.results import Receipt

_NO_WORKER_SECONDS, _STALLED_SECONDS = 10, 60
_LONGEST_PAUSE = 0.1


async def wait_until_folded(store: Store, producer: EventProducer, receipt: Receipt) -> list[Rejection]:
    settings, topics, offsets = store.settings, Topics(store.settings), receipt.offsets
    async with Admin(settings) as admin, Consumer(settings, fetch_max_wait_ms=10) as consumer:
        wanted = dict(receipt.erased_below) | {producer.partition: offsets[-1].stop}
        topic_id = await admin.existing_id(topics.testimony)

        async def unrouted() -> int:
            committed = await admin.committed(topics.group, topic_id)
            return sum(max(0, end - committed.get(each, 0)) for each, end in wanted.items())

        await _count_down(unrouted, admin, topics.group)
        ends = await consumer.ends(await admin.existing_partitions(topics.log))

        async def unfolded() -> int:
            return sum([max(0, end - (await store.position(each.partition)).offset) for each, end in ends.items()])

        await _count_down(unfolded, admin, topics.group)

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


async def _count_down(remaining: Callable[[], Awaitable[int]], admin: Admin, group: str) -> None:
    """Wait for as long as the workers make progress."""
    last, since, pause = None, time.monotonic(), 0.002
    while (left := await remaining()) > 0:
        if left != last:
            last, since = left, time.monotonic()
        stalled = time.monotonic() - since
        if stalled > _NO_WORKER_SECONDS and not await admin.members(group):
            raise Unavailable("worker", "Kafka has the events, but no worker is running: start `normfusion worker`")
        if stalled > _STALLED_SECONDS:
            raise Unavailable("worker", "Kafka has the events, but the workers are not folding them: see their logs")
        await asyncio.sleep(pause := min(1.5 * pause, _LONGEST_PAUSE))
