"""This module keeps the candidates of the policy `latest` in Redis."""

from normfusion.backends.redis.keys import Keys
from normfusion.backends.redis.reader import Reader
from normfusion.backends.redis.transaction import Transaction, numerals
from normfusion.fold.latest import LatestUpdate

_KEYS_AT_ONCE = 4000  # so that Redis is soon free for other readers


async def read_candidates(reader: Reader, latest: LatestUpdate) -> tuple[list[bytes], list[bytes]]:
    current, superseded = await reader.fields(reader.keys.current, latest.speaker_keys), []
    in_order = sorted(latest.depths)
    for start in range(0, len(in_order), _KEYS_AT_ONCE):
        some = in_order[start : start + _KEYS_AT_ONCE]
        key, limit, offset = ([each] * len(some) for each in (reader.keys.superseded.encode(), b"LIMIT", b"0"))
        highs, lows = [b"(%b\xff" % each for each in some], [b"[" + each for each in some]
        depths = numerals(map(latest.depths.__getitem__, some))
        (transaction := reader.transaction()).add_each(b"ZREVRANGEBYLEX", key, highs, lows, limit, offset, depths)
        superseded += await transaction.read()
    return current, superseded


def write_candidates(transaction: Transaction, keys: Keys, latest: LatestUpdate) -> None:
    current, added = latest.current, sorted(latest.added)  # neighbors are quicker to insert
    transaction.add(b"HSET", keys.current, list(current), list(current.values()))
    transaction.add(b"HDEL", keys.current, [each for each in latest.depths if not current[each]])
    transaction.add(b"ZADD", keys.superseded, [b"0"] * len(added), added)
    transaction.add(b"ZREM", keys.superseded, list(latest.removed))
