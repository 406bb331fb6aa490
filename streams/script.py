"""Many Redis commands as one script that runs only if the partition's position is still the one that was read."""

from collections.abc import Sequence
from importlib.resources import files
from itertools import chain

from normfusion.store.connection import Store
from normfusion.store.keys import Keys
from normfusion.store.position import Position

_MOST_ARGUMENTS = 2400  # Lua passes at most 8,000 values to one call; this keeps pairs and triples together


def _source(name: str, flags: str = "") -> bytes:
    folder = files("streams") / "scripts"
    return f"#!lua{flags}\n{(folder / 'prelude.lua').read_text()}\n{(folder / name).read_text()}".encode()


READ, COMMIT = _source("read.lua", " flags=no-writes"), _source("commit.lua")


class Moved(Exception):
    """Redis is at another position: another worker committed, or Redis lost writes. Nothing was done."""


class Script:
    def __init__(self, store: Store, keys: Keys, position: Position) -> None:
        self._store = store
        self._keys: dict[str | bytes, int] = {keys.position: 1}
        self._arguments: list[bytes | memoryview] = [position.stored()]

    def add(self, command: str, key: str | None, arguments: Sequence[bytes]) -> None:
        """No argument may be empty."""
        for start in range(0, len(arguments), _MOST_ARGUMENTS):
            some = arguments[start : start + _MOST_ARGUMENTS]
            place = self._declare(key) if key else 0
            self._arguments += (
                command.encode(),
                b"%d" % place,
                b"c%d" * len(some) % tuple(map(len, some)),
                _uncopied(b"".join(some)),
            )

    def add_for_keys(self, command: str, keys: Sequence[bytes], *values: Sequence[bytes]) -> None:
        """For many keys, each with its arguments."""
        self.add(command, None, interleave(keys, *values))
        if self._store.cluster:  # so that the script waits out a migration of its slot, and never fails halfway
            for key in keys:
                self._declare(key)

    def _declare(self, key: str | bytes) -> int:
        return self._keys.setdefault(key, len(self._keys) + 1)

    async def run(self, source: bytes) -> list[bytes]:
        """The commands' replies, end to end."""
        with self._store.reaching():
            replies = await self._store.redis.eval(source, len(self._keys), *self._keys, *self._arguments)
        if replies is None:
            raise Moved
        return list(chain.from_iterable(replies))


def _uncopied(packed: bytes) -> bytes | memoryview:
    """redis-py writes a memoryview as it is. Otherwise it copies the whole command several times."""
    return memoryview(packed) if len(packed) > 50_000 else packed


def interleave(*columns: Sequence[bytes]) -> list[bytes]:
    """The first of each, then the second of each, and so on."""
    interleaved = [b""] * (len(columns) * len(columns[0]))
    for place, column in enumerate(columns):
        interleaved[place :: len(columns)] = column
    return interleaved
