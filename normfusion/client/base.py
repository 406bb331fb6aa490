"""What the real client and the one in memory have in common."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, Self

from normfusion.client.questions import Questions
from normfusion.client.subscription import Feed, Names, Subscription, flip_filter
from normfusion.errors import InvalidQuestion
from normfusion.results import Receipt
from normfusion.settings import Settings

if TYPE_CHECKING:
    from normfusion.events import Event

    Sendable = Event | Mapping[str, Any]


class BaseClient(Questions):
    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        """Settings come from `overrides`, then `settings` or else NORMFUSION_* variables and normfusion.toml."""
        self.settings = settings.replace(**overrides) if settings else Settings.load(**overrides)
        self._open = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._open.aclose()

    async def send(self, events: "Sendable | Iterable[Sendable]", *, wait: bool = False) -> Receipt:
        """Send one event or many, as models or dictionaries, and return once Kafka has them.

        If any is invalid, none is sent and `Rejected` lists the causes. An event without an id is given one.
        With `wait`, go on to `wait`.
        """
        if wait:
            await self.source()  # better to learn that Redis is away before sending than after
        receipt = await self._send(events)
        if wait:
            await self.wait(receipt)
        return receipt

    @abstractmethod
    async def _send(self, events: object) -> Receipt: ...

    @abstractmethod
    async def wait(self, receipt: Receipt) -> None:
        """Return once queries show the events of one of this client's receipts.

        Raises `Rejected` if any reused an id for another claim; the others count.
        """

    def subscribe(
        self,
        population: Names = None,
        behavior: Names = None,
        context: Names = None,
        status: Names = None,
        *,
        from_beginning: bool = False,
        group: str | None = None,
        after: str | None = None,
    ) -> Subscription:
        """Flips from now, from the beginning, or `after` an earlier subscription's `cursor`.

        A `group` resumes where it stopped, and its members share the flips.
        Any one of several populations, behaviors or statuses matches. `context` picks exactly those conditions.
        """
        if group and after:
            raise InvalidQuestion("a group keeps its own place, so it cannot be given a cursor")
        wanted = flip_filter(population, behavior, context, status)
        return Subscription(self._feed(from_beginning, group), wanted, after, self._open)

    @abstractmethod
    def _feed(self, from_beginning: bool, group: str | None) -> Feed: ...
