import asyncio

from streams.linger import Linger


async def a_round(linger):
    async with linger.round():
        pass


async def test_a_round_lasts_until_the_last_batch_is_over():
    linger = Linger(3600)
    with linger.batch():
        with linger.batch():
            routing = asyncio.create_task(a_round(linger))
        await asyncio.sleep(0.05)
        assert not routing.done()
    await asyncio.wait_for(routing, 30)


async def test_a_batch_that_never_ends_does_not_stop_routing():
    linger = Linger()
    with linger.batch():
        done, _ = await asyncio.wait([asyncio.create_task(a_round(linger))], timeout=30)
    assert done
