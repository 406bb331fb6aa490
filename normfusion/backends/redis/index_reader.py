"""Secondary indexes narrow a ranking or a situation to a few frames, however many a population has.

For each population, a partition has one set for each order, and one of conditions, whose members sort as text.
They only ever narrow: the answer comes from the documents. A lookup gives None while a partition's sets are stale,
or if it would hold up Redis.
"""

import asyncio
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from normfusion.analysis.ranking import FIGURES, measure
from normfusion.backends.redis.connection import Store
from normfusion.names.keys import escape, split_key
from normfusion.names.predicates import parts
from normfusion.results import Frame

# KEYS are the position, the commit at which the sets were current, and one set.
_CURRENT = """#!lua flags=no-writes
local position = redis.call('GET', KEYS[1])
if position and cjson.decode(position).commit ~= redis.call('GET', KEYS[2]) then return false end
"""
_FIRST = _CURRENT + "return redis.call('ZRANGE', KEYS[3], 0, ARGV[1] - 1, 'WITHSCORES')"
_SUBSETS = (
    _CURRENT
    + """local found, steps = {}, tonumber(ARGV[1])
local function walk(prefix, from)
  local members = redis.call('ZRANGEBYLEX', KEYS[3], '[' .. prefix .. '|', '(' .. prefix .. '}', 'LIMIT', 0, steps)
  for _, member in ipairs(members) do
    found[#found + 1] = string.sub(member, #prefix + 2)
  end
  steps = steps - #members
  for at = from, #ARGV do
    steps = steps - 1
    if steps <= 0 then return end
    local longer = prefix .. ARGV[at] .. '&'
    if redis.call('ZRANGEBYLEX', KEYS[3], '[' .. longer, '(' .. longer .. '\\255', 'LIMIT', 0, 1)[1] then
      walk(longer, at + 1)
    end
  end
end
walk('', 2)
return steps > 0 and found"""
)

# Redis does nothing else during a script. A lookup that would take more than this gives None.
_MOST_STEPS, _MOST_TOKEN_BYTES, _PARTITIONS_AT_ONCE = 2000, 16_000, 8


def places_of(key: str) -> list[tuple[str, str]]:
    """Return the name of each set that a frame is in, and its member there."""
    population, tokens = key.partition("|")[0], sorted(set(filter(None, map(_token, split_key(key)[2]))))
    conditions = f"conditions:{population}", "".join(f"{each}&" for each in tokens) + "|" + key
    return [*((f"{order}:{population}", key) for order in FIGURES), conditions]


def members(frame: Frame) -> Iterator[tuple[str, float, str]]:
    """Return the frame's place in each set: the set's name, the score and the member."""
    measured = measure(frame)
    scores = [*(-getattr(measured, figure) for figure in FIGURES.values()), 0]
    return ((name, score, member) for (name, member), score in zip(places_of(frame.frame), scores, strict=True))


def _token(condition: str) -> str:
    """Return something that every fact which fits the condition has among its own tokens, or nothing."""
    if "?" not in condition:
        return escape(condition)
    if not (found := parts(condition)):
        return ""
    fixed = [f"{place}={argument}" for place, argument in enumerate(found[1:]) if "?" not in argument]
    return escape(f"{found[0]}?{fixed[0] if fixed else ''}")


def _tokens(fact: str) -> Iterator[str]:
    yield fact
    if found := parts(fact):
        yield f"{found[0]}?"
        yield from (f"{found[0]}?{place}={argument}" for place, argument in enumerate(found[1:]))


async def first_keys(store: Store, partitions: int, population: str, order: str, count: int) -> list[str] | None:
    if count > _MOST_STEPS:
        return None
    if (found := await _ask(store, partitions, _FIRST, f"{order}:{escape(population)}", [count])) is None:
        return None
    return [key.decode() for _, key in sorted(zip(map(float, found[1::2]), found[::2], strict=True))[:count]]


async def fitting_keys(store: Store, partitions: int, population: str, facts: Collection[str]) -> list[str] | None:
    if len(facts) > _MOST_STEPS:
        return None
    tokens = sorted({escape(token) for fact in facts for token in _tokens(fact)})
    if sum(map(len, tokens)) > _MOST_TOKEN_BYTES:
        return None
    found = await _ask(store, partitions, _SUBSETS, f"conditions:{escape(population)}", [_MOST_STEPS, *tokens])
    return found and sorted(map(bytes.decode, found))


async def _ask(store: Store, partitions: int, script: str, name: str, arguments: Iterable[object]) -> list[Any] | None:
    found = []
    for first in range(0, partitions, _PARTITIONS_AT_ONCE):
        places = map(store.keys, range(partitions)[first : first + _PARTITIONS_AT_ONCE])
        calls = (store.redis.eval(script, 3, at.position, at.indexed_at, at.index(name), *arguments) for at in places)
        with store.translate_errors():
            replies = await asyncio.gather(*calls)
        if None in replies:
            return None
        found += [each for reply in replies for each in reply]
    return found
