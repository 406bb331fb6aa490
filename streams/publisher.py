"""A publisher writes one partition's flips to the same partition of `norm-changes`, each exactly once.

Every flip carries its sequence number in a header, so the last committed flip tells how far publishing has come. That
may be any flip, since `published_serial` can commit a transaction that was cut short.
"""

import time
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import msgspec
from aiokafka import TopicPartition

from normfusion.backends.kafka.consumer import Consumer
from normfusion.backends.kafka.producer import Producer
from normfusion.fold.flips import Flips
from normfusion.internals.kafka_clients import Outgoing
from normfusion.results import Flip
from normfusion.settings import Settings
from streams.ops import metrics

SEQUENCE_NUMBER = "serial"


class Publisher:
    def __init__(self, producer: Producer, partition: TopicPartition, published: int) -> None:
        self._producer, self._partition = producer, partition
        self.published = published
        """This is the sequence number of the last committed flip."""

    async def publish(self, flips: Flips, last_number: int) -> None:
        """Send those above the published sequence number, in one transaction. The first of them must follow it."""
        if (fresh := last_number - self.published) <= 0:
            return
        records = chain.from_iterable(_records(flips.parts(len(flips) - fresh), self.published + 1))
        async with self._producer.transaction():
            await self._producer.send(self._partition, records)
        self.published = last_number
        metrics.FLIPS.inc(fresh)


def _records(parts: Iterable[list[Flip]], sequence_number: int) -> Iterator[Iterable[Outgoing]]:
    encode = msgspec.json.Encoder().encode
    for part in parts:
        keys = [f"{flip.frame}|{flip.status}".encode() for flip in part]
        headers = [[(SEQUENCE_NUMBER, b"%d" % each)] for each in range(sequence_number, sequence_number + len(part))]
        yield zip(repeat(time.time_ns() // 1_000_000), keys, map(encode, part), headers)
        sequence_number += len(part)


async def last_published(settings: Settings, producer: Producer, partition: TopicPartition) -> int:
    """Return the last committed sequence number, which compaction always keeps. `producer` has fenced all others."""
    async with Consumer(settings, isolation_level="read_uncommitted") as consumer:
        first, end = (await consumer.beginnings([partition]))[partition], (await consumer.ends([partition]))[partition]
    async with Consumer(settings, fetch_max_wait_ms=10) as consumer:
        if (await consumer.ends([partition]))[partition] < end:
            # The fence has ended the last transaction, yet it is open here: a broker that crashed has lost its marker.
            # It holds the next flips in order, so committing it is right whichever way it had ended.
            await producer.write_commit_marker(partition)
        window = 16
        while end > first:
            start, sequence_number = max(first, end - window), None
            async for _, record in consumer.between({partition: start}, {partition: end}):
                sequence_number = dict(record.headers).get(SEQUENCE_NUMBER, sequence_number)
            if sequence_number:
                return int(sequence_number)
            end, window = start, 2 * window
    return 0
