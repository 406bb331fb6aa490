"""The parts that work on whole columns, against the plain way of doing each."""

import gc
import json
import random

import numpy as np
import pytest

from normfusion.fold import packing, texts
from normfusion.fold.documents import documents
from normfusion.fold.route import Routing
from normfusion.fold.sieve import Sieve
from normfusion.frames import frame_key
from normfusion.settings import Settings
from normfusion.theory.consensus import consensus
from normfusion.theory.evidence import COUNT, HEIGHT, LOGS, SCALE, TALLY, WEIGHTS
from normfusion.theory.statuses import MASKS, STATUSES
from tests.support.events import encoded, said


@pytest.mark.parametrize("seed", range(5))
def test_a_column_gives_back_its_texts(seed):
    rng = random.Random(seed)
    for _ in range(200):
        letters, longest = rng.choice(["ab", "aé😀", "a\0"]), rng.choice([0, 3, 16, 64, 65])
        given = ["".join(rng.choices(letters, k=rng.randint(0, longest))) for _ in range(rng.randrange(5))]
        assert texts.decoded(texts.column(given)) == given


def test_documents_spell_numbers_of_every_length():
    rng, frames = np.random.default_rng(1), 2500
    evidence = rng.integers(10 ** rng.integers(0, 18, (HEIGHT, frames)))
    evidence[LOGS] = 0
    evidence[WEIGHTS] = SCALE * (rng.integers(0, 3, (7, frames)) ** rng.integers(1, 22, (7, frames)) >> 8)
    version = rng.integers(10 ** rng.integers(0, 19, frames))
    written = list(map(json.loads, documents(evidence, np.zeros(frames, np.int64), version)))
    low, high = (np.round(each, 6).T.tolist() for each in consensus(evidence))
    for frame, document in enumerate(written):
        assert (document["count"], document["version"]) == (evidence[COUNT, frame], version[frame])
        assert document["tally"] == {name: n for name, n in zip(MASKS, evidence[TALLY, frame], strict=True) if n}
        assert document["consensus"] == {name: [low[frame][n], high[frame][n]] for n, name in enumerate(STATUSES)}
    assert len(written) == frames


def test_the_sieve_rules_out_new_fingerprints_and_never_a_stored_one():
    rng, sieve, stored, ruled_out = np.random.default_rng(1), Sieve(1 << 14), np.zeros(0, np.uint32), 0
    for commit in range(200):
        buckets = packing.bucket_count(len(stored))
        sieve.begin(str(commit), buckets)
        bucket = packing.bucket_of(stored, buckets)
        assert sieve.may_be_stored(stored, bucket).all()
        read = np.unique(rng.integers(buckets, size=5))
        sieve.see_buckets(read, stored[np.isin(bucket, read)])
        new = rng.integers(2**32, size=100, dtype=np.uint32)
        ruled_out += (~sieve.may_be_stored(new, packing.bucket_of(new, buckets))).sum()
        if commit % 40:  # or else it was another worker's
            sieve.see(new)
            sieve.follow(str(commit), str(commit + 1))
        stored = np.append(stored, new)
    assert ruled_out > len(stored) / 2


def test_routing_keeps_its_frames_apart_through_bad_names_and_forgetting(monkeypatch):
    monkeypatch.setattr("normfusion.fold.places._MOST_KEYS", 50)
    rng, routing = random.Random(1), Routing(Settings())
    for _ in range(30):
        names = [(rng.sample("abc", rng.randint(1, 3)), rng.choice([" ", *"pqrstuvwxyz"])) for _ in range(40)]
        list(routing.route([encoded(said(population=some, behavior=what)) for some, what in names], str))
        expected = [frame_key(each, what) for some, what in names if what != " " for each in sorted(some)]
        assert routing.take().keys() == expected


def test_routing_leaves_nothing_for_the_cyclic_collector():
    """Workers seldom run it, and `fold` never does."""
    routing, records = Routing(Settings()), [encoded(said(n)) for n in range(100)]
    gc.collect()
    list(routing.route(records, str))
    assert gc.collect() == 0
