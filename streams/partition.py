"""This module folds one partition of the log into Redis and publishes its changes, exactly once.

A *batch* is consecutive blocks. Flips are numbered in the log's order, whatever the batches were: that is their
*sequence number*. All that is said here of flips holds for changes of ruling too, which have numbers of their own.

1. Drain. Read Redis's position, and publish those flips of its outbox that are not yet published. This is
   done at first, each idle second, and whenever Redis turns out not to be where the last batch left it.
2. Read what is stored of the batch's ids, and its frames' states. A read at another position restarts the batch.
3. Fold: tell new rows from repeats, and find the new states and every flip.
4. Reject the rows that reuse an id, and have that acknowledged.
5. Commit all of it, with the new position and the flips as the outbox, if the position is still the one read.
6. Publish the flips above the published sequence number, in one transaction.

A crash before 5 has changed nothing, though it may repeat a rejection. After 5, the next owner finds the flips in the
outbox. During 6, the next owner's fence aborts the transaction, or finds it committed.

Safety rests on the position check and on the fence, never on who believes that it owns the partition. If Redis has lost
writes, the fold starts from its older position, and flips at or below the published sequence number are not sent again.
"""

import time
from collections.abc import Sequence
from contextlib import AsyncExitStack

import msgspec
from aiokafka import TopicPartition

from normfusion.backends.kafka.consumer import Consumer
from normfusion.backends.kafka.producer import Producer
from normfusion.backends.kafka.rejections import RejectedRecord
from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.transaction import PositionConflict
from normfusion.columns.rows import Rows, integers
from normfusion.columns.to_events import as_events
from normfusion.errors import Halted
from normfusion.events.fields import now_ms
from normfusion.fold.commands import Upgrade
from normfusion.fold.entries import Changes, fold_entry
from normfusion.fold.outbox import Outbox
from normfusion.formats.blocks import block_of
from normfusion.formats.position import Position
from streams.bootstrap import refuse_eviction, refuse_other_pipeline
from streams.dead_letters import reject
from streams.log_reader import Blocks, LogReader
from streams.ops import metrics
from streams.pipeline import Pipeline
from streams.publisher import Publisher, last_published
from streams.supervised import SupervisedTask

_IDLE_SECONDS, _CHECK_SECONDS = 1, 2
_HOLES_FORGIVEN = 2
_CHANGES = "flips", "changes of ruling"


class Partition:
    def __init__(self, pipeline: Pipeline, number: int) -> None:
        self._pipeline, self._number = pipeline, number
        self._partition = TopicPartition(pipeline.topics.log.name, number)
        self._holes = 0

    async def run(self, task: SupervisedTask) -> None:
        """Fold batches, and return or raise when there must be a new takeover."""
        async with AsyncExitStack() as stack:
            await self._take_over(stack, task)
            checked, position = 0.0, None
            while True:
                if time.monotonic() > checked + _CHECK_SECONDS:
                    await self._check_redis()
                    checked = time.monotonic()
                try:
                    async with task.busy:
                        if not (position := position or await self._drain()):
                            return
                    position = await self._go_on(position, task)
                except PositionConflict:
                    position = None

    async def _go_on(self, position: Position, task: SupervisedTask) -> Position | None:
        """Fold a batch, and return the position, which needs no draining. Or wait, and return None."""
        more_to_do = await self._state.indexes.catch_up(position)
        reached = None
        if await self._log.wait(position, 0 if more_to_do else _IDLE_SECONDS):
            with self._pipeline.linger.batch():
                reached = await self._fold_and_publish(position, task)
        metrics.LAG.labels(*self._partition).set(await self._log.lag(reached or position))
        task.report(self._log.problem)
        return reached

    async def _take_over(self, stack: AsyncExitStack, task: SupervisedTask) -> None:
        """Confirm membership, so that a zombie fences no one. Fence the last publisher, and then see how far it got."""
        settings, topics = self._pipeline.settings, self._pipeline.topics
        self._store = await stack.enter_async_context(Store(settings))
        self._state = self._pipeline.seams.state(
            self._store, self._number, self._pipeline.manifest, self._pipeline.share, task.report_progress
        )
        await self._check_redis()
        position = await self._state.position()
        await self._pipeline.group.commit({self._partition: position.offset})

        changelogs = [TopicPartition(topic.name, self._number) for topic in topics.changelogs]
        producer = await stack.enter_async_context(
            self._pipeline.seams.producer(settings, transactional_id=f"{topics.group}-{self._number}")
        )
        self._publisher = Publisher(
            producer, changelogs, [await last_published(settings, producer, each) for each in changelogs]
        )

        consumer = await stack.enter_async_context(
            Consumer(settings, fetch_bytes=self._pipeline.share, on_timeout=task.report)
        )
        self._log = LogReader(consumer, self._partition, self._pipeline.share)
        self._plain_producer = await stack.enter_async_context(Producer(settings))
        await self._ask_for_upgrade(position)

    async def _check_redis(self) -> None:
        await refuse_eviction(self._store, self._number)
        refuse_other_pipeline(await self._store.manifest(self._number), self._pipeline.manifest, self._store)

    async def _ask_for_upgrade(self, position: Position) -> None:
        """A pipeline of format 1 gains rulings at an entry of its log, so that a rebuild gains them at the same one."""
        if self._state.needs_upgrade(position):
            await self._plain_producer.send(self._partition, [(None, None, block_of(Upgrade(now_ms())), [])])
            await self._plain_producer.acknowledged()

    async def _drain(self) -> Position | None:
        """Do step 1. Return None if changes are missing between the last published one and the outbox."""
        position = await self._state.position()
        if any(unpublished := self._publisher.unpublished(position.sequence_numbers)):
            outbox = await self._state.outbox(position)
            for changelog, changes in enumerate(outbox):
                if (missing := unpublished[changelog] - len(changes)) > 0:
                    self._hole(changelog, missing)
                    return None
            await self._publisher.publish(outbox, position.sequence_numbers)
        self._holes = 0
        return position

    def _hole(self, changelog: int, missing: int) -> None:
        """Count a gap in a changelog, and halt if it stays. Most likely another worker published what is missing."""
        self._holes += 1
        if self._holes > _HOLES_FORGIVEN:
            topic, published = self._publisher.partitions[changelog].topic, self._publisher.published[changelog]
            raise Halted(
                f"partition {self._number} of {topic} has lost its {_CHANGES[changelog]} {published + 1} to "
                f"{published + missing}: delete this pipeline's keys in Redis, "
                "and the workers will rebuild them and publish those again"
            )

    async def _fold_and_publish(self, position: Position, task: SupervisedTask) -> Position:
        """Do steps 2 to 6."""
        async with task.busy:
            async with task.turn(self._pipeline.turns):
                started, blocks = time.monotonic(), self._log.take_batch(position)
                reached, outbox = await self._fold(position, blocks)
                blocks.entry = None  # its memory belongs to the turn
            await self._publisher.publish(outbox, reached.sequence_numbers)

        self._pipeline.group.commit_soon({self._partition: reached.offset})  # only so that lag tools work
        metrics.BATCH_SECONDS.observe(time.monotonic() - started)
        if blocks.since:
            metrics.DELAY_SECONDS.observe(max(0, time.time() - blocks.since / 1000))
        return reached

    async def _fold(self, position: Position, blocks: Blocks) -> tuple[Position, Outbox]:
        """Do steps 2 to 5."""
        self._state.begin(position)
        entry, manifest = blocks.entry, self._pipeline.manifest
        if isinstance(entry, Upgrade) and not self._state.has_rulings:
            return await self._state.upgrade(entry, blocks.end, blocks.checksum)
        changes = (
            Changes() if not entry or isinstance(entry, Upgrade) else await fold_entry(entry, manifest, self._state)
        )
        if isinstance(entry, Rows):
            if changes.conflicts:
                rows, errors = zip(*changes.conflicts, strict=True)
                await self._reject(entry.take(integers(rows)), errors)
            metrics.NEW_ROWS.inc(new_rows := len(changes.frames.new_rows) if changes.frames else 0)
            metrics.REPEATS.inc(len(entry) - new_rows)
        return await self._state.commit(blocks.end, blocks.checksum, changes), changes.outbox

    async def _reject(self, rows: Rows, errors: Sequence[str]) -> None:
        topics = self._pipeline.topics
        columns = rows.source["partition"].tolist(), rows.offset.tolist(), as_events(rows), errors
        rejections = (
            RejectedRecord(
                TopicPartition(topics.testimony.name, partition), offset, None, msgspec.json.encode(event), error
            )
            for partition, offset, event, error in zip(*columns, strict=True)
        )
        await reject(self._plain_producer, topics, self._number, rejections)
        await self._plain_producer.acknowledged()
