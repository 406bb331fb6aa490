"""What one partition has heard, in Redis. `normfusion.fold.packing` has the layout."""

from itertools import groupby

import numpy as np

from normfusion.errors import Halted
from normfusion.fold import heard, packing
from normfusion.fold.packing import LOG_UNITS, PAGE, UNIT, WORD, Words
from normfusion.fold.run import Changes
from normfusion.store.connection import Store
from normfusion.store.keys import Keys
from normfusion.store.position import Position
from normfusion.theory.evidence import Integers
from streams.script import READ, Moved, Script, interleave

_BUCKETS_AT_ONCE, _ENTRIES_AT_ONCE = 2048, 8000  # so that Redis is soon free for other readers


class Heard:
    """For one run: first `read`, and then `write`."""

    def __init__(self, store: Store, keys: Keys, at: Position, *, latest: bool) -> None:
        self._store, self._keys, self._at, self._latest = store, keys, at, latest
        self._buckets = packing.bucket_count(at.entries)
        self._addresses: dict[bytes, int] = {}

    async def read(self, keys: heard.Digests) -> dict[bytes, bytes]:
        """The stored entries of these keys, and perhaps of a few others."""
        wanted = heard.fingerprints(keys)
        bucket = packing.bucket_of(wanted, self._buckets)
        numbers, found = np.flatnonzero(np.bincount(bucket)), dict[bytes, bytes]()
        for start in range(0, len(numbers), _BUCKETS_AT_ONCE):
            some = numbers[start : start + _BUCKETS_AT_ONCE]
            words = await self._words(some)
            matches = words.take(heard.among(words["fingerprint"], wanted[(bucket >= some[0]) & (bucket <= some[-1])]))
            for first in range(0, len(matches), _ENTRIES_AT_ONCE):
                found |= await self._entries(matches[first : first + _ENTRIES_AT_ONCE])
        return found

    async def write(self, script: Script, changes: Changes) -> tuple[int, int]:
        """Add the run's entries to the commit. Return how many there will then be, and where the log will end."""
        lengths = packing.units(changes.entries, self._latest)
        start, end = self._at.log, self._at.log + int(lengths.sum())
        if start // PAGE != end // PAGE:
            start, end = (page := end // PAGE * PAGE), page + end - start
        if end >= LOG_UNITS:
            raise Halted("a partition is full: `normfusion export` into a new namespace with more partitions")
        if len(lengths):
            script.add(
                "APPEND", self._keys.log(start // PAGE), [packing.write_entries(changes.keys, changes.entries, lengths)]
            )
        self._overwrite(script, changes, start, lengths)

        words = np.empty(len(lengths), WORD)
        words["fingerprint"], words["address"] = heard.fingerprints(changes.keys), start + np.cumsum(lengths) - lengths
        buckets = packing.bucket_count(entries := self._at.entries + len(words))
        if len(splitting := np.unique(packing.bucket_of(np.arange(self._buckets, buckets), self._buckets))):
            words = np.concatenate([await self._words(splitting), words])
            script.add_for_keys("DEL", self._names(splitting.tolist()))
        appended = packing.by_bucket(words, buckets)
        script.add_for_keys("APPEND", self._names(list(appended)), list(appended.values()))
        return entries, end

    def _overwrite(self, script: Script, changes: Changes, start: int, lengths: Integers) -> None:
        """A retracted testimony's entry is blanked where it lies, all but its key."""
        if not changes.withdrawn:
            return
        addresses = self._addresses
        if changes.withdrawn.keys() - addresses.keys():  # heard and retracted in this same run
            addresses = addresses | dict(
                zip(heard.as_keys(changes.keys), (start + np.cumsum(lengths) - lengths).tolist(), strict=True)
            )
        sizes = packing.units(heard.unpack(list(changes.withdrawn.values())), self._latest) * UNIT - packing.KEY_BYTES
        blanks = sorted(zip(map(addresses.__getitem__, changes.withdrawn), sizes.tolist(), strict=True))
        for page, some in groupby(blanks, lambda each: each[0] // PAGE):
            places = [(b"%d" % (address % PAGE * UNIT + packing.KEY_BYTES), bytes(size)) for address, size in some]
            script.add("SETRANGE", self._keys.log(page), [each for place in places for each in place])

    async def _words(self, buckets: Integers) -> Words:
        """One MGET reads the position with them, and spares Lua the copying."""
        with self._store.reaching():
            position, *stored = await self._store.redis.mget([self._keys.position, *self._names(buckets.tolist())])
        if (position or b"") != self._at.stored():
            raise Moved
        return np.frombuffer(b"".join(filter(None, stored)), WORD)

    async def _entries(self, words: Words) -> dict[bytes, bytes]:
        words = words.take(np.argsort(words["address"]))
        script, addresses = Script(self._store, self._keys, self._at), words["address"].tolist()
        for page, some in groupby(addresses, lambda address: address // PAGE):
            firsts = [address % PAGE * UNIT for address in some]
            ranges = [b"%d" % each for each in firsts], [b"%d" % (each + packing.LONGEST - 1) for each in firsts]
            script.add("GETRANGE", self._keys.log(page), interleave(*ranges))
        keys, entries = packing.read_entries(words, await script.run(READ))
        self._addresses |= dict(zip(keys, addresses, strict=True))
        return dict(zip(keys, entries, strict=True))

    def _names(self, buckets: list[int]) -> list[bytes]:
        return list(map(self._keys.bucket.__mod__, buckets))
