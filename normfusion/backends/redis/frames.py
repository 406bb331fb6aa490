"""This module reads a partition's frames for the fold, and writes them back with their ledgers."""

from collections.abc import Callable, Sequence

import numpy as np

from normfusion.backends.redis.ledger_reader import FRAMES_AT_ONCE, Pages, pages
from normfusion.backends.redis.reader import Reader
from normfusion.backends.redis.transaction import Transaction, encoded
from normfusion.errors import Halted
from normfusion.fold import dedup
from normfusion.fold.frames import FrameChanges
from normfusion.fold.state import Keep
from normfusion.fold.states import (
    FIRST_CHUNK,
    RULING_VERSION,
    VERSION,
    pack_states,
    pack_versions,
    states_from_versions,
    unpack_states,
)
from normfusion.formats import ledger
from normfusion.theory.evidence import Integers


class StoredFrames:
    """This serves one commit. What has been pruned is kept here until then, and shows in the states."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._keys = reader, reader.keys
        self._chunks: dict[bytes, bytes] = {}
        self._expired_chunks: list[bytes] = []
        self._states: dict[str, bytes] = {}

    async def states(self, frames: list[str]) -> list[bytes]:
        stored = await self._reader.fields(self._keys.states, encoded(frames))
        if self._reader.at.has_versions and (absent := [place for place, each in enumerate(stored) if not each]):
            digests = dedup.as_keys(dedup.frame_digests(frames[place] for place in absent))
            versions = dict(zip(absent, await self._reader.fields(self._keys.versions, digests), strict=True))
            returning = [place for place in absent if versions[place]]
            for place, state in zip(returning, states_from_versions([versions[n] for n in returning]), strict=True):
                stored[place] = state
        return list(map(self._states.get, frames, stored)) if self._states else stored

    async def prune(self, frames: list[str], keep: Keep, on_progress: Callable[[], None]) -> None:
        empty, changed, open_chunks = set[bytes](), set[str](), dict[str, bytes]()
        async for names, page, places in ledgers(lambda: self._reader, frames):
            kept = keep(page)
            changed.update(page.keys(np.unique(page.frame[~kept])))
            for place, chunk in ledger.rewrite_chunks(page, places, kept).items():
                if isinstance(name := names[place], bytes):
                    self._chunks[name] = chunk
                else:
                    open_chunks[name] = chunk
            holding = set(np.unique(places[kept]).tolist())
            empty.update(name for place, name in enumerate(names) if place not in holding and isinstance(name, bytes))
            on_progress()

        states = unpack_states(stored := await self.states(keys := sorted(changed)))
        self._drop_leading_chunks(keys, states, empty)
        for key, state, chunk in zip(keys, pack_states(states), ledger.open_chunks(stored), strict=True):
            self._states[key] = state + open_chunks.get(key, chunk)

    def _drop_leading_chunks(self, keys: list[str], states: Integers, empty: set[bytes]) -> None:
        """Have each ledger begin at its first chunk that is not empty."""
        frames, names = ledger.closed_chunks(dedup.frame_digests(keys), states)
        begun = -1
        for frame, name in zip(frames.tolist(), names, strict=True):
            if name not in empty:
                begun = frame
            elif frame != begun:
                states[FIRST_CHUNK, frame] += 1
                self._expired_chunks.append(name)

    def write(self, transaction: Transaction, changes: FrameChanges) -> None:
        states, closed = ledger.extend(changes)
        chunks = self._chunks | closed
        transaction.add(b"HSET", self._keys.states, encoded(changes.keys), states)
        transaction.add(b"HSET", self._keys.ledger, list(chunks), list(chunks.values()))
        transaction.add(b"HDEL", self._keys.ledger, self._expired_chunks)
        if len(changes.emptied):
            digests, emptied = changes.digests[changes.emptied], changes.states[:, changes.emptied]
            transaction.add(b"HDEL", self._keys.states, encoded(changes.named(changes.emptied)))
            transaction.add(b"HDEL", self._keys.ledger, ledger.closed_chunks(digests, emptied)[1])
            published = np.flatnonzero(emptied[VERSION] + emptied[RULING_VERSION])
            versions = pack_versions(emptied[:, published])
            transaction.add(b"HSET", self._keys.versions, dedup.as_keys(digests[published]), versions)


async def ledgers(reader: Callable[[], Reader], frames: Sequence[str]) -> Pages:
    """Yield ledgers. `reader` gives the one for the current position, since the owner may commit between two pages."""

    async def fetch(names: list[bytes], _: list[str]) -> list[bytes]:
        chunks = await reader().fields(reader().keys.ledger, names)
        if not all(each is not None for each in chunks):
            raise Halted(
                f"Redis at {reader().store.address} has lost part of a ledger: "
                "delete this pipeline's keys there, and the workers will rebuild them"
            )
        return chunks

    for start in range(0, len(frames), FRAMES_AT_ONCE):
        some = frames[start : start + FRAMES_AT_ONCE]
        async for page in pages(some, await reader().fields(reader().keys.states, encoded(some)), fetch):
            yield page
