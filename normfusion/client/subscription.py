"""Following flips."""

from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack
from typing import Protocol, Self

from normfusion.client.questions import six
from normfusion.errors import InvalidQuestion
from normfusion.frames import canonical
from normfusion.results import Flip

Names = str | Iterable[str] | None
Places = dict[int, int]
"""By partition, the offset to read next."""


class Feed(Protocol):
    async def open(self, starts: Places | None) -> Places:
        """Return where reading begins."""

    async def read(self, seconds: float) -> Iterable[tuple[int, int, Flip]]:
        """Flips, each after its partition and offset. It waits this long for the first."""

    async def commit(self, done: Places) -> None: ...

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
    """An async iterator of flips, each frame's in order of version. "Now" is when `async with` has been entered.

    Under a group name, a flip is done once the next is asked for or the block is left without an exception.
    Whatever was not done is delivered again, so after a crash a flip may repeat; its `version` tells.
    """

    def __init__(
        self, feed: Feed, wanted: Callable[[Flip], bool] | None, after: str | None, owner: AsyncExitStack
    ) -> None:
        """Closing `owner` closes a subscription that is iterated without `async with`."""
        self._feed, self._wanted, self._owner = feed, wanted, owner
        self._in_hand = iter(list[tuple[int, int, Flip]]())
        self._last: tuple[int, int, Flip] | None = None  # the flip that was last taken
        self._opened = False
        try:
            self._next = dict(enumerate(map(int, after.split(".")))) if after else {}
        except ValueError:
            raise InvalidQuestion("that is not a subscription's cursor") from None

    async def __aenter__(self) -> Self:
        self._next, self._opened = await self._feed.open(self._next or None), True
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        undone = {self._last[0]: self._last[1]} if kind and self._last else {}
        await self._feed.commit(self._next | undone)
        await self._feed.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Flip:
        while not (flip := self.take()):
            await self.fetch()
        return flip

    @property
    def cursor(self) -> str:
        """Give this to `subscribe(after=...)` to go on after the flip that was last taken."""
        return ".".join(str(self._next[partition]) for partition in sorted(self._next))

    def take(self) -> Flip | None:
        """The next flip, if one is in hand."""
        for placed in self._in_hand:
            partition, offset, flip = self._last = placed
            self._next[partition] = offset + 1
            if not self._wanted or self._wanted(flip):
                return flip
        self._last = None
        return None

    async def fetch(self, seconds: float = 1) -> None:
        """Once `take` has run dry, wait this long for more."""
        if not self._opened:
            await self._owner.enter_async_context(self)
        await self._feed.commit(self._next)
        self._in_hand = iter(await self._feed.read(seconds))
