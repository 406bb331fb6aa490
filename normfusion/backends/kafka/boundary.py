"""This module reads an erasure's boundary from Kafka, and packs it for a record's header."""

import msgspec

from normfusion.backends.kafka.admin import Admin
from normfusion.backends.kafka.consumer import Consumer
from normfusion.backends.kafka.topics import Topics
from normfusion.fold.commands import Boundary
from normfusion.settings import Settings

HEADER = "normfusion-boundary"


async def boundary_now(settings: Settings) -> Boundary:
    """Return the boundary that is past every record of the input so far, even one whose transaction is still open."""
    topic = Topics(settings).testimony
    async with Admin(settings) as admin, Consumer(settings, isolation_level="read_uncommitted") as consumer:
        topic_id, partitions = await admin.existing_id(topic), await admin.existing_partitions(topic)
        ends = await consumer.ends(partitions)
    return Boundary(topic_id, [ends[each] for each in partitions])


def pack(boundary: Boundary) -> bytes:
    return msgspec.json.encode(boundary)


def unpack(packed: bytes | None, topic_id: int) -> Boundary | None:
    """Return None unless this is a boundary in that topic. A record may have been copied from another cluster."""
    try:
        boundary = msgspec.json.decode(packed or b"", type=Boundary)
    except ValueError:
        return None
    return boundary if boundary.topic == topic_id and all(0 <= end < 2**63 for end in boundary.ends) else None
