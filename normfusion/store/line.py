"""One connection to Redis, lent whole: for transactions, and for commands with thousands of arguments.

redis-py's clients reconnect unasked, which would drop a WATCH, and they make several Python calls for each argument.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import lru_cache
from typing import Any

from redis.asyncio import Connection
from redis.exceptions import ConnectionError, RedisError

from normfusion.store.connection import Store

_header = lru_cache(4096)(b"$%d".__mod__)


def command(*words: bytes) -> bytes:
    """In Redis's protocol."""
    return b"\r\n".join([b"*%d" % len(words), *interleave(list(map(_header, map(len, words))), words), b""])


def interleave(*columns: Sequence[bytes]) -> list[bytes]:
    """The first of each, then the second of each, and so on."""
    interleaved = [b""] * (len(columns) * len(columns[0]))
    for place, column in enumerate(columns):
        interleaved[place :: len(columns)] = column
    return interleaved


class Line:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def ask(self, commands: Sequence[bytes]) -> list[Any]:
        """Each command's reply. The first error is raised."""
        if not self._connection.is_connected:
            raise ConnectionError
        await self._connection.send_packed_command(commands, check_health=False)
        return [await self._connection.read_response() for _ in commands]

    async def atomically(self, commands: Sequence[bytes]) -> Any:
        """Each command's reply; or None, with nothing done, if a watched key has changed."""
        *_, replies = await self.ask([command(b"MULTI"), *commands, command(b"EXEC")])
        for reply in replies or ():
            if isinstance(reply, RedisError):
                raise reply
        return replies


@asynccontextmanager
async def borrowed_line(store: Store, key: bytes) -> AsyncIterator[Line]:
    """To the server that has this key. An exception closes it, since it may be watching or have replies to come."""
    with store.reaching():
        async with AsyncExitStack() as stack:
            if store.cluster:
                connection = (node := store.redis.get_node_from_key(key)).acquire_connection()
                stack.callback(node.release, connection)
                await connection.connect()
            else:
                connection = await store.redis.connection_pool.get_connection()
                stack.push_async_callback(store.redis.connection_pool.release, connection)
            try:
                yield Line(connection)
            except BaseException:
                await connection.disconnect(nowait=True)
                raise
