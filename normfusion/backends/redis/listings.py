"""This module writes what is public of frames: their documents, and their places in every listing."""

from collections import defaultdict
from collections.abc import Sequence

from normfusion.backends.redis.behavior_index import lines_by_bucket
from normfusion.backends.redis.index_reader import places_of
from normfusion.backends.redis.keys import Keys
from normfusion.backends.redis.reader import Reader
from normfusion.backends.redis.transaction import Transaction, encoded


def write_documents(transaction: Transaction, keys: Keys, frames: Sequence[str], documents: Sequence[bytes]) -> None:
    prefix = keys.frame_prefix
    transaction.add_keys(b"MSET", [(prefix + frame).encode() for frame in frames], documents)


def list_frames(transaction: Transaction, keys: Keys, frames: Sequence[str]) -> None:
    joining = _by_population(keys, frames)
    transaction.add(b"SADD", keys.populations, encoded(joining))
    for population, members in joining.items():
        transaction.add(b"SADD", keys.frames_prefix + population, members)


def list_behaviors(transaction: Transaction, keys: Keys, frames: Sequence[str]) -> None:
    lines = lines_by_bucket(frames)
    transaction.add_each(b"APPEND", encoded(map(keys.behaviors, lines)), list(lines.values()))


def unlist_frames(transaction: Transaction, keys: Keys, frames: Sequence[str]) -> None:
    """Take away their documents, and their places in all but the behavior index."""
    for population, members in _by_population(keys, frames).items():
        transaction.add_keys(b"DEL", members)
        transaction.add(b"SREM", own := keys.frames_prefix + population, members)
        transaction.add_script("unlist", encoded([keys.populations, own]), [population.encode()])
    places = [each for frame in frames for each in places_of(frame)]
    sets = encoded(keys.index(name) for name, _ in places)
    transaction.add_each(b"ZREM", sets, encoded(member for _, member in places))


async def unlist_behaviors(transaction: Transaction, reader: Reader, frames: Sequence[str]) -> None:
    """Rewrite their buckets. This must come before anything is added to those."""
    going = lines_by_bucket(frames)
    names = list(map(reader.keys.behaviors, going))
    for name, stored, lines in zip(names, await reader.strings(names), going.values(), strict=True):
        unwanted = set(lines.split(b"\n"))
        if rest := b"".join(line + b"\n" for line in stored.split(b"\n") if line not in unwanted):
            transaction.add(b"SET", name, [rest])
        else:
            transaction.add_keys(b"DEL", [name.encode()])


def _by_population(keys: Keys, frames: Sequence[str]) -> dict[str, list[bytes]]:
    """Return the Redis keys of the frames, by their populations as those stand in keys."""
    found, prefix = defaultdict(list), keys.frame_prefix
    for frame in frames:
        found[frame.partition("|")[0]].append((prefix + frame).encode())
    return found
