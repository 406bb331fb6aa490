"""This module holds every Redis key of a pipeline."""

from normfusion.names.keys import escape


class Keys:
    """This class holds the keys that one partition writes. On Redis Cluster a hash tag keeps them in one slot."""

    def __init__(self, namespace: str, partition: int, *, cluster: bool) -> None:
        prefix = ":".join(filter(None, ["normfusion", namespace, f"{{{partition}}}" if cluster else ""]))
        self.populations = f"{prefix}:populations"
        self.frame_prefix = f"{prefix}:frame:"
        self.frames_prefix = f"{prefix}:frames:"

        self._private = private = f"{prefix}:private:{partition}:"
        self.position = private + "position"
        self.last = private + "last"
        """This hash has the last commit's outbox, the manifest and the catalog."""
        self.states = private + "states"
        """This hash has, by frame key, the frame's integers and the open chunk of its ledger."""
        self.ledger = private + "ledger"
        """This hash has the ledgers' closed chunks. The id index fills up long before it could meet Redis's limit."""
        self.current, self.superseded = private + "winners", private + "reserves"
        """Under `latest`, the hash has each speaker key's current candidate, and the sorted set the others."""
        self.erased = private + "erased"
        """This hash has each erased speaker's tombstone, by their digest."""
        self.erased_counts = private + "erased-counts"
        """This hash counts each speaker's erased testimonies, by their digest."""
        self.unswept = private + "unswept"
        """This hash has the erasures that wait for a sweep, likewise."""
        self.spent = private + "spent"
        """This string lists the ids of erased testimony, by their keys in the id index."""
        self.versions = private + "versions"
        """This hash has the versions of each frame whose ledger has been emptied, by the frame's digest."""
        self.bucket = private.encode() + b"index:%d"
        """This is the pattern of the id index's buckets, by number."""
        self.indexed_at = private + "looked-up"
        """This holds the commit at which the secondary indexes were last current."""

    def behaviors(self, bucket: int) -> str:
        """Return the key of one bucket of the behavior index."""
        return f"{self._private}behaviors:{bucket}"

    def boundary(self, topic_id: int, partition: int, offset: int) -> str:
        """Return the key for the boundary of the erasure at this place in the input."""
        return f"{self._private}boundary:{topic_id}:{partition}:{offset}"

    def index(self, name: str) -> str:
        return f"{self._private}lookup:{name}"

    def frames(self, population: str) -> str:
        return self.frames_prefix + escape(population)

    def entry_page(self, page: int) -> str:
        """Return the key of one page of the id index's entries."""
        return f"{self._private}heard:{page}"
