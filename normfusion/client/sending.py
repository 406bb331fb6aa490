"""Events onto `testimony`. One client keeps to one partition, so its events are folded in the order sent."""

import asyncio
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from typing import Any

from aiokafka import TopicPartition
from pydantic import BaseModel

from normfusion.client.encoding import encode
from normfusion.errors import Rejected
from normfusion.intake import Admitted, Intake, with_id
from normfusion.kafka.admin import Admin
from normfusion.kafka.reader import Offsets, Reader
from normfusion.kafka.sender import Outgoing, Sender
from normfusion.kafka.topics import Topics
from normfusion.results import Receipt, Rejection
from normfusion.settings import DEFAULT_PARTITIONS, Settings

_CHECKED_AT_ONCE = 20_000


def outgoing(records: Sequence[bytes], admitted: Admitted) -> Iterator[Outgoing]:
    """The valid records, each with an id. A time that was settled for one travels as its timestamp."""
    ids, times = admitted.ids, admitted.times
    for index in admitted.valid():
        yield times.get(index), None, with_id(records[index], ids[index]) if index in ids else records[index], []


class Outlet:
    partition: TopicPartition
    rejected_before: Offsets
    """No rejection of anything sent here lies below these offsets."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._topics = settings, Topics(settings)
        self._intake = Intake(settings)
        self._turn = asyncio.Lock()
        self._open = AsyncExitStack()
        self._sender: Sender | None = None

    async def send_events(self, events: Any) -> Receipt:
        """One event or many. All are checked before any is sent."""
        records, errors = encode([events] if isinstance(events, BaseModel | Mapping | str | bytes) else events)
        ready: list[Outgoing] = []
        ids: list[str] = []
        for start in range(0, len(records), _CHECKED_AT_ONCE):
            some = records[start : start + _CHECKED_AT_ONCE]
            for admitted in self._intake.admit(some):
                errors = {start + index: error for index, error in admitted.errors.items()} | errors
                ready += outgoing(some, admitted)
                ids += admitted.rows.id[admitted.first_rows()].tolist()
        if errors:
            raise Rejected([Rejection(index, errors[index]) for index in sorted(errors)])
        return Receipt(ids, await self.send(ready) if ready else [])

    async def send(self, records: Iterable[Outgoing]) -> list[range]:
        """Return their offsets once Kafka has acknowledged them. After an error, some may have been written."""
        async with self._turn:
            try:
                sender = self._sender or await self._connect()
                await sender.send(self.partition, records)
                return await sender.acknowledged()
            except BaseException:
                await self.close()
                raise

    async def close(self) -> None:
        self._sender = None
        await self._open.aclose()

    async def _connect(self) -> Sender:
        if not hasattr(self, "partition"):
            async with Admin(self._settings) as admin, Reader(self._settings) as reader:
                partitions = await admin.ensure(self._topics.testimony, self._settings.partitions or DEFAULT_PARTITIONS)
                self.rejected_before = await reader.ends(await admin.partitions(self._topics.rejected))
            self.partition = random.choice(partitions)
        self._sender = await self._open.enter_async_context(Sender(self._settings))
        return self._sender
