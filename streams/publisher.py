"""A publisher writes one partition's changes to the same partition of each changelog, each exactly once.

Every change carries its sequence number in a header, so a changelog's last committed record tells how far publishing
has come. That may be any record, since `last_published` can commit a transaction that was cut short.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import msgspec
from aiokafka import TopicPartition

from normfusion.backends.kafka.consumer import Consumer
from normfusion.backends.kafka.producer import Producer
from normfusion.fold.outbox import ChangeColumns, Outbox
from normfusion.internals.kafka_clients import Outgoing
from normfusion.internals.record_batches import Record
from normfusion.settings import Settings
from streams.ops import metrics
from streams.ops.logs import log

SEQUENCE_NUMBER = "serial"

_METRICS = metrics.FLIPS, metrics.RULINGS


class Publisher:
    """Each of its lists has an item for each changelog, in the order of `Outbox`."""

    def __init__(self, producer: Producer, partitions: list[TopicPartition], published: list[int]) -> None:
        self._producer, self.partitions = producer, partitions
        self.published = published
        """These are the sequence numbers of the last committed changes."""

    def skip_lost(self, sealed: Sequence[int]) -> None:
        """Go on from a checkpoint's sequence numbers. Changes below them were published, and cannot be made again."""
        for partition, lost in zip(self.partitions, self.unpublished(sealed), strict=True):
            if lost:
                log.warning("%s:%d has lost %d records that are too old to be published again", *partition, lost)
        self.published = list(map(max, sealed, self.published))

    def unpublished(self, last_numbers: Sequence[int]) -> list[int]:
        """Count the changes up to these sequence numbers that are not yet committed."""
        return [max(0, last - published) for last, published in zip(last_numbers, self.published, strict=True)]

    async def publish_aborted(self, settings: Settings, changelog: int, count: int) -> bool:
        """Publish a changelog's next records again from their aborted copies. Return False if it has no such copies.

        A committed transaction whose marker a broker has lost is aborted with the next one, if that is cut short.
        """
        partition, published, found = self.partitions[changelog], self.published[changelog], dict[int, Record]()
        wanted = range(published + 1, published + count + 1)
        async with Consumer(settings, isolation_level="read_uncommitted", fetch_max_wait_ms=10) as consumer:
            async for records in consumer.backwards(partition, *await _extent(settings, partition)):
                found |= {number: each for each in records if (number := _number(each)) in wanted}
                if any(_number(each) <= published for each in records):
                    break
        if len(found) < count:
            return False
        async with self._producer.transaction():
            copies = ((None, found[n].key, found[n].value, [(SEQUENCE_NUMBER, b"%d" % n)]) for n in wanted)
            await self._producer.send(partition, copies)
        self.published[changelog] += count
        return True

    async def publish(self, outbox: Outbox, last_numbers: Sequence[int]) -> None:
        """Send what is unpublished of an outbox that ends at these numbers, in one transaction."""
        if not any(counts := self.unpublished(last_numbers)):
            return
        async with self._producer.transaction():
            for partition, changes, count, published in zip(
                self.partitions, outbox, counts, self.published, strict=True
            ):
                await self._producer.send(partition, chain.from_iterable(_records(changes, count, published + 1)))
        self.published = list(map(max, last_numbers, self.published))
        for metric, count in zip(_METRICS, counts, strict=True):
            metric.inc(count)


def _records(changes: ChangeColumns[Any], count: int, number: int) -> Iterator[Iterable[Outgoing]]:
    """Yield the records of the last `count` changes, a few at a time, numbered from `number`."""
    encode = msgspec.json.Encoder().encode
    for part in changes.parts(len(changes) - count):
        headers = [[(SEQUENCE_NUMBER, b"%d" % each)] for each in range(number, number + len(part))]
        yield zip(repeat(time.time_ns() // 1_000_000), changes.keys(part), map(encode, part), headers)
        number += len(part)


async def last_published(settings: Settings, producer: Producer, partition: TopicPartition) -> int:
    """Return the last committed sequence number, which compaction always keeps. `producer` has fenced all others."""
    first, end = await _extent(settings, partition)
    async with Consumer(settings, fetch_max_wait_ms=10) as consumer:
        if (await consumer.ends([partition]))[partition] < end:
            # The fence has ended the last transaction, yet it is open here: a broker that crashed has lost its marker.
            # It holds the next changes in order, so committing it is right whichever way it had ended.
            await producer.write_commit_marker(partition)
        async for records in consumer.backwards(partition, first, end):
            if numbers := [number for number in map(_number, records) if number]:
                return numbers[-1]
    return 0


async def _extent(settings: Settings, partition: TopicPartition) -> tuple[int, int]:
    async with Consumer(settings, isolation_level="read_uncommitted") as consumer:
        return (await consumer.beginnings([partition]))[partition], (await consumer.ends([partition]))[partition]


def _number(record: Record) -> int:
    return int(dict(record.headers).get(SEQUENCE_NUMBER) or 0)
