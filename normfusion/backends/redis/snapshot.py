"""This module reads a partition's state for a checkpoint, and restores it from one."""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from normfusion.backends.redis import listings
from normfusion.backends.redis.behavior_index import BUCKETS
from normfusion.backends.redis.keys import Keys
from normfusion.backends.redis.state import RedisState
from normfusion.backends.redis.transaction import Transaction, encoded
from normfusion.fold.catalog import Catalog
from normfusion.fold.frames import public_documents
from normfusion.fold.progress import Cause, Progress, Rework
from normfusion.fold.state import Changes
from normfusion.fold.states import unpack_states
from normfusion.formats.checkpoints import Part
from normfusion.formats.position import Position


def _hashes(keys: Keys) -> dict[str, str]:
    return {
        "ledger": keys.ledger,
        "states": keys.states,
        "versions": keys.versions,
        "erased": keys.erased,
        "erased-counts": keys.erased_counts,
        "unswept": keys.unswept,
    }


async def parts_of(state: RedisState) -> AsyncIterator[Part]:
    yield Part("catalog", {b"": state.catalog.pack()})
    yield Part("spent", {b"": (await state.spent()).tobytes()})
    for table, key in _hashes(state.keys).items():
        async for page in state.reader.scan(key):
            yield Part(table, page)


async def restore(state: RedisState, to: Position, parts: AsyncIterator[Part]) -> Position:
    """Replace all that is stored of the partition. After an interruption, the next owner starts over."""
    keys, restoring = state.keys, Position(restoring=to.offset)
    await state.commit(restoring, Changes(Progress(), clears_index=True))

    frames = [*await state.frame_keys()]
    for start in range(0, len(frames), state.frames_at_once):
        listings.unlist_frames(transaction := state.transaction(), keys, frames[start : start + state.frames_at_once])
        await state.commit(restoring, Changes(Progress()), transaction)
    private = [*_hashes(keys).values(), keys.spent, *map(keys.behaviors, range(BUCKETS))]
    (transaction := state.transaction()).add_keys(b"UNLINK", encoded(private))
    await state.commit(restoring, Changes(Progress()), transaction)

    state.indexes.go_stale()
    async for part in parts:
        changes = Changes(Progress(), catalog=Catalog.unpack(part.items[b""]) if part.table == "catalog" else None)
        _load(transaction := state.transaction(), keys, part)
        await state.commit(restoring, changes, transaction)

    progress = replace(to.progress, rework=Rework(("refold",), Cause(b"", 0)))
    reached = await state.commit(replace(to, entries=0, entries_end=0, freed=0), Changes(progress))
    state.forget_cache()
    return reached


def _load(transaction: Transaction, keys: Keys, part: Part) -> None:
    if key := _hashes(keys).get(part.table):
        transaction.add(b"HSET", key, list(part.items), list(part.items.values()))
    if part.table == "spent":
        transaction.add(b"SET", keys.spent, list(filter(None, part.items.values())))
    if part.table == "states":
        states = unpack_states(list(part.items.values()))
        frames, documents = public_documents(list(map(bytes.decode, part.items)), states)
        listings.write_documents(transaction, keys, frames, documents)
        listings.list_frames(transaction, keys, frames)
        listings.list_behaviors(transaction, keys, frames)
