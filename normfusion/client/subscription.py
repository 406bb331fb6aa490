"""A subscription follows flips, and keeps its place among them."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Protocol, Self
from weakref import WeakSet

from normfusion.client.questions import six
from normfusion.errors import InvalidQuestion
from normfusion.names.keys import canonical
from normfusion.results import Flip

Names = str | Iterable[str] | None
Positions = dict[int, int]
"""Positions give, by partition, the offset to read next."""


class FlipConsumer(Protocol):
    async def open(self, starts: Positions | None) -> Positions:
        """Return where reading begins."""

    async def read(self, seconds: float) -> Iterable[tuple[int, int, Flip]]:
        """Return flips, each after its partition and offset. It waits this long for the first."""

    async def commit(self, done: Positions) -> None: ...

    async def close(self) -> None: ...


def flip_filter(population: Names, behavior: Names, context: Names, status: Names) -> Callable[[Flip], bool] | None:
    populations, behaviors, conditions, spelled = map(_as_set, (population, behavior, context, status))
    statuses = set(map(six, spelled or ()))
    if not (populations or behaviors or statuses or conditions is not None):
        return None
    return lambda flip: (
        (not populations or flip.population in populations)
        and (not behaviors or flip.behavior in behaviors)
        and (not statuses or flip.status in statuses)
        and (conditions is None or conditions == set(flip.context))
    )


def _as_set(names: Names) -> set[str] | None:
    return None if names is None else set(map(canonical, [names] if isinstance(names, str) else names))


class Subscription:
    """This class is an async iterator of flips, each frame's in order of version.

    "Now" is when `async with` has been entered.

    Under a group name, a flip is done once the next is asked for, or once `async with` is left without an exception.
    Whatever was not done is delivered again, so a flip may repeat; its `version` tells. A loop that is not inside
    `async with` gives no sign of why it ended, so its last flip is not done.
    """

    _loop: asyncio.AbstractEventLoop | None = None
    """It is set while the subscription is open."""

    def __init__(
        self, consumer: FlipConsumer, wanted: Callable[[Flip], bool] | None, after: str | None, owner: "Subscriptions"
    ) -> None:
        self._consumer, self._wanted, self._owner = consumer, wanted, owner
        self._in_hand = iter(list[tuple[int, int, Flip]]())
        self._undone: Positions = {}  # by partition, the first flip that was taken and is not done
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

    async def __anext__(self) -> Flip:
        self.mark_done()
        while not (flip := self.take()):
            await self.fetch()
        return flip

    @property
    def cursor(self) -> str:
        """Give this to `subscribe(after=...)` to go on after the flip that was last taken."""
        return ".".join(str(self._next[partition]) for partition in sorted(self._next))

    def take(self) -> Flip | None:
        """Return the next flip, if one is in hand. It is not done until `mark_done`."""
        for partition, offset, flip in self._in_hand:
            self._next[partition] = offset + 1
            if not self._wanted or self._wanted(flip):
                self._undone.setdefault(partition, offset)
                return flip
        return None

    def mark_done(self) -> None:
        """Note that the flips taken so far need not be delivered to the group again."""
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
        self.open: WeakSet[Subscription] = WeakSet()
        self._closing: set[asyncio.Task[None]] = set()

    def close_soon(self, subscription: Subscription) -> None:
        self._closing.add(task := asyncio.create_task(subscription.close()))
        task.add_done_callback(self._closing.discard)

    async def finish_closing(self) -> None:
        await asyncio.sleep(0)  # for one that has only just been dropped
        await asyncio.gather(*self._closing)

    async def close(self) -> None:
        await self.finish_closing()
        await asyncio.gather(*(each.close() for each in self.open))
