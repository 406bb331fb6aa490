"""This module reads ledgers a page at a time, so that neither Redis nor the reader ever holds much."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from normfusion.backends.redis.connection import Store
from normfusion.columns.rows import Rows
from normfusion.errors import Unavailable
from normfusion.fold.dedup import frame_digests
from normfusion.fold.states import unpack_states
from normfusion.formats.ledger import closed_chunks, open_chunks, read_chunks
from normfusion.theory.evidence import Integers

Pages = AsyncIterator[tuple[Sequence[bytes] | Sequence[str], Rows, Integers]]
"""A page has the names of some chunks, their rows, and each row's chunk. An open chunk goes by its frame's key."""

Fetch = Callable[[list[bytes], list[str]], Awaitable[list[bytes]]]
"""It is given the names of closed chunks and their frames' keys, and returns the chunks."""

FRAMES_AT_ONCE = 2000
_PAGE_BYTES, _MOST_CHUNKS = 1 << 20, 256


async def pages(frames: Sequence[str], states: Sequence[bytes | None], fetch: Fetch) -> Pages:
    frame, names = closed_chunks(frame_digests(frames), unpack_states(states))
    keys, done, size = [frames[each] for each in frame.tolist()], 0, 1
    while some := names[done : done + size]:
        stored = await fetch(some, keys[done : done + size])
        yield some, *read_chunks(keys[done : done + size], stored)
        done += size
        size = min(4 * size, _MOST_CHUNKS, max(1, size * _PAGE_BYTES // (1 + sum(map(len, stored)))))
    page, places = read_chunks(frames, open_chunks(states))
    if page:
        yield frames, page, places


async def scan_hash(store: Store, key: str) -> AsyncIterator[dict[bytes, bytes]]:
    """Yield a hash in parts, while workers may be changing it. A field may come twice."""
    cursor = None
    while cursor != 0:
        with store.translate_errors():
            cursor, some = await store.redis.hscan(key, cursor or 0, count=FRAMES_AT_ONCE)
        yield some


class LedgerReader:
    """This reads a partition's ledgers for a client, while workers go on with them."""

    def __init__(self, store: Store, partition: int) -> None:
        self._store, self._partition, self._keys = store, partition, store.keys(partition)

    async def read(self, frames: Sequence[str] | None) -> AsyncIterator[Rows]:
        """Yield the ledgers of these frames, or of all."""
        await self._refuse_restoring()
        async for keys, states in self._all_states() if frames is None else self._states_of(frames):
            async for _, rows, _ in pages(keys, states, self._fetch):
                yield rows
        await self._refuse_restoring()

    async def states(self, frames: Sequence[str]) -> list[bytes | None]:
        with self._store.translate_errors():
            return list(await self._store.redis.hmget(self._keys.states, frames))

    async def _all_states(self) -> AsyncIterator[tuple[Sequence[str], Sequence[bytes | None]]]:
        seen: set[bytes] = set()
        async for states in scan_hash(self._store, self._keys.states):
            seen.update(frames := sorted(states.keys() - seen))
            yield list(map(bytes.decode, frames)), [states[each] for each in frames]

    async def _states_of(self, frames: Sequence[str]) -> AsyncIterator[tuple[Sequence[str], Sequence[bytes | None]]]:
        for start in range(0, len(frames), FRAMES_AT_ONCE):
            yield (some := frames[start : start + FRAMES_AT_ONCE]), await self.states(some)

    async def _fetch(self, names: list[bytes], frames: list[str]) -> list[bytes]:
        """A chunk that is missing has been emptied since its frame's state was read, unless Redis has lost it."""
        with self._store.translate_errors():
            stored = await self._store.redis.hmget(self._keys.ledger, names)
        if None in stored:
            position, keys = await self._store.position(self._partition), list(dict.fromkeys(frames))
            _, listed = closed_chunks(frame_digests(keys), unpack_states(await self.states(keys)))
            missing = {name for name, chunk in zip(names, stored, strict=True) if chunk is None}
            if position.is_rebuilding or not position.progress.forgotten or missing.intersection(listed):
                raise Unavailable("Redis", f"Redis at {self._store.address} lost writes while it was read: try again")
        return [chunk or b"" for chunk in stored]

    async def _refuse_restoring(self) -> None:
        if (await self._store.position(self._partition)).restoring:
            raise self._store.rebuilding()
