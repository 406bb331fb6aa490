"""This module streams changes as server-sent events. Each id is a cursor, so a client that reconnects misses none."""

import time
from collections.abc import AsyncIterator
from typing import Any

import msgspec
from fastapi.sse import format_sse_event
from starlette.exceptions import HTTPException
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from normfusion.client.subscription import Subscription

MAX_SUBSCRIBERS = 100
_KEEPALIVE_SECONDS = 10


class ChangeStream(StreamingResponse):
    """It reads from Kafka no faster than its client takes, so a slow one costs one fetch of memory."""

    media_type = "text/event-stream"
    subscribers = 0
    """This many streams are open."""

    def __init__(self, subscription: Subscription[Any]) -> None:
        super().__init__(_events(subscription), headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})
        self._subscription = subscription

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if ChangeStream.subscribers >= MAX_SUBSCRIBERS:
            raise HTTPException(503, f"there are already {MAX_SUBSCRIBERS} subscribers: start another service")
        ChangeStream.subscribers += 1
        try:
            async with self._subscription:  # before the status line, so that an error can still be one
                await super().__call__(scope, receive, send)
        finally:
            ChangeStream.subscribers -= 1


async def _events(subscription: Subscription[Any]) -> AsyncIterator[bytes]:
    encode, spoke = msgspec.json.Encoder().encode, 0.0
    while True:
        events = [
            format_sse_event(data_str=encode(change).decode(), id=subscription.cursor)
            for change in iter(subscription.take, None)
        ]
        if events or time.monotonic() > spoke + _KEEPALIVE_SECONDS:
            spoke = time.monotonic()
            yield b"".join(events) or format_sse_event(id=subscription.cursor, retry=1000)
        await subscription.fetch()
