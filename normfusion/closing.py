"""This module closes clients whose own way of closing can wait for ever."""

import asyncio
from collections.abc import Awaitable


async def closing(step: Awaitable[object], seconds: float = 1) -> None:
    """Give the step a moment, and move on whatever comes of it."""
    task = asyncio.ensure_future(step)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        await asyncio.wait([task], timeout=seconds)
    finally:
        task.cancel()
