"""Reading the public keys."""

from collections.abc import Callable, Sequence

from normfusion.frames import partition_of, unescape
from normfusion.results import Frame
from normfusion.store.connection import Store
from normfusion.store.keys import Keys

_AT_ONCE = 2000  # keeps Redis free for other readers


async def get_frame(store: Store, key: str) -> Frame | None:
    everywhere = await store.public_keys()
    keys = everywhere[partition_of(key, len(everywhere))]
    with store.reaching():
        document = await store.redis.get(keys.frame_prefix + key)
    return Frame.from_document(key, document) if document else None


async def list_populations(store: Store) -> list[str]:
    found = {each for keys in await store.public_keys() for each in await _members(store, keys.populations)}
    return sorted(map(unescape, found))


async def list_frames(store: Store, population: str, wanted: Callable[[str], bool]) -> list[Frame]:
    """The frames of a canonical population whose keys are `wanted`, in order of key."""
    frames = []
    for keys in await store.public_keys():
        stored = [each.removeprefix(keys.frame_prefix) for each in await _members(store, keys.frames(population))]
        frames += await _documents(store, keys, list(filter(wanted, stored)))
    return sorted(frames, key=lambda frame: frame.frame)


async def _members(store: Store, key: str) -> set[str]:
    members: set[str] = set()
    cursor = None
    with store.reaching():
        while cursor != 0:
            cursor, some = await store.redis.sscan(key, cursor or 0, count=_AT_ONCE)
            members.update(map(bytes.decode, some))
    return members


async def _documents(store: Store, keys: Keys, frames: Sequence[str]) -> list[Frame]:
    found = []
    for start in range(0, len(frames), _AT_ONCE):
        some = frames[start : start + _AT_ONCE]
        with store.reaching():
            documents = await store.redis.mget([keys.frame_prefix + frame for frame in some])
        found += [Frame.from_document(*pair) for pair in zip(some, documents, strict=True) if pair[1]]
    return found
