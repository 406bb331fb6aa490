"""This module folds one partition of the log into Redis and publishes its changes, exactly once.

A *batch* is consecutive blocks. Flips are numbered in the log's order, whatever the batches were: that is their
*sequence number*. All that is said here of flips holds for changes of ruling too, which have numbers of their own.

1. Drain. Read Redis's position, and publish those flips of its outbox that are not yet published. This is
   done at first, each idle second, and whenever Redis turns out not to be where the last batch left it.
2. Read what is stored of the batch's ids, and its frames' states. A read at another position means a new takeover.
3. Fold: tell new rows from repeats, and find the new states and every flip.
4. Reject the rows that reuse an id, forward those that have an old name, and have that acknowledged.
5. Commit all of it, with the new position and the flips as the outbox, if the position is still the one read.
6. Publish the flips above the published sequence number, in one transaction.

A crash before 5 has changed nothing, though it may repeat a rejection. After 5, the next owner finds the flips in the
outbox. During 6, the next owner's fence aborts the transaction, or finds it committed.

Safety rests on the position check and on the fence, never on who believes that it owns the partition. If Redis has lost
writes, the fold starts from its older position, and flips at or below the published sequence number are not sent again.
If the log has been purged past that position, the partition is first restored from a checkpoint (`checkpointer.py`).
"""

import time
from contextlib import AsyncExitStack

from aiokafka import TopicPartition
from msgspec.structs import replace

from normfusion.backends.kafka.consumer import Consumer
from normfusion.backends.kafka.producer import Producer
from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.transaction import PositionConflict
from normfusion.columns.rows import Rows
from normfusion.errors import Halted
from normfusion.events.fields import now_ms
from normfusion.fold.commands import Forwarded, Purge, Upgrade
from normfusion.fold.entries import fold_entry
from normfusion.fold.outbox import Outbox
from normfusion.fold.rework import rework
from normfusion.fold.state import Changes
from normfusion.formats.position import Position
from streams.bootstrap import refuse_eviction, refuse_other_pipeline
from streams.checkpointer import Checkpointer
from streams.log_reader import Blocks, LogReader, Purged
from streams.log_writer import LogWriter
from streams.ops import metrics
from streams.pipeline import Pipeline
from streams.publisher import Publisher, last_published
from streams.supervised import SupervisedTask
from streams.sweeper import Sweeper

_IDLE_SECONDS, _CHECK_SECONDS = 1, 2
_TURN_SECONDS = 0.05  # between two looks at whether another partition's checkpoint is over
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
                    if not (position := position or await self._find_position(task)):
                        return
                    position = await self._go_on(position, task)
                except PositionConflict:  # another worker may own the partition now, and we must not undo its work
                    return
                except Purged as error:
                    if await self._checkpointer.is_replaced():
                        return
                    raise error.args[0] from None

    async def _go_on(self, position: Position, task: SupervisedTask) -> Position | None:
        """Do the next piece of work, and return the position, which needs no draining. Or wait, and return None."""
        await self._state.begin(position)
        if position.progress.rework:
            return await self._rework(task)
        if (is_due := self._checkpointer.has_work()) and not self._pipeline.checkpoint_turns.locked():
            async with task.turn(self._pipeline.checkpoint_turns):
                position = await self._checkpointer.work()
            self._log.sealed = self._checkpointer.position
            return position
        if commands := await self._sweeper.commands():
            self._sweeper.written(await self._writer.write(commands))

        more_to_do = await self._state.indexes.catch_up(position)
        reached, seconds = None, min(_TURN_SECONDS if is_due else _IDLE_SECONDS, self._sweeper.seconds_to_expiry())
        if await self._log.wait(position, 0 if more_to_do else seconds):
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
        await self._pipeline.group.commit({self._partition: (await self._state.position()).settled})

        changelogs = [TopicPartition(topic.name, self._number) for topic in topics.changelogs]
        producer = await stack.enter_async_context(
            self._pipeline.seams.producer(settings, transactional_id=f"{topics.group}-{self._number}")
        )
        self._checkpointer = Checkpointer(self._pipeline, self._number, self._state, producer, task.report_progress)
        await self._checkpointer.take_over()
        self._publisher = Publisher(
            producer, changelogs, [await last_published(settings, producer, each) for each in changelogs]
        )
        self._publisher.skip_lost(self._checkpointer.position.sequence_numbers)

        consumer = await stack.enter_async_context(
            Consumer(settings, fetch_bytes=self._pipeline.share, on_timeout=task.report)
        )
        self._log = LogReader(consumer, self._partition, self._pipeline.share, self._checkpointer.position)
        self._writer = LogWriter(self._pipeline, self._number, await stack.enter_async_context(Producer(settings)))
        self._sweeper, self._may_need_upgrade = Sweeper(self._state), True

    async def _check_redis(self) -> None:
        await refuse_eviction(self._store, self._number)
        refuse_other_pipeline(await self._store.manifest(self._number), self._pipeline.manifest, self._store)

    async def _find_position(self, task: SupervisedTask) -> Position | None:
        """Read Redis's position, restore the partition if the log no longer reaches back to it, and drain."""
        await self._state.begin(position := await self._state.position())
        if position.restoring or position.offset < self._checkpointer.position.offset:
            async with task.turn(self._pipeline.checkpoint_turns):
                return await self._checkpointer.restore(await self._log.end())
        if not position.commit:
            position = await self._state.commit(Position(rebuilt_at=await self._log.end()), Changes(position.progress))
        if self._may_need_upgrade and not self._state.has_rulings:  # at an entry of the log, so that a rebuild agrees
            await self._writer.write([Upgrade(now_ms())])
        self._may_need_upgrade = False
        async with task.busy:
            return await self._drain(position)

    async def _drain(self, position: Position) -> Position | None:
        """Do step 1. Return None if changes are missing between the last published one and the outbox."""
        if any(unpublished := self._publisher.unpublished(position.sequence_numbers)):
            outbox = await self._state.outbox(position)
            for changelog, changes in enumerate(outbox):
                missing = unpublished[changelog] - len(changes)
                if missing > 0 and not await self._publisher.publish_aborted(
                    self._pipeline.settings, changelog, missing
                ):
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

        self._pipeline.group.commit_soon({self._partition: reached.settled})  # only so that lag tools work
        metrics.BATCH_SECONDS.observe(time.monotonic() - started)
        if blocks.since:
            metrics.DELAY_SECONDS.observe(max(0, time.time() - blocks.since / 1000))
        return reached

    async def _fold(self, position: Position, blocks: Blocks) -> tuple[Position, Outbox]:
        """Do steps 2 to 5."""
        changes, purging = await fold_entry(entry := blocks.entry, self._state, blocks.end), position.purging
        if isinstance(entry, Rows):
            metrics.NEW_ROWS.inc(new_rows := changes.progress.rows - position.progress.rows)
            metrics.REPEATS.inc(len(entry) - new_rows)
        if changes.progress.forgotten > purging.checkpoint and not purging.due_since:
            purging = replace(purging, due_since=min(blocks.time, now_ms()))
        if isinstance(entry, Purge):
            purging = replace(purging, asked=blocks.end)
        to = replace(position, offset=blocks.end, checksum=blocks.checksum, purging=purging)
        return await self._commit(to, changes), changes.outbox

    async def _rework(self, task: SupervisedTask) -> Position:
        """Do steps 2 to 6 as often as the last entry needs."""
        steps = rework(self._state)
        while True:
            async with task.turn(self._pipeline.turns), task.busy:
                if not (changes := await anext(steps, None)):
                    break
                reached = await self._commit(self._state.at, changes)
                await self._publisher.publish(changes.outbox, reached.sequence_numbers)
            task.report_progress()
        self._pipeline.group.commit_soon({self._partition: self._state.at.settled})
        return self._state.at

    async def _commit(self, to: Position, changes: Changes) -> Position:
        """Do steps 4 and 5."""
        for rows, errors in changes.rejected:
            await self._writer.reject(rows, errors)
        for entry in changes.forwarded:
            ends = await self._writer.forward(entry)
            if not isinstance(entry, Forwarded) or entry.is_move:
                to = replace(to, moved=to.moved | ends)
        return await self._state.commit(to, changes)
