"""This module reads ledgers a page at a time, so that neither Redis nor the reader ever holds much."""

from collections.abc import AsyncIterator, Sequence

import numpy as np

from normfusion.backends.redis.connection import Store
from normfusion.columns.rows import Rows
from normfusion.errors import Unavailable
from normfusion.fold.dedup import frame_digests
from normfusion.fold.states import CHUNKS, unpack_states
from normfusion.formats.ledger import chunk_names, open_chunks, read_chunks
from normfusion.theory.evidence import Integers

Pages = AsyncIterator[tuple[Sequence[bytes] | Sequence[str], Rows, Integers]]
"""A page has the names of some chunks, their rows, and each row's chunk. An open chunk goes by its frame's key."""

_FRAMES_AT_ONCE = 2000
_PAGE_BYTES, _MOST_CHUNKS = 1 << 20, 256


async def scan_hash(store: Store, key: str) -> AsyncIterator[dict[bytes, bytes]]:
    """Yield a hash in parts. A field may come twice."""
    cursor = None
    while cursor != 0:
        with store.translate_errors():
            cursor, some = await store.redis.hscan(key, cursor or 0, count=_FRAMES_AT_ONCE)
        yield some


async def partition_ledgers(store: Store, partition: int) -> Pages:
    seen: set[bytes] = set()
    async for states in scan_hash(store, store.keys(partition).states):
        frames = sorted(states.keys() - seen)
        seen.update(frames)
        async for page in _pages(store, partition, list(map(bytes.decode, frames)), [states[each] for each in frames]):
            yield page


async def frame_ledgers(store: Store, partition: int, frames: Sequence[str]) -> Pages:
    for start in range(0, len(frames), _FRAMES_AT_ONCE):
        some = frames[start : start + _FRAMES_AT_ONCE]
        with store.translate_errors():
            states = await store.redis.hmget(store.keys(partition).states, some)
        async for page in _pages(store, partition, some, states):
            yield page


async def _pages(store: Store, partition: int, frames: Sequence[str], states: Sequence[bytes | None]) -> Pages:
    closed = unpack_states(states)[CHUNKS]
    frame = np.repeat(np.arange(len(frames)), closed)
    numbers = np.arange(len(frame)) - (np.cumsum(closed) - closed)[frame]
    names = chunk_names(frame_digests(frames)[frame], numbers)
    keys, done, size = [frames[each] for each in frame.tolist()], 0, 1
    while some := names[done : done + size]:
        with store.translate_errors():
            stored = await store.redis.hmget(store.keys(partition).ledger, some)
        if None in stored:
            raise Unavailable("Redis", f"Redis at {store.address} lost writes while it was being read: try again")
        yield some, *read_chunks(keys[done : done + size], stored)
        done += size
        size = min(2 * size, _MOST_CHUNKS) if sum(map(len, stored)) < _PAGE_BYTES else max(1, size // 2)
    page, places = read_chunks(frames, open_chunks(states))
    if page:
        yield frames, page, places
