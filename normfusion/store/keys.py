"""Every Redis key of a pipeline."""

from normfusion.frames import escape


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
        """A hash from frame key to the frame's integers and the open chunk of its ledger."""
        self.ledger = private + "ledger"
        """A hash of the ledgers' closed chunks. What was heard fills up long before it could meet Redis's limit."""
        self.winners, self.reserves = private + "winners", private + "reserves"
        """Under `latest`, a hash from each voice to its winner, and a sorted set of the other candidates."""
        self.erased = private + "erased"
        """A hash from the digest of a speaker to their tombstone."""
        self.erased_counts = private + "erased-counts"
        """A hash from the digest of a speaker to how many of their testimonies were erased."""
        self.bucket = private.encode() + b"index:%d"
        """By number, the buckets of the index of what was heard."""
        self.looked_up = private + "looked-up"
        """The commit at which the lookup sets were last current."""

    def boundary(self, topic_id: int, partition: int, offset: int) -> str:
        """Of the erasure at this place in the input, if its producer gave it none."""
        return f"{self._private}boundary:{topic_id}:{partition}:{offset}"

    def lookup(self, name: str) -> str:
        return f"{self._private}lookup:{name}"

    def frames(self, population: str) -> str:
        return self.frames_prefix + escape(population)

    def log(self, page: int) -> str:
        """Of what was heard."""
        return f"{self._private}heard:{page}"
