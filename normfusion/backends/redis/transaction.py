"""A transaction here is many Redis commands, which take effect only if the partition is at the expected position.

A commit watches the position, checks it, and sends its commands between MULTI and EXEC. WATCH lasts only as long as its
connection, so all of that goes over one `PinnedConnection`, which never reconnects. A script would need no WATCH, but
Lua hashes every byte that it is given, and that took more of Redis's time than the commands did.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.resources import files
from itertools import chain
from typing import Any

from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.keys import Keys
from normfusion.backends.redis.pinned import PinnedConnection, command, interleave, pinned_connection
from normfusion.formats.position import Position

_AT_ONCE = 1024  # rows of one command, whose words stay in the processor's cache while it is packed


class PositionConflict(Exception):
    """Redis is at another position: another worker committed, or Redis lost writes. Nothing was done."""


class Transaction:
    def __init__(self, store: Store, keys: Keys, position: Position) -> None:
        self._store, self._key, self._position = store, keys.position.encode(), position.stored()
        self._commands: list[bytes] = []
        self._checks: dict[bytes, bytes] = {}  # each command's first key, and its name

    def add(self, name: bytes, key: str, *columns: Sequence[bytes]) -> None:
        """Add a command on one key. Each column gives one argument in turn, such as a field and its value."""
        self._checks[key.encode()] = name
        self._commands += (command(name, key.encode(), *words) for words in _in_parts(columns))

    def add_keys(self, name: bytes, keys: Sequence[bytes], *columns: Sequence[bytes]) -> None:
        """Add a command that takes many keys, each with its arguments."""
        self._checks |= dict.fromkeys(keys[:1], name)
        self._commands += (command(name, *words) for words in _in_parts((keys, *columns)))

    def add_each(self, name: bytes, keys: Sequence[bytes], *columns: Sequence[bytes]) -> None:
        """Add the command once for each key, with its arguments. A script loops, which spares a reply for each."""
        if keys:
            self._checks[keys[0]] = name
            self.add_script("each", keys, [name, *interleave(*columns)])

    def add_script(self, name: str, keys: Sequence[bytes], arguments: Sequence[bytes]) -> None:
        self._commands.append(_script(name, keys, arguments))

    async def replies(self) -> list[Any]:
        async with pinned_connection(self._store, self._key) as pinned:
            position, *replies = await pinned.atomically([command(b"GET", self._key), *self._commands])
        if (position or b"") != self._position:
            raise PositionConflict
        return list(replies)

    async def read(self) -> list[Any]:
        """Return the commands' replies, which are lists, end to end."""
        return list(chain.from_iterable(await self.replies()))

    async def commit(self) -> None:
        """Apply all the commands or none. If the reply is lost, only the position tells which."""
        check = _script("check", [self._key, *self._checks], [self._position, *self._checks.values()])
        async with pinned_connection(self._store, self._key) as pinned:
            _, in_place = await pinned.ask([command(b"WATCH", self._key), check])
            if not in_place or not await self.execute(pinned):
                raise PositionConflict

    async def execute(self, pinned: PinnedConnection) -> bool:
        """Send the commands over a connection that watches the position. Return False if that has changed."""
        return await pinned.atomically(self._commands) is not None


@cache
def _source(name: str) -> bytes:
    return (files(__package__) / "scripts" / f"{name}.lua").read_bytes()


def _script(name: str, keys: Sequence[bytes], arguments: Sequence[bytes]) -> bytes:
    return command(b"EVAL", _source(name), b"%d" % len(keys), *keys, *arguments)


def _in_parts(columns: Sequence[Sequence[bytes]]) -> Iterator[list[bytes]]:
    for start in range(0, len(columns[0]), _AT_ONCE):
        yield interleave(*(column[start : start + _AT_ONCE] for column in columns))


def numerals(numbers: Iterable[float]) -> list[bytes]:
    return [b"%r" % each for each in numbers]


def encoded(texts: Iterable[str]) -> list[bytes]:
    return list(map(str.encode, texts))
