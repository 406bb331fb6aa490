"""Committed records, a record batch at a time."""

import time
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError

from normfusion.closing import closing
from normfusion.errors import Unavailable
from normfusion.kafka.batches import Batch, Record, WholeBatches
from normfusion.kafka.connection import Connected, options, reaching
from normfusion.kafka.slow_fetch import FetchBackoff
from normfusion.settings import Settings

Offsets = dict[TopicPartition, int]


class OutOfRange(Exception):
    """The offset to read next is not in the partition: it has expired, or was never written."""

    def __init__(self, partition: TopicPartition, offset: int) -> None:
        self.partition, self.offset = partition, offset


class Reader(Connected):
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
        self.consumer = AIOKafkaConsumer(**defaults | overrides)

    async def _start(self) -> None:
        await self.consumer.start()
        self.consumer._fetcher._records = WholeBatches()  # type: ignore[union-attr]
        self.backoff = FetchBackoff(self.consumer, self._on_timeout)

    async def __aexit__(self, *_: object) -> None:
        await closing(self.consumer.stop())
        await closing(self.consumer._client.close())

    def read_from(self, offsets: Mapping[TopicPartition, int]) -> None:
        """Read just these partitions, from these offsets."""
        if self.consumer.assignment() != offsets.keys():
            self.consumer.assign(list(offsets))
        for partition, offset in offsets.items():
            self.consumer.seek(partition, offset)

    async def fetch(self, seconds: float) -> dict[TopicPartition, list[Batch]]:
        """Whatever has arrived, as soon as something has. While Kafka is away, nothing does."""
        async with reaching(self._settings, None):
            try:
                return await self.consumer.getmany(timeout_ms=int(1000 * seconds))  # type: ignore[return-value]
            except OffsetOutOfRangeError as error:
                raise OutOfRange(*error.args[0].popitem()) from None

    @contextmanager
    def holding_back(self) -> Iterator[None]:
        """aiokafka fetches ahead as soon as it can. Within this block it does not, so the next fetch is fresh."""
        self.consumer.pause(*(partitions := self.consumer.assignment()))
        yield
        self.consumer.resume(*partitions)

    async def positions(self) -> Offsets:
        """Where the next fetch goes on. Offsets have gaps, so this may be past the last record plus one."""
        async with reaching(self._settings):
            return {each: await self.consumer.position(each) for each in self.consumer.assignment()}

    async def lags(self, done: Offsets) -> Offsets:
        """Tell how far `done` is behind the ends that the last fetch reported. If none gets through, ask Kafka."""
        ends = {each: self.consumer.last_stable_offset(each) or 0 for each in done}
        if self.backoff.problem:
            async with Reader(self._settings) as other:  # our own connection is taken up by the fetch
                ends = await other.ends(done)
        return {each: max(0, ends[each] - at) for each, at in done.items()}

    async def beginnings(self, partitions: Collection[TopicPartition]) -> Offsets:
        async with reaching(self._settings):
            return dict(await self.consumer.beginning_offsets(await self._located(partitions)))

    async def ends(self, partitions: Collection[TopicPartition]) -> Offsets:
        async with reaching(self._settings):
            return dict(await self.consumer.end_offsets(await self._located(partitions)))

    async def _located(self, partitions: Collection[TopicPartition]) -> list[TopicPartition]:
        """Left to itself, aiokafka finds a topic's leaders only after failing once and backing off."""
        for topic in {each.topic for each in partitions}:
            await self.consumer._client.add_topic(topic)
        return list(partitions)

    async def between(self, starts: Offsets, ends: Offsets) -> AsyncIterator[tuple[TopicPartition, Record]]:
        """The records from each start up to each end. It waits for a transaction that is open below an end."""
        unread = {each: start for each, start in starts.items() if start < ends[each]}
        while unread:
            self.read_from(unread)
            began = time.monotonic()
            async with reaching(self._settings, None):
                while not (fetched := await self.fetch(0.05)) and await self.positions() == unread:
                    if time.monotonic() > began + self.backoff.seconds + 1:
                        raise TimeoutError
            unread = {each: at for each, at in (await self.positions()).items() if at < ends[each]}
            for partition, batches in fetched.items():
                for batch in batches:
                    for record in batch.records():
                        if record.offset < ends[partition]:
                            yield partition, record
