"""This module reads committed records, a record batch at a time."""

import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from normfusion.backends.kafka.connection import Connected, options, translate_errors
from normfusion.closing import closing
from normfusion.errors import Unavailable
from normfusion.internals import kafka_clients
from normfusion.internals.fetch_backoff import FetchBackoff
from normfusion.internals.record_batches import Record, RecordBatch, WholeBatches
from normfusion.settings import Settings

Offsets = dict[TopicPartition, int]


class OutOfRange(Exception):
    """The offset to read next is not in the partition: it has expired, or was never written."""

    def __init__(self, partition: TopicPartition, offset: int) -> None:
        self.partition, self.offset = partition, offset


class Consumer(Connected):
    def __init__(
        self,
        settings: Settings,
        *,
        fetch_bytes: int = 1 << 20,
        on_timeout: Callable[[Unavailable], None] | None = None,
        **overrides: Any,
    ) -> None:
        self._settings, self._on_timeout = settings, on_timeout
        defaults = options(settings) | {
            "isolation_level": "read_committed",
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "max_partition_fetch_bytes": fetch_bytes,
            "fetch_max_bytes": 4 * fetch_bytes,
            "fetch_max_wait_ms": 250,
        }
        self.client = AIOKafkaConsumer(**defaults | overrides)

    async def _start(self) -> None:
        await self.client.start()
        WholeBatches(self.client)
        self.backoff = FetchBackoff(self.client, self._on_timeout)

    async def __aexit__(self, *_: object) -> None:
        await closing(self.client.stop())
        await closing(kafka_clients.connections(self.client).close())

    def read_from(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Read just these partitions, from these offsets."""
        if self.client.assignment() != offsets.keys():
            self.client.assign(list(offsets))
        for partition, offset in offsets.items():
            self.client.seek(partition, offset)

    async def join(self, topic: str, seconds: float) -> None:
        """Subscribe as a member of the group, and wait for its partitions."""
        self.client.subscribe([topic])
        async with translate_errors(self._settings, seconds):
            await kafka_clients.wait_for_assignment(self.client)

    async def fetch(self, seconds: float) -> dict[TopicPartition, list[RecordBatch]]:
        """Return whatever has arrived, as soon as something has. While Kafka is away, nothing does."""
        async with translate_errors(self._settings, None):
            try:
                return await self.client.getmany(timeout_ms=int(1000 * seconds))  # type: ignore[return-value]
            except OffsetOutOfRangeError as error:
                raise OutOfRange(*error.args[0].popitem()) from None

    @contextmanager
    def holding_back(self) -> Iterator[None]:
        """aiokafka fetches ahead as soon as it can. Within this block it does not, so the next fetch is fresh."""
        self.client.pause(*(partitions := self.client.assignment()))
        yield
        self.client.resume(*partitions)

    async def positions(self) -> Offsets:
        """Return where the next fetch goes on. Offsets have gaps, so this may be past the last record plus one."""
        async with translate_errors(self._settings):
            return {each: await self.client.position(each) for each in self.client.assignment()}

    async def lags(self, done: Offsets) -> Offsets:
        """Tell how far `done` is behind the ends that the last fetch reported. If none gets through, ask Kafka."""
        ends = {each: self.client.last_stable_offset(each) or 0 for each in done}
        if self.backoff.problem:
            async with Consumer(self._settings) as other:  # our own connection is taken up by the fetch
                ends = await other.ends(done)
        return {each: max(0, ends[each] - at) for each, at in done.items()}

    async def beginnings(self, partitions: Collection[TopicPartition]) -> Offsets:
        async with translate_errors(self._settings):
            return dict(await self.client.beginning_offsets(await self._located(partitions)))

    async def ends(self, partitions: Collection[TopicPartition]) -> Offsets:
        async with translate_errors(self._settings):
            return dict(await self.client.end_offsets(await self._located(partitions)))

    async def _located(self, partitions: Collection[TopicPartition]) -> list[TopicPartition]:
        """Look up the partitions' leaders. Left to itself, aiokafka does so only after failing once and backing off."""
        for topic in {each.topic for each in partitions}:
            await kafka_clients.connections(self.client).add_topic(topic)
        return list(partitions)

    async def between(self, starts: Offsets, ends: Offsets) -> AsyncIterator[tuple[TopicPartition, Record]]:
        """Yield the records from each start up to each end. It waits for a transaction that is open below an end."""
        unread = {each: start for each, start in starts.items() if start < ends[each]}
        while unread:
            self.read_from(unread)
            began = time.monotonic()
            async with translate_errors(self._settings, None):
                while not (fetched := await self.fetch(0.05)) and await self.positions() == unread:
                    if time.monotonic() > began + self.backoff.seconds + 1:
                        raise TimeoutError
            unread = {each: at for each, at in (await self.positions()).items() if at < ends[each]}
            for partition, batches in fetched.items():
                for batch in batches:
                    for record in batch.records():
                        if record.offset < ends[partition]:
                            yield partition, record

    async def backwards(
        self, partition: TopicPartition, first: int, end: int, longest: int = 4096
    ) -> AsyncIterator[list[Record]]:
        """Yield the records between these offsets in growing stretches, the last stretch first. Each is in order."""
        length = 4
        while end > first:
            start = max(first, end - length)
            yield [record async for _, record in self.between({partition: start}, {partition: end})]
            end, length = start, min(2 * length, longest)
