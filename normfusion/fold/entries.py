"""This module folds one entry of the log: it says what is read, in which order, and what is then to be stored.

A worker runs this against Redis, and the in-memory pipeline against its dictionaries.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from normfusion.columns.rows import Rows, integers
from normfusion.fold import dedup
from normfusion.fold.batch import Batch, FrameChanges
from normfusion.fold.commands import Erase, Restore
from normfusion.fold.erasure import LedgerScan
from normfusion.fold.latest import LatestUpdate
from normfusion.fold.outbox import Outbox
from normfusion.fold.tombstones import Tombstone, Tombstones
from normfusion.theory.rules import Rules


class State(Protocol):
    """A state is what is stored of one partition, as it was before the entry."""

    has_rulings: bool
    """This is false in a pipeline of format 1, up to the entry that upgrades it."""

    async def tombstones(self) -> Tombstones: ...

    async def seen(self, keys: dedup.Digests) -> dict[bytes, bytes]:
        """Return the stored entries of these keys, and perhaps of a few others."""

    async def frame_states(self, frames: list[str]) -> Sequence[bytes | None]: ...

    async def candidates(self, latest: LatestUpdate) -> tuple[Sequence[bytes | None], list[bytes]]:
        """Return the current and the superseded candidates that it asks for."""

    async def scan_ledgers(self, scan: LedgerScan) -> None:
        """Show it every ledger. The rows that it does not keep must be gone once the changes are stored."""


@dataclass(slots=True)
class Changes:
    """This class holds all that an entry changes. It must be stored whole or not at all."""

    frames: FrameChanges | None = None
    seen: dedup.NewlySeen | None = None
    tombstones: dict[bytes, Tombstone] = field(default_factory=dict)
    erased: Counter[bytes] = field(default_factory=Counter)
    """By the digest of the speaker, this counts the testimonies that were erased."""
    conflicts: list[tuple[int, str]] = field(default_factory=list)
    """These are the rows that reuse an id for another claim, each with its error."""

    @property
    def outbox(self) -> Outbox:
        return self.frames.outbox if self.frames else Outbox.empty()


async def fold_entry(entry: Rows | Erase | Restore, rules: Rules, state: State) -> Changes:
    """Return all that the entry changes. Rows must list each frame key once."""
    if isinstance(entry, Erase):
        return await _erase(entry, rules, state)
    if isinstance(entry, Restore):
        return await _restore(entry, state)
    return await _fold_rows(entry, rules, state)


async def _fold_rows(rows: Rows, rules: Rules, state: State, cause: Erase | None = None) -> Changes:
    batch = Batch(rows, rules, await state.tombstones(), cause)
    latest = batch.deduplicate(await state.seen(batch.keys))
    current, superseded = await state.candidates(latest) if latest else ([], [])
    frames = batch.fold(await state.frame_states(rows.frames), current, superseded, with_rulings=state.has_rulings)
    return Changes(frames, batch.newly_seen(), erased=batch.erased_on_arrival(), conflicts=batch.conflicts())


async def _erase(erase: Erase, rules: Rules, state: State) -> Changes:
    """Find what the speaker said, retract it, and leave a tombstone."""
    speaker = dedup.speaker_digest(erase.speaker)
    earlier = (await state.tombstones())[speaker]
    tombstone = Tombstone.of(erase, earlier)
    has_offsets = not erase.boundary or erase.boundary.ends  # without them, a repeat cannot be told
    if has_offsets and tombstone.after(earlier) == earlier:
        return Changes()
    await state.scan_ledgers(scan := LedgerScan(erase, tombstone))
    changes = await _fold_rows(found, rules, state, erase) if (found := scan.retractions()) else Changes()
    changes.tombstones[speaker], changes.erased[speaker] = tombstone.after(earlier), len(found)
    return changes


async def _restore(restore: Restore, state: State) -> Changes:
    changes, stored = Changes(), await state.tombstones()
    for speaker, time in restore.speakers:
        changes.tombstones[speaker] = Tombstone(dated=time).after(changes.tombstones.get(speaker, stored[speaker]))
    if ids := list(dict.fromkeys(restore.ids)):
        keys = dedup.as_digests(ids).copy()
        keys[:, 0] &= np.uint64(2**32 - 1)  # a key has 96 bits
        seen = await state.seen(keys)
        keys = keys[integers(row for row, key in enumerate(dedup.as_keys(keys)) if key not in seen)]
        changes.seen = dedup.NewlySeen(keys, dedup.erased_entries(len(keys)), {})
    return changes
