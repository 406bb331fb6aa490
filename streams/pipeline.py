"""This module holds what every part of a running worker shares."""

import asyncio
from dataclasses import dataclass, field

from normfusion.backends.kafka.topics import Topics
from normfusion.formats.manifest import Manifest
from normfusion.settings import Settings
from streams.group import Group
from streams.linger import Linger
from streams.seams import Seams


@dataclass(frozen=True)
class Pipeline:
    settings: Settings
    topics: Topics
    manifest: Manifest
    group: Group
    folding: int
    """This many partitions of the log are this worker's."""
    seams: Seams
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(2))
    """One batch can use the processor while another waits for a server. More at once would only take memory."""
    checkpoint_turns: asyncio.Semaphore = field(default_factory=asyncio.Semaphore)
    """A partition folds nothing while it takes or restores a checkpoint, so only one does at a time."""
    linger: Linger = field(default_factory=Linger)

    @property
    def share(self) -> int:
        """Return the bytes that each partition of the log may take for a fetch, and again for its Bloom filter."""
        return max(1 << 20, min(8 << 20, (32 << 20) // self.folding))
