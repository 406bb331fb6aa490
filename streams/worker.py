"""One worker: a router for its partitions of the input, and a fold for each of its partitions of the record."""

import asyncio
import signal
import time

from aiokafka import TopicPartition

from normfusion.charter import Charter
from normfusion.errors import Unavailable
from normfusion.kafka.admin import Admin
from normfusion.kafka.topics import Topics
from normfusion.settings import Settings
from normfusion.store.connection import Store
from streams import health, metrics
from streams.conditions import Conditions
from streams.duty import Duty
from streams.establish import establish, refuse_repartitioning
from streams.group import Group
from streams.logs import log
from streams.partition import Partition
from streams.pipeline import Pipeline
from streams.router import Router

_STUCK_SECONDS = 120  # longer than all the deadlines of one round together
_SHUTDOWN_SECONDS = 8
_PROBE_SECONDS = 1


class Worker:
    _charter: Charter

    def __init__(self, settings: Settings) -> None:
        self._settings, self._topics = settings, Topics(settings)
        self._conditions = Conditions()
        self._standing: list[Duty] = []
        self._assigned: list[Duty] | None = None  # None while this worker has no place in the group

    async def run(self) -> None:
        """Until SIGTERM or SIGINT. Raises if the pipeline is not one that this worker may join."""
        work = asyncio.create_task(self._work())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, work.cancel)
        await asyncio.wait([work])
        if not work.cancelled():
            work.result()
        await asyncio.gather(*(duty.stop(_SHUTDOWN_SECONDS) for duty in self._standing))
        log.info("shut down")

    async def _work(self) -> None:
        address = await health.serve(self._settings, stuck=self._stuck, unready=self._unready)
        log.info("starting; health and metrics at %s", address)
        self._charter = await self._establish()
        for name, work in ("group", self._take_part), ("Kafka", self._probe_kafka), ("Redis", self._probe_redis):
            self._standing.append(Duty(name, work, self._conditions))
        await asyncio.Future()

    async def _establish(self) -> Charter:
        while True:
            try:
                charter = await establish(self._settings)
            except Unavailable as error:
                self._conditions.report("start", error)
                await asyncio.sleep(_PROBE_SECONDS)
            else:
                self._conditions.clear("start")
                return charter

    async def _take_part(self, duty: Duty) -> None:
        async with Group(self._settings, self._start_duties, self._stop_duties) as group:
            while True:
                await group.poll()
                duty.going_well()

    def _start_duties(self, group: Group, assigned: set[TopicPartition]) -> None:
        inputs = sorted(each for each in assigned if each.topic == self._topics.testimony.name)
        numbers = sorted(each.partition for each in assigned.difference(inputs))
        log.info("assigned: routing partitions %s, folding partitions %s", [each.partition for each in inputs], numbers)
        pipeline = Pipeline(self._settings, self._topics, self._charter, group, len(numbers))
        works = {f"partition {number}": Partition(pipeline, number).run for number in numbers}
        if inputs:
            works["routing"] = Router(pipeline, inputs).run
        self._assigned = [Duty(name, work, self._conditions) for name, work in works.items()]

    async def _stop_duties(self) -> None:
        duties, self._assigned = self._assigned or [], None
        await asyncio.gather(*(duty.stop() for duty in duties))
        metrics.LAG.clear()

    async def _probe_kafka(self, duty: Duty) -> None:
        """A reader hears nothing while Kafka is away, so something has to ask."""
        async with Admin(self._settings) as admin:
            refuse_repartitioning(self._charter, self._topics, await admin.partitions(self._topics.record))
            for _ in range(10):
                duty.going_well()
                await asyncio.sleep(_PROBE_SECONDS)
                await admin.brokers()

    async def _probe_redis(self, duty: Duty) -> None:
        async with Store(self._settings) as store:
            while True:
                await store.position(0)
                duty.going_well()
                await asyncio.sleep(_PROBE_SECONDS)

    def _stuck(self) -> list[str]:
        duties = self._standing + (self._assigned or [])
        return [f"{duty.name} is stuck" for duty in duties if time.monotonic() - duty.last_seen > _STUCK_SECONDS]

    def _unready(self) -> list[str]:
        return self._conditions.problems() or (["joining the group"] if self._assigned is None else [])
