"""This module holds what the real client and the one in memory have in common."""

from abc import abstractmethod
from asyncio import to_thread
from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self

from normfusion.analysis.permission import MayI
from normfusion.client.operations import Operations
from normfusion.client.questions import listed
from normfusion.client.subscription import (
    ChangelogConsumer,
    Names,
    Subscription,
    Subscriptions,
    change_filter,
    ruling_filter,
    status_filter,
)
from normfusion.errors import Halted, InvalidQuestion, Rejected, Rejection, Unavailable
from normfusion.guardrails import Guardrail
from normfusion.results import Change, Erased, Flip, Permission, Receipt, RulingChange
from normfusion.settings import Settings

if TYPE_CHECKING:
    from normfusion.client.encoding import Checked
    from normfusion.events.models import Event

    Sendable = Event | Mapping[str, Any]


class BaseClient(Operations):
    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        """Settings come from `overrides`, then `settings` or else NORMFUSION_* variables and normfusion.toml."""
        self.settings = settings.replace(**overrides) if settings else Settings.load(**overrides)
        self._open, self._subscriptions = AsyncExitStack(), Subscriptions()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._subscriptions.close()
        await self._open.aclose()

    @abstractmethod
    def after_fork(self) -> "BaseClient":
        """Return the client for a forked child to use. It shares no connection with the parent."""

    async def send(self, events: "Sendable | Iterable[Sendable] | Checked", *, wait: bool = False) -> Receipt:
        """Send one event or many, as models or dictionaries, and return once Kafka has them.

        If any is invalid, none is sent and `Rejected` lists the causes. An event without an id is given one.
        With `wait`, go on to `wait`. After any error, its `ids` tell which events may have counted.
        """
        from normfusion.client.encoding import checked

        valid = checked(events, self.settings)
        if wait:
            await self.check_ready_to_wait()
        receipt = await self._send(valid)
        if wait:
            await self.wait(receipt)
        return receipt

    async def wait(self, receipt: Receipt) -> None:
        """Return once queries show the events of one of this client's receipts.

        Raises `Rejected` if any reused an id for another claim; the others count.
        """
        try:
            rejections = await self._wait(receipt)
        except Unavailable as error:
            raise error.after_sending(receipt.ids) from None
        if rejections:
            rejected = Rejected(rejections)
            rejected.ids = receipt.ids
            raise rejected

    async def erase(
        self, speaker: str | int, time: datetime | str | int | None = None, *, purge: bool = False
    ) -> Erased:
        """Withdraw all that the speaker has said, or said up to `time`. Wait, and tell how many testimonies went.

        With `purge`, also wait until they are gone from the log, which otherwise takes up to a day.
        """
        from normfusion.columns.texts import encoded
        from normfusion.fold.dedup import speaker_digest

        source, digest = await self.source(), speaker_digest(encoded(str(speaker)))
        earlier = await source.erased_count(digest)
        await self.send({"type": "erasure", "speaker": speaker, "time": time}, wait=True)
        erased = Erased(max(0, await source.erased_count(digest) - earlier), earlier)
        if purge:
            await self.purge()
        return erased

    async def may(
        self,
        behavior: str,
        facts: str | Iterable[str] = (),
        populations: str | Iterable[str] = (),
        *,
        never: Iterable[Mapping[str, Any] | Guardrail] = (),
        entailments: Iterable[str | tuple[str, str]] = (),
    ) -> Permission:
        """Answer yes, no or ask: may one do this, given these facts? The first population with a ruling decides.

        Guardrails come first. `never` and `entailments` add to those of the settings, for this question alone.
        """
        given = {"never": [*never], "entailments": [*entailments]}
        settings = self.settings.replace(**given) if any(given.values()) else self.settings
        question = await to_thread(
            MayI, behavior, listed(facts), listed(populations), settings.never, settings.entailments
        )
        try:
            source = await self.source()
            keys = await source.behavior_keys(question.tokens, question.facts)
            frames = await source.frames(await to_thread(question.relevant, keys))
        except (Unavailable, Halted):
            if not question.breach:  # a guardrail needs no crowd
                raise
            frames = []
        return await to_thread(question.answer, frames)

    async def check_ready_to_wait(self) -> None:
        """Raise, before anything is sent, if waiting for it would fail."""

    @abstractmethod
    async def _send(self, events: "Checked") -> Receipt: ...

    @abstractmethod
    async def _wait(self, receipt: Receipt) -> list[Rejection]: ...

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
    ) -> Subscription[Flip]:
        """Follow flips from now, from the beginning, or `after` an earlier subscription's `cursor`.

        A `group` resumes where it stopped, and its members share the flips.
        Any one of several populations, behaviors or statuses matches. `context` picks exactly those conditions.
        """
        wanted = change_filter(population, behavior, context, status_filter(status))
        return self._subscription(Flip, wanted, from_beginning, group, after)

    def rulings(
        self,
        population: Names = None,
        behavior: Names = None,
        context: Names = None,
        ruling: Names = None,
        *,
        from_beginning: bool = False,
        group: str | None = None,
        after: str | None = None,
    ) -> Subscription[RulingChange]:
        """Follow changes of ruling, as `subscribe` follows flips. `ruling` picks the changes to it and from it."""
        wanted = change_filter(population, behavior, context, ruling_filter(ruling))
        return self._subscription(RulingChange, wanted, from_beginning, group, after)

    def _subscription(
        self,
        kind: type[Change],
        wanted: Callable[[Change], bool] | None,
        from_beginning: bool,
        group: str | None,
        after: str | None,
    ) -> Subscription[Change]:
        if group and after:
            raise InvalidQuestion("a group keeps its own place, so it cannot be given a cursor")
        return Subscription(self._consumer_of(kind, from_beginning, group), wanted, after, self._subscriptions)

    @abstractmethod
    def _consumer_of(self, kind: type, from_beginning: bool, group: str | None) -> ChangelogConsumer:
        """Return a consumer of the changelog that holds this kind of change."""
