"""The async client. It connects to each server when it first needs it, and imports what Kafka needs only then."""

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING, Any

from normfusion.client.base import BaseClient
from normfusion.client.subscription import Feed
from normfusion.results import Receipt, Rejection
from normfusion.settings import Settings
from normfusion.store.connection import Store
from normfusion.store.source import RedisSource

if TYPE_CHECKING:
    from normfusion.client.encoding import Checked
    from normfusion.client.sending import Outlet


class Client(BaseClient):
    """Sends events, asks questions and subscribes to flips. A server that is away raises `Unavailable`."""

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        super().__init__(settings, **overrides)
        self._connecting = asyncio.Lock()
        self._source: RedisSource | None = None

    async def close(self) -> None:
        self._source = None
        vars(self).pop("outlet", None)
        await super().close()

    async def source(self) -> RedisSource:
        if not self._source:
            async with self._connecting:
                self._source = self._source or RedisSource(await self._open.enter_async_context(Store(self.settings)))
        return self._source

    @cached_property
    def outlet(self) -> "Outlet":
        from normfusion.client.sending import Outlet

        outlet = Outlet(self.settings)
        self._open.push_async_callback(outlet.close)
        return outlet

    def after_fork(self) -> "Client":
        return Client(self.settings)

    async def check_ready_to_wait(self) -> None:
        await (await self.source()).store.position(0)
        await self.outlet.check_right_to_wait()

    async def _send(self, events: "Checked") -> Receipt:
        from normfusion.client.sending import valid_records

        pieces = [valid_records(records, admitted) for _, records, admitted in events.pieces]
        return await self.outlet.send(pieces, events.ids) if events.ids else Receipt([], [])

    async def _wait(self, receipt: Receipt) -> list[Rejection]:
        from normfusion.client.waiting import wait_until_folded

        return await wait_until_folded((await self.source()).store, self.outlet, receipt) if receipt.offsets else []

    def _feed(self, from_beginning: bool, group: str | None) -> Feed:
        from normfusion.client.feed import KafkaFeed

        return KafkaFeed(self.settings, from_beginning, group)
