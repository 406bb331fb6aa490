"""This module sends bad input to `testimony-rejected`."""

from collections.abc import Iterable

from aiokafka import TopicPartition

from normfusion.backends.kafka.producer import Producer
from normfusion.backends.kafka.rejections import RejectedRecord
from normfusion.backends.kafka.topics import Topics
from normfusion.internals.kafka_clients import Outgoing
from streams.ops import metrics


async def reject(producer: Producer, topics: Topics, near: int, rejections: Iterable[RejectedRecord]) -> None:
    """Queue them all for one partition, chosen by the number of the partition that they are `near`."""
    partition = TopicPartition(topics.rejected.name, near % await producer.partitions(topics.rejected.name))
    await producer.send(partition, map(_counted, rejections))


def _counted(rejected: RejectedRecord) -> Outgoing:
    metrics.REJECTIONS.inc()
    return rejected.outgoing()
