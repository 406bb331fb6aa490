"""This module keeps a group's offsets in a compacted topic, since Kafka drops its own after an idle week."""

import msgspec
from aiokafka import TopicPartition

from normfusion.backends.kafka.consumer import Consumer, Offsets
from normfusion.backends.kafka.producer import ReconnectingProducer
from normfusion.backends.kafka.topics import Topics
from normfusion.settings import Settings

_encode = msgspec.json.Encoder().encode


class Saved(msgspec.Struct):
    topic_id: int
    offset: int


class OffsetBackup:
    def __init__(self, settings: Settings, group: str) -> None:
        self._settings, self._group = settings, group
        self._partition = TopicPartition(Topics(settings).offsets.name, 0)
        self._current = ReconnectingProducer(settings)

    async def save(self, topic_id: int, offsets: Offsets) -> None:
        saved = {(self._group, *where): Saved(topic_id, at) for where, at in offsets.items()}
        async with self._current.borrow() as producer:
            await producer.send(self._partition, [(None, _encode(key), _encode(saved[key]), []) for key in saved])
            await producer.acknowledged()

    async def load(self) -> dict[TopicPartition, Saved]:
        found, partitions = {}, [self._partition]
        async with Consumer(self._settings, fetch_max_wait_ms=10) as consumer:
            async for _, record in consumer.between(
                await consumer.beginnings(partitions), await consumer.ends(partitions)
            ):
                group, topic, number = msgspec.json.decode(record.key or b"")
                if group == self._group and record.value:
                    found[TopicPartition(topic, number)] = msgspec.json.decode(record.value, type=Saved)
        return found

    async def close(self) -> None:
        await self._current.close()
