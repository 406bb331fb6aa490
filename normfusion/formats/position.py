"""A position says how far Redis has folded one partition of the log."""

import msgspec

from normfusion.fold.progress import Progress


class _Format1(msgspec.Struct, frozen=True):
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


class Purging(msgspec.Struct, frozen=True, omit_defaults=True):
    """This says how far the log has been checkpointed and deleted."""

    checkpoint: int = 0
    time: int = 0
    """This and `checkpoint` are the time and the offset of the last checkpoint."""
    purged: int = 0
    """The log is gone below this offset."""
    refusal: str = ""
    """If Kafka would not delete the log below the checkpoint, this says why."""
    due_since: int = 0
    """This is the time of the first entry after the checkpoint that forgot something."""
    asked: int = 0
    answered: int = 0
    """An operator has asked for a purge at offset `asked`, and the last was tried at offset `answered`."""


class Position(_Format1, frozen=True):
    format: int = 1
    has_rulings: bool = False
    last_ruling: int = 0
    """This is the sequence number of the last change of ruling."""
    progress: Progress = Progress()
    purging: Purging = Purging()

    freed: int = 0
    """This many of the id index's entries are freed."""
    has_versions: bool = False
    """This tells whether any frame has been emptied, and so has left its versions."""
    moved: dict[int, int] = {}
    """By partition, the last operation is complete once that has folded up to this offset."""
    restoring: int = 0
    """While a checkpoint is being restored, this is its offset, and the position has none of its own."""
    rebuilt_at: int = 0
    """The log had reached this offset when Redis was found to have lost the partition."""

    @property
    def sequence_numbers(self) -> tuple[int, int]:
        """These are the last of each changelog."""
        return self.last_flip, self.last_ruling

    @property
    def is_upgraded(self) -> bool:
        return self.has_rulings and not (self.progress.rework and self.progress.rework.is_upgrade)

    @property
    def is_rebuilding(self) -> bool:
        return bool(self.restoring) or self.offset < self.rebuilt_at

    @property
    def folded(self) -> int:
        """All testimony below this offset shows in the documents. An entry counts only once its rework is done."""
        return self.offset - bool(self.progress.rework)

    @property
    def settled(self) -> int:
        """All below this offset shows in them, even an erasure that needed a sweep."""
        return min(self.folded, self.progress.unswept_from) if self.progress.needs_sweep else self.folded

    @classmethod
    def read(cls, stored: bytes | None) -> "Position":
        return msgspec.json.decode(stored, type=cls) if stored else cls()

    def stored(self) -> bytes:
        """A commit compares a position's bytes, so one of format 1 is written just as it was read."""
        fields = msgspec.structs.astuple(self)[: len(_Format1.__struct_fields__)] if self.format == 1 else None
        return msgspec.json.encode(_Format1(*fields) if fields else self) if self.commit else b""


def is_moving(positions: list[Position]) -> bool:
    """Tell whether an operation has yet to reach a partition, or to finish taking frames out or bringing them in."""
    return (
        len({each.progress.generation for each in positions}) > 1
        or any(each.progress.rework and each.progress.rework.prefix for each in positions)
        or any(positions[number].offset < end for each in positions for number, end in each.moved.items())
    )
