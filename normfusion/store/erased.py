"""Reading what erasures have left in one partition."""

import numpy as np

from normfusion.fold import heard, packing
from normfusion.fold.tombstones import Tombstone, Tombstones
from normfusion.store.connection import Store
from normfusion.store.ledgers import scan

_BUCKETS_AT_ONCE = 256
_BYTES_AT_ONCE = 1 << 20


async def read_tombstones(store: Store, partition: int) -> Tombstones:
    parts = [some async for some in scan(store, store.keys(partition).erased)]
    return Tombstones({speaker: Tombstone.unpack(stored) for some in parts for speaker, stored in some.items()})


async def blank_keys(store: Store, partition: int) -> list[bytes]:
    """Return the keys of the ids whose testimony was retracted or erased. It reads the whole index and log."""
    keys, words, found = store.keys(partition), await _index(store, partition), []
    pages = words["address"] // packing.PAGE
    for page in np.unique(pages).tolist():
        log = b""
        with store.reaching():
            while part := await store.redis.getrange(keys.log(page), len(log), len(log) + _BYTES_AT_ONCE - 1):
                log += part
        found += heard.as_keys(packing.blank_keys(words[pages == page], log))
    return found


async def _index(store: Store, partition: int) -> packing.Words:
    """A bucket that splits meanwhile gives words only to a later one, so it reads on until the last."""
    keys, stored, done = store.keys(partition), [], 0
    while done < (buckets := packing.bucket_count((await store.position(partition)).entries)):
        numbers = range(done, done := min(buckets, done + _BUCKETS_AT_ONCE))
        with store.reaching():
            stored += await store.redis.mget([keys.bucket % number for number in numbers])
    return np.frombuffer(b"".join(filter(None, stored)), packing.WORD)
