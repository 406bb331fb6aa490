"""This module sends what a partition's owner writes outside a transaction: commands, forwarded rows and rejections.

Each call returns once Kafka has them. All of them are safe to repeat.
"""

from collections.abc import Sequence

import msgspec
from aiokafka import TopicPartition

from normfusion.backends.kafka.producer import Producer
from normfusion.backends.kafka.rejections import RejectedRecord
from normfusion.columns.rows import Rows
from normfusion.columns.to_events import as_events
from normfusion.fold.commands import Command, Entry, Operation
from normfusion.formats.blocks import block_of, blocks_by_partition
from streams.dead_letters import reject
from streams.pipeline import Pipeline


class LogWriter:
    def __init__(self, pipeline: Pipeline, number: int, producer: Producer) -> None:
        self._topics, self._partitions = pipeline.topics, pipeline.manifest.partitions
        self._number, self._producer = number, producer

    async def write(self, commands: Sequence[Command]) -> int:
        """Write commands to our own partition, and return the offset after them."""
        return (await self._send([(self._number, block_of(each)) for each in commands]))[self._number]

    async def forward(self, entry: Entry) -> dict[int, int]:
        """Write an entry to the partitions that it concerns, and return the offset after it in each."""
        blocks = list(blocks_by_partition(entry, self._partitions))
        if isinstance(entry, Operation):  # partition 0 copies it to the others
            blocks = blocks[1:] if self._number == 0 else []
        return await self._send(blocks)

    async def _send(self, blocks: list[tuple[int, bytes]]) -> dict[int, int]:
        for number, block in blocks:
            await self._producer.send(TopicPartition(self._topics.log.name, number), [(None, None, block, [])])
        offsets = await self._producer.acknowledged()
        return {number: each.stop for (number, _), each in zip(blocks, offsets, strict=True)}

    async def reject(self, rows: Rows, errors: Sequence[str]) -> None:
        columns = rows.source["partition"].tolist(), rows.offset.tolist(), as_events(rows), errors
        rejections = (
            RejectedRecord(
                TopicPartition(self._topics.testimony.name, partition), offset, None, msgspec.json.encode(event), error
            )
            for partition, offset, event, error in zip(*columns, strict=True)
        )
        await reject(self._producer, self._topics, self._number, rejections)
        await self._producer.acknowledged()
