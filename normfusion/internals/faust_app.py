"""This module holds every Faust internal that the worker uses.

Faust owns the consumer group: it joins, heartbeats and commits from its own thread, whatever the batches are doing.
It fetches nothing, because its per-event path is slow and acknowledges events whose handler failed. The group's
partitions stay paused, and the router and each partition of the log have a `Consumer` of their own.
"""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

import faust
from aiokafka import AIOKafkaConsumer
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode import ServiceT

from normfusion.closing import closing

T = TypeVar("T")

SESSION_SECONDS = 8
"""A worker that is silent for this long loses its partitions."""


class _Listener(driver.ConsumerRebalanceListener):
    async def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        self._thread._ensure_consumer().pause(*assigned)
        await super().on_partitions_assigned(assigned)


class _Thread(driver.AIOKafkaConsumerThread):
    app: "GroupApp"

    async def on_start(self) -> None:
        """`GroupApp.join` connects, because a failure here would crash the thread."""
        overrides = {
            "client_id": f"{socket.gethostname()}-{os.getpid()}",
            "request_timeout_ms": 20_000,  # a request to join lasts as long as the rebalance
            "retry_backoff_ms": 200,
        }
        self._consumer = AIOKafkaConsumer(
            **self.app.kafka_options | overrides,
            group_id=self.app.conf.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            enable_auto_commit=False,
            session_timeout_ms=1000 * SESSION_SECONDS,
            rebalance_timeout_ms=15_000,
            heartbeat_interval_ms=500,
            metadata_max_age_ms=5000,  # how soon new partitions are noticed
        )

    async def on_thread_stop(self) -> None:
        await closing(super().on_thread_stop(), 2)  # leaves the group, if Kafka is there
        await closing(self._ensure_consumer()._client.close(), 0.5)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """No events come this way."""


class _Consumer(driver.Consumer):
    RebalanceListener = _Listener

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)


class _Transport(driver.Transport):
    Consumer = _Consumer


class _Boot(BootStrategy):
    def server(self) -> Iterable[ServiceT]:
        return [self.app.consumer]


class GroupApp(faust.App):
    """This class is a Faust app with no agents, tables, producer, web server or data folder.

    Connect to its rebalance signals.
    """

    BootStrategy = _Boot

    def __init__(self, group: str, kafka_options: dict[str, Any]) -> None:
        super().__init__(group, web_enabled=False, stream_wait_empty=False, loop=asyncio.get_running_loop())
        self.kafka_options = kafka_options
        self.transport = _Transport(self.conf.broker, self, loop=self.loop)

    async def join(self, topics: Iterable[str]) -> None:
        await self.in_thread(AIOKafkaConsumer.start)
        await self.consumer.subscribe(topics)

    async def in_thread(self, call: Callable[[AIOKafkaConsumer], Awaitable[T]]) -> T:
        """Use the group's consumer. Unlike Faust's own queue of calls, this can be cancelled."""
        thread = self.consumer._thread  # type: ignore[attr-defined]

        async def run() -> T:
            return await call(thread._ensure_consumer())

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(run(), thread.thread_loop))

    async def on_first_start(self) -> None:
        """Faust would create its data folder."""

    async def on_started(self) -> None:
        """Faust would wait for tables to recover."""

    async def on_stop(self) -> None:
        """Faust would drain its streams."""

    async def _on_partitions_revoked(self, revoked: set[TP]) -> None:
        await self.on_partitions_revoked.send(revoked)

    async def _on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        await self.on_partitions_assigned.send(assigned)
        self.rebalancing = False
