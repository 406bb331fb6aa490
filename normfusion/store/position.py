"""How far Redis has folded one partition of the record."""

from uuid import uuid4

import msgspec


class Position(msgspec.Struct, frozen=True):
    offset: int = 0
    """Of the next block."""
    checksum: int = 0
    """Of the last block."""
    serial: int = 0
    """Of the last flip. A partition's flips count from 1."""
    erasures: int = 0
    frames: int = 0
    testimonies: int = 0
    """With `frames`, totals for `normfusion status`."""
    commit: str = ""
    """Unique to the commit, so that two routes to the same offset are never mistaken for each other."""

    @classmethod
    def read(cls, stored: bytes | None) -> "Position":
        return msgspec.json.decode(stored, type=cls) if stored else cls()

    def moved(
        self, offset: int, checksum: int, flips: int = 0, frames: int = 0, testimonies: int = 0, *, erasures: int = 0
    ) -> "Position":
        totals = self.serial + flips, self.erasures + erasures, self.frames + frames, self.testimonies + testimonies
        return Position(offset, checksum, *totals, uuid4().hex)

    def stored(self) -> bytes:
        return msgspec.json.encode(self) if self.commit else b""
