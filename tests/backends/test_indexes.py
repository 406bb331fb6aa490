"""The lookup sets narrow a question without changing its answer, through a backlog and a rebuild."""

import random

from normfusion.testing import BlockingMemoryClient
from tests.support.events import T0, said
from tests.support.oracle import NAMED
from tests.support.pipeline import eventually

CONDITIONS = ["a", "a b", "é&|", "what?", "?any", "in(park, ?x)", "in(?p, ?x)", "in(park, bo)", "at(desk(?d), 9)"]
FACTS = ["a", "a b", "é&|", "what?", "in(park, bo)", "in(home, cy)", "at(desk(bo), 9)", "nothing"]


def test_answers_match_a_scan(pipeline):
    rng = random.Random(0)

    def some(count):
        places = [
            {"behavior": str(rng.randrange(30)), "context": rng.sample(CONDITIONS, rng.randrange(4))}
            for _ in range(count)
        ]
        return [said(str(rng.random()), rng.choice(list(NAMED)), time=T0, **each) for each in places]

    def narrowed():
        return real.run(source.first_keys("flarps", "count", 5)) and real.run(source.fitting_keys("flarps", ["a"]))

    def agree():
        for by in "contested", "uncertain", "count":
            assert real.rank("flarps", by, 10, 5) == memory.rank("flarps", by, 10, 5)
        for _ in range(10):
            facts = rng.sample(FACTS, rng.randrange(5))
            assert real.applicable("flarps", facts) == memory.applicable("flarps", facts)

    with pipeline.blocking_client() as real, BlockingMemoryClient() as memory:
        source = real.run(real.client.source())
        for count in 40, 40, 3000, 40:
            memory.send(events := some(count))
            real.send(events, wait=True)
            assert bool(narrowed()) == (count == 40)  # a large run leaves them stale
            agree()
            assert len(eventually(narrowed)) < len(real.list("flarps")) / 2
            agree()
        pipeline.redis.delete(*pipeline.redis.keys(f"{pipeline.prefix}:*"))
        eventually(lambda: real.list("flarps") == memory.list("flarps") and narrowed())
        agree()


def test_a_lookup_that_would_hold_up_redis_gives_way_to_a_scan(pipeline):
    facts = [f"f{n}" for n in range(900)]
    with pipeline.blocking_client() as client:
        client.send([said(context=[fact, "also"]) for fact in facts[:100]] + [said(context=facts[:50])], wait=True)
        source = client.run(client.client.source())
        assert eventually(lambda: client.run(source.fitting_keys("flarps", ["also", "f1"])))
        assert client.run(source.fitting_keys("flarps", ["also", *facts])) is None
        assert len(client.applicable("flarps", ["also", *facts])) == 101
