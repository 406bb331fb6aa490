import asyncio
from contextlib import suppress

from streams.ops.health import Health
from streams.supervised import SupervisedTask


async def test_stopping_lets_work_finish_and_ends_it_even_if_the_cancellation_is_swallowed():
    steps = []

    async def work(task):
        try:
            while True:
                async with task.busy:
                    await asyncio.sleep(0.05)
                    steps.append("finished")
                with suppress(asyncio.CancelledError):
                    await asyncio.sleep(0.01)
                task.report_progress()
        finally:
            steps.append("closed")

    task = SupervisedTask("work", work, Health())
    await asyncio.sleep(0.01)
    await task.stop()
    assert steps == ["finished", "closed"]
