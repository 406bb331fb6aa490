"""The router takes events from `testimony` to the log, `testimony-by-frame`.

Input offsets are committed only once the blocks and the rejections are acknowledged. After a crash the same records
are routed again, with the same ids, and the fold counts them once.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from aiokafka import TopicPartition

from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.consumer import Consumer, Offsets, OutOfRange
from normfusion.backends.kafka.rejections import RejectedRecord
from normfusion.columns.rows import Rows
from normfusion.errors import Halted
from normfusion.fold.commands import Erasures
from normfusion.formats.blocks import blocks_by_partition
from normfusion.ingest.row_builder import RowBuilder
from normfusion.internals.record_batches import RecordBatch
from streams.bootstrap import read_manifest
from streams.boundaries import Boundaries
from streams.dead_letters import reject
from streams.erasure_pacer import ErasurePacer
from streams.input import Piece, RecordTimes, pieces
from streams.linger import Linger
from streams.log_reader import BACKLOG, SINCE
from streams.ops import metrics
from streams.ops.logs import log
from streams.pipeline import Pipeline
from streams.supervised import SupervisedTask

_FETCH_BYTES = 4 << 20


class Router:
    def __init__(self, pipeline: Pipeline, partitions: list[TopicPartition]) -> None:
        self._pipeline, self._partitions, self._times = pipeline, partitions, RecordTimes()
        self._pacer = ErasurePacer()
        self._maybe_routed_by_format_1: dict[int, int] = {}
        """By partition, the input below this offset may be in the log already, with erasures that go by time."""

    async def run(self, task: SupervisedTask) -> None:
        """Route records, and return, to be started again, if the input topic has been replaced."""
        settings, topic = self._pipeline.settings, self._pipeline.topics.testimony
        reading = Consumer(settings, fetch_bytes=_FETCH_BYTES, on_timeout=task.report)
        async with (
            reading as consumer,
            self._pipeline.seams.producer(settings) as self._producer,
            Admin(settings) as admin,
        ):
            await self._check_log(consumer)
            self._topic_id = await admin.existing_id(topic)
            routed, builder = await self._starting_offsets(consumer, admin), RowBuilder(settings)
            consumer.read_from(routed)
            while True:
                try:
                    fetched = await consumer.fetch(1)
                except OutOfRange as error:
                    if await admin.existing_id(topic) == self._topic_id:
                        raise _lost_input(error) from None
                if await admin.existing_id(topic) != self._topic_id:  # a fetch goes by name, and would not notice
                    return
                is_behind = any((lags := await consumer.lags(positions := await consumer.positions())).values())
                async with nullcontext() if is_behind else _lingering(consumer, self._pipeline.linger), task.busy:
                    await self._route(fetched, builder, is_behind)
                    await self._producer.acknowledged()
                    if positions != routed:
                        self._pipeline.group.commit_soon(routed := positions)
                for partition, lag in lags.items():
                    metrics.LAG.labels(*partition).set(lag)
                task.report(consumer.backoff.problem)

    async def _check_log(self, consumer: Consumer) -> None:
        record = self._pipeline.topics.log.name
        if await read_manifest(self._pipeline.settings, consumer) != self._pipeline.manifest:
            raise Halted(f"{record} was replaced while this worker ran: restart the worker")

    async def _starting_offsets(self, consumer: Consumer, admin: Admin) -> Offsets:
        """Go on from the group's offsets, or else from their backup, or else from offset 0."""
        group = self._pipeline.group
        group.set_input(self._topic_id)
        committed = await admin.committed(self._pipeline.topics.group, self._topic_id)
        saved = await group.backup.load() if set(self._partitions) - committed.keys() else {}
        firsts, ends = await consumer.beginnings(self._partitions), await consumer.ends(self._partitions)
        offsets = {each: committed.get(each, 0) for each in self._partitions}
        for partition in self._partitions:
            if partition not in committed:
                if partition not in saved and self._pipeline.manifest.format == 1:
                    self._maybe_routed_by_format_1[partition.partition] = ends[partition]
                elif partition in saved and saved[partition].topic_id == self._topic_id:
                    offsets[partition] = saved[partition].offset
                elif partition in saved:
                    log.warning("%s:%d was deleted, with any unread input: reading the new one", *partition)
            if self._pipeline.settings.skip_lost and not firsts[partition] <= offsets[partition] <= ends[partition]:
                log.warning("skipping lost input: %s:%d goes on from offset %d", *partition, firsts[partition])
                offsets[partition] = firsts[partition]
        await group.commit(offsets)
        return offsets

    async def _route(
        self, fetched: dict[TopicPartition, list[RecordBatch]], builder: RowBuilder, is_behind: bool
    ) -> None:
        headers, boundaries = list[tuple[str, bytes]](), Boundaries(self._pipeline.settings, self._topic_id)
        for piece in pieces(fetched, self._topic_id):
            headers = headers or [(SINCE, b"%d" % piece.records[0].timestamp), *[(BACKLOG, b"")] * is_behind]
            rejections: list[RejectedRecord] = []
            for errors in piece.routed(builder, self._times, boundaries.records):
                rejections += [self._rejected(piece, index, errors[index]) for index in sorted(errors)]
                if builder.is_full:
                    await self._send(builder.take(), boundaries, headers)
            if rejections:
                await reject(self._producer, self._pipeline.topics, piece.partitions[0], rejections)
            metrics.EVENTS.inc(len(piece.records))
            await asyncio.sleep(0)  # the partitions' replies are waiting
        await self._send(builder.take(), boundaries, headers)

    async def _send(self, rows: Rows, boundaries: Boundaries, headers: list[tuple[str, bytes]]) -> None:
        for entry in self._pacer.entries(rows):
            for erase in entry.each if isinstance(entry, Erasures) else []:
                is_new = erase.offset >= self._maybe_routed_by_format_1.get(erase.partition, 0)
                erase.boundary = await boundaries.of(erase) if erase.boundary and is_new else None
            for number, block in blocks_by_partition(entry, self._pipeline.manifest.partitions):
                partition = TopicPartition(self._pipeline.topics.log.name, number)
                await self._producer.send(partition, [(None, None, block, headers)])

    def _rejected(self, piece: Piece, index: int, error: str) -> RejectedRecord:
        source, record = (
            TopicPartition(self._pipeline.topics.testimony.name, piece.partitions[index]),
            piece.records[index],
        )
        return RejectedRecord(source, record.offset, record.key, record.value, error)


@asynccontextmanager
async def _lingering(consumer: Consumer, linger: Linger) -> AsyncIterator[None]:
    """Linger over this round, and fetch the next only at its end."""
    with consumer.holding_back():
        async with linger.round():
            yield


def _lost_input(error: OutOfRange) -> Halted:
    topic, partition = error.partition
    return Halted(
        f"partition {partition} of {topic} no longer has offset {error.offset}: testimony may have expired or "
        "been deleted before it was read. Send it again if you can, and restart the workers once with --skip-lost"
    )
