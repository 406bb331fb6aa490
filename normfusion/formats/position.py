"""A position says how far Redis has folded one partition of the log."""

import msgspec


class Position(msgspec.Struct, frozen=True):
    offset: int = 0
    """This is the offset of the next block."""
    checksum: int = 0
    """This is the checksum of the last block."""
    sequence_number: int = msgspec.field(default=0, name="serial")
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

    @classmethod
    def read(cls, stored: bytes | None) -> "Position":
        return msgspec.json.decode(stored, type=cls) if stored else cls()

    def stored(self) -> bytes:
        return msgspec.json.encode(self) if self.commit else b""
