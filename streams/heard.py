"""What one partition has heard, in Redis. `normfusion.fold.packing` has the layout."""

import numpy as np

from normfusion.errors import Halted
from normfusion.fold import heard, packing
from normfusion.fold.packing import LOG_UNITS, PAGE, UNIT, WORD, Words
from normfusion.fold.rows import integers
from normfusion.fold.sieve import Sieve
from normfusion.store.connection import Store
from normfusion.store.keys import Keys
from normfusion.store.position import Position
from normfusion.theory.evidence import Integers
from streams.transaction import Transaction, encoded, numerals

_BUCKETS_AT_ONCE, _ENTRIES_AT_ONCE = 1024, 8000  # so that Redis is soon free for other readers


class Heard:
    """For one run: first `read`, and then `write`."""

    def __init__(self, store: Store, keys: Keys, at: Position, sieve: Sieve, *, latest: bool) -> None:
        self._store, self._keys, self._at, self._latest = store, keys, at, latest
        self._buckets = packing.bucket_count(at.entries)
        self._addresses: dict[bytes, int] = {}
        self._sieve = sieve
        sieve.begin(at.commit, self._buckets)

    async def read(self, keys: heard.Digests) -> dict[bytes, bytes]:
        """The stored entries of these keys, and perhaps of a few others."""
        wanted = heard.fingerprints(keys)
        bucket = packing.bucket_of(wanted, self._buckets)
        doubtful = self._sieve.may_be_stored(wanted, bucket)
        wanted, bucket = wanted[doubtful], bucket[doubtful]
        numbers, found = np.flatnonzero(np.bincount(bucket)), dict[bytes, bytes]()
        for start in range(0, len(numbers), _BUCKETS_AT_ONCE):
            some = numbers[start : start + _BUCKETS_AT_ONCE]
            words = await self._words(some)
            self._sieve.see_buckets(some, words["fingerprint"])
            matches = words.take(heard.among(words["fingerprint"], wanted[(bucket >= some[0]) & (bucket <= some[-1])]))
            for first in range(0, len(matches), _ENTRIES_AT_ONCE):
                found |= await self._entries(matches[first : first + _ENTRIES_AT_ONCE])
        return found

    async def write(self, transaction: Transaction, seen: heard.NewlySeen) -> tuple[int, int]:
        """Add the run's entries to the commit. Return how many there will then be, and where the log will end."""
        lengths = packing.units(seen.entries, self._latest)
        start, end = self._at.log, self._at.log + int(lengths.sum())
        if start // PAGE != end // PAGE:
            start, end = (page := end // PAGE * PAGE), page + end - start
        if end >= LOG_UNITS:
            raise Halted("a partition is full: `normfusion export` into a new namespace with more partitions")
        addresses = start + np.cumsum(lengths) - lengths
        if len(lengths):
            logged = packing.write_entries(seen.keys, seen.entries, lengths)
            transaction.add(b"APPEND", self._keys.log(start // PAGE), [logged])
        self._blank(transaction, seen, addresses)

        words = np.empty(len(lengths), WORD)
        words["fingerprint"], words["address"] = heard.fingerprints(seen.keys), addresses
        await self._index(transaction, words)
        return self._at.entries + len(words), end

    async def _index(self, transaction: Transaction, words: Words) -> None:
        """A bucket that splits is deleted, and its words are dealt out again with the new ones."""
        self._sieve.see(words["fingerprint"])
        buckets = packing.bucket_count(self._at.entries + len(words))
        if buckets > self._buckets:
            splitting = np.unique(packing.bucket_of(np.arange(self._buckets, buckets), self._buckets))
            words = np.concatenate([await self._words(splitting), words])
            transaction.add_keys(b"DEL", self._names(splitting.tolist()))
        appended = packing.by_bucket(words, buckets)
        transaction.add_each(b"APPEND", self._names(list(appended)), list(appended.values()))

    def _blank(self, transaction: Transaction, seen: heard.NewlySeen, new_addresses: Integers) -> None:
        """A retracted testimony's entry is blanked where it lies, all but its key."""
        if not seen.withdrawn:
            return
        addresses = self._addresses
        if seen.withdrawn.keys() - addresses.keys():  # heard and retracted in this same run
            addresses = addresses | dict(zip(heard.as_keys(seen.keys), new_addresses.tolist(), strict=True))
        sizes = packing.units(heard.unpack(list(seen.withdrawn.values())), self._latest) * UNIT - packing.KEY_BYTES
        pages, starts = _in_pages(integers(map(addresses.__getitem__, seen.withdrawn)))
        blanks = list(map(bytes, sizes.tolist()))
        transaction.add_each(
            b"SETRANGE", encoded(map(self._keys.log, pages)), numerals((starts + packing.KEY_BYTES).tolist()), blanks
        )

    async def _words(self, buckets: Integers) -> Words:
        transaction = Transaction(self._store, self._keys, self._at)
        transaction.add_keys(b"MGET", self._names(buckets.tolist()))
        return np.frombuffer(b"".join(filter(None, await transaction.read())), WORD)

    async def _entries(self, words: Words) -> dict[bytes, bytes]:
        pages, starts = _in_pages(words["address"])
        transaction, ends = Transaction(self._store, self._keys, self._at), starts + packing.LONGEST - 1
        transaction.add_each(
            b"GETRANGE", encoded(map(self._keys.log, pages)), numerals(starts.tolist()), numerals(ends.tolist())
        )
        keys, entries = packing.read_entries(words, await transaction.read())
        self._addresses |= dict(zip(keys, words["address"].tolist(), strict=True))
        return dict(zip(keys, entries, strict=True))

    def _names(self, buckets: list[int]) -> list[bytes]:
        return list(map(self._keys.bucket.__mod__, buckets))


def _in_pages(addresses: Integers) -> tuple[list[int], Integers]:
    """Each address's page of the log, and its byte there."""
    return (addresses // PAGE).tolist(), addresses % PAGE * UNIT
