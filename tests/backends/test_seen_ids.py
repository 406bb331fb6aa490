"""The packed index stays exact while its buckets split, its entries turn a page, and its fingerprints collide."""

import json
from collections import defaultdict

import pytest

from normfusion.fold import dedup
from normfusion.formats.id_index import PAGE, UNIT
from tests.support.events import T0, retraction, said


def colliding_ids():
    """Some that share a fingerprint in any one frame."""
    ids, by_fingerprint = [f"c{n}" for n in range(400_000)], defaultdict(list)
    for id, digest in zip(ids, dedup.digests(map(str.encode, ids))[:, 0].tolist(), strict=True):
        by_fingerprint[digest >> 32].append(id)
    return [id for some in by_fingerprint.values() if len(some) > 1 for id in some]


def nearly_fill_the_first_page(pipeline):
    """As if nearly a page of ids had been seen."""
    prefix, end = f"{pipeline.prefix}:private:0:", PAGE - 3000
    pipeline.redis.setrange(prefix + "heard:0", end * UNIT - 1, "\0")
    pipeline.redis.set(
        prefix + "position",
        json.dumps(json.loads(pipeline.redis.get(prefix + "position")) | {"log": end}, separators=",:"),
    )


@pytest.mark.parametrize("policy", ["every", "latest"])
def test_every_id_is_found_again(idle, policy):
    idle.start_worker(policy=policy)
    idle.settle()
    nearly_fill_the_first_page(idle)
    claims = [
        {"status": "optional"},
        {"status": None, "mass": {"optional": 0.5}},
        {"status": "obligatory", "reliability": 0},
    ]
    colliding = colliding_ids()
    assert len(colliding) > 10
    places = [(n, str(n % 7)) for n in range(6000 - len(colliding))]
    for n, id in enumerate(colliding):
        places.insert(n % 2 * 3000, (id, "0"))
    events = [said(id, speaker=id, behavior=act, time=T0, **claims[n % 3]) for n, (id, act) in enumerate(places)]
    retractions = [retraction(id, behavior=act) for id, act in places]
    with idle.blocking_client() as client:
        for start, end in zip(cuts := [0, 1, 250, 300, *range(1500, 6000, 500)], [*cuts[1:], 6000], strict=True):
            client.send(events[start:end], wait=True)
        client.send(events, wait=True)
        assert sum(frame.count for frame in client.list("flarps")) == 6000
        assert len(idle.redis.keys(f"{idle.prefix}:private:0:heard:*")) > 1
        client.send(retractions[:3000] + events, wait=True)
        assert sum(frame.count for frame in client.list("flarps")) == 3000
        client.send(retractions, wait=True)
        assert client.list("flarps") == []
