"""aiokafka silently repeats a fetch that has timed out, unchanged. On a slow link it would never get anywhere."""

import time
from collections.abc import Callable
from typing import Any

from aiokafka.errors import RequestTimedOutError
from aiokafka.protocol.fetch import FetchRequest

from normfusion.errors import Unavailable
from normfusion.internals.kafka_clients import Send, intercept

_MOST_STEPS = 4
_QUICK_SECONDS = 1


class FetchBackoff:
    """After each timeout, fetches ask for a quarter of the bytes and get twice the time. A quick one undoes a step."""

    def __init__(self, consumer: Any, on_timeout: Callable[[Unavailable], None] | None) -> None:
        self.problem: Unavailable | None = None
        """It is set from a fetch that timed out until one that did not."""
        self._client = consumer._client
        self._fetcher = consumer._fetcher
        self._first_ms: int = self._client._request_timeout_ms
        self._first_bytes = self._fetcher._max_partition_fetch_bytes, self._fetcher._fetch_max_bytes
        self._steps, self._on_timeout = 0, on_timeout
        intercept(self._client, FetchRequest, self._timed)

    @property
    def seconds(self) -> float:
        """This is how long the fetches that timed out have taken, and the next one may take, together."""
        return self._first_ms * ((2 << self._steps) - 1) / 1000

    async def _timed(self, send: Send) -> object:
        began = time.monotonic()
        try:
            reply = await send()
        except RequestTimedOutError:
            self._step(+1)
            self.problem = Unavailable("Kafka", "a fetch from Kafka has timed out: trying smaller ones, with more time")
            if self._on_timeout:
                self._on_timeout(self.problem)
            raise
        self.problem = None
        if self._steps and time.monotonic() < began + _QUICK_SECONDS:
            self._step(-1)
        return reply

    def _step(self, by: int) -> None:
        steps = self._steps = min(self._steps + by, _MOST_STEPS)
        self._client._request_timeout_ms = self._first_ms << steps  # for new connections; a timeout closes the old one
        sizes = (each >> 2 * steps for each in self._first_bytes)
        self._fetcher._max_partition_fetch_bytes, self._fetcher._fetch_max_bytes = sizes
