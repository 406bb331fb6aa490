"""One partition of the record, folded into Redis and published, exactly once.

A *run* is consecutive blocks. Flips are numbered in record order, whatever the runs were: that is their *serial*.

1. Drain. Read Redis's position, and publish those flips of its outbox that are above the published serial. This is
   done at first, each idle second, and whenever Redis turns out not to be where the last run left it.
2. Read what was heard of the run's ids, and its frames' states. A read at another position restarts the run.
3. Fold: tell news from repeats, and find the new states and every flip.
4. Reject the rows that reuse an id, and have that acknowledged.
5. Commit all of it, with the new position and the flips as the outbox, if the position is still the one read.
6. Publish the flips above the published serial, in one transaction.

A crash before 5 has changed nothing, though it may repeat a rejection. After 5, the next owner finds the flips in the
outbox. During 6, the next owner's fence aborts the transaction, or finds it committed.

Safety rests on the position check and on the fence, never on who believes that it owns the partition. If Redis has
lost writes, the fold starts from its older position, and flips at or below the published serial are not sent again.
"""

import time
from collections.abc import Sequence
from contextlib import AsyncExitStack

import msgspec
from aiokafka import TopicPartition

from normfusion.errors import Halted
from normfusion.fold.entries import Changes, fold_entry
from normfusion.fold.flips import Flips
from normfusion.fold.rows import Rows, integers
from normfusion.fold.spelling import as_events
from normfusion.kafka.reader import Reader
from normfusion.kafka.rejections import RejectedRecord
from normfusion.kafka.sender import Sender
from normfusion.store.connection import Store
from normfusion.store.position import Position
from streams import metrics
from streams.duty import Duty
from streams.establish import refuse_eviction, refuse_other_pipeline
from streams.pipeline import Pipeline
from streams.publisher import Publisher, published_serial
from streams.record import Blocks, RecordReader
from streams.rejecting import reject
from streams.state import RedisState
from streams.transaction import Moved

_IDLE_SECONDS, _CHECK_SECONDS = 1, 2
_HOLES_FORGIVEN = 2


class Partition:
    def __init__(self, pipeline: Pipeline, number: int) -> None:
        self._pipeline, self._number = pipeline, number
        self._partition = TopicPartition(pipeline.topics.record.name, number)
        self._holes = 0

    async def run(self, duty: Duty) -> None:
        """Returns, or raises, when it needs a new takeover."""
        async with AsyncExitStack() as stack:
            await self._take_over(stack, duty)
            checked, position = 0.0, None
            while True:
                if time.monotonic() > checked + _CHECK_SECONDS:
                    await self._check_redis()
                    checked = time.monotonic()
                try:
                    async with duty.busy:
                        if not (position := position or await self._drain()):
                            return
                    position = await self._go_on(position, duty)
                except Moved:
                    position = None

    async def _go_on(self, position: Position, duty: Duty) -> Position | None:
        """Fold a run, and return the position, which needs no draining. Or wait, and return None."""
        more_to_do = await self._state.lookups.catch_up(position)
        reached = None
        if await self._record.wait(position, 0 if more_to_do else _IDLE_SECONDS):
            with self._pipeline.pace.run():
                reached = await self._run(position, duty)
        metrics.LAG.labels(*self._partition).set(await self._record.lag(reached or position))
        duty.report(self._record.problem)
        return reached

    async def _take_over(self, stack: AsyncExitStack, duty: Duty) -> None:
        """Confirm membership, so that a zombie fences no one; fence the last publisher; only then read its serial."""
        settings, topics = self._pipeline.settings, self._pipeline.topics
        self._store = await stack.enter_async_context(Store(settings))
        self._state = RedisState(
            self._store, self._number, self._pipeline.charter, self._pipeline.share, duty.going_well
        )
        await self._check_redis()
        await self._pipeline.group.commit({self._partition: (await self._state.position()).offset})

        changes = TopicPartition(topics.changes.name, self._number)
        sender = await stack.enter_async_context(Sender(settings, transactional_id=f"{topics.group}-{self._number}"))
        self._publisher = Publisher(sender, changes, await published_serial(settings, sender, changes))

        reader = await stack.enter_async_context(
            Reader(settings, fetch_bytes=self._pipeline.share, on_timeout=duty.report)
        )
        self._record = RecordReader(reader, self._partition, self._pipeline.share)
        self._rejecter = await stack.enter_async_context(Sender(settings))

    async def _check_redis(self) -> None:
        await refuse_eviction(self._store, self._number)
        refuse_other_pipeline(await self._store.charter(self._number), self._pipeline.charter, self._store)

    async def _drain(self) -> Position | None:
        """Step 1. None if flips are missing between the published serial and the outbox."""
        position = await self._state.position()
        if (unpublished := position.serial - self._publisher.published) > 0:
            outbox = await self._state.outbox(position)
            if unpublished > len(outbox):
                self._hole(position.serial - len(outbox))
                return None
            await self._publisher.publish(outbox, position.serial)
        self._holes = 0
        return position

    def _hole(self, last_missing: int) -> None:
        """Most likely another worker published them, which a takeover will show."""
        self._holes += 1
        if self._holes > _HOLES_FORGIVEN:
            raise Halted(
                f"partition {self._number} of {self._pipeline.topics.changes.name} has lost its flips "
                f"{self._publisher.published + 1} to {last_missing}: delete this pipeline's keys in Redis, "
                "and the workers will rebuild them and publish those flips again"
            )

    async def _run(self, position: Position, duty: Duty) -> Position:
        """Steps 2 to 6."""
        async with duty.busy:
            async with duty.turn(self._pipeline.runs):
                started, blocks = time.monotonic(), self._record.take_run(position)
                reached, flips = await self._fold(position, blocks)
                blocks.entry = None  # its memory belongs to the turn
            await self._publisher.publish(flips, reached.serial)

        self._pipeline.group.commit_soon({self._partition: reached.offset})  # only so that lag tools work
        metrics.RUN_SECONDS.observe(time.monotonic() - started)
        if blocks.since:
            metrics.DELAY_SECONDS.observe(max(0, time.time() - blocks.since / 1000))
        return reached

    async def _fold(self, position: Position, blocks: Blocks) -> tuple[Position, Flips]:
        """Steps 2 to 5."""
        self._state.begin(position)
        entry, charter = blocks.entry, self._pipeline.charter
        changes = await fold_entry(entry, charter, self._state) if entry else Changes()
        if isinstance(entry, Rows):
            if changes.conflicts:
                rows, errors = zip(*changes.conflicts, strict=True)
                await self._reject(entry.take(integers(rows)), errors)
            metrics.NEWS.inc(news := len(changes.frames.news) if changes.frames else 0)
            metrics.REPEATS.inc(len(entry) - news)
        return await self._state.commit(blocks.end, blocks.checksum, changes), changes.flips

    async def _reject(self, rows: Rows, errors: Sequence[str]) -> None:
        topics = self._pipeline.topics
        columns = rows.source["partition"].tolist(), rows.offset.tolist(), as_events(rows), errors
        rejections = (
            RejectedRecord(
                TopicPartition(topics.testimony.name, partition), offset, None, msgspec.json.encode(event), error
            )
            for partition, offset, event, error in zip(*columns, strict=True)
        )
        await reject(self._rejecter, topics, self._number, rejections)
        await self._rejecter.acknowledged()
