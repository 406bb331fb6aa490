"""A pinned connection is lent whole, for transactions and for commands with thousands of arguments.

redis-py's clients reconnect unasked, which would drop a WATCH, and they make several Python calls for each argument.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import lru_cache
from typing import Any

from redis.asyncio import Connection
from redis.exceptions import ConnectionError, RedisError

from normfusion.backends.redis.connection import Store

_header = lru_cache(4096)(b"$%d".__mod__)


def command(*words: bytes) -> bytes:
    """Return a command in Redis's protocol. On 1,024 fields, `hiredis.pack_command` took 1.7 times as long."""
    return b"\r\n".join([b"*%d" % len(words), *interleave(list(map(_header, map(len, words))), words), b""])


def interleave(*columns: Sequence[bytes]) -> list[bytes]:
    """Return the first of each, then the second of each, and so on."""
    interleaved = [b""] * (len(columns) * len(columns[0]))
    for place, column in enumerate(columns):
        interleaved[place :: len(columns)] = column
    return interleaved


class PinnedConnection:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    async def ask(self, commands: Sequence[bytes]) -> list[Any]:
        """Return each command's reply. The first error is raised."""
        if not self.connection.is_connected:
            raise ConnectionError
        await self.connection.send_packed_command(commands, check_health=False)
        return [await self.connection.read_response() for _ in commands]

    async def atomically(self, commands: Sequence[bytes]) -> Any:
        """Return each command's reply, or None, with nothing done, if a watched key has changed."""
        *_, replies = await self.ask([command(b"MULTI"), *commands, command(b"EXEC")])
        for reply in replies or ():
            if isinstance(reply, RedisError):
                raise reply
        return replies


@asynccontextmanager
async def pinned_connection(store: Store, key: bytes) -> AsyncIterator[PinnedConnection]:
    """Lend a connection to the server of this key. An exception closes it, as it may be watching or owed replies."""
    with store.translate_errors():
        async with AsyncExitStack() as stack:
            if store.cluster:
                connection = (node := store.redis.get_node_from_key(key)).acquire_connection()
                stack.callback(node.release, connection)
                await connection.connect()
            else:
                connection = await store.redis.connection_pool.get_connection()
                stack.push_async_callback(store.redis.connection_pool.release, connection)
            try:
                yield PinnedConnection(connection)
            except BaseException:
                await connection.disconnect(nowait=True)
                raise
