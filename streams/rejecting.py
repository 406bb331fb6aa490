"""Sending bad input to `testimony-rejected`."""

from collections.abc import Iterable

from aiokafka import TopicPartition

from normfusion.kafka.rejections import RejectedRecord
from normfusion.kafka.sender import Outgoing, Sender
from normfusion.kafka.topics import Topics
from streams import metrics


async def reject(sender: Sender, topics: Topics, near: int, rejections: Iterable[RejectedRecord]) -> None:
    """Queue them all for one partition, chosen by the number of the partition that they are `near`."""
    partition = TopicPartition(topics.rejected.name, near % await sender.partitions(topics.rejected.name))
    await sender.send(partition, map(_counted, rejections))


def _counted(rejected: RejectedRecord) -> Outgoing:
    metrics.REJECTIONS.inc()
    return rejected.outgoing()
