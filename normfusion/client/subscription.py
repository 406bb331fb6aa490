"""Following `norm-changes`."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import AsyncExitStack, suppress
from types import TracebackType
from typing import Self

import msgspec
from aiokafka import TopicPartition

from normfusion import fields
from normfusion.errors import Unavailable
from normfusion.frames import canonical
from normfusion.kafka.admin import Admin
from normfusion.kafka.connection import reaching
from normfusion.kafka.reader import Offsets, Reader
from normfusion.kafka.topics import Topics
from normfusion.results import Flip
from normfusion.settings import Settings

Names = str | Iterable[str] | None

_decode = msgspec.json.Decoder(Flip).decode
_TOPIC_PATIENCE, _JOIN_PATIENCE = 10, 45


def flip_filter(population: Names, behavior: Names, context: Names, status: Names) -> Callable[[Flip], bool] | None:
    """Any one of several populations, behaviors or statuses will do. The conditions must be exactly those given."""
    populations, behaviors, conditions, spelled = map(_as_set, (population, behavior, context, status))
    statuses = {fields.status("status", each) for each in spelled or ()}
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
        self,
        settings: Settings,
        wanted: Callable[[Flip], bool] | None,
        from_beginning: bool,
        group: str | None,
        owner: AsyncExitStack,
    ) -> None:
        """Closing `owner` closes a subscription that is iterated without `async with`."""
        self._owner = owner
        self._settings, self._wanted, self._from_beginning, self._group = settings, wanted, from_beginning, group
        self._open = AsyncExitStack()
        self._reader: Reader | None = None
        self._flips: list[Flip] = []
        self._places: list[tuple[TopicPartition, int]] = []
        self._taken = 0
        self._done: Offsets = {}  # where the group would resume, were the flips in hand all done

    async def __aenter__(self) -> Self:
        try:
            self._reader = await self._connect()
        except BaseException:
            await self._open.aclose()
            raise
        return self

    async def __aexit__(self, kind: type[BaseException] | None, _: object, __: TracebackType | None) -> None:
        undone = self._places[max(0, self._taken - (kind is not None)) :]
        self._done |= dict(reversed(undone))
        self._flips, self._places, self._taken = [], [], 0
        await self._commit()
        await self._open.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Flip:
        while not (flip := self.take()):
            await self.fetch()
        return flip

    def take(self) -> Flip | None:
        """The next flip, if one is in hand."""
        if self._taken == len(self._flips):
            return None
        self._taken += 1
        return self._flips[self._taken - 1]

    async def fetch(self, seconds: float = 1) -> None:
        """Once `take` has run dry, wait this long for more."""
        if not self._reader:
            await self._owner.enter_async_context(self)
        assert self._reader
        self._flips, self._places, self._taken = [], [], 0
        await self._commit()
        for partition, batches in (await self._reader.fetch(seconds)).items():
            records = [record for batch in batches for record in batch.records() if record.value]
            flips = [_decode(record.value) for record in records]  # type: ignore[arg-type]
            kept = [at for at, flip in enumerate(flips) if self._wanted(flip)] if self._wanted else range(len(flips))
            self._flips += [flips[at] for at in kept]
            if self._group and records:
                self._places += [(partition, records[at].offset) for at in kept]
                self._done[partition] = records[-1].offset + 1

    async def _connect(self) -> Reader:
        partitions = await self._partitions()
        if not self._group:
            reader = await self._open.enter_async_context(Reader(self._settings))
            reader.read_from(await (reader.beginnings if self._from_beginning else reader.ends)(partitions))
            return reader
        reader = Reader(
            self._settings,
            group_id=self._settings.scoped(f"normfusion-subscriber.{self._group}"),
            auto_offset_reset="earliest" if self._from_beginning else "latest",
            max_poll_interval_ms=2**31 - 1,  # a slow handler keeps its partitions
            heartbeat_interval_ms=1000,
            request_timeout_ms=15_000,
        )
        await self._open.enter_async_context(reader)
        reader.consumer.subscribe([partitions[0].topic])
        async with reaching(self._settings, _JOIN_PATIENCE):
            await reader.consumer._subscription.wait_for_assignment()
        self._reader, self._done = reader, await reader.positions()
        await self._commit()  # so that a new group misses nothing from here on
        return reader

    async def _partitions(self) -> list[TopicPartition]:
        topics = Topics(self._settings)
        async with Admin(self._settings) as admin:
            for _ in range(10 * _TOPIC_PATIENCE):
                # A worker creates this topic last, when `norm-changes` has all its partitions.
                if await admin.partitions(topics.rejected):
                    return await admin.partitions(topics.changes)
                await asyncio.sleep(0.1)
        raise Unavailable("worker", f"Kafka has no topic {topics.changes.name} yet: start `normfusion worker`")

    async def _commit(self) -> None:
        if self._reader and (ours := self._reader.consumer.assignment() & self._done.keys()):
            with suppress(Unavailable):  # the group has moved on, or Kafka is away: at worst some flips repeat
                async with reaching(self._settings):
                    await self._reader.consumer.commit({each: self._done[each] for each in ours})
        self._done = {}
