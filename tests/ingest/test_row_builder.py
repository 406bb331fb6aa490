"""What the row builder keeps between calls."""

import gc
import random

from normfusion.ingest.row_builder import RowBuilder
from normfusion.names.keys import frame_key
from normfusion.settings import Settings
from tests.support.events import encoded, said


def test_routing_keeps_its_frames_apart_through_bad_names_and_forgetting():
    acts = [str(n) for n in range(100_000)]
    rng, routing = random.Random(1), RowBuilder(Settings())
    for _ in range(30):  # enough keys to fill the cache several times
        names = [
            (rng.sample("abc", rng.randint(1, 3)), rng.choice([" ", *rng.choices(acts, k=99)])) for _ in range(1500)
        ]
        list(routing.add([encoded(said(population=some, behavior=what)) for some, what in names], str))
        expected = [frame_key(each, what) for some, what in names if what != " " for each in sorted(some)]
        assert routing.take().keys() == expected


def test_routing_leaves_nothing_for_the_cyclic_collector():
    """Workers seldom run it, and `fold` never does."""
    routing, records = RowBuilder(Settings()), [encoded(said(n)) for n in range(100)]
    gc.collect()
    list(routing.add(records, str))
    assert gc.collect() == 0
