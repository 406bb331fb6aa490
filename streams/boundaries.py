"""This module fixes the boundary of an erasure that gives no time, once for all partitions of the log."""

from normfusion.backends.kafka import boundary
from normfusion.backends.redis.connection import Store
from normfusion.fold.commands import Boundary, Erase
from normfusion.internals.record_batches import Record
from normfusion.settings import Settings

_KEPT_SECONDS = 30 * 86_400


class Boundaries:
    """This finds the boundaries of the erasures in one fetch."""

    def __init__(self, settings: Settings, topic_id: int) -> None:
        self._settings, self._topic_id = settings, topic_id
        self._now: Boundary | None = None
        self.records: dict[tuple[int, int], Record] = {}
        """The erasures' records are here, by partition and offset."""

    async def of(self, erase: Erase) -> Boundary:
        """Return the boundary, which our client puts in a header.

        In its own partition, it is just after the erasure.
        """
        header = dict(self.records[erase.partition, erase.offset].headers).get(boundary.HEADER)
        found = boundary.unpack(header, self._topic_id) or await self._fixed(erase)
        ends = list(map(found.end_of, range(max(len(found.ends), erase.partition + 1))))
        ends[erase.partition] = erase.offset + 1
        return Boundary(self._topic_id, ends)

    async def _fixed(self, erase: Erase) -> Boundary:
        """Take the input's ends as they are now, unless a router that has since died took them first."""
        now = self._now = self._now or await boundary.boundary_now(self._settings)
        async with Store(self._settings) as store:
            key = store.keys(0).boundary(self._topic_id, erase.partition, erase.offset)
            with store.translate_errors():
                first = await store.redis.set(key, boundary.pack(now), nx=True, get=True, ex=_KEPT_SECONDS)
        return boundary.unpack(first, self._topic_id) or now
