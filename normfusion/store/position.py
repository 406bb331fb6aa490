"""How far Redis has folded one partition of the record."""

import msgspec


class Position(msgspec.Struct, frozen=True):
    offset: int = 0
    """Of the next block."""
    checksum: int = 0
    """Of the last block."""
    serial: int = 0
    """Of the last flip. A partition's flips count from 1."""
    commit: str = ""
    """Unique to the commit, so that two routes to the same offset are never mistaken for each other."""

    entries: int = 0
    log: int = 0
    """With `entries`, the size of what was heard."""
    erasures: int = 0
    frames: int = 0
    testimonies: int = 0
    """With `frames`, totals for `normfusion status`."""

    @classmethod
    def read(cls, stored: bytes | None) -> "Position":
        return msgspec.json.decode(stored, type=cls) if stored else cls()

    def stored(self) -> bytes:
        return msgspec.json.encode(self) if self.commit else b""
