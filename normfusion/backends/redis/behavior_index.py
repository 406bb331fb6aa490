"""The behavior index lists frame keys by `behavior_token`, so that `may` reads only the frames of one behavior.

Tokens are hashed into buckets, and each bucket is a string with a key on each line. Adding to it is cheap enough to do
in every commit, so unlike the secondary indexes it is never stale.
"""

import zlib
from asyncio import to_thread
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from normfusion.analysis.context_index import ContextIndex
from normfusion.backends.redis.connection import Store
from normfusion.errors import Unavailable
from normfusion.formats.position import Position
from normfusion.names.behaviors import behavior_token

BUCKETS, _BUCKETS_KEPT = 1024, 128


def bucket_of(token: str) -> int:
    return zlib.crc32(token.encode()) % BUCKETS


def lines_by_bucket(frames: Iterable[str]) -> dict[int, bytes]:
    """Return what to append to each bucket, to list these frames. No canonical name has a line end."""
    keys = defaultdict(list)
    for frame in frames:
        keys[bucket_of(behavior_token(frame))].append(frame)
    return {bucket: ("\n".join(some) + "\n").encode() for bucket, some in keys.items()}


class BehaviorReader:
    """This reads the buckets afresh for each question, and indexes only what has been added to them since the last."""

    def __init__(self, store: Store) -> None:
        self._store, self._bucket = store, lru_cache(_BUCKETS_KEPT)(lambda _: _Bucket())

    async def keys(self, partitions: int, tokens: set[str], facts: Collection[str]) -> list[str]:
        """Return the sorted keys that `ContextIndex.find` picks."""
        store, numbers = self._store, sorted(set(map(bucket_of, tokens)))
        places = list(map(store.keys, range(partitions)))
        names = [each.position for each in places] + [each.behaviors(number) for number in numbers for each in places]
        stored = await store.strings(names)
        positions = [Position.read(each) for each in stored[:partitions] if each]
        if any(each.restoring for each in positions):
            raise store.rebuilding()
        if not all(each.is_upgraded for each in positions):
            raise Unavailable("worker", "this pipeline has no rulings yet: upgrade its workers, and wait for their lag")
        indexes = [
            self._bucket(number).index_of([each or b"" for each in stored[at : at + partitions]])
            for number, at in zip(numbers, range(partitions, len(stored), partitions), strict=True)
        ]
        return await to_thread(lambda: sorted(key for index in indexes for key in index.find(tokens, facts)))


class _Bucket:
    def __init__(self) -> None:
        self._texts: list[bytes] = []

    def index_of(self, texts: list[bytes]) -> ContextIndex:
        """Take each partition's text of this bucket. It has only grown, unless a frame has gone."""
        if len(texts) != len(self._texts) or not all(map(bytes.startswith, texts, self._texts)):
            self._texts, self._index = [b""] * len(texts), ContextIndex()
        if added := b"".join(text[len(known) :] for text, known in zip(texts, self._texts, strict=True)):
            self._index.add(added.decode().split("\n")[:-1])
        self._texts = texts
        return self._index
