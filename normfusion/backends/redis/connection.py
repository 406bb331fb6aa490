"""This module connects to Redis, alone, behind Sentinel or as a cluster, and says what its failures mean."""

from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import Any, Self

from redis.asyncio import BlockingConnectionPool, Connection, Redis, RedisCluster, SSLConnection
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.retry import Retry
from redis.asyncio.sentinel import Sentinel, SentinelConnectionPool
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, ConnectionError, RedisClusterException, RedisError, TimeoutError

from normfusion.backends.redis.address import Address
from normfusion.backends.redis.keys import Keys
from normfusion.closing import closing
from normfusion.errors import InvalidSettings, Unavailable
from normfusion.formats.manifest import KEY, Manifest
from normfusion.formats.position import Position
from normfusion.settings import Settings

_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "socket_connect_timeout": 4,
    "socket_timeout": 5,
    # One retry replaces a connection that died while idle. Every command that we send is safe to repeat.
    "retry": Retry(NoBackoff(), 1, (ConnectionError,)),
}


class _SentinelPool(SentinelConnectionPool, BlockingConnectionPool):  # type: ignore[misc]
    """This pool waits for a free connection, where Sentinel's own pool would raise."""


class Store:
    redis: Any
    cluster = False

    def __init__(self, settings: Settings) -> None:
        self.settings, self._address = settings, Address.parse(settings.redis)
        self.address = self._address.shown
        self._open = AsyncExitStack()

    async def __aenter__(self) -> Self:
        try:
            with self.translate_errors():
                await (self._through_sentinel() if self._address.master else self._directly())
        except BaseException as error:
            await self._open.aclose()
            if isinstance(error, TypeError):
                raise InvalidSettings(f"setting `redis`: an option of the URL is wrong ({error})") from None
            raise
        self._public = [self.keys(0)]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._open.aclose()

    async def _directly(self) -> None:
        """Connect to the first host that answers, and from there to the whole cluster if it is part of one."""
        address, options = self._address, _OPTIONS | self._address.options
        kind = SSLConnection if address.tls else Connection
        places: list[dict[str, Any]] = [
            {"host": host, "port": port, "connection_class": kind} for host, port in address.hosts
        ] or [{}]
        for place in places:
            pool = BlockingConnectionPool(socket_read_size=1 << 20, **options | place)
            self.redis = self._closed_with_us(Redis.from_pool(pool))
            try:
                self.cluster = b"cluster" in await self.redis.execute_command("HELLO")
                break
            except (ConnectionError, TimeoutError):
                if place is places[-1]:
                    raise
        if self.cluster:
            await self.redis.connection_pool.disconnect()
            nodes = [ClusterNode(*host) for host in address.hosts]
            cluster = RedisCluster(startup_nodes=nodes, ssl=address.tls, max_connections=10_000, **options)
            self.redis = await self._closed_with_us(cluster).initialize()

    async def _through_sentinel(self) -> None:
        options = _OPTIONS | self._address.options | {"ssl": self._address.tls}
        login = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        theirs = {name: value for name, value in options.items() if name != "db"} | login
        sentinel = self._closed_with_us(Sentinel(self._address.hosts, sentinel_kwargs=theirs))
        pool = _SentinelPool(self._address.master, sentinel, socket_read_size=1 << 20, **options)  # type: ignore[no-untyped-call]
        self.redis = self._closed_with_us(Redis.from_pool(pool))
        await self.redis.ping()

    def _closed_with_us(self, client: Any) -> Any:
        self._open.push_async_callback(lambda: closing(client.aclose()))
        return client

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Raise `Unavailable` for whatever goes wrong with Redis in the block."""
        try:
            yield
        except (RedisError, RedisClusterException) as error:
            raise self.unavailable(error) from None

    def unavailable(self, error: Exception) -> Unavailable:
        where = f"Redis at {self.address}"
        if isinstance(error, AuthenticationError) or "NOAUTH" in str(error):
            message = f"{where} refused the login: check the user and password in NORMFUSION_REDIS"
        elif "certificate" in str(error).lower():
            message = f"{where} has a certificate that cannot be verified: add ?ssl_ca_certs=FILE to NORMFUSION_REDIS"
        elif isinstance(error, ConnectionError | TimeoutError | RedisClusterException):
            message = f"cannot reach {where}: start it (`normfusion dev` runs one), or set NORMFUSION_REDIS"
        else:
            message = f"{where} refused a command: {error}"
        return Unavailable("Redis", message)

    def rebuilding(self) -> Unavailable:
        message = f"Redis at {self.address} lacks part of the pipeline: try again once workers have rebuilt it"
        return Unavailable("Redis", message)

    def keys(self, partition: int) -> Keys:
        return Keys(self.settings.namespace, partition, cluster=self.cluster)

    async def public_keys(self) -> list[Keys]:
        """Return each place that public keys can be in: one, or on a cluster one for each partition."""
        if self.cluster and len(self._public) == 1 and (manifest := await self.manifest()):
            self._public = list(map(self.keys, range(manifest.partitions)))
        return self._public

    async def manifest(self, partition: int = 0) -> Manifest | None:
        """Return the stored manifest, or None until a worker has committed."""
        with self.translate_errors():
            stored = await self.redis.hget(self.keys(partition).last, KEY)
        return Manifest.read(stored, f"Redis at {self.address}") if stored else None

    async def position(self, partition: int) -> Position:
        with self.translate_errors():
            return Position.read(await self.redis.get(self.keys(partition).position))

    async def positions(self, partitions: int) -> list[Position]:
        names = [self.keys(number).position for number in range(partitions)]
        return list(map(Position.read, await self.strings(names)))

    async def strings(self, names: list[str]) -> list[bytes | None]:
        """Return the values of keys that may be in different partitions."""
        with self.translate_errors():
            return list(await (self.redis.mget_nonatomic(names) if self.cluster else self.redis.mget(names)))

    async def info(self, section: str, partition: int = 0) -> dict[str, Any]:
        """Return a section of INFO, from the server that has this partition."""
        with self.translate_errors():
            node = {"target_nodes": self.redis.get_node_from_key(self.keys(partition).position)} if self.cluster else {}
            return dict(await self.redis.info(section, **node))
