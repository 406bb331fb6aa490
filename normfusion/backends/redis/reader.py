"""This module reads a partition's hashes and strings as they are at one position, or raises `PositionConflict`."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.keys import Keys
from normfusion.backends.redis.transaction import PositionConflict, Transaction, encoded
from normfusion.formats.position import Position

_FIELDS_AT_ONCE, _PAGE_BYTES = 16_384, 1 << 20  # so that Redis is soon free for other readers


@dataclass(frozen=True)
class Reader:
    store: Store
    keys: Keys
    at: Position

    def transaction(self) -> Transaction:
        return Transaction(self.store, self.keys, self.at)

    async def fields(self, key: str, fields: Sequence[bytes]) -> list[bytes]:
        found = []
        for start in range(0, len(fields), _FIELDS_AT_ONCE):
            (transaction := self.transaction()).add(b"HMGET", key, fields[start : start + _FIELDS_AT_ONCE])
            found += await transaction.read()
        return found

    async def strings(self, keys: Sequence[str]) -> list[bytes]:
        (transaction := self.transaction()).add_keys(b"MGET", encoded(keys))
        return [each or b"" for each in await transaction.read()]

    async def scan(self, key: str) -> AsyncIterator[dict[bytes, bytes]]:
        """Yield all of a hash in pages, with each field once."""
        cursor, count, seen = None, 8, set[bytes]()
        while cursor != b"0":
            (transaction := self.transaction()).add(b"HSCAN", key, [cursor or b"0"], [b"COUNT"], [b"%d" % count])
            transaction.add_keys(b"HLEN", [key.encode()])
            (cursor, flat), length = await transaction.replies()
            if page := {field: value for field, value in zip(flat[::2], flat[1::2], strict=True) if field not in seen}:
                seen.update(page)
                yield page
            count = min(2 * count, 2048) if sum(map(len, flat)) < _PAGE_BYTES else max(1, count // 2)
        if len(seen) != length:  # a cursor means nothing to a Redis that has restarted or failed over
            raise PositionConflict

    async def whole(self, key: str) -> dict[bytes, bytes]:
        return {field: value async for page in self.scan(key) for field, value in page.items()}
