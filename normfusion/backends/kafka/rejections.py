"""This module reads and writes the records of `testimony-rejected`."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from aiokafka import TopicPartition

from normfusion.backends.kafka.consumer import Consumer, Offsets
from normfusion.internals.kafka_clients import Outgoing

_KEY_BYTES, _VALUE_BYTES = 64 << 10, 512 << 10


@dataclass(frozen=True, slots=True)
class RejectedRecord:
    source: TopicPartition
    offset: int
    key: bytes | None
    value: bytes | None
    error: str

    @property
    def place(self) -> str:
        return f"{self.source.topic}:{self.source.partition}:{self.offset}"

    def outgoing(self) -> Outgoing:
        headers = [("error", self.error.encode()), ("source", self.place.encode())]
        return None, self.key and self.key[:_KEY_BYTES], self.value and self.value[:_VALUE_BYTES], headers


async def read_rejected(consumer: Consumer, starts: Offsets, ends: Offsets) -> AsyncIterator[RejectedRecord]:
    async for _, record in consumer.between(starts, ends):
        headers = {name: value.decode() for name, value in record.headers if value}
        topic, partition, offset = headers["source"].split(":")
        yield RejectedRecord(
            TopicPartition(topic, int(partition)), int(offset), record.key, record.value, headers["error"]
        )
