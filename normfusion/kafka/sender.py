"""Records out in whole batches, acknowledged by every in-sync replica, without a future for each record."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from itertools import chain
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import ProducerClosed
from aiokafka.producer.message_accumulator import BatchBuilder

from normfusion.closing import closing
from normfusion.kafka.connection import Connected, options, reaching
from normfusion.settings import Settings

Outgoing = tuple[int | None, bytes | None, bytes | None, Sequence[tuple[str, bytes]]]
"""Timestamp (None for now), key, value and headers."""

_BATCH_BYTES = 900_000  # under the brokers' default limit
_TRANSACTION_TIMEOUT_MS = 60_000


class Sender(Connected):
    """After any error, close it and start another. Starting one fences the last with the same transactional id."""

    def __init__(self, settings: Settings, *, transactional_id: str | None = None) -> None:
        self._settings = settings
        self._producer = AIOKafkaProducer(
            **options(settings),
            enable_idempotence=True,
            max_batch_size=_BATCH_BYTES,
            transactional_id=transactional_id,
            transaction_timeout_ms=_TRANSACTION_TIMEOUT_MS,
        )
        self._unacknowledged: list[tuple[asyncio.Future[Any], int]] = []

    async def _start(self) -> None:
        await self._producer.start()

    async def __aexit__(self, *_: object) -> None:
        """Gives up on whatever is not yet acknowledged, which `stop` alone would retry for ever."""
        self._producer._message_accumulator.fail_all(ProducerClosed())
        await closing(self._producer.stop())
        await closing(self._producer.client.close())

    async def partitions(self, topic: str) -> int:
        async with reaching(self._settings):
            return len(await self._producer.partitions_for(topic))

    async def send(self, partition: TopicPartition, records: Iterable[Outgoing]) -> None:
        """Queue the records in order. It waits while Kafka is behind, and so draws on `records` no faster."""
        records, left_over = iter(records), list[Outgoing]()
        while True:
            batch = self._producer.create_batch()
            left_over = _fill(batch, chain(left_over, records))
            if batch.record_count():
                await self._queue(partition, batch)
            if not left_over:
                return

    async def acknowledged(self) -> list[range]:
        """Wait for all that was queued. Return the offsets of each batch, in the order queued."""
        waiting, self._unacknowledged = self._unacknowledged, []
        offsets = []
        for future, count in waiting:
            async with reaching(self._settings):
                first = (await future).offset
            offsets.append(range(first, first + count))
        return offsets

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """On an error the transaction stays open, and the next sender with this id aborts it."""
        async with reaching(self._settings):
            await self._producer.begin_transaction()
        yield
        await self.acknowledged()  # aiokafka would commit even after a send has failed
        async with reaching(self._settings):
            self._raise_fatal_error()
            await self._producer.commit_transaction()

    async def write_commit_marker(self, partition: TopicPartition) -> None:
        """An empty transaction. Its marker also commits whatever this id has left open in the partition."""
        async with self.transaction():
            self._producer._txn_manager.maybe_add_partition_to_txn(partition)

    async def _queue(self, partition: TopicPartition, batch: BatchBuilder) -> None:
        batch.close()
        async with reaching(self._settings):
            self._raise_fatal_error()
            future = await self._producer.send_batch(batch, partition.topic, partition=partition.partition)
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._unacknowledged.append((future, batch.record_count()))

    def _raise_fatal_error(self) -> None:
        """A producer that has failed for good trips its own assertions when it is used again."""
        if (task := self._producer._sender.sender_task) and task.done():
            task.result()


class ReconnectingSender:
    """Lends a sender to one caller at a time. It connects when it is first needed, and again after any error."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._turn = settings, asyncio.Lock()
        self._sender: Sender | None = None

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Sender]:
        async with self._turn:
            try:
                self._sender = self._sender or await Sender(self._settings).__aenter__()
                yield self._sender
            except BaseException:
                await self.close()
                raise

    async def close(self) -> None:
        sender, self._sender = self._sender, None
        if sender:
            await sender.__aexit__()


def _fill(batch: BatchBuilder, records: Iterable[Outgoing]) -> list[Outgoing]:
    """Return the record that did not fit, if any. It goes past aiokafka's Python wrapper, which doubles the cost."""
    append: Any = batch._builder.append
    for offset, record in enumerate(records):
        if append(offset, *record) is None:
            return [record]
        batch._relative_offset = offset + 1
    return []
