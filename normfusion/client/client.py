"""This is the async client.

It connects to each server when it first needs it, and only then imports what Kafka needs.
"""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING, Any

from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.source import RedisSource
from normfusion.client.base import BaseClient
from normfusion.client.subscription import ChangelogConsumer
from normfusion.errors import Rejection
from normfusion.results import Receipt, Retention
from normfusion.settings import Settings

if TYPE_CHECKING:
    from normfusion.client.encoding import Checked
    from normfusion.client.event_producer import EventProducer
    from normfusion.client.operations import Operation
    from normfusion.fold.commands import Boundary


class Client(BaseClient):
    """A client sends events, asks questions and subscribes to flips. A server that is away raises `Unavailable`."""

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        super().__init__(settings, **overrides)
        self._connecting = asyncio.Lock()
        self._source: RedisSource | None = None

    async def close(self) -> None:
        self._source = None
        vars(self).pop("producer", None)
        await super().close()

    async def source(self) -> RedisSource:
        if not self._source:
            async with self._connecting:
                self._source = self._source or RedisSource(await self._open.enter_async_context(Store(self.settings)))
        return self._source

    @cached_property
    def producer(self) -> "EventProducer":
        from normfusion.client.event_producer import EventProducer

        producer = EventProducer(self.settings)
        self._open.push_async_callback(producer.close)
        return producer

    def after_fork(self) -> "Client":
        return Client(self.settings)

    async def check_ready_to_wait(self) -> None:
        await (await self.source()).store.position(0)
        await self.producer.check_right_to_wait()

    async def _send(self, events: "Checked") -> Receipt:
        from normfusion.client.event_producer import valid_records

        pieces = [valid_records(records, admitted) for _, records, admitted in events.pieces]
        return await self.producer.send(pieces, events.ids) if events.ids else Receipt([], [])

    async def _wait(self, receipt: Receipt) -> list[Rejection]:
        from normfusion.client.waiting import wait_until_folded

        return await wait_until_folded((await self.source()).store, self.producer, receipt) if receipt.offsets else []

    async def purge(self) -> None:
        from normfusion.client import operator

        await operator.purge(await self.source())

    async def retention(self) -> Retention:
        from normfusion.client import operator

        return await operator.retention(await self.source())

    async def _settle(self) -> None:
        from normfusion.client import operator

        await operator.settle(await self.source())

    async def _submit(self, operation: "Operation") -> None:
        from normfusion.client import operator

        await operator.submit(await self.source(), operation)

    async def _boundary(self) -> "Boundary":
        from normfusion.backends.kafka.boundary import boundary_now

        return await boundary_now(self.settings)

    def _consumer_of(self, kind: type, from_beginning: bool, group: str | None) -> ChangelogConsumer:
        from normfusion.client.changelog_consumer import KafkaChangelogConsumer

        return KafkaChangelogConsumer(self.settings, kind, from_beginning, group)
