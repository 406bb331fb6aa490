"""The async client. It connects to each server when it first needs it, and imports what sending needs only then."""

import asyncio
import builtins
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from normfusion.errors import Rejected
from normfusion.frames import canonical, frame_key, key_filter
from normfusion.results import Frame, Receipt
from normfusion.settings import Settings
from normfusion.store import frames
from normfusion.store.connection import Store

if TYPE_CHECKING:
    from normfusion.client.sending import Outlet
    from normfusion.client.subscription import Names, Subscription
    from normfusion.events import Event

    Sendable = Event | Mapping[str, Any]


class Client:
    """Sends events, queries frames and subscribes to flips. A server that is away raises `Unavailable`."""

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        """Without `settings`, they come from `overrides`, then NORMFUSION_* variables, then normfusion.toml."""
        self.settings = Settings.load(**(vars(settings) if settings else {}) | overrides)
        self._open = AsyncExitStack()
        self._connecting = asyncio.Lock()
        self._store: Store | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._store = None
        await self._open.aclose()

    async def send(self, events: "Sendable | Iterable[Sendable]", *, wait: bool = False) -> Receipt:
        """Send one event or many, as models or dictionaries, and return once Kafka has them.

        If any is invalid, none is sent and `Rejected` lists the causes. An event without an id is given one.
        With `wait`, go on to `wait`.
        """
        if wait:
            await self.store()  # better to learn that Redis is away before sending than after
        receipt = await self.outlet.send_events(events)
        if wait:
            await self.wait(receipt)
        return receipt

    async def wait(self, receipt: Receipt) -> None:
        """Return once Redis has the events of one of this client's receipts.

        Raises `Rejected` if any reused an id for another claim; the others count.
        """
        from normfusion.client.waiting import wait_until_folded

        if receipt.offsets and (found := await wait_until_folded(await self.store(), self.outlet, receipt.offsets)):
            raise Rejected(found)

    async def get(self, population: str, behavior: str, context: str | Iterable[str] = ()) -> Frame | None:
        """The frame with exactly these conditions, or None if no one has testified on it."""
        return await frames.get_frame(await self.store(), frame_key(population, behavior, context))

    async def list(
        self, population: str, behavior: str | None = None, context: str | Iterable[str] | None = None
    ) -> builtins.list[Frame]:
        """A population's frames, in order of key. `context` picks exactly those conditions; None, any."""
        return await frames.list_frames(await self.store(), canonical(population), key_filter(behavior, context))

    async def populations(self) -> builtins.list[str]:
        return await frames.list_populations(await self.store())

    def subscribe(
        self,
        population: "Names" = None,
        behavior: "Names" = None,
        context: "Names" = None,
        status: "Names" = None,
        *,
        from_beginning: bool = False,
        group: str | None = None,
    ) -> "Subscription":
        """Flips from now, or from the beginning. A `group` resumes where it stopped, and its members share the flips.

        Any one of several populations, behaviors or statuses matches. `context` picks exactly those conditions.
        """
        from normfusion.client.subscription import Subscription, flip_filter

        wanted = flip_filter(population, behavior, context, status)
        return Subscription(self.settings, wanted, from_beginning, group, self._open)

    async def store(self) -> Store:
        if not self._store:
            async with self._connecting:
                self._store = self._store or await self._open.enter_async_context(Store(self.settings))
        return self._store

    @cached_property
    def outlet(self) -> "Outlet":
        from normfusion.client.sending import Outlet

        outlet = Outlet(self.settings)
        self._open.push_async_callback(outlet.close)
        return outlet
