"""All that a pipeline stores, decoded with the compression libraries alone, so that a test can search it."""

from contextlib import suppress
from itertools import chain

import redis
from cramjam import DecompressionError, lz4, zstd
from msgspec import msgpack

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def in_redis(pipeline):
    """Every key and value; each also with `latest`'s shift of ids undone."""
    store, found = redis.Redis.from_url(pipeline.settings["redis"]), []
    readers = {
        b"hash": lambda key: [*chain(*store.hgetall(key).items())],
        b"set": store.smembers,
        b"string": lambda key: [store.get(key) or b""],
        b"zset": lambda key: store.zrange(key, 0, -1),
        b"none": lambda key: [],
    }
    for key in store.keys(pipeline.prefix + ":*"):
        found += [key, *readers[store.type(key)](key)]
    return _expanded(found + [value.translate(bytes([255, *range(255)])) for value in found])


def in_log(pipeline):
    values = [each.value() for each in pipeline.consume("testimony-by-frame", "read_uncommitted")]
    return _expanded([each if each.startswith(b"{") else bytes(lz4.decompress_block(each[1:])) for each in values])


def in_checkpoints(pipeline):
    """Parts count whether or not they were committed or sealed."""
    found, unfinished = [], b""
    for record in pipeline.consume("normfusion-checkpoints", "read_uncommitted"):
        if record.key() == b"seal":
            found.append(record.value())
        elif record.value()[0] == 0:
            unfinished += record.value()[1:]
        else:
            _, items = msgpack.decode(lz4.decompress_block(unfinished + record.value()[1:]))
            found, unfinished = [*found, *chain(*items.items())], b""
    return _expanded(found)


def stored_bytes(pipeline):
    return in_redis(pipeline) + in_log(pipeline) + in_checkpoints(pipeline)


def _expanded(values):
    for value in values:  # it grows, as one zstd frame may hold another
        if (at := value.find(ZSTD_MAGIC)) >= 0:
            with suppress(DecompressionError):  # the magic may stand there by chance
                values.append(bytes(zstd.decompress(value[at:])))
    return b"\n".join(values)
