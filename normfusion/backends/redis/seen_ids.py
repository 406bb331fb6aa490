"""This module reads and writes the ids that one partition has seen. `formats/id_index.py` has the layout."""

import numpy as np

from normfusion.backends.redis.bloom_filter import BloomFilter
from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.keys import Keys
from normfusion.backends.redis.transaction import Transaction, encoded, numerals
from normfusion.columns.claims import RETRACTION
from normfusion.columns.rows import integers
from normfusion.errors import Halted
from normfusion.fold import dedup
from normfusion.formats import id_index
from normfusion.formats.id_index import LOG_UNITS, PAGE, UNIT, WORD, Words
from normfusion.formats.position import Position
from normfusion.theory.evidence import Integers

_BUCKETS_AT_ONCE, _ENTRIES_AT_ONCE = 1024, 8000  # so that Redis is soon free for other readers


class SeenIds:
    """This serves one batch, which calls `read` and then `write`."""

    def __init__(self, store: Store, keys: Keys, at: Position, bloom: BloomFilter, *, latest: bool) -> None:
        self._store, self._keys, self._at, self._latest = store, keys, at, latest
        self._buckets = id_index.bucket_count(at.entries)
        self._addresses: dict[bytes, int] = {}
        self._bloom = bloom
        bloom.begin(at.commit, self._buckets)

    async def read(self, keys: dedup.Digests) -> dict[bytes, bytes]:
        """Return the stored entries of these keys, and perhaps of a few others."""
        wanted = dedup.fingerprints(keys)
        bucket = id_index.bucket_of(wanted, self._buckets)
        doubtful = self._bloom.may_be_stored(wanted, bucket)
        wanted, bucket = wanted[doubtful], bucket[doubtful]
        numbers, found = np.flatnonzero(np.bincount(bucket)), dict[bytes, bytes]()
        for start in range(0, len(numbers), _BUCKETS_AT_ONCE):
            some = numbers[start : start + _BUCKETS_AT_ONCE]
            words = await self._words(some)
            self._bloom.see_buckets(some, words["fingerprint"])
            matches = words.take(dedup.among(words["fingerprint"], wanted[(bucket >= some[0]) & (bucket <= some[-1])]))
            for first in range(0, len(matches), _ENTRIES_AT_ONCE):
                found |= await self._entries(matches[first : first + _ENTRIES_AT_ONCE])
        return found

    async def write(self, transaction: Transaction, seen: dedup.NewlySeen) -> tuple[int, int]:
        """Add the batch's entries to the commit. Return how many there will then be, and where the log will end."""
        lengths = id_index.units(seen.entries, self._latest)
        start, end = self._at.entries_end, self._at.entries_end + int(lengths.sum())
        if start // PAGE != end // PAGE:
            start, end = (page := end // PAGE * PAGE), page + end - start
        if end >= LOG_UNITS:
            raise Halted("a partition is full: `normfusion export` into a new namespace with more partitions")
        addresses = start + np.cumsum(lengths) - lengths
        if len(lengths):
            logged = id_index.write_entries(seen.keys, seen.entries, lengths)
            transaction.add(b"APPEND", self._keys.entry_page(start // PAGE), [logged])
        self._blank(transaction, seen, addresses)

        words = np.empty(len(lengths), WORD)
        words["fingerprint"], words["address"] = dedup.fingerprints(seen.keys), addresses
        await self._index(transaction, words)
        return self._at.entries + len(words), end

    async def _index(self, transaction: Transaction, words: Words) -> None:
        """Add words to the index. A bucket that splits is deleted, and its words are dealt out again with them."""
        self._bloom.see(words["fingerprint"])
        buckets = id_index.bucket_count(self._at.entries + len(words))
        if buckets > self._buckets:
            splitting = np.unique(id_index.bucket_of(np.arange(self._buckets, buckets), self._buckets))
            words = np.concatenate([await self._words(splitting), words])
            transaction.add_keys(b"DEL", self._names(splitting.tolist()))
        appended = id_index.by_bucket(words, buckets)
        transaction.add_each(b"APPEND", self._names(list(appended)), list(appended.values()))

    def _blank(self, transaction: Transaction, seen: dedup.NewlySeen, new_addresses: Integers) -> None:
        """Overwrite the entries that are retracted, erased or freed, all but their keys."""
        if not (keys := [*seen.withdrawn | seen.statuses]):
            return
        addresses = self._addresses
        if seen.withdrawn.keys() - addresses.keys():  # seen and retracted in this same batch
            addresses = addresses | dict(zip(dedup.as_keys(seen.keys), new_addresses.tolist(), strict=True))
        lengths = id_index.units(dedup.unpack([seen.withdrawn.get(key, b"") for key in keys]), self._latest)
        pages, starts = _in_pages(integers(map(addresses.__getitem__, keys)))
        transaction.add_each(
            b"SETRANGE",
            encoded(map(self._keys.entry_page, pages)),
            numerals((starts + id_index.KEY_BYTES).tolist()),
            list(map(id_index.blank, lengths.tolist(), [seen.statuses.get(key, RETRACTION) for key in keys])),
        )

    def clear(self, transaction: Transaction) -> None:
        pages = map(self._keys.entry_page, range(self._at.entries_end // PAGE + 1))
        transaction.add_keys(b"UNLINK", [*self._names(list(range(self._buckets))), *encoded(pages)])

    async def _words(self, buckets: Integers) -> Words:
        transaction = Transaction(self._store, self._keys, self._at)
        transaction.add_keys(b"MGET", self._names(buckets.tolist()))
        return np.frombuffer(b"".join(filter(None, await transaction.read())), WORD)

    async def _entries(self, words: Words) -> dict[bytes, bytes]:
        pages, starts = _in_pages(words["address"])
        transaction, ends = Transaction(self._store, self._keys, self._at), starts + id_index.LONGEST - 1
        transaction.add_each(
            b"GETRANGE", encoded(map(self._keys.entry_page, pages)), numerals(starts.tolist()), numerals(ends.tolist())
        )
        keys, entries, addresses = id_index.read_entries(words, await transaction.read())
        self._addresses |= dict(zip(keys, addresses, strict=True))
        return dict(zip(keys, entries, strict=True))

    def _names(self, buckets: list[int]) -> list[bytes]:
        return list(map(self._keys.bucket.__mod__, buckets))


def _in_pages(addresses: Integers) -> tuple[list[int], Integers]:
    """Return each address's page, and its byte there."""
    return (addresses // PAGE).tolist(), addresses % PAGE * UNIT
