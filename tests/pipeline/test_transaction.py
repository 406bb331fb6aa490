"""A commit applies whole, at the position that was read, or not at all."""

import pytest

from normfusion import Unavailable
from normfusion.settings import Settings
from normfusion.store.connection import Store
from normfusion.store.line import Line
from normfusion.store.position import Position
from streams.transaction import Moved, Transaction

ELSEWHERE = Position(offset=1, commit="another worker's").stored()


@pytest.fixture
async def store(idle):
    async with Store(Settings(**idle.settings)) as connected:
        yield connected


async def commit(store):
    transaction = Transaction(store, keys := store.keys(0), Position())
    transaction.add(b"HSET", keys.states, [b"frame"], [b"state"])
    transaction.add_each(b"APPEND", [keys.bucket % 0, keys.bucket % 1], [b"\r\n", b"\0"])
    await transaction.commit()


async def written(store):
    keys = store.keys(0)
    return [await store.redis.hget(keys.states, "frame"), *await store.redis.mget(keys.bucket % 0, keys.bucket % 1)]


def after_the_check(monkeypatch, interfere):
    atomically = Line.atomically

    async def late(line, commands):
        await interfere(line._connection)
        return await atomically(line, commands)

    monkeypatch.setattr(Line, "atomically", late)


async def test_it_applies_at_the_position(store):
    await commit(store)
    assert await written(store) == [b"state", b"\r\n", b"\0"]


async def test_another_commit_before_the_check(store):
    await store.redis.set(store.keys(0).position, ELSEWHERE)
    with pytest.raises(Moved):
        await commit(store)
    assert await written(store) == [None] * 3


async def test_another_commit_after_the_check(store, monkeypatch):
    after_the_check(monkeypatch, lambda _: store.redis.set(store.keys(0).position, ELSEWHERE))
    with pytest.raises(Moved):
        await commit(store)
    assert await written(store) == [None] * 3


async def test_a_connection_that_has_lost_its_watch_is_not_used(store, monkeypatch):
    after_the_check(monkeypatch, lambda connection: connection.disconnect())
    with pytest.raises(Unavailable):
        await commit(store)
    assert await written(store) == [None] * 3


async def test_a_key_of_the_wrong_type_stops_all_of_it(store):
    await store.redis.sadd(store.keys(0).bucket % 0, "member")
    with pytest.raises(Unavailable, match="WRONGTYPE"):
        await commit(store)
    assert await written(store) == [None] * 3
