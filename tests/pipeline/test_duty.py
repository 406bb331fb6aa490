import asyncio
from contextlib import suppress

from streams.conditions import Conditions
from streams.duty import Duty


async def test_stopping_lets_work_finish_and_ends_it_even_if_the_cancellation_is_swallowed():
    steps = []

    async def work(duty):
        try:
            while True:
                async with duty.busy:
                    await asyncio.sleep(0.05)
                    steps.append("finished")
                with suppress(asyncio.CancelledError):
                    await asyncio.sleep(0.01)
                duty.going_well()
        finally:
            steps.append("closed")

    duty = Duty("work", work, Conditions())
    await asyncio.sleep(0.01)
    await duty.stop()
    assert steps == ["finished", "closed"]
