"""This is the client for code that is not async."""

import asyncio
import functools
import os
import threading
from collections.abc import Callable, Coroutine, Iterable, Iterator
from types import TracebackType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Self, TypeVar

import uvloop

from normfusion.client.base import BaseClient
from normfusion.client.client import Client
from normfusion.client.questions import warn_of_capped_times
from normfusion.client.subscription import Subscription
from normfusion.errors import InvalidQuestion
from normfusion.results import Change, Receipt
from normfusion.settings import Settings

if TYPE_CHECKING:
    from normfusion.client.base import Sendable

P = ParamSpec("P")
T = TypeVar("T")


def _drawn(argument: object) -> object:
    """Turn a generator or a cursor into a list. It is the caller's code, and must run on the caller's thread."""
    return argument if isinstance(argument, str | list | tuple) or not isinstance(argument, Iterable) else [*argument]


def _blocking(
    method: Callable[Concatenate[BaseClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingClient", P], T]:
    @functools.wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> T:
        given, named = list(map(_drawn, args)), {name: _drawn(value) for name, value in kwargs.items()}
        return self.run(getattr(self.client, method.__name__)(*given, **named))  # type: ignore[no-any-return]

    return call


def _iterating(
    method: Callable[Concatenate[BaseClient, P], Subscription[Change]],
) -> Callable[Concatenate["BlockingClient", P], "BlockingSubscription[Change]"]:
    @functools.wraps(method)
    def call(self: "BlockingClient", /, *args: P.args, **kwargs: P.kwargs) -> "BlockingSubscription[Change]":
        return BlockingSubscription(self, getattr(self.client, method.__name__)(*args, **kwargs))

    return call


class _ClientThread(threading.Thread):
    """This thread runs an event loop for one client.

    In a forked child the parent's thread is gone, but its frames are never freed. They keep the parent's client and
    loop from being finalized there, which would take the sockets that both processes share off the parent's loop.
    """

    def __init__(self, client: BaseClient) -> None:
        super().__init__(name="normfusion", daemon=True)
        self.client, self.loop = client, uvloop.new_event_loop()
        self.start()

    def run(self) -> None:
        self.loop.run_forever()


class BlockingClient:
    """This has the methods of `Client`, and runs one on a thread of its own. Any thread or forked child may call it."""

    wraps: type[BaseClient] = Client

    def __init__(self, settings: Settings | None = None, **overrides: Any) -> None:
        self._running = {os.getpid(): _ClientThread(self.wraps(settings, **overrides))}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def client(self) -> BaseClient:
        return self._thread().client

    def _thread(self) -> _ClientThread:
        """Return this process's thread. A fork copies none, so a child starts its own, with its own connections."""
        if (pid := os.getpid()) not in self._running:
            self._running.setdefault(pid, _ClientThread([*self._running.values()][-1].client.after_fork()))
        return self._running[pid]

    def close(self) -> None:
        if (thread := self._running.get(os.getpid())) and not thread.loop.is_closed():
            self.run(thread.client.close())
            thread.loop.call_soon_threadsafe(thread.loop.stop)
            thread.join()
            thread.loop.close()

    def run(self, call: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(call, self._thread().loop)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C

    def export(self, on_capped: Callable[[int], None] = warn_of_capped_times) -> Iterator[list[dict[str, Any]]]:
        """Do as `Client.export` does."""
        batches = self.client.export(on_capped)

        async def next_batch() -> list[dict[str, Any]] | None:
            return await anext(batches, None)

        return iter(lambda: self.run(next_batch()), None)

    def send(self, events: "Sendable | Iterable[Sendable]", *, wait: bool = False) -> Receipt:
        """Do as `Client.send` does. The events are drawn and checked on the caller's thread."""
        from normfusion.client.encoding import checked

        return self.run(self.client.send(checked(events, self.client.settings), wait=wait))

    erase = _blocking(BaseClient.erase)
    purge = _blocking(BaseClient.purge)
    retention = _blocking(BaseClient.retention)
    configure = _blocking(BaseClient.configure)
    drop = _blocking(BaseClient.drop)
    rename = _blocking(BaseClient.rename)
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
    other_spellings = _blocking(BaseClient.other_spellings)
    speakers = _blocking(BaseClient.speakers)
    may = _blocking(BaseClient.may)
    rulings = _iterating(BaseClient.rulings)
    subscribe = _iterating(BaseClient.subscribe)


class BlockingSubscription(Generic[Change]):
    """This is a `Subscription` for `with` and `for`."""

    def __init__(self, client: BlockingClient, subscription: Subscription[Change]) -> None:
        self._client, self._pid = client, os.getpid()
        self._subscription: Subscription[Change] = subscription

    def _run(self, call: Coroutine[Any, Any, object]) -> None:
        if self._pid != os.getpid():
            call.close()
            raise InvalidQuestion("a subscription cannot be used after a fork: subscribe again in the child")
        self._client.run(call)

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

    def __next__(self) -> Change:
        self._subscription.mark_done()
        while not (change := self._subscription.take()):
            self._run(self._subscription.fetch())
        return change
