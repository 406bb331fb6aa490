"""This module produces events to `testimony`. A client keeps to one partition, so they are folded in the order sent."""

import random
from collections.abc import Iterator, Sequence
from itertools import repeat

from aiokafka import TopicPartition

from normfusion.backends.kafka import boundary
from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.consumer import Consumer, Offsets
from normfusion.backends.kafka.producer import ReconnectingProducer
from normfusion.backends.kafka.topics import Topics
from normfusion.errors import Unavailable
from normfusion.ingest.intake import Admitted, with_id
from normfusion.internals.kafka_clients import Outgoing
from normfusion.results import Receipt
from normfusion.settings import DEFAULT_PARTITIONS, Settings

Valid = tuple[list[bytes], list[int], bool]
"""These are records, each with an id; the places of the erasures that give no time; and whether any is an erasure."""


def valid_records(records: Sequence[bytes], admitted: Admitted) -> Valid:
    ids = admitted.ids
    named = [with_id(records[index], ids[index]) if index in ids else records[index] for index in admitted.valid()]
    return named, admitted.undated_erasures(), admitted.has_erasures()


class EventProducer:
    partition: TopicPartition

    def __init__(self, settings: Settings) -> None:
        self._settings, self._topics = settings, Topics(settings)
        self.rejected_before: Offsets = {}
        """No rejection of anything sent from now on lies below these offsets."""
        self._producer = ReconnectingProducer(settings)
        self._is_placed = self._may_wait = False

    async def send(self, pieces: Sequence[Valid], ids: list[str]) -> Receipt:
        """Return once Kafka has acknowledged them all."""
        async with self._producer.borrow() as producer:
            await self._choose_partition()
            rejected_before, ends, headers = self.rejected_before, {}, []
            if any(undated for _, undated, _ in pieces):
                now = await boundary.boundary_now(self._settings)
                ends = {TopicPartition(self.partition.topic, number): end for number, end in enumerate(now.ends)}
                headers = [(boundary.HEADER, boundary.pack(now))]
            try:
                for piece in pieces:
                    await producer.send(self.partition, _outgoing(piece, headers))
                has_erasures = any(has for *_, has in pieces)
                return Receipt(ids, await producer.acknowledged(), rejected_before, ends, has_erasures)
            except Unavailable as error:
                self._is_placed = False
                raise error.after_sending(ids) from None

    async def connect(self) -> None:
        async with self._producer.borrow():
            await self._choose_partition()

    async def check_right_to_wait(self) -> None:
        """Raise if Kafka hides the topics that tell when events have been folded."""
        if not self._may_wait:
            async with Admin(self._settings) as admin:
                for topic in self._topics.log, self._topics.rejected:
                    await admin.topic_id(topic)
            self._may_wait = True

    async def close(self) -> None:
        await self._producer.close()

    async def _choose_partition(self) -> None:
        """Choose one at first, and another only if the topic has been replaced by one that lacks it."""
        if not self._is_placed:
            async with Admin(self._settings) as admin, Consumer(self._settings) as consumer:
                partitions = await admin.ensure(self._topics.testimony, self._settings.partitions or DEFAULT_PARTITIONS)
                self.rejected_before = await consumer.ends(await admin.partitions(self._topics.rejected))
            if getattr(self, "partition", None) not in partitions:
                self.partition = random.choice(partitions)
            self._is_placed = True


def _outgoing(valid: Valid, boundary_headers: list[tuple[str, bytes]]) -> Iterator[Outgoing]:
    records, undated, _ = valid
    headers: list[Sequence[tuple[str, bytes]]] = [[]] * len(records)
    for place in undated:
        headers[place] = boundary_headers
    return zip(repeat(None), repeat(None), records, headers)
