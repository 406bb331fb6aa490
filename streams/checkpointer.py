"""This module takes a partition's checkpoints, purges the log below them, and restores Redis from them.

A checkpoint is due once the log holds something that the state has forgotten. It goes in steps:

1. Drain, so that all changes up to the position are published. Go on only if it is past the last checkpoint's.
2. Read the state from Redis at that position, and commit it in parts, through the partition's fenced producer.
3. Read the parts back. If they match, write the seal. From here on, the checkpoint stands in for the log below it.
4. Delete the log below the position, and the checkpoints below the first part. Every takeover repeats this step.

A crash before the seal leaves parts that no one reads, and that the next step 4 deletes.
"""

import time
from collections.abc import AsyncIterator, Callable

from aiokafka import TopicPartition
from msgspec.structs import replace

from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.checkpoints import Damaged
from normfusion.backends.kafka.producer import Producer
from normfusion.backends.redis import snapshot
from normfusion.backends.redis.state import RedisState
from normfusion.errors import Halted, Unavailable
from normfusion.events.fields import now_ms
from normfusion.fold.state import Changes
from normfusion.formats.checkpoints import Part, Seal
from normfusion.formats.position import Position, Purging
from normfusion.theory.rules import milliseconds
from streams.ops import metrics
from streams.ops.logs import log
from streams.pipeline import Pipeline

_PER_HORIZON = 4
_RETRY_SECONDS = 600


class Checkpointer:
    seal: Seal | None

    def __init__(
        self, pipeline: Pipeline, number: int, state: RedisState, producer: Producer, on_progress: Callable[[], None]
    ) -> None:
        self._pipeline, self._state, self._producer, self._on_progress = pipeline, state, producer, on_progress
        self._checkpoints = pipeline.seams.checkpoints(pipeline.settings, number)
        self._log = TopicPartition(pipeline.topics.log.name, number)
        self._delay = milliseconds(pipeline.settings.purge_delay)
        self._refusal, self._retry_at = "", 0.0

    async def take_over(self) -> None:
        """Find the last checkpoint, and repeat step 4. The producer must have fenced all others."""
        self.seal = await self._checkpoints.last_seal()
        if self.seal and self._pipeline.manifest.pipeline not in self.seal.manifest:
            raise Halted(f"{self._checkpoints.partition.topic} is another pipeline's: restore Kafka's data")
        await self._purge()

    @property
    def position(self) -> Position:
        return self.seal.position if self.seal else Position()

    async def is_replaced(self) -> bool:
        return await self._checkpoints.last_seal() != self.seal

    def has_work(self) -> bool:
        purging = self._state.at.purging
        is_noted = (purging.checkpoint, purging.refusal) == (self.position.offset, self._refusal)
        return not is_noted or self._is_asked() or (self._may_retry() if self._refusal else self._is_due())

    async def work(self) -> Position:
        """Take a checkpoint if one is due, and note in Redis how things stand. The position must be drained."""
        at, is_asked = self._state.at, self._is_asked()
        if self._refusal and (is_asked or self._may_retry()):
            await self._purge()
        if not self._refusal and (is_asked or self._is_due()) and self._has_forgotten():
            await self._take(at)
        noted = replace(
            at.purging,
            checkpoint=self.position.offset,
            time=self.seal.time if self.seal else 0,
            purged=at.purging.purged if self._refusal else self.position.offset,
            refusal=self._refusal,
            due_since=at.purging.due_since if self._has_forgotten() else 0,
            answered=at.offset if is_asked else at.purging.answered,
        )
        return await self._state.commit(replace(at, purging=noted), Changes(at.progress))

    def _has_forgotten(self) -> bool:
        return self._state.at.progress.forgotten > self.position.offset

    def _is_asked(self) -> bool:
        at = self._state.at
        return at.purging.asked > at.purging.answered and not at.is_rebuilding

    def _is_due(self) -> bool:
        at, horizon = self._state.at, self._state.rules.horizon_ms
        delay = min(self._delay, horizon // _PER_HORIZON or self._delay)
        is_ready = self._has_forgotten() and self._state.has_rulings and not at.is_rebuilding
        return is_ready and now_ms() >= at.purging.due_since + delay

    def _may_retry(self) -> bool:
        return time.monotonic() >= self._retry_at

    async def _take(self, at: Position) -> None:
        parts = self._reporting(snapshot.parts_of(self._state))
        seal = await self._checkpoints.write_parts(self._producer, parts, self._pipeline.manifest, at)
        try:
            async for _ in self._reporting(self._checkpoints.parts(seal)):
                pass
        except Damaged:
            raise Unavailable(
                "Kafka", "a checkpoint was not read back as it was written, so it is taken again"
            ) from None
        await self._checkpoints.write_seal(self._producer, seal)
        self.seal = seal
        await self._purge()

    async def _purge(self) -> None:
        if not self.seal:
            return
        async with Admin(self._pipeline.settings) as admin:
            refusal = await admin.delete_below(self._log, self.seal.position.offset)
            refusal = refusal or await admin.delete_below(self._checkpoints.partition, self.seal.first)
        if refusal and refusal != self._refusal:
            log.warning("partition %d cannot be purged: %s", self._log.partition, refusal)
        metrics.PURGE_REFUSED.labels(self._log.partition).set(bool(refusal))
        self._refusal, self._retry_at = refusal, time.monotonic() + _RETRY_SECONDS

    async def restore(self, log_end: int) -> Position | None:
        """Put the last checkpoint into Redis. Return None if there is a later one, which takes a new takeover."""
        if not self.seal or self._state.at.restoring > self.position.offset:
            return await self._unless_replaced("lacks the checkpoint that Redis was being restored from")
        to = replace(self.position, rebuilt_at=log_end, purging=Purging())
        try:
            return await snapshot.restore(self._state, to, self._reporting(self._checkpoints.parts(self.seal)))
        except Damaged:
            return await self._unless_replaced("has lost part of its last checkpoint")

    async def _unless_replaced(self, what: str) -> Position | None:
        if await self.is_replaced():
            return None
        topic, number = self._checkpoints.partition
        raise Halted(f"partition {number} of {topic} {what}: restore Kafka's data, or a backup into a new namespace")

    async def _reporting(self, parts: AsyncIterator[Part]) -> AsyncIterator[Part]:
        async for part in parts:
            self._on_progress()
            yield part
