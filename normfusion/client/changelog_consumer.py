"""This module consumes flips from `norm-changes`, or changes of ruling from `rulings`."""

import asyncio
import math
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from typing import Any

import msgspec
from aiokafka import TopicPartition
from aiokafka.errors import CommitFailedError, UnknownMemberIdError

from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.connection import translate_errors
from normfusion.backends.kafka.consumer import Consumer, Offsets
from normfusion.backends.kafka.offset_backup import OffsetBackup
from normfusion.backends.kafka.topics import Topics
from normfusion.client.subscription import Positions
from normfusion.errors import InvalidQuestion, Unavailable
from normfusion.results import Flip
from normfusion.settings import Settings

_TOPIC_SECONDS, _JOIN_SECONDS = 10, 45
_BACKUP_SECONDS = 5


class KafkaChangelogConsumer:
    _consumer: Consumer

    def __init__(self, settings: Settings, kind: type, from_beginning: bool, group: str | None) -> None:
        self._settings, self._from_beginning = settings, from_beginning
        self._topics, self._decode = Topics(settings), msgspec.json.Decoder[Any](kind).decode
        self._topic, suffix = (self._topics.changes, "") if kind is Flip else (self._topics.rulings, ":rulings")
        self._group = settings.scoped(f"normfusion-subscriber.{group}{suffix}") if group else ""
        self._open = AsyncExitStack()
        self._committed: Positions = {}
        self._backup: OffsetBackup | None = None
        self._unsaved: Offsets = {}
        self._saved_at = -math.inf

    async def open(self, starts: Positions | None) -> Positions:
        try:
            partitions = await self._partitions()
            offsets = await (self._join(partitions) if self._group else self._assign(partitions, starts))
        except BaseException:
            await self.close()
            raise
        positions = {each.partition: offset for each, offset in offsets.items()}
        await self.commit(positions)  # so that the backup has this group, even if it is older than the backup
        return positions

    async def read(self, seconds: float) -> Iterator[tuple[int, int, Any]]:
        return (
            (number, record.offset, self._decode(value))
            for (_, number), batches in (await self._consumer.fetch(seconds)).items()
            for batch in batches
            for record in batch.records()
            if (value := record.value)
        )

    async def commit(self, done: Positions) -> None:
        if self._group:
            moved = {TopicPartition(self._topic.name, n): at for n, at in done.items() - self._committed.items()}
            if ours := {each: at for each, at in moved.items() if each in self._consumer.client.assignment()}:
                with suppress(Unavailable):  # the group has moved on, or Kafka is away: at worst some changes repeat
                    async with translate_errors(self._settings):
                        await self._consumer.client.commit(ours)
                    self._committed, self._unsaved = dict(done), self._unsaved | ours
            if time.monotonic() > self._saved_at + _BACKUP_SECONDS:
                await self._save()

    async def _save(self) -> None:
        if self._backup and self._unsaved:
            offsets, self._unsaved, self._saved_at = self._unsaved, {}, time.monotonic()
            with suppress(Unavailable):  # likewise
                await self._backup.save(self._topic_id, offsets)

    async def close(self) -> None:
        try:
            await self._save()
        finally:
            await self._open.aclose()

    async def _assign(self, partitions: list[TopicPartition], starts: Positions | None) -> Offsets:
        consumer = self._consumer = await self._open.enter_async_context(
            Consumer(self._settings, auto_offset_reset="earliest")
        )
        offsets = await (consumer.beginnings if self._from_beginning and not starts else consumer.ends)(partitions)
        if starts:
            if len(starts) != len(partitions) or not all(0 <= starts[n] <= end for (_, n), end in offsets.items()):
                raise InvalidQuestion("that cursor is from another pipeline")
            offsets = {each: starts[each.partition] for each in partitions}
        consumer.read_from(offsets)
        return offsets

    async def _join(self, partitions: list[TopicPartition]) -> Offsets:
        await self._give_group_offsets(partitions)
        consumer = self._consumer = Consumer(
            self._settings,
            group_id=self._group,
            auto_offset_reset="earliest",
            max_poll_interval_ms=2**31 - 1,  # a slow handler keeps its partitions
            heartbeat_interval_ms=1000,
            request_timeout_ms=15_000,
        )
        await self._open.enter_async_context(consumer)
        await consumer.join(self._topic.name, _JOIN_SECONDS)
        return await consumer.positions()

    async def _give_group_offsets(self, partitions: list[TopicPartition]) -> None:
        """Commit offsets for a group that has none. Only their backup can tell a new group from one that lost them."""
        async with Admin(self._settings) as admin:
            self._topic_id = await admin.existing_id(self._topic)
            committed = await admin.committed(self._group, self._topic_id)
            if await admin.partitions(self._topics.offsets):
                self._backup = OffsetBackup(self._settings, self._group)
                self._open.push_async_callback(self._backup.close)
        if not (lacking := [each for each in partitions if each not in committed]):
            return
        if not (self._backup or self._from_beginning):
            raise Unavailable(
                "Kafka",
                f"without the topic {self._topics.offsets.name}, a new group looks like one whose offsets expired: "
                "upgrade the workers and allow Read and Write on it, or subscribe from the beginning",
            )
        async with Consumer(self._settings, group_id=self._group) as consumer:
            saved = await self._backup.load() if self._backup else {}
            is_new = not (committed or saved)
            starts = await (consumer.ends if is_new and not self._from_beginning else consumer.beginnings)(lacking)
            starts |= {
                each: at.offset for each, at in saved.items() if each in starts and at.topic_id == self._topic_id
            }
            if self._backup and is_new:
                await self._backup.save(self._topic_id, starts)
            consumer.read_from(starts)
            async with translate_errors(self._settings):
                with suppress(CommitFailedError, UnknownMemberIdError):  # another member has joined, after doing this
                    await consumer.client.commit(starts)

    async def _partitions(self) -> list[TopicPartition]:
        async with Admin(self._settings) as admin:
            for _ in range(10 * _TOPIC_SECONDS):
                # A worker creates this topic last, when the changelogs have all their partitions.
                if await admin.partitions(self._topics.rejected) and (found := await admin.partitions(self._topic)):
                    return found
                await asyncio.sleep(0.1)
        raise Unavailable("worker", f"Kafka has no topic {self._topic.name} yet: start `normfusion worker`")
