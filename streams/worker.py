"""A worker has a router for its partitions of the input, and a fold for each of its partitions of the log."""

import asyncio
import signal
import time

from aiokafka import TopicPartition

from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.topics import Topics
from normfusion.backends.redis.connection import Store
from normfusion.errors import Unavailable
from normfusion.formats.manifest import Manifest
from normfusion.settings import Settings
from streams.bootstrap import bootstrap, refuse_repartitioning
from streams.group import Group
from streams.ops import endpoints, metrics
from streams.ops.health import Health
from streams.ops.logs import log
from streams.partition import Partition
from streams.pipeline import Pipeline
from streams.router import Router
from streams.seams import Seams
from streams.supervised import SupervisedTask

_SHUTDOWN_SECONDS = 8
_PROBE_SECONDS = 1


class Worker:
    _manifest: Manifest

    def __init__(self, settings: Settings, seams: Seams) -> None:
        self._settings, self._topics, self._seams = settings, Topics(settings), seams
        self._health = Health()
        self._standing: list[SupervisedTask] = []
        self._assigned: list[SupervisedTask] | None = None  # None while this worker has no place in the group

    async def run(self) -> None:
        """Work until SIGTERM or SIGINT. It raises if the pipeline is not one that this worker may join."""
        work = asyncio.create_task(self._work())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, work.cancel)
        await asyncio.wait([work])
        if not work.cancelled():
            work.result()
        await asyncio.gather(*(task.stop(_SHUTDOWN_SECONDS) for task in self._standing))
        log.info("shut down")

    async def _work(self) -> None:
        address = await endpoints.serve(self._settings, stuck=self._stuck, unready=self._unready)
        log.info("starting; health and metrics at %s", address)
        self._manifest = await self._bootstrap()
        for name, work in ("group", self._take_part), ("Kafka", self._probe_kafka), ("Redis", self._probe_redis):
            self._standing.append(SupervisedTask(name, work, self._health))
        await asyncio.Future()

    async def _bootstrap(self) -> Manifest:
        while True:
            try:
                manifest = await bootstrap(self._settings)
            except Unavailable as error:
                self._health.report("start", error)
                await asyncio.sleep(_PROBE_SECONDS)
            else:
                self._health.clear("start")
                return manifest

    async def _take_part(self, task: SupervisedTask) -> None:
        async with Group(self._settings, self._start_tasks, self._stop_tasks) as group:
            while True:
                await group.poll()
                task.report_progress()

    def _start_tasks(self, group: Group, assigned: set[TopicPartition]) -> None:
        inputs = sorted(each for each in assigned if each.topic == self._topics.testimony.name)
        numbers = sorted(each.partition for each in assigned.difference(inputs))
        log.info("assigned: routing partitions %s, folding partitions %s", [each.partition for each in inputs], numbers)
        pipeline = Pipeline(self._settings, self._topics, self._manifest, group, len(numbers), self._seams)
        works = {f"partition {number}": Partition(pipeline, number).run for number in numbers}
        if inputs:
            works["routing"] = Router(pipeline, inputs).run
        self._assigned = [SupervisedTask(name, work, self._health) for name, work in works.items()]

    async def _stop_tasks(self) -> None:
        tasks, self._assigned = self._assigned or [], None
        await asyncio.gather(*(task.stop() for task in tasks))
        metrics.LAG.clear()
        metrics.PURGE_REFUSED.clear()

    async def _probe_kafka(self, task: SupervisedTask) -> None:
        """Keep asking whether Kafka is there, since a consumer hears nothing while it is away."""
        async with Admin(self._settings) as admin:
            refuse_repartitioning(self._manifest, self._topics, await admin.partitions(self._topics.log))
            for _ in range(10):
                task.report_progress()
                await asyncio.sleep(_PROBE_SECONDS)
                await admin.brokers()

    async def _probe_redis(self, task: SupervisedTask) -> None:
        async with Store(self._settings) as store:
            while True:
                await store.position(0)
                task.report_progress()
                await asyncio.sleep(_PROBE_SECONDS)

    def _stuck(self) -> list[str]:
        tasks = self._standing + (self._assigned or [])
        return [
            f"{task.name} is stuck" for task in tasks if time.monotonic() - task.last_seen > self._seams.stuck_seconds
        ]

    def _unready(self) -> list[str]:
        return self._health.problems() or (["joining the group"] if self._assigned is None else [])
