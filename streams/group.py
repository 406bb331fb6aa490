"""This module keeps a worker in the consumer group, which gives it partitions and takes their offsets."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from aiokafka import TopicPartition

from normfusion.backends.kafka.connection import Connected, options, translate_errors
from normfusion.backends.kafka.consumer import Offsets
from normfusion.backends.kafka.offset_backup import OffsetBackup
from normfusion.backends.kafka.topics import Topics
from normfusion.closing import closing
from normfusion.errors import Unavailable
from normfusion.internals.faust_app import GroupApp
from normfusion.settings import Settings

_REBALANCE_SECONDS = 45
_COMMIT_INTERVAL = 0.1


class Group(Connected):
    def __init__(
        self,
        settings: Settings,
        on_assigned: Callable[["Group", set[TopicPartition]], None],
        on_revoked: Callable[[], Awaitable[None]],
    ) -> None:
        self._settings, self._topics = settings, Topics(settings)
        self._on_assigned, self._on_revoked = on_assigned, on_revoked
        self._uncommitted: Offsets = {}
        self._advanced = asyncio.Event()
        self._leaving, self._input_id = False, 0
        self.backup = OffsetBackup(settings, self._topics.group)
        self._app = GroupApp(self._topics.group, options(settings))
        self._app.on_partitions_assigned.connect(self._assigned)
        self._app.on_partitions_revoked.connect(self._revoked)

    async def _start(self) -> None:
        self._committer = asyncio.create_task(self._keep_committing())
        await self._app.start()
        await self._app.join([self._topics.testimony.name, self._topics.log.name])

    async def __aexit__(self, *_: object) -> None:
        """Let the work in hand finish, commit its offsets, and hand the partitions on."""
        self._leaving = True
        await self._revoked()
        self._committer.cancel()
        await asyncio.gather(closing(self._app.stop(), 3), self.backup.close())

    async def poll(self) -> None:
        """Keep the membership alive, and raise whatever has gone wrong with it. This takes about a second."""
        async with translate_errors(self._settings, _REBALANCE_SECONDS):
            await self._app.in_thread(lambda consumer: consumer.getmany(timeout_ms=1000))

    async def commit(self, offsets: Offsets) -> None:
        """Commit offsets. Kafka takes them only from a current member, so this also confirms that they are ours."""
        inputs = {each: at for each, at in offsets.items() if each.topic == self._topics.testimony.name}
        noted = {each: (at, str(self._input_id) if each in inputs else "") for each, at in offsets.items()}
        if inputs:
            await self.backup.save(self._input_id, inputs)
        async with translate_errors(self._settings):
            await self._app.in_thread(lambda consumer: consumer.commit(noted))

    def set_input(self, topic_id: int) -> None:
        """The input's offsets are committed with its id from now on. Those of an earlier topic are dropped."""
        if topic_id != self._input_id:
            name, self._input_id = self._topics.testimony.name, topic_id
            self._uncommitted = {each: at for each, at in self._uncommitted.items() if each.topic != name}

    def commit_soon(self, offsets: Offsets) -> None:
        self._uncommitted |= offsets
        self._advanced.set()

    async def _keep_committing(self) -> None:
        while True:
            await self._advanced.wait()
            self._advanced.clear()
            try:
                await self._flush()
            except Unavailable:
                self._advanced.set()
            await asyncio.sleep(_COMMIT_INTERVAL)

    async def _flush(self) -> None:
        if offsets := dict(self._uncommitted):
            await self.commit(offsets)
            self._uncommitted = dict(self._uncommitted.items() - offsets.items())

    async def _assigned(self, _: object, /, *arguments: Any, **__: object) -> None:
        (assigned,) = arguments
        if not self._leaving:
            self._on_assigned(self, {TopicPartition(*each) for each in assigned})

    async def _revoked(self, *_: object, **__: object) -> None:
        await self._on_revoked()
        with suppress(Unavailable, TimeoutError):
            await asyncio.wait_for(self._flush(), 1)
        self._uncommitted = {}
