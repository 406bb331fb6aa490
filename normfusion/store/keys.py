"""Every Redis key of a pipeline."""

from normfusion.frames import escape

SHARDS = 16
"""Keys that grow with every testimony are split this many ways, by digest, to stay far from Redis's limits."""


class Keys:
    """The keys that one partition writes. On Redis Cluster a hash tag keeps them in one slot."""

    def __init__(self, namespace: str, partition: int, *, cluster: bool) -> None:
        prefix = ":".join(filter(None, ["normfusion", namespace, f"{{{partition}}}" if cluster else ""]))
        self.populations = f"{prefix}:populations"
        self.frame_prefix = f"{prefix}:frame:"
        self.frames_prefix = f"{prefix}:frames:"
        self.private_prefix = f"{prefix}:private:{partition}:"
        self.cursor = self.private_prefix + "cursor"
        """A hash of `position`, `outbox` and `charter`."""
        self.states = self.private_prefix + "states"
        """A hash from frame key to the frame's integers."""
        self.erased = self.private_prefix + "erased"
        """A hash from the digest of a speaker to the time up to which they are erased."""

    def shard(self, name: str, number: int) -> str:
        """Of `heard` and `ledger`, which are hashes, or of `voices`, a sorted set."""
        return f"{self.private_prefix}{name}:{number}"

    def frames(self, population: str) -> str:
        return self.frames_prefix + escape(population)
