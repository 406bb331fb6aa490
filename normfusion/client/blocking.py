"""The client for code that is not async."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from functools import wraps
from types import TracebackType
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from normfusion.client.client import Client
from normfusion.results import Flip
from normfusion.settings import Settings

if TYPE_CHECKING:
    from normfusion.client.subscription import Subscription

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Client, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingClient", P], T]:
    @wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.run(getattr(self.client, method.__name__)(*args, **kwargs))  # type: ignore[no-any-return]

    return call


def _iterating(
    method: Callable[Concatenate[Client, P], "Subscription"],
) -> Callable[Concatenate["BlockingClient", P], "BlockingSubscription"]:
    @wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> "BlockingSubscription":
        return BlockingSubscription(self, getattr(self.client, method.__name__)(*args, **kwargs))

    return call


class BlockingClient:
    """`Client`, with the same methods. It runs one on a thread of its own, and any thread may call it."""

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        self.client = Client(settings, **overrides)
        self._loop = asyncio.new_event_loop()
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

    send = _blocking(Client.send)
    wait = _blocking(Client.wait)
    get = _blocking(Client.get)
    list = _blocking(Client.list)
    populations = _blocking(Client.populations)
    subscribe = _iterating(Client.subscribe)


class BlockingSubscription:
    """`Subscription`, for `with` and `for`."""

    def __init__(self, client: BlockingClient, subscription: "Subscription") -> None:
        self._run, self._subscription = client.run, subscription

    def __enter__(self) -> Self:
        self._run(self._subscription.__aenter__())
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._run(self._subscription.__aexit__(kind, error, trace))

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Flip:
        while not (flip := self._subscription.take()):
            self._run(self._subscription.fetch())
        return flip
