"""Every Redis key of a pipeline."""

from normfusion.frames import escape

SHARDS = 16
"""Collections that grow with every run are split this many ways, by digest, to stay far from Redis's limits."""


class Keys:
    """The keys that one partition writes. On Redis Cluster a hash tag keeps them in one slot."""

    def __init__(self, namespace: str, partition: int, *, cluster: bool) -> None:
        prefix = ":".join(filter(None, ["normfusion", namespace, f"{{{partition}}}" if cluster else ""]))
        self.populations = f"{prefix}:populations"
        self.frame_prefix = f"{prefix}:frame:"
        self.frames_prefix = f"{prefix}:frames:"

        self._private = private = f"{prefix}:private:{partition}:"
        self.position = private + "position"
        self.last = private + "last"
        """A hash of the last commit's `outbox` and `charter`."""
        self.states = private + "states"
        """A hash from frame key to the frame's integers."""
        self.erased = private + "erased"
        """A hash from the digest of a speaker to the time up to which they are erased."""
        self.bucket = private.encode() + b"index:%d"
        """By number, the buckets of the index of what was heard."""

    def frames(self, population: str) -> str:
        return self.frames_prefix + escape(population)

    def log(self, page: int) -> str:
        """Of what was heard."""
        return f"{self._private}heard:{page}"

    def shard(self, name: str, number: int) -> str:
        """Of `ledger`, a hash, or of `voices`, a sorted set."""
        return f"{self._private}{name}:{number}"
