"""This module reads and writes what erasures leave in one partition."""

import numpy as np

from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.keys import Keys
from normfusion.backends.redis.ledger_reader import scan_hash
from normfusion.backends.redis.transaction import Transaction, numerals
from normfusion.fold import dedup
from normfusion.fold.state import Changes
from normfusion.fold.tombstones import Tombstone, Tombstones, Unswept
from normfusion.formats import id_index

_BUCKETS_AT_ONCE = 256
_BYTES_AT_ONCE = 1 << 20


async def read_tombstones(store: Store, partition: int) -> Tombstones:
    parts = [some async for some in scan_hash(store, store.keys(partition).erased)]
    return Tombstones({speaker: Tombstone.unpack(stored) for some in parts for speaker, stored in some.items()})


async def read_unswept(store: Store, partition: int) -> dict[bytes, Unswept]:
    parts = [some async for some in scan_hash(store, store.keys(partition).unswept)]
    return {speaker: Unswept.unpack(stored) for some in parts for speaker, stored in some.items()}


def write_erasures(transaction: Transaction, keys: Keys, changes: Changes) -> None:
    for key, by_speaker in (keys.erased, changes.tombstones), (keys.unswept, changes.unswept):
        kept = {speaker: each.pack() for speaker, each in by_speaker.items() if each}
        transaction.add(b"HSET", key, list(kept), list(kept.values()))
        transaction.add(b"HDEL", key, list(by_speaker.keys() - kept.keys()))
    transaction.add(b"HDEL", keys.erased_counts, [speaker for speaker, each in changes.tombstones.items() if not each])
    counts = +changes.erased
    transaction.add_each(
        b"HINCRBY", [keys.erased_counts.encode()] * len(counts), list(counts), numerals(counts.values())
    )
    if changes.clears_spent:
        transaction.add_keys(b"DEL", [keys.spent.encode()])
    transaction.add(
        b"APPEND", keys.spent, [spent] if (spent := b"".join(map(np.ndarray.tobytes, changes.spent))) else []
    )


async def spent_keys(store: Store, partition: int) -> list[bytes]:
    """Return the keys of the ids whose testimony was erased. In format 1 it cannot tell them from retracted ones."""
    if not (await store.position(partition)).has_rulings:
        return await blank_keys(store, partition)
    (stored,) = await store.strings([store.keys(partition).spent])
    return dedup.as_keys(np.frombuffer(stored or b"", dedup.SPENT)["key"])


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
