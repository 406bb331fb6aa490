"""One partition's flips, onto the same partition number of `norm-changes`, each exactly once.

Every flip carries its serial in a header, so the last committed flip tells how far publishing has come. That may be any
flip, since `published_serial` can commit a transaction that was cut short.
"""

import time
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

import aiokafka.producer.sender
import msgspec
from aiokafka import TopicPartition

from normfusion.fold.flips import Flips
from normfusion.kafka.reader import Reader
from normfusion.kafka.sender import Outgoing, Sender
from normfusion.results import Flip
from normfusion.settings import Settings
from streams import metrics

SERIAL = "serial"

# A transaction that begins while the last one's markers are being written must wait. That takes a millisecond or two,
# and aiokafka would sleep for twenty.
aiokafka.producer.sender.BACKOFF_OVERRIDE = 0.002


class Publisher:
    def __init__(self, sender: Sender, partition: TopicPartition, published: int) -> None:
        self._sender, self._partition = sender, partition
        self.published = published
        """The serial of the last committed flip."""

    async def publish(self, flips: Flips, last_serial: int) -> None:
        """Send those above the published serial, in one transaction. The first of them must follow it."""
        if (fresh := last_serial - self.published) <= 0:
            return
        records = chain.from_iterable(_records(flips.parts(len(flips) - fresh), self.published + 1))
        async with self._sender.transaction():
            await self._sender.send(self._partition, records)
        self.published = last_serial
        metrics.FLIPS.inc(fresh)


def _records(parts: Iterable[list[Flip]], serial: int) -> Iterator[Iterable[Outgoing]]:
    encode = msgspec.json.Encoder().encode
    for part in parts:
        keys = [f"{flip.frame}|{flip.status}".encode() for flip in part]
        headers = [[(SERIAL, b"%d" % each)] for each in range(serial, serial + len(part))]
        yield zip(repeat(time.time_ns() // 1_000_000), keys, map(encode, part), headers)
        serial += len(part)


async def published_serial(settings: Settings, sender: Sender, partition: TopicPartition) -> int:
    """`sender` has fenced the last publisher. Compaction always keeps the last flip."""
    async with Reader(settings, isolation_level="read_uncommitted") as reader:
        first, end = (await reader.beginnings([partition]))[partition], (await reader.ends([partition]))[partition]
    async with Reader(settings, fetch_max_wait_ms=10) as reader:
        if (await reader.ends([partition]))[partition] < end:
            # The fence has ended the last transaction, yet it is open here: a broker that crashed has lost its marker.
            # It holds the next flips in order, so committing it is right whichever way it had ended.
            await sender.write_commit_marker(partition)
        window = 16
        while end > first:
            start, serial = max(first, end - window), None
            async for _, record in reader.between({partition: start}, {partition: end}):
                serial = dict(record.headers).get(SERIAL, serial)
            if serial:
                return int(serial)
            end, window = start, 2 * window
    return 0
