"""How every Kafka client connects, and what its failures mean."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import Any

from aiokafka.errors import KafkaConnectionError, KafkaError, NodeNotReadyError

from normfusion.errors import Unavailable
from normfusion.settings import Settings

PATIENCE = 10.0
"""Seconds. aiokafka retries many requests for ever."""


def options(settings: Settings) -> dict[str, Any]:
    return {
        "bootstrap_servers": settings.kafka,
        "client_id": "normfusion",
        "request_timeout_ms": int(1000 * PATIENCE),
        "retry_backoff_ms": 50,
    }


@asynccontextmanager
async def reaching(settings: Settings, seconds: float | None = PATIENCE) -> AsyncIterator[None]:
    """Put a deadline on the block, and raise `Unavailable` for whatever goes wrong with Kafka in it."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except (KafkaConnectionError, NodeNotReadyError, OSError):
        remedy = "start it (`normfusion dev` runs one), or set NORMFUSION_KAFKA"
        raise Unavailable("Kafka", f"cannot reach Kafka at {settings.kafka}: {remedy}") from None
    except KafkaError as error:
        raise Unavailable("Kafka", f"Kafka at {settings.kafka} refused a request: {error}") from None


async def closing(step: Awaitable[object], seconds: float = 1) -> None:
    """Give a step of closing a client a moment, and move on whatever comes of it."""
    task = asyncio.ensure_future(step)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    await asyncio.wait([task], timeout=seconds)
    task.cancel()
