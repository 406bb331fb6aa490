"""A lasting copy of a group's offsets, in a compacted topic. Kafka drops its own after an idle week."""

import msgspec
from aiokafka import TopicPartition

from normfusion.kafka.reader import Offsets, Reader
from normfusion.kafka.sender import ReconnectingSender
from normfusion.kafka.topics import Topics
from normfusion.settings import Settings

_encode = msgspec.json.Encoder().encode


class Saved(msgspec.Struct):
    topic_id: int
    offset: int


class OffsetBackup:
    def __init__(self, settings: Settings, group: str) -> None:
        self._settings, self._group = settings, group
        self._partition = TopicPartition(Topics(settings).offsets.name, 0)
        self._sender = ReconnectingSender(settings)

    async def save(self, topic_id: int, offsets: Offsets) -> None:
        saved = {(self._group, *where): Saved(topic_id, at) for where, at in offsets.items()}
        async with self._sender.borrow() as sender:
            await sender.send(self._partition, [(None, _encode(key), _encode(saved[key]), []) for key in saved])
            await sender.acknowledged()

    async def load(self) -> dict[TopicPartition, Saved]:
        found, partitions = {}, [self._partition]
        async with Reader(self._settings, fetch_max_wait_ms=10) as reader:
            async for _, record in reader.between(await reader.beginnings(partitions), await reader.ends(partitions)):
                group, topic, number = msgspec.json.decode(record.key or b"")
                if group == self._group and record.value:
                    found[TopicPartition(topic, number)] = msgspec.json.decode(record.value, type=Saved)
        return found

    async def close(self) -> None:
        await self._sender.close()
