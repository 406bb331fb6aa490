"""A commit applies whole, at the position that was read, or not at all."""

import pytest

from normfusion import Unavailable
from normfusion.backends.redis.connection import Store
from normfusion.backends.redis.transaction import PositionConflict, Transaction
from normfusion.formats.position import Position
from normfusion.settings import Settings

ELSEWHERE = Position(offset=1, commit="another worker's").stored()


@pytest.fixture
async def store(idle):
    async with Store(Settings(**idle.settings)) as connected:
        yield connected


async def commit(store, kind=Transaction):
    transaction = kind(store, keys := store.keys(0), Position())
    transaction.add(b"HSET", keys.states, [b"frame"], [b"state"])
    transaction.add_each(b"APPEND", [keys.bucket % 0, keys.bucket % 1], [b"\r\n", b"\0"])
    await transaction.commit()


async def written(store):
    keys = store.keys(0)
    return [await store.redis.hget(keys.states, "frame"), *await store.redis.mget(keys.bucket % 0, keys.bucket % 1)]


def after_the_check(interfere):
    class Late(Transaction):
        async def execute(self, pinned):
            await interfere(pinned.connection)
            return await super().execute(pinned)

    return Late


async def test_it_applies_at_the_position(store):
    await commit(store)
    assert await written(store) == [b"state", b"\r\n", b"\0"]


async def test_another_commit_before_the_check(store):
    await store.redis.set(store.keys(0).position, ELSEWHERE)
    with pytest.raises(PositionConflict):
        await commit(store)
    assert await written(store) == [None] * 3


async def test_another_commit_after_the_check(store):
    late = after_the_check(lambda _: store.redis.set(store.keys(0).position, ELSEWHERE))
    with pytest.raises(PositionConflict):
        await commit(store, late)
    assert await written(store) == [None] * 3


async def test_a_connection_that_has_lost_its_watch_is_not_used(store):
    late = after_the_check(lambda connection: connection.disconnect())
    with pytest.raises(Unavailable):
        await commit(store, late)
    assert await written(store) == [None] * 3


async def test_a_key_of_the_wrong_type_stops_all_of_it(store):
    await store.redis.sadd(store.keys(0).bucket % 0, "member")
    with pytest.raises(Unavailable, match="WRONGTYPE"):
        await commit(store)
    assert await written(store) == [None] * 3
