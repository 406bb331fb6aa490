"""A connection to Redis or to Redis Cluster, and what its failures mean."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self
from urllib.parse import urlsplit

from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, ConnectionError, RedisClusterException, RedisError, TimeoutError

from normfusion.charter import Charter
from normfusion.errors import InvalidSettings, Unavailable
from normfusion.settings import Settings
from normfusion.store.keys import Keys
from normfusion.store.position import Position

_OPTIONS: dict[str, Any] = {
    "protocol": 2,
    "socket_connect_timeout": 5,
    "socket_timeout": 5,
    # One retry replaces a connection that died while idle. Every command that we send is safe to repeat.
    "retry": Retry(NoBackoff(), 1, (ConnectionError,)),
}


class Store:
    redis: Any
    cluster = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    async def __aenter__(self) -> Self:
        try:
            pool = BlockingConnectionPool.from_url(self.settings.redis, socket_read_size=1 << 20, **_OPTIONS)
        except ValueError:
            raise InvalidSettings("setting `redis`: must be a URL such as redis://localhost:6379") from None
        self.redis = Redis.from_pool(pool)
        try:
            with self.reaching():
                await self.redis.ping()
        except BaseException:
            await self.__aexit__()
            raise
        self._public = [self.keys(0)]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.redis.aclose()

    @property
    def address(self) -> str:
        """With no password in it."""
        url = urlsplit(self.settings.redis)
        return url.netloc.rpartition("@")[2] or url.path

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """Raise `Unavailable` for whatever goes wrong with Redis in the block."""
        try:
            yield
        except AuthenticationError:
            message = f"Redis at {self.address} refused the login: check the user and password in NORMFUSION_REDIS"
            raise Unavailable("Redis", message) from None
        except (ConnectionError, TimeoutError, RedisClusterException):
            remedy = "start it (`normfusion dev` runs one), or set NORMFUSION_REDIS"
            raise Unavailable("Redis", f"cannot reach Redis at {self.address}: {remedy}") from None
        except RedisError as error:
            raise Unavailable("Redis", f"Redis at {self.address} refused a command: {error}") from None

    def keys(self, partition: int) -> Keys:
        return Keys(self.settings.namespace, partition, cluster=self.cluster)

    async def public_keys(self) -> list[Keys]:
        """Each place that public keys can be in: one, or on a cluster one for each partition."""
        if self.cluster and len(self._public) == 1 and (charter := await self.charter()):
            self._public = list(map(self.keys, range(charter.partitions)))
        return self._public

    async def charter(self, partition: int = 0) -> Charter | None:
        """None until a worker has committed."""
        with self.reaching():
            stored = await self.redis.hget(self.keys(partition).cursor, "charter")
        return Charter.read(stored, f"Redis at {self.address}") if stored else None

    async def position(self, partition: int) -> Position:
        with self.reaching():
            return Position.read(await self.redis.hget(self.keys(partition).cursor, "position"))

    async def eviction_policy(self) -> str | None:
        """The policy, if it could evict our keys, which never expire."""
        with self.reaching():
            policy: str = (await self.redis.info("memory")).get("maxmemory_policy", "")
        return policy if policy.startswith("allkeys") else None
