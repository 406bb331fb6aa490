"""Many Redis commands as one script that runs only if the partition's position is still the one that was read."""

from collections.abc import Sequence
from importlib.resources import files

from normfusion.store.connection import Store
from normfusion.store.position import Position

_MOST_ARGUMENTS = 4000  # Lua passes at most 8,000 values to one call; this is even, so pairs stay together


def _source(name: str, flags: str = "") -> bytes:
    folder = files("streams") / "scripts"
    return f"#!lua{flags}\n{(folder / 'prelude.lua').read_text()}\n{(folder / name).read_text()}".encode()


READ, COMMIT = _source("read.lua", " flags=no-writes"), _source("commit.lua")


class Moved(Exception):
    """Redis is at another position: another worker committed, or Redis lost writes. Nothing was done."""


class Script:
    def __init__(self, cursor_key: str, position: Position) -> None:
        self._keys = {cursor_key: 1}
        self._arguments: list[bytes | str | int] = [position.stored()]

    def add(self, command: str, key: str | None, arguments: Sequence[bytes]) -> None:
        """No argument may be empty."""
        place = self.declare(key) if key and arguments else 0
        for start in range(0, len(arguments), _MOST_ARGUMENTS):
            some = arguments[start : start + _MOST_ARGUMENTS]
            self._arguments += command, place, b"c%d" * len(some) % tuple(map(len, some)), b"".join(some)

    def declare(self, key: str) -> int:
        return self._keys.setdefault(key, len(self._keys) + 1)

    async def run(self, store: Store, source: bytes) -> list[list[bytes]]:
        with store.reaching():
            replies = await store.redis.eval(source, len(self._keys), *self._keys, *self._arguments)
        if replies is None:
            raise Moved
        return list(replies)


def pairs(firsts: Sequence[bytes], seconds: Sequence[bytes]) -> list[bytes]:
    interleaved = [b""] * (2 * len(firsts))
    interleaved[::2], interleaved[1::2] = firsts, seconds
    return interleaved
