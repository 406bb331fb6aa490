"""This module reads what erasures have left in one partition."""

import numpy as np

from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.ledger_reader import scan_hash
from normfusion.fold import dedup
from normfusion.fold.tombstones import Tombstone, Tombstones
from normfusion.formats import id_index

_BUCKETS_AT_ONCE = 256
_BYTES_AT_ONCE = 1 << 20


async def read_tombstones(store: Store, partition: int) -> Tombstones:
    parts = [some async for some in scan_hash(store, store.keys(partition).erased)]
    return Tombstones({speaker: Tombstone.unpack(stored) for some in parts for speaker, stored in some.items()})


async def blank_keys(store: Store, partition: int) -> list[bytes]:
    """Return the keys of the ids whose testimony was retracted or erased. It reads the whole id index."""
    keys, words, found = store.keys(partition), await _index(store, partition), []
    pages = words["address"] // id_index.PAGE
    for page in np.unique(pages).tolist():
        log = b""
        with store.translate_errors():
            while part := await store.redis.getrange(keys.entry_page(page), len(log), len(log) + _BYTES_AT_ONCE - 1):
                log += part
        found += dedup.as_keys(id_index.blank_keys(words[pages == page], log))
    return found


async def _index(store: Store, partition: int) -> id_index.Words:
    """Return all the index's words. A bucket that splits meanwhile gives words only to a later one."""
    keys, stored, done = store.keys(partition), [], 0
    while done < (buckets := id_index.bucket_count((await store.position(partition)).entries)):
        numbers = range(done, done := min(buckets, done + _BUCKETS_AT_ONCE))
        with store.translate_errors():
            stored += await store.redis.mget([keys.bucket % number for number in numbers])
    return np.frombuffer(b"".join(filter(None, stored)), id_index.WORD)
