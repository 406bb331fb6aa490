"""A position says how far Redis has folded one partition of the log."""

import msgspec


class Position(msgspec.Struct, frozen=True):
    offset: int = 0
    """This is the offset of the next block."""
    checksum: int = 0
    """This is the checksum of the last block."""
    last_flip: int = msgspec.field(default=0, name="serial")
    """This is the sequence number of the last flip. A partition's flips count from 1."""
    commit: str = ""
    """This is unique to the commit, so that two routes to the same offset are never mistaken for each other."""

    entries: int = 0
    entries_end: int = msgspec.field(default=0, name="log")
    """This and `entries` give the size of the id index."""
    erasures: int = 0
    frames: int = 0
    testimonies: int = 0
    """This and `frames` are totals for `normfusion status`."""

    # Format 1 lacks the rest. A commit compares a position's bytes, so they are left out until there are rulings.
    last_ruling: int | msgspec.UnsetType = msgspec.UNSET
    """This is the sequence number of the last change of ruling."""
    upgrading: int | msgspec.UnsetType = msgspec.UNSET
    """While an upgrade is under way, it has judged this many frames, in order of key."""

    @property
    def has_rulings(self) -> bool:
        return self.last_ruling is not msgspec.UNSET and self.upgrading is msgspec.UNSET

    @property
    def sequence_numbers(self) -> tuple[int, int]:
        """These are the last of each changelog."""
        return self.last_flip, self.last_ruling or 0

    def after_publishing(self, flips: int, rulings: int) -> "Position":
        """Return this position with that many more changes in each changelog."""
        last_ruling = self.last_ruling if self.last_ruling is msgspec.UNSET else self.last_ruling + rulings
        return msgspec.structs.replace(self, last_flip=self.last_flip + flips, last_ruling=last_ruling)

    @classmethod
    def read(cls, stored: bytes | None) -> "Position":
        return msgspec.json.decode(stored, type=cls) if stored else cls()

    def stored(self) -> bytes:
        return msgspec.json.encode(self) if self.commit else b""
