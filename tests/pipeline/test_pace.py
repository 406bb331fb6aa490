import asyncio

from streams.pace import Pace


async def a_round(pace):
    async with pace.round():
        pass


async def test_a_round_lasts_until_the_last_run_is_over(monkeypatch):
    monkeypatch.setattr("streams.pace._LONGEST", 3600)
    pace = Pace()
    with pace.run():
        with pace.run():
            routing = asyncio.create_task(a_round(pace))
        await asyncio.sleep(0.05)
        assert not routing.done()
    await asyncio.wait_for(routing, 30)


async def test_a_run_that_never_ends_does_not_stop_routing():
    pace = Pace()
    with pace.run():
        done, _ = await asyncio.wait([asyncio.create_task(a_round(pace))], timeout=30)
    assert done
