"""This module shows and changes topics and groups, through Kafka's administrative requests."""

import asyncio
from contextlib import suppress
from typing import Any

from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import (
    BrokerResponseError,
    CoordinatorLoadInProgressError,
    CoordinatorNotAvailableError,
    IncompatibleBrokerVersion,
    InvalidPartitionsError,
    InvalidReplicationFactorError,
    NotCoordinatorError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)
from aiokafka.protocol.metadata import MetadataRequest

from normfusion.backends.kafka.connection import Connected, options, translate_errors
from normfusion.backends.kafka.consumer import Offsets
from normfusion.backends.kafka.topics import Topic
from normfusion.closing import closing
from normfusion.errors import Unavailable
from normfusion.internals import kafka_clients
from normfusion.internals.topic_id import TopicIdRequest
from normfusion.settings import Settings

_REPLICAS = 3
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
        async with translate_errors(self._settings):
            return len((await self._request(MetadataRequest([]))).brokers)

    async def partitions(self, topic: Topic) -> list[TopicPartition]:
        """Return the topic's partitions, or none if it is missing. Asking by name could make the broker create it."""
        async with translate_errors(self._settings):
            described = await self._client.describe_topics()
        count = sum(len(each["partitions"]) for each in described if each["topic"] == topic.name)
        return [TopicPartition(topic.name, number) for number in range(count)]

    async def topic_id(self, topic: Topic) -> int | None:
        """Return 32 bits of the topic's id, never 0, or None if there is no such topic."""
        async with translate_errors(self._settings):
            try:
                reply: Any = await self._request(TopicIdRequest(topic.name))
            except NotImplementedError:  # before Kafka 2.8, topics had no ids
                return 1 if await self.partitions(topic) else None
            ((code, _, id),) = reply.topics
            if code == TopicAuthorizationFailedError.errno:
                raise Unavailable("Kafka", f"Kafka hides the topic {topic.name} from this user: allow Describe on it")
            if code == UnknownTopicOrPartitionError.errno:
                return None
            _check(code, None)
        return int.from_bytes(id[:4]) or 1

    async def existing_id(self, topic: Topic) -> int:
        if found := await self.topic_id(topic):
            return found
        raise Unavailable("Kafka", f"Kafka has no topic {topic.name}: create it, or start a worker, which does")

    async def existing_partitions(self, topic: Topic) -> list[TopicPartition]:
        """Return the topic's partitions. A topic that is missing or hidden is an error."""
        async with translate_errors(self._settings):
            while not (found := await self.partitions(topic)):
                await self.existing_id(topic)  # if it exists, a broker has not yet heard of it
        return found

    async def ensure(self, topic: Topic, partitions: int) -> list[TopicPartition]:
        """Create the topic if it is missing. Return its partitions."""
        async with translate_errors(self._settings):
            if not (found := await self.partitions(topic)):
                await self._create(topic, partitions)
            while not found:
                await asyncio.sleep(0.02)
                found = await self.partitions(topic)
        return found

    async def _create(self, topic: Topic, partitions: int) -> None:
        """Take as many replicas as Kafka allows, up to three. It counts the brokers that are down as well."""
        fewest = min(_REPLICAS, await self._replicas_of_offsets())
        for replicas in range(_REPLICAS, fewest - 1, -1):
            configs = {"min.insync.replicas": str(max(1, replicas - 1))} | topic.initial | topic.required
            reply: Any = await self._client.create_topics([NewTopic(topic.name, partitions, replicas, None, configs)])
            _, code, message = reply.topic_errors[0]
            if code != InvalidReplicationFactorError.errno:
                with suppress(TopicAlreadyExistsError):
                    _check(code, message)
                return
        raise Unavailable("Kafka", f"{topic.name} needs {fewest} brokers, as Kafka's own topics do: start the others")

    async def _replicas_of_offsets(self) -> int:
        """Return how many replicas Kafka's own offsets have or will have. It tells of brokers that never started."""
        for topic in await self._client.describe_topics():
            if topic["topic"] == "__consumer_offsets" and topic["partitions"]:
                return len(topic["partitions"][0]["replicas"])
        broker, name = kafka_clients.connections(self._client).get_random_node(), "offsets.topic.replication.factor"
        asked = ConfigResource(ConfigResourceType.BROKER, str(broker), {name: None})
        replies: Any = await self._client.describe_configs([asked])
        return max([1, *(int(value) for found, value, *_ in replies[0].resources[0][-1] if found == name)])

    async def grow(self, topic: Topic, partitions: int) -> None:
        async with translate_errors(self._settings):
            with suppress(InvalidPartitionsError):  # another worker was first
                await self._client.create_partitions({topic.name: NewPartitions(partitions)})
            while len(await self.partitions(topic)) < partitions:
                await asyncio.sleep(0.02)

    async def configure(self, topic: Topic) -> None:
        """Set what the topic requires. If that is missing, it is new to us, and gets the initial configs too."""
        async with translate_errors(self._settings):
            current = {
                name: value for name, value, _, source, *_ in await self._configs(topic) if source == _SET_ON_TOPIC
            }
            if not topic.required.items() <= current.items():
                wanted = topic.initial | current | topic.required  # the request replaces all that is set
                replies: Any = await self._client.alter_configs(
                    [ConfigResource(ConfigResourceType.TOPIC, topic.name, wanted)]
                )
                _check(*replies[0].resources[0][:2])

    async def longest_stay(self, topic: Topic) -> int | None:
        """Return the milliseconds after which a record's segment is deleted, or None if the topic keeps it for ever."""
        async with translate_errors(self._settings):
            configs = {name: value for name, value, *_ in await self._configs(topic)}
        if "delete" not in configs["cleanup.policy"] or (retention := int(configs["retention.ms"])) < 0:
            return None
        return retention + int(configs.get("segment.ms") or 0)

    async def _configs(self, topic: Topic) -> list[Any]:
        replies: Any = await self._client.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic.name)])
        code, message, _, _, entries = replies[0].resources[0]
        _check(code, message)
        return list(entries)

    async def delete_below(self, partition: TopicPartition, offset: int) -> str:
        """Delete a partition's records below this offset. If Kafka will not, however often asked, return why."""
        async with translate_errors(self._settings):
            try:
                await self._client.delete_records({partition: RecordsToDelete(offset)})
            except TopicAuthorizationFailedError:
                return f"the workers may not delete records of {partition.topic}: allow them Delete on it"
            except (BrokerResponseError, IncompatibleBrokerVersion, NotImplementedError) as error:
                if getattr(error, "retriable", False):
                    raise
                return f"Kafka refuses to delete records of {partition.topic} ({type(error).__name__})"
        return ""

    async def committed(self, group: str, topic_id: int | None) -> Offsets:
        """Return the group's offsets, less any that was committed with the id of a topic that has been replaced."""
        async with translate_errors(self._settings):
            reply = await self._client.list_consumer_group_offsets(group, await self._coordinator(group))
        return {where: at for where, (at, note) in reply.items() if at >= 0 and note in (None, "", str(topic_id))}

    async def members(self, group: str) -> list[Any]:
        """Return each member as Kafka describes it: member id, client id, host, subscription and assignment."""
        async with translate_errors(self._settings):
            replies: Any = await self._client.describe_consumer_groups([group], await self._coordinator(group))
        return list(replies[0].groups[0][5])

    async def _request(self, request: object) -> Any:
        connections = kafka_clients.connections(self._client)
        return await connections.send(connections.get_random_node(), request)

    async def _coordinator(self, group: str) -> int:
        while True:
            try:
                return await self._client.find_coordinator(group)
            except (CoordinatorNotAvailableError, CoordinatorLoadInProgressError, NotCoordinatorError):
                await asyncio.sleep(0.1)


def _check(code: int, message: str | None) -> None:
    if code:
        raise for_code(code)(message)
