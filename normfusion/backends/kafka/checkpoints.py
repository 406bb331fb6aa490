"""This module writes and reads one partition's checkpoints."""

from collections.abc import AsyncGenerator, AsyncIterator
from uuid import uuid4

from aiokafka import TopicPartition
from xxhash import xxh3_64

from normfusion.backends.kafka.consumer import Consumer, OutOfRange
from normfusion.backends.kafka.producer import Producer
from normfusion.backends.kafka.topics import Topics
from normfusion.errors import Halted
from normfusion.events.fields import now_ms
from normfusion.formats.checkpoints import SEAL, Part, Seal, ends_part, read_part, records_of
from normfusion.formats.manifest import FORMAT, Manifest
from normfusion.formats.position import Position
from normfusion.settings import Settings

_TRANSACTION_BYTES = 8 << 20


class Damaged(Exception):
    """A checkpoint's parts are not all there as they were written."""


class Checkpoints:
    def __init__(self, settings: Settings, number: int) -> None:
        self._settings, self.partition = settings, TopicPartition(Topics(settings).checkpoints.name, number)

    async def last_seal(self) -> Seal | None:
        """A seal counts once it is in the topic, since a broker can lose the marker of its transaction."""
        async with self._consumer() as consumer:
            while True:
                try:
                    return await self._last_seal(consumer)
                except OutOfRange:  # a later checkpoint has just replaced these
                    continue

    async def _last_seal(self, consumer: Consumer) -> Seal | None:
        first = (await consumer.beginnings([self.partition]))[self.partition]
        end = (await consumer.ends([self.partition]))[self.partition]
        async for records in consumer.backwards(self.partition, first, end, longest=16):  # a part may be large
            if seals := [record.value for record in records if record.key == SEAL]:
                return self._read_seal(seals[-1] or b"")
        return None

    def _read_seal(self, record: bytes) -> Seal:
        Manifest.check_format(record, self.partition.topic)
        try:
            return Seal.read(record)
        except ValueError as error:
            raise Halted(f"{self.partition.topic} has an unreadable seal ({error}): restore Kafka's data") from None

    async def write_parts(
        self, producer: Producer, parts: AsyncIterator[Part], manifest: Manifest, position: Position
    ) -> Seal:
        """Write the parts under a fresh id, and return the seal that would close them."""
        id, checksum, offsets, waiting = uuid4().hex, xxh3_64(), list[range](), list[bytes]()
        async for part in parts:
            for record in records_of(part):
                checksum.update(record)
                waiting.append(record)
            if sum(map(len, waiting)) >= _TRANSACTION_BYTES:
                offsets += await self._commit(producer, id.encode(), waiting)
                waiting = []
        offsets += await self._commit(producer, id.encode(), waiting) if waiting else []
        place = offsets[0].start, offsets[-1].stop, sum(map(len, offsets))
        return Seal(FORMAT, manifest.model_dump_json(), id, *place, checksum.intdigest(), position, now_ms())

    async def write_seal(self, producer: Producer, seal: Seal) -> None:
        await self._commit(producer, SEAL, [seal.stored()])

    async def _commit(self, producer: Producer, key: bytes, records: list[bytes]) -> list[range]:
        async with producer.transaction():
            await producer.send(self.partition, [(None, key, record, []) for record in records])
            return await producer.acknowledged()

    async def parts(self, seal: Seal) -> AsyncGenerator[Part]:
        """Yield a checkpoint's parts. It raises `Damaged`, at the latest after the last."""
        count, checksum, records = 0, xxh3_64(), list[bytes]()
        try:
            async with self._consumer() as consumer:
                async for _, record in consumer.between({self.partition: seal.first}, {self.partition: seal.end}):
                    if record.key == seal.id.encode():
                        records.append(value := record.value or b"")
                        checksum.update(value)
                        if ends_part(value):
                            yield read_part(records)
                            count, records = count + len(records), []
        except (OutOfRange, ValueError):
            raise Damaged from None
        if (count, checksum.intdigest()) != (seal.count, seal.checksum):
            raise Damaged

    def _consumer(self) -> Consumer:
        return Consumer(self._settings, isolation_level="read_uncommitted", fetch_bytes=4 << 20, fetch_max_wait_ms=10)
