"""An erasure's boundary, as a client or a router reads it from Kafka, and as it travels in a record's header."""

import msgspec

from normfusion.fold.commands import Boundary
from normfusion.kafka.admin import Admin
from normfusion.kafka.reader import Reader
from normfusion.kafka.topics import Topics
from normfusion.settings import Settings

HEADER = "normfusion-boundary"


async def boundary_now(settings: Settings) -> Boundary:
    """Return the boundary that is past every record of the input so far, even one whose transaction is still open."""
    topic = Topics(settings).testimony
    async with Admin(settings) as admin, Reader(settings, isolation_level="read_uncommitted") as reader:
        topic_id, partitions = await admin.existing_id(topic), await admin.existing_partitions(topic)
        ends = await reader.ends(partitions)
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
