"""The same random commands on real servers, with sweeps, purges and rebuilds between them."""

import random

import pytest

from tests.faults.checker import check_flips, check_rulings
from tests.support.oracle import assert_same_documents
from tests.support.pipeline import json_lines
from tests.support.script import Script


@pytest.mark.parametrize("seed", [*range(2), *(pytest.param(each, marks=pytest.mark.long) for each in range(2, 12))])
def test_redis_is_the_oracles_after_each_and_every_rebuild_agrees(idle, seed):
    idle.settings["partitions"] = 3
    worker = idle.launch_tampered(*["small_pages"] * (seed % 3 < 2))
    worker.wait_until_ready()
    with idle.blocking_client() as client:
        script = Script(rng := random.Random(seed), client)
        for step in range(24):
            print(script.step())
            assert_same_documents(idle.documents(), script.oracle.documents(), versions=False)
            if rng.random() < 0.2:
                client.purge()
            if step % 6 == 5:
                idle.rebuild()
                client.purge() if rng.random() < 0.5 else idle.settle()
    idle.settle()
    check_flips(idle.flips(), documents := idle.documents())
    check_rulings(idle.rulings(), documents)
    assert "Traceback" not in worker.output() and " error " not in worker.output()
    counts = json_lines(idle.run("status", "--json").stdout)[0]["redis"]["counts"]
    assert (counts["frames"], counts["testimonies"]) == (len(documents), sum(idle.counts().values()))
