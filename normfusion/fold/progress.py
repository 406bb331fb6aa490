"""Progress is how far a partition has come with its commands. It is a function of the log, and part of a position."""

from typing import Literal

import msgspec

Stage = Literal["drop", "move", "expire", "refold", "judge"]

NO_CUTOFF = -(2**63)


class Cause(msgspec.Struct, frozen=True, array_like=True):
    """This is what the flips of a command give as their cause and their time."""

    id: bytes
    time: int


class Rework(msgspec.Struct, frozen=True, omit_defaults=True):
    """This is what an entry has left to do, in as many commits as it takes, before the next entry is folded."""

    stages: tuple[Stage, ...]
    """Each goes through the frames in order of key."""
    cause: Cause
    prefix: str = ""
    """The frames to drop or move have keys that begin with this."""
    after: str = ""
    """The first stage is done up to this key."""
    is_upgrade: bool = False


class Sweeping(msgspec.Struct, frozen=True, array_like=True):
    began: int
    """The sweep will have carried out every erasure and expiry below this offset."""
    after: str
    """It is done up to this key."""


class Progress(msgspec.Struct, frozen=True, omit_defaults=True):
    generation: int = 0
    """This counts the operator's commands."""
    verdicts_changed: int = 0
    rulings_changed: int = 0
    """This and `verdicts_changed` count the frames that the last `Configure` changed."""
    rework: Rework | None = None

    rows: int = 0
    """The ledgers have about this many rows."""
    cutoff: int = NO_CUTOFF
    """Testimony up to this time has expired."""
    unswept_from: int = 0
    to_sweep: int = 0
    """The erasures and expiries between these two offsets are waiting for a sweep."""
    sweeping: Sweeping | None = None
    forgotten: int = 0
    """Below this offset, the log holds something that the state has forgotten."""

    @property
    def needs_sweep(self) -> bool:
        return self.unswept_from < self.to_sweep

    def asking_for_sweep(self, end: int) -> "Progress":
        """Return the progress after an entry that needs a sweep, and that ends at this offset."""
        first = self.unswept_from if self.needs_sweep else end - 1
        return msgspec.structs.replace(self, unswept_from=first, to_sweep=end)
