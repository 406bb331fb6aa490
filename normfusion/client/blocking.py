"""The client for code that is not async."""

import asyncio
import functools
import threading
from collections.abc import Callable, Coroutine, Iterator
from types import TracebackType
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import uvloop

from normfusion.client.base import BaseClient
from normfusion.client.client import Client
from normfusion.client.subscription import Subscription
from normfusion.results import Flip
from normfusion.settings import Settings

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[BaseClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingClient", P], T]:
    @functools.wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.run(getattr(self.client, method.__name__)(*args, **kwargs))  # type: ignore[no-any-return]

    return call


def _iterating(
    method: Callable[Concatenate[BaseClient, P], Subscription],
) -> Callable[Concatenate["BlockingClient", P], "BlockingSubscription"]:
    @functools.wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> "BlockingSubscription":
        return BlockingSubscription(self, getattr(self.client, method.__name__)(*args, **kwargs))

    return call


class BlockingClient:
    """`Client`, with the same methods. It runs one on a thread of its own, and any thread may call it."""

    wraps: type[BaseClient] = Client

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        self.client = self.wraps(settings, **overrides)
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="normfusion", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._loop.is_closed():
            self.run(self.client.close())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def run(self, call: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(call, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def export(self) -> Iterator[list[dict[str, Any]]]:
        """All that was heard and not erased, as batches of events that give the same state again."""
        batches = self.client.export()

        async def next_batch() -> list[dict[str, Any]] | None:
            return await anext(batches, None)

        return iter(lambda: self.run(next_batch()), None)

    send = _blocking(BaseClient.send)
    wait = _blocking(BaseClient.wait)
    populations = _blocking(BaseClient.populations)
    get = _blocking(BaseClient.get)
    list = _blocking(BaseClient.list)
    query = _blocking(BaseClient.query)
    applicable = _blocking(BaseClient.applicable)
    rank = _blocking(BaseClient.rank)
    explain = _blocking(BaseClient.explain)
    history = _blocking(BaseClient.history)
    compare = _blocking(BaseClient.compare)
    audit = _blocking(BaseClient.audit)
    norms = _blocking(BaseClient.norms)
    stats = _blocking(BaseClient.stats)
    speakers = _blocking(BaseClient.speakers)
    subscribe = _iterating(BaseClient.subscribe)


class BlockingSubscription:
    """`Subscription`, for `with` and `for`."""

    def __init__(self, client: BlockingClient, subscription: Subscription) -> None:
        self._run, self._subscription = client.run, subscription

    def __enter__(self) -> Self:
        self._run(self._subscription.__aenter__())
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._run(self._subscription.__aexit__(kind, error, trace))

    @property
    def cursor(self) -> str:
        return self._subscription.cursor

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Flip:
        while not (flip := self._subscription.take()):
            self._run(self._subscription.fetch())
        return flip
