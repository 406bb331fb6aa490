"""This module writes whole record batches, acknowledged by every in-sync replica, with no future for each record."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from itertools import chain
from typing import Any

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.producer.message_accumulator import BatchBuilder

from normfusion.backends.kafka.connection import Connected, options, translate_errors
from normfusion.closing import closing
from normfusion.internals import kafka_clients
from normfusion.internals.kafka_clients import Outgoing
from normfusion.settings import Settings

_BATCH_BYTES = 900_000  # under the brokers' default limit
_TRANSACTION_TIMEOUT_MS = 60_000


class Producer(Connected):
    """A producer must be replaced after any error. Starting one fences the last with the same transactional id."""

    def __init__(self, settings: Settings, *, transactional_id: str | None = None) -> None:
        self._settings = settings
        self.client = AIOKafkaProducer(
            **options(settings),
            enable_idempotence=True,
            max_batch_size=_BATCH_BYTES,
            transactional_id=transactional_id,
            transaction_timeout_ms=_TRANSACTION_TIMEOUT_MS,
        )
        kafka_clients.retry_transactions_sooner(self.client)
        self._unacknowledged: list[tuple[asyncio.Future[Any], int]] = []

    async def _start(self) -> None:
        await self.client.start()

    async def __aexit__(self, *_: object) -> None:
        kafka_clients.fail_unsent(self.client)
        await closing(self.client.stop())
        await closing(self.client.client.close())

    async def partitions(self, topic: str) -> int:
        async with translate_errors(self._settings):
            return len(await self.client.partitions_for(topic))

    async def send(self, partition: TopicPartition, records: Iterable[Outgoing]) -> None:
        """Queue the records in order. It waits while Kafka is behind, and so draws on `records` no faster."""
        records, left_over = iter(records), list[Outgoing]()
        while True:
            batch = self.client.create_batch()
            left_over = kafka_clients.fill(batch, chain(left_over, records))
            if batch.record_count():
                await self._queue(partition, batch)
            if not left_over:
                return

    async def acknowledged(self) -> list[range]:
        """Wait for all that was queued. Return the offsets of each batch, in the order queued."""
        waiting, self._unacknowledged = self._unacknowledged, []
        offsets = []
        for future, count in waiting:
            async with translate_errors(self._settings):
                first = (await future).offset
            offsets.append(range(first, first + count))
        return offsets

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[None]:
        """Commit what the block sends. On an error it stays open, and the next producer with this id aborts it."""
        async with translate_errors(self._settings):
            await self.client.begin_transaction()
        yield
        await self.acknowledged()  # aiokafka would commit even after a send has failed
        async with translate_errors(self._settings):
            kafka_clients.raise_fatal_error(self.client)
            await self.client.commit_transaction()

    async def write_commit_marker(self, partition: TopicPartition) -> None:
        """Commit an empty transaction. Its marker also commits whatever this id has left open in the partition."""
        async with self.transaction():
            kafka_clients.add_to_transaction(self.client, partition)

    async def _queue(self, partition: TopicPartition, batch: BatchBuilder) -> None:
        batch.close()
        async with translate_errors(self._settings):
            kafka_clients.raise_fatal_error(self.client)
            future = await self.client.send_batch(batch, partition.topic, partition=partition.partition)
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        self._unacknowledged.append((future, batch.record_count()))


class ReconnectingProducer:
    """This lends a producer to one caller at a time. It connects when first needed, and again after any error."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._turn = settings, asyncio.Lock()
        self._current: Producer | None = None

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[Producer]:
        async with self._turn:
            try:
                self._current = self._current or await Producer(self._settings).__aenter__()
                yield self._current
            except BaseException:
                await self.close()
                raise

    async def close(self) -> None:
        producer, self._current = self._current, None
        if producer:
            await producer.__aexit__()
