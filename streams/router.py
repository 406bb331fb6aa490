"""From `testimony` to `testimony-by-frame`.

Input offsets are committed only once the blocks and the rejections are acknowledged. After a crash the same records
are routed again, with the same ids, and the fold counts them once.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from aiokafka import TopicPartition

from normfusion.errors import Halted
from normfusion.fields import LATEST_MS
from normfusion.fold.blocks import blocks_by_partition
from normfusion.fold.route import Routing
from normfusion.fold.rows import NO_TIME, Rows, integers
from normfusion.kafka.batches import Batch, Record
from normfusion.kafka.reader import Offsets, OutOfRange, Reader
from normfusion.kafka.rejections import RejectedRecord
from normfusion.kafka.sender import Sender
from streams import metrics
from streams.duty import Duty
from streams.establish import read_charter
from streams.logs import log
from streams.pace import Pace
from streams.pipeline import Pipeline
from streams.record import BACKLOG, SINCE
from streams.rejecting import reject

_FETCH_BYTES = 4 << 20
_PIECE_BYTES, _PIECE_RECORDS = 4 << 20, 1000


@dataclass(slots=True)
class _Piece:
    """Records to route at once."""

    records: list[Record] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)
    partitions: list[int] = field(default_factory=list)

    def routed(self, routing: Routing) -> Iterator[dict[int, str]]:
        """Yield the errors. Rows get their place in Kafka, and their record's timestamp if they have no time."""
        partitions, offsets = integers(self.partitions), integers([record.offset for record in self.records])
        for rows, errors in routing.route(self.values, self._make_id):
            index, timeless = rows.offset, rows.time == NO_TIME
            rows.partition, rows.offset = partitions[index], offsets[index]
            if timestamps := [self.records[each].timestamp for each in index[timeless].tolist()]:
                rows.time[timeless] = np.clip(timestamps, 0, LATEST_MS)
            yield errors

    def _make_id(self, index: int) -> str:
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
            routed, routing = await self._starting_offsets(reader), Routing(settings)
            reader.read_from(routed)
            while True:
                try:
                    fetched = await reader.fetch(1)
                except OutOfRange as error:
                    raise _lost_input(error) from None
                is_behind = any(reader.lags(positions := await reader.positions()).values())
                async with nullcontext() if is_behind else _paced(reader, self._pipeline.pace), duty.busy:
                    await self._route(fetched, routing, sender, is_behind)
                    await sender.acknowledged()
                    if positions != routed:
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

    async def _route(
        self, fetched: dict[TopicPartition, list[Batch]], routing: Routing, sender: Sender, is_behind: bool
    ) -> None:
        since = 0
        for piece in _pieces(fetched):
            since = since or piece.records[0].timestamp
            rejections: list[RejectedRecord] = []
            for errors in piece.routed(routing):
                rejections += [self._rejected(piece, index, errors[index]) for index in sorted(errors)]
                if routing.is_full:
                    await self._send(routing.take(), sender, since, is_behind)
            if rejections:
                await reject(sender, self._pipeline.topics, piece.partitions[0], rejections)
            metrics.EVENTS.inc(len(piece.records))
            await asyncio.sleep(0)  # the partitions' replies are waiting
        await self._send(routing.take(), sender, since, is_behind)

    async def _send(self, rows: Rows, sender: Sender, since: int, is_behind: bool) -> None:
        headers = [(SINCE, b"%d" % since), *([(BACKLOG, b"")] if is_behind else [])]
        for number, block in blocks_by_partition(rows, self._pipeline.charter.partitions):
            partition = TopicPartition(self._pipeline.topics.record.name, number)
            await sender.send(partition, [(None, None, block, headers)])

    def _rejected(self, piece: _Piece, index: int, error: str) -> RejectedRecord:
        source, record = (
            TopicPartition(self._pipeline.topics.testimony.name, piece.partitions[index]),
            piece.records[index],
        )
        return RejectedRecord(source, record.offset, record.key, record.value, error)


@asynccontextmanager
async def _paced(reader: Reader, pace: Pace) -> AsyncIterator[None]:
    """The next round is fetched only at the end of this one."""
    with reader.holding_back():
        async with pace.round():
            yield


def _pieces(fetched: dict[TopicPartition, list[Batch]]) -> Iterator[_Piece]:
    """Small batches are joined, and no more than one piece is decompressed at a time."""
    piece, size = _Piece(), 0
    for partition, batches in fetched.items():
        for records in chain.from_iterable(map(Batch.parts, batches)):
            piece.records += records
            piece.values += (values := [record.value or b"" for record in records])
            piece.partitions += [partition.partition] * len(records)
            if len(piece.records) >= _PIECE_RECORDS or (size := size + sum(map(len, values))) >= _PIECE_BYTES:
                yield piece
                piece, size = _Piece(), 0
    if piece.records:
        yield piece


def _lost_input(error: OutOfRange) -> Halted:
    topic, partition = error.partition
    return Halted(
        f"partition {partition} of {topic} no longer has offset {error.offset}: testimony expired or was deleted "
        "before it was read. Send it again if you can, and restart the workers once with --skip-lost"
    )
