"""Events onto `testimony`. One client keeps to one partition, so its events are folded in the order sent."""

import asyncio
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from itertools import chain, repeat

from aiokafka import TopicPartition

from normfusion.client.encoding import checked
from normfusion.clock import LEAD_MS
from normfusion.intake import Admitted, Intake, with_id
from normfusion.kafka.admin import Admin
from normfusion.kafka.reader import Offsets, Reader
from normfusion.kafka.sender import Outgoing, Sender
from normfusion.kafka.topics import Topics
from normfusion.results import Receipt
from normfusion.settings import DEFAULT_PARTITIONS, Settings

Valid = tuple[list[bytes], list[int | None]]
"""Records, each with an id, and the times that were settled for those that have none."""


def valid_records(records: Sequence[bytes], admitted: Admitted) -> Valid:
    ids, valid = admitted.ids, admitted.valid()
    named = [with_id(records[index], ids[index]) if index in ids else records[index] for index in valid]
    return named, list(map(admitted.times.get, valid))


def outgoing(valid: Valid) -> Iterator[Outgoing]:
    """A settled time travels as the record's timestamp."""
    records, times = valid
    return zip(times, repeat(None), records, repeat([]))


class Outlet:
    partition: TopicPartition

    def __init__(self, settings: Settings) -> None:
        self._settings, self._topics = settings, Topics(settings)
        self._intake = Intake(settings, lead=LEAD_MS)
        self.rejected_before: Offsets = {}
        """No rejection of anything sent from now on lies below these offsets."""
        self._turn = asyncio.Lock()
        self._open = AsyncExitStack()
        self._sender: Sender | None = None

    async def send_events(self, events: object) -> Receipt:
        pieces = checked(events, self._intake)
        records = chain.from_iterable(outgoing(valid_records(some, admitted)) for _, some, admitted in pieces)
        ids = [id for *_, each in pieces for id in each.valid_ids()]
        return await self.send(records, ids) if ids else Receipt([], [])

    async def send(self, records: Iterable[Outgoing], ids: list[str]) -> Receipt:
        """Return once Kafka has acknowledged them. After an error, some may have been written."""
        async with self._turn:
            try:
                sender = await self.connect()
                rejected_before = self.rejected_before
                await sender.send(self.partition, records)
                return Receipt(ids, await sender.acknowledged(), rejected_before)
            except BaseException:
                await self.close()
                raise

    async def close(self) -> None:
        self._sender = None
        await self._open.aclose()

    async def connect(self) -> Sender:
        if self._sender:
            return self._sender
        if not hasattr(self, "partition"):
            async with Admin(self._settings) as admin, Reader(self._settings) as reader:
                partitions = await admin.ensure(self._topics.testimony, self._settings.partitions or DEFAULT_PARTITIONS)
                self.rejected_before = await reader.ends(await admin.partitions(self._topics.rejected))
            self.partition = random.choice(partitions)
        self._sender = await self._open.enter_async_context(Sender(self._settings))
        return self._sender
