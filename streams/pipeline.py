"""What every part of a running worker shares."""

import asyncio
from dataclasses import dataclass, field

from normfusion.charter import Charter
from normfusion.kafka.topics import Topics
from normfusion.settings import Settings
from streams.group import Group
from streams.pace import Pace


@dataclass(frozen=True)
class Pipeline:
    settings: Settings
    topics: Topics
    charter: Charter
    group: Group
    folding: int
    """How many partitions of the record are this worker's."""
    runs: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))
    """One run can use the processor while another waits for a server. More at once would only take memory."""
    pace: Pace = field(default_factory=Pace)

    @property
    def share(self) -> int:
        """The bytes that each partition of the record may take for a fetch, and again for its sieve."""
        return max(1 << 20, min(8 << 20, (32 << 20) // self.folding))
