"""A subscription follows flips or changes of ruling, and keeps its place among them."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, Protocol, Self
from weakref import WeakSet

from normfusion.client.questions import named_ruling, six
from normfusion.errors import InvalidQuestion
from normfusion.names.keys import canonical
from normfusion.results import Change, Flip, RulingChange

Names = str | Iterable[str] | None
Positions = dict[int, int]
"""Positions give, by partition, the offset to read next."""


class ChangelogConsumer(Protocol):
    async def open(self, starts: Positions | None) -> Positions:
        """Return where reading begins."""

    async def read(self, seconds: float) -> Iterable[tuple[int, int, Any]]:
        """Return changes, each after its partition and offset. It waits this long for the first."""

    async def commit(self, done: Positions) -> None: ...

    async def close(self) -> None: ...


def change_filter(
    population: Names, behavior: Names, context: Names, own: Callable[[Change], bool] | None
) -> Callable[[Change], bool] | None:
    """Return a test for the changes of these frames that also pass `own`, or None if all do."""
    populations, behaviors, conditions = map(_as_set, (population, behavior, context))
    if not (populations or behaviors or own or conditions is not None):
        return None
    return lambda change: (
        (not populations or change.population in populations)
        and (not behaviors or change.behavior in behaviors)
        and (not own or own(change))
        and (conditions is None or conditions == set(change.context))
    )


def status_filter(status: Names) -> Callable[[Flip], bool] | None:
    statuses = set(map(six, _as_set(status) or ()))
    return (lambda flip: flip.status in statuses) if statuses else None


def ruling_filter(ruling: Names) -> Callable[[RulingChange], bool] | None:
    """Return a test for the changes to or from one of these rulings."""
    rulings = set(map(named_ruling, _as_set(ruling) or ()))
    return (lambda change: change.ruling in rulings or change.previous in rulings) if rulings else None


def _as_set(names: Names) -> set[str] | None:
    return None if names is None else set(map(canonical, [names] if isinstance(names, str) else names))


class Subscription(Generic[Change]):
    """This class is an async iterator of changes, each frame's in order of version.

    "Now" is when `async with` has been entered.

    Under a group name, a change is done once the next is asked for, or once `async with` is left without an exception.
    Whatever was not done is delivered again, so a change may repeat; its `version` tells. A loop that is not inside
    `async with` gives no sign of why it ended, so its last change is not done.
    """

    _loop: asyncio.AbstractEventLoop | None = None
    """It is set while the subscription is open."""

    def __init__(
        self,
        consumer: ChangelogConsumer,
        wanted: Callable[[Change], bool] | None,
        after: str | None,
        owner: "Subscriptions",
    ) -> None:
        self._consumer, self._owner = consumer, owner
        self._wanted: Callable[[Change], bool] | None = wanted
        self._in_hand: Iterator[tuple[int, int, Change]] = iter([])
        self._undone: Positions = {}  # by partition, the first change that was taken and is not done
        try:
            self._next = dict(enumerate(map(int, after.split(".")))) if after else {}
        except ValueError:
            raise InvalidQuestion("that is not a subscription's cursor") from None

    async def __aenter__(self) -> Self:
        await self._owner.finish_closing()
        self._next, self._loop = await self._consumer.open(self._next or None), asyncio.get_running_loop()
        self._owner.open.add(self)
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if not kind:
            self.mark_done()
        await self.close()

    async def close(self) -> None:
        if self._loop:
            self._loop, self._in_hand = None, iter([])
            try:
                await self._consumer.commit(self._next | self._undone)
            finally:
                await self._consumer.close()

    def __del__(self) -> None:
        """Close a subscription that is dropped while open, or it would keep its group's partitions from the next."""
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._owner.close_soon, self)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Change:
        self.mark_done()
        while not (change := self.take()):
            await self.fetch()
        return change

    @property
    def cursor(self) -> str:
        """Give this to `subscribe(after=...)` to go on after the change that was last taken."""
        return ".".join(str(self._next[partition]) for partition in sorted(self._next))

    def take(self) -> Change | None:
        """Return the next change, if one is in hand. It is not done until `mark_done`."""
        for partition, offset, change in self._in_hand:
            self._next[partition] = offset + 1
            if not self._wanted or self._wanted(change):
                self._undone.setdefault(partition, offset)
                return change
        return None

    def mark_done(self) -> None:
        """Note that the changes taken so far need not be delivered to the group again."""
        self._undone.clear()

    async def fetch(self, seconds: float = 1) -> None:
        """Once `take` has run dry, wait this long for more."""
        if not self._loop:
            await self.__aenter__()
        await self._consumer.commit(self._next | self._undone)
        self._in_hand = iter(await self._consumer.read(seconds))


class Subscriptions:
    """These are the open subscriptions of one client, which end with it."""

    def __init__(self) -> None:
        self.open: WeakSet[Subscription[Any]] = WeakSet()
        self._closing: set[asyncio.Task[None]] = set()

    def close_soon(self, subscription: Subscription[Any]) -> None:
        self._closing.add(task := asyncio.create_task(subscription.close()))
        task.add_done_callback(self._closing.discard)

    async def finish_closing(self) -> None:
        await asyncio.sleep(0)  # for one that has only just been dropped
        await asyncio.gather(*self._closing)

    async def close(self) -> None:
        await self.finish_closing()
        await asyncio.gather(*(each.close() for each in self.open))
