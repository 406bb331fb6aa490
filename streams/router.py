"""From `testimony` to `testimony-by-frame`.

Input offsets are committed only once the blocks and the rejections are acknowledged. After a crash the same records
are routed again, with the same ids, and the fold counts them once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from aiokafka import TopicPartition

from normfusion.errors import Halted
from normfusion.fields import LATEST_MS
from normfusion.fold.blocks import blocks_by_partition
from normfusion.fold.route import route
from normfusion.fold.rows import NO_TIME, integers
from normfusion.kafka.reader import Batch, Offsets, OutOfRange, Reader, Record
from normfusion.kafka.rejections import RejectedRecord
from normfusion.kafka.sender import Sender
from streams import metrics
from streams.duty import Duty
from streams.establish import read_charter
from streams.logs import log
from streams.pipeline import Pipeline
from streams.record import SINCE
from streams.rejecting import reject

_FETCH_BYTES = 2 << 20
_PIECE_BYTES, _PIECE_RECORDS = 8 << 20, 32_000


@dataclass(slots=True)
class _Piece:
    """Records to route at once."""

    records: list[Record] = field(default_factory=list)
    values: list[bytes | None] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)
    size: int = 0

    def make_id(self, index: int) -> str:
        """The timestamp tells this record from one at the same offset of a later topic."""
        record = self.records[index]
        return f"{record.timestamp}-{self.partitions[index]}-{record.offset}"


class Router:
    def __init__(self, pipeline: Pipeline, partitions: list[TopicPartition]) -> None:
        self._pipeline, self._partitions = pipeline, partitions

    async def run(self, duty: Duty) -> None:
        settings = self._pipeline.settings
        async with Reader(settings, fetch_bytes=_FETCH_BYTES) as reader, Sender(settings) as sender:
            await self._check_record(reader)
            routed = await self._starting_offsets(reader)
            reader.read_from(routed)
            while True:
                try:
                    fetched = await reader.fetch(1)
                except OutOfRange as error:
                    raise _lost_input(error) from None
                async with duty.busy:
                    for piece in _pieces(fetched):
                        await self._route(piece, sender)
                    await sender.acknowledged()
                    if (positions := await reader.positions()) != routed:
                        self._pipeline.group.commit_soon(routed := positions)
                for partition, lag in reader.lags(routed).items():
                    metrics.LAG.labels(*partition).set(lag)
                duty.going_well()

    async def _check_record(self, reader: Reader) -> None:
        record = self._pipeline.topics.record.name
        if await read_charter(reader, TopicPartition(record, 0)) != self._pipeline.charter:
            raise Halted(f"{record} was replaced while this worker ran: restart the worker")

    async def _starting_offsets(self, reader: Reader) -> Offsets:
        """A new partition is read from its beginning. Committing that at once lets an expiry be noticed."""
        group, skip_lost = self._pipeline.group, self._pipeline.settings.skip_lost
        offsets, ends = await reader.beginnings(self._partitions), await reader.ends(self._partitions)
        for partition in self._partitions:
            if (committed := await group.committed(partition)) is None:
                continue
            if skip_lost and not offsets[partition] <= committed <= ends[partition]:
                log.warning("skipping lost input: %s:%d goes on from offset %d", *partition, offsets[partition])
            else:
                offsets[partition] = committed
        await group.commit(offsets)
        return offsets

    async def _route(self, piece: _Piece, sender: Sender) -> None:
        pipeline, records = self._pipeline, piece.records
        partitions, offsets = np.array(piece.partitions), integers([record.offset for record in records])
        since = [(SINCE, b"%d" % records[0].timestamp)]
        for rows, errors in route(piece.values, pipeline.settings, piece.make_id):
            index = rows.offset
            rows.partition, rows.offset = partitions[index], offsets[index]
            timeless = rows.time == NO_TIME
            rows.time[timeless] = integers([records[each].timestamp for each in index[timeless].tolist()]).clip(
                0, LATEST_MS
            )
            for number, block in blocks_by_partition(rows, pipeline.charter.partitions):
                await sender.send(TopicPartition(pipeline.topics.record.name, number), [(None, None, block, since)])
            if errors:
                await reject(sender, pipeline.topics, piece.partitions[0], self._rejections(piece, errors))
        metrics.EVENTS.inc(len(records))

    def _rejections(self, piece: _Piece, errors: dict[int, str]) -> Iterator[RejectedRecord]:
        for index in sorted(errors):
            source = TopicPartition(self._pipeline.topics.testimony.name, piece.partitions[index])
            record = piece.records[index]
            yield RejectedRecord(source, record.offset, record.key, record.value, errors[index])


def _pieces(fetched: dict[TopicPartition, list[Batch]]) -> Iterator[_Piece]:
    """Decompress no more than one piece at a time."""
    piece = _Piece()
    for partition, batches in fetched.items():
        for batch in batches:
            records = batch.records()
            values = [record.value for record in records]
            piece.records += records
            piece.values += values
            piece.partitions += [partition.partition] * len(records)
            piece.size += sum(map(len, filter(None, values)))
            if piece.size >= _PIECE_BYTES or len(piece.records) >= _PIECE_RECORDS:
                yield piece
                piece = _Piece()
    if piece.records:
        yield piece


def _lost_input(error: OutOfRange) -> Halted:
    topic, partition = error.partition
    return Halted(
        f"partition {partition} of {topic} no longer has offset {error.offset}: testimony expired or was deleted "
        "before it was read. Send it again if you can, and restart the workers once with --skip-lost"
    )
