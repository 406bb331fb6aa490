"""This module says what the fold may read of a partition, and what it gives back to be stored.

A worker has Redis behind it, and the in-memory pipeline its dictionaries.
"""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from normfusion.columns.rows import Rows
from normfusion.fold import dedup
from normfusion.fold.catalog import Catalog
from normfusion.fold.commands import Entry
from normfusion.fold.frames import FrameChanges
from normfusion.fold.latest import LatestUpdate
from normfusion.fold.outbox import Outbox
from normfusion.fold.progress import Progress
from normfusion.fold.tombstones import Tombstone, Tombstones, Unswept
from normfusion.theory.rules import Rules

T = TypeVar("T")

Keep = Callable[[Rows], NDArray[np.bool_]]
"""It tells which rows of a page of the ledgers stay."""


class State(Protocol):
    """A state is what is stored of one partition, as it was before the changes in hand."""

    rules: Rules
    catalog: Catalog
    progress: Progress
    tombstones: Tombstones
    unswept: dict[bytes, Unswept]
    has_rulings: bool
    """This is false in a pipeline of format 1, up to the entry that upgrades it."""
    frames_at_once: int
    """A stage of a rework takes this many frames in one commit."""
    rows_at_once: int
    """With more rows than this, erasure and expiry wait for a sweep, and other testimony goes ahead."""
    retracted_at_once: int
    """If more rows than this go in one step, the partition is folded again from its ledgers in place of retracting."""

    async def seen(self, keys: dedup.Digests) -> dict[bytes, bytes]:
        """Return the stored entries of these keys, and perhaps of a few others."""

    def index_size(self) -> tuple[int, int]:
        """Return how many entries the id index has, and how many of those are freed."""

    async def spent(self) -> dedup.Spent:
        """Return the spent ids. Format 1 has no list of them, so there it returns every blank id, with no time."""

    async def candidates(self, latest: LatestUpdate) -> tuple[Sequence[bytes | None], list[bytes]]:
        """Return the current and the superseded candidates that it asks for."""

    async def frame_keys(self) -> list[str]:
        """Return the keys of all the frames that have a ledger, sorted."""

    async def frame_states(self, frames: list[str]) -> Sequence[bytes | None]: ...

    def ledgers(self, frames: list[str]) -> AsyncIterator[Rows]:
        """Yield their ledgers in pages. Each frame's rows come in the order of the log."""

    async def prune(self, frames: list[str], keep: Keep) -> None:
        """Show `keep` their ledgers likewise. The other rows must be gone once the changes are stored."""


@dataclass(slots=True)
class Changes:
    """This class holds all that one commit changes. It must be stored whole or not at all."""

    progress: Progress
    frames: FrameChanges | None = None
    seen: dedup.NewlySeen | None = None
    latest: LatestUpdate | None = None
    """Under `latest`, this has the new current and superseded candidates."""
    clears_index: bool = False
    """If so, the id index and the candidates are emptied, to be made again from the ledgers."""
    catalog: Catalog | None = None

    tombstones: dict[bytes, Tombstone | None] = field(default_factory=dict)
    unswept: dict[bytes, Unswept | None] = field(default_factory=dict)
    """In this and in `tombstones`, None removes the speaker's."""
    erased: Counter[bytes] = field(default_factory=Counter)
    """By the digest of the speaker, this counts the testimonies that were erased."""
    spent: list[dedup.Spent] = field(default_factory=list)
    clears_spent: bool = False
    """If so, `spent` replaces the spent ids. Otherwise it adds to them."""

    rejected: list[tuple[Rows, list[str]]] = field(default_factory=list)
    """These are rows, and the error of each."""
    forwarded: list[Entry] = field(default_factory=list)
    """These entries, like the rejections, must be in the log before the commit."""

    @property
    def outbox(self) -> Outbox:
        return self.frames.outbox if self.frames else Outbox.empty()


def update(stored: dict[bytes, T], changes: Mapping[bytes, T | None]) -> None:
    """Apply changes by speaker to a dictionary."""
    for speaker, value in changes.items():
        if value is None:
            stored.pop(speaker, None)
        else:
            stored[speaker] = value
