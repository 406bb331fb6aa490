"""Topics and groups, as Kafka's administrative requests show and change them."""

import asyncio
from contextlib import suppress
from typing import Any

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import (
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    InvalidPartitionsError,
    NotCoordinatorError,
    TopicAlreadyExistsError,
    for_code,
)

from normfusion.closing import closing
from normfusion.kafka.connection import Connected, options, reaching
from normfusion.kafka.reader import Offsets
from normfusion.kafka.topics import Topic
from normfusion.settings import Settings

_SET_ON_TOPIC = 1  # a config's source


class Admin(Connected):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client = AIOKafkaAdminClient(**options(settings))

    async def _start(self) -> None:
        await self._client.start()

    async def __aexit__(self, *_: object) -> None:
        await closing(self._client.close())

    async def brokers(self) -> int:
        async with reaching(self._settings):
            return len((await self._client._get_cluster_metadata([])).brokers)  # type: ignore[attr-defined]

    async def partitions(self, topic: Topic) -> list[TopicPartition]:
        """Empty if there is no such topic. Asking for it by name could make the broker create it."""
        async with reaching(self._settings):
            described = await self._client.describe_topics()
        count = sum(len(each["partitions"]) for each in described if each["topic"] == topic.name)
        return [TopicPartition(topic.name, number) for number in range(count)]

    async def ensure(self, topic: Topic, partitions: int) -> list[TopicPartition]:
        """Create the topic if it is missing, on up to three brokers. Return its partitions."""
        async with reaching(self._settings):
            if not (found := await self.partitions(topic)):
                replicas = min(3, await self.brokers())
                configs = {"min.insync.replicas": str(max(1, replicas - 1))} | topic.initial | topic.required
                reply: Any = await self._client.create_topics(
                    [NewTopic(topic.name, partitions, replicas, None, configs)]
                )
                with suppress(TopicAlreadyExistsError):
                    _check(*reply.topic_errors[0][1:])
            while not found:
                await asyncio.sleep(0.02)
                found = await self.partitions(topic)
        return found

    async def grow(self, topic: Topic, partitions: int) -> None:
        async with reaching(self._settings):
            with suppress(InvalidPartitionsError):  # another worker was first
                await self._client.create_partitions({topic.name: NewPartitions(partitions)})
            while len(await self.partitions(topic)) < partitions:
                await asyncio.sleep(0.02)

    async def configure(self, topic: Topic) -> None:
        """Set what the topic requires. If that is missing, it is new to us, and gets the initial configs too."""
        async with reaching(self._settings):
            replies: Any = await self._client.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic.name)])
            code, message, _, _, entries = replies[0].resources[0]
            _check(code, message)
            current = {name: value for name, value, _, source, *_ in entries if source == _SET_ON_TOPIC}
            if not topic.required.items() <= current.items():
                wanted = topic.initial | current | topic.required  # the request replaces all that is set
                replies = await self._client.alter_configs(
                    [ConfigResource(ConfigResourceType.TOPIC, topic.name, wanted)]
                )
                _check(*replies[0].resources[0][:2])

    async def committed(self, group: str) -> Offsets:
        async with reaching(self._settings):
            reply = await self._client.list_consumer_group_offsets(group, await self._coordinator(group))
        return {partition: each.offset for partition, each in reply.items() if each.offset >= 0}

    async def members(self, group: str) -> list[Any]:
        """Each as Kafka describes it: member id, client id, host, subscription and assignment."""
        async with reaching(self._settings):
            replies: Any = await self._client.describe_consumer_groups([group], await self._coordinator(group))
        return list(replies[0].groups[0][5])

    async def _coordinator(self, group: str) -> int:
        while True:
            try:
                return await self._client.find_coordinator(group)
            except (CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError):
                await asyncio.sleep(0.1)


def _check(code: int, message: str | None) -> None:
    if code:
        raise for_code(code)(message)
