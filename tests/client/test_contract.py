"""The real client and the one in memory pass the same tests."""

import asyncio
import sqlite3
import subprocess
import sys
from contextlib import suppress
from itertools import islice

import pytest

from normfusion import Endorsement, Erasure, Rejected, Retraction, Testimony
from tests.support.events import T0, said


async def take(flips, count):
    return [await asyncio.wait_for(anext(flips), 20) for _ in range(count)]


def test_importing_does_not_import_faust():
    code = "import sys; from normfusion import *; assert Client and fuse and 'faust' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_send_get_and_list(every):
    where = {"population": "Readers|1", "speaker": "s", "context": ["Library", "at night"]}
    async with every.client() as client:
        assert await client.get("readers|1", "running") is None
        events = [
            Endorsement(status="permissible", answers={"reading": True, "running": False}, **where),
            Testimony(behavior="running", status="forbidden", **where),
            said(None, population="readers|1", behavior="running") | {"id": None},
        ]
        receipt = await client.send(iter(events), wait=True)
        assert len(set(receipt.ids)) == 3

        frame = await client.get("READERS|1", "running", ["at night", "library"])
        assert (frame.count, frame.believed[0], frame.population) == (2, "impermissible", "readers|1")
        assert "readers|1" in await client.populations()
        assert [len(each) for each in await asyncio.gather(
            client.list("readers|1"), client.list("readers|1", "Running"), client.list("readers|1", context=[]),
            client.list("readers|1", "reading", "library"), client.list("nobody"),
        )] == [3, 2, 1, 0, 0]  # fmt: skip

        await client.send(Retraction(id=receipt.ids[2], population="readers|1", behavior="running"), wait=True)
        assert await client.get("readers|1", "running") is None


async def test_one_invalid_event_stops_the_whole_call(every):
    good = said(population="careful")
    async with every.client() as client:
        with pytest.raises(Rejected) as raised:
            await client.send([good, good | {"status": "rude"}, good | {"reliability": float("nan")}, object(), "text"])
        assert [(each.index, each.error.split(":")[0]) for each in raised.value.rejections] == [
            *[(1, "status"), (2, "reliability"), (3, "record"), (4, "record")]
        ]
        await client.send(said(population="careful", behavior="later"), wait=True)
        assert [frame.behavior for frame in await client.list("careful")] == ["later"]


async def test_waiting_reports_a_reused_id_once(every):
    many = [said(n, population="reuse", meta="x" * 500) for n in range(4000)]  # several Kafka batches
    async with every.client() as client:
        with pytest.raises(Rejected) as raised:
            await client.send([*many, said(7, "obligatory", population="reuse")], wait=True)
        assert [each.index for each in raised.value.rejections] == [4000]
        await client.send(said("new", population="reuse"), wait=True)
        assert (await client.get("reuse", "wearing shoes")).count == 4001


async def test_concurrent_sends(every):
    async with every.client() as client:
        receipts = await asyncio.gather(*(client.send(said(None, population="crowd")) for _ in range(200)))
        await client.wait(receipts[-1])
        assert (await client.get("crowd", "wearing shoes")).count == 200


async def test_under_latest_the_order_of_sending_decides(latest):
    async with latest.client() as client:
        await client.send(
            [*(said(n, "obligatory", population="flood") for n in range(3000)), said("0x", population="flood")]
        )
        await client.send(said("00", "optional", population="flood", behavior="other"), wait=True)
        assert (await client.get("flood", "wearing shoes")).tally == {"omissible": 1}
        await client.send(Erasure(speaker="mary"), wait=True)
        assert await client.list("flood") == [] and "flood" not in await client.populations()

        await client.send([said("z", "obligatory"), said("y", "optional")])
        await client.send(said("x", "impermissible"), wait=True)
        assert (await client.get("flarps", "wearing shoes")).tally == {"impermissible": 1}


async def test_subscribing_from_now_from_the_beginning_and_with_filters(every):
    async with every.client() as client:
        async with client.subscribe("Watched") as early:
            await client.send(said(population="watched", behavior="before"))
            assert (await take(early, 1))[0].behavior == "before"
        filters = {"behavior": ["After", "never"], "context": ["b", "A"], "status": "Required"}
        async with client.subscribe("watched") as now, client.subscribe(["watched"], **filters) as narrow:
            after = said(status="obligatory", population="watched", behavior="after")
            await client.send([after | {"population": "other"}, after | {"context": "a"}], wait=True)
            await client.send(after | {"context": ["a", "b"]})
            assert {flip.behavior for flip in await take(now, 6)} == {"after"}
            (flip,) = await take(narrow, 1)
            assert (flip.frame, flip.status, flip.truth, flip.version) == ("watched|after|a&b", "obligatory", True, 3)
            assert (await client.get("watched", "after", ["a", "b"])).version >= flip.version
        everything = await take(client.subscribe("watched", from_beginning=True), 7)
        assert sorted(flip.behavior for flip in everything) == ["after"] * 6 + ["before"]


def test_a_group_resumes_without_loss(every):
    def numbers(flips, count):
        return [int(flip.behavior) for flip in islice(flips, count)]

    with every.blocking_client() as client:
        with client.subscribe("resumed", group="g"):
            pass
        client.send([said(population="resumed", behavior=str(n)) for n in range(10)], wait=True)
        with client.subscribe("resumed", group="g") as flips:
            seen = numbers(flips, 3)
        with pytest.raises(ZeroDivisionError), client.subscribe("resumed", group="g") as flips:
            seen += numbers(flips, 2)
            failed = next(flips)
            raise ZeroDivisionError
        with client.subscribe("resumed", group="g") as flips:
            seen += numbers(flips, 5)
        assert sorted(seen) == list(range(10)) and int(failed.behavior) in seen[5:]
        assert len(client.list("resumed")) == 10


async def test_a_cursor_resumes_without_loss(every):
    async with every.client() as client:
        async with client.subscribe("cursor") as flips:
            await client.send([said(population="cursor", behavior=str(n)) for n in range(10)])
            seen, cursor = await take(flips, 4), flips.cursor
        seen += await take(client.subscribe("cursor", after=cursor), 6)
        assert sorted(int(flip.behavior) for flip in seen) == list(range(10))


def test_a_handler_that_raises_gets_its_flip_again(every):
    with every.blocking_client() as client:
        client.send([said(population="raises", behavior=str(n)) for n in range(10)], wait=True)
        handled, failed = set(), []
        while len(handled) < 10:
            with suppress(ZeroDivisionError):
                for flip in client.subscribe("raises", group="raises", from_beginning=True):
                    if len(handled) in (3, 7) and len(handled) not in failed:
                        failed.append(len(handled))
                        raise ZeroDivisionError
                    handled.add(flip.behavior)
                    if len(handled) == 10:
                        break
        assert failed == [3, 7]


async def test_an_async_handler_that_raises_gets_its_flip_again(every):
    client = every.client()
    await client.send(said(population="async raises"), wait=True)
    with pytest.raises(ZeroDivisionError):
        async with client:
            async for _ in client.subscribe("async raises", group="async", from_beginning=True):
                raise ZeroDivisionError
    async with client, client.subscribe("async raises", group="async") as flips:
        assert (await take(flips, 1))[0].population == "async raises"


def test_generators_run_on_the_callers_thread(client):
    database = sqlite3.connect(":memory:")

    def events():
        event = said(population="drawn")
        for (number,) in database.execute("values (1), (2)"):
            assert client.get("drawn", "wearing shoes") is None
            event["id"] = number
            yield event

    assert client.send(events(), wait=True).ids == ["1", "2"]
    assert len(client.applicable("drawn", (fact for (fact,) in database.execute("values ('a')")))) == 1


def test_a_forked_child_can_use_the_client_and_the_parent_goes_on(every):
    code = f"""
import os, sys
from normfusion import BlockingClient
from normfusion.testing import BlockingMemoryClient
client = {f"BlockingClient(**{every.settings})" if hasattr(every, "settings") else "BlockingMemoryClient()"}
def say(speaker):
    client.send({said(None, population="forked")} | dict(speaker=speaker), wait=True)
    return speaker in client.speakers(["forked|wearing shoes|"])
assert say("parent")
if not os.fork():
    sys.exit(not say("child"))
assert os.wait()[1] == 0 and say("parent again")
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)


def test_erase_tells_how_many_went(client):
    client.send([said(n, speaker="leaving", population=["left 1", "left 2"], time=T0) for n in range(3)])
    first, second = client.erase("leaving"), client.erase("leaving")
    assert (first.now, first.earlier, second.now, second.earlier) == (6, 0, 0, 6)


async def test_rulings_are_followed_as_flips_are_and_a_group_keeps_a_place_in_each(latest):
    def crowd(status, time):
        return [said(f"{time} {n}", status, speaker=n, population="riders", time=time) for n in range(10)]

    async with latest.client() as client:
        async with (
            client.rulings("Riders", group="announcer") as changes,
            client.subscribe("riders", group="announcer") as flips,
        ):
            await client.send(crowd("impermissible", T0), wait=True)
            ((first,), (flip,)) = await take(changes, 1), await take(flips, 1)
        assert (first.ruling, first.previous, first.share, first.count, first.version) == ("forbidden", None, 1, 10, 1)
        assert (first.behavior, first.cause, first.time, flip.count) == ("wearing shoes", f"{T0} 9", T0, 1)

        await client.send(crowd("permissible", T0 + 1), wait=True)
        async with client.rulings("riders", group="announcer") as changes:
            assert [each.ruling for each in await take(changes, 2)] == [None, "allowed"]
        async with client.rulings("riders", ruling="allowed", from_beginning=True) as changes:
            assert [each.version for each in await take(changes, 1)] == [3]
        assert (await client.get("riders", "wearing shoes")).ruling_version == 3
