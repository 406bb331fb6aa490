"""Erasure, expiry and the operator's commands, at random, against the oracle."""

import random
from itertools import chain
from operator import attrgetter

import pytest

from normfusion.testing import BlockingMemoryClient
from tests.faults.checker import check_flips, check_rulings
from tests.support.oracle import assert_same_documents
from tests.support.script import Script


def published(client, subscribe):
    with subscribe(from_beginning=True) as changes:
        client.run(changes._subscription.fetch())  # noqa: SLF001 - so as not to wait for more
        return list(iter(changes._subscription.take, None))  # noqa: SLF001


@pytest.mark.parametrize("seed", range(8))
def test_every_flip_and_ruling_is_the_oracles(seed):
    with BlockingMemoryClient() as client:
        script = Script(random.Random(seed), client, renames=False)
        for _ in range(14):
            script.step()
        assert_same_documents(script.documents(), script.oracle.documents())
        for expected in script.oracle.flips, script.oracle.rulings:  # a command may take its frames in any order
            expected.sort(key=lambda each: each[0][0])
        script.oracle.check_flips(sorted(published(client, client.subscribe), key=attrgetter("frame")))
        script.oracle.check_rulings(sorted(published(client, client.rulings), key=attrgetter("frame")))


@pytest.mark.parametrize("seed", range(16))
def test_with_renames_the_evidence_is_the_oracles_and_an_export_gives_it_again(seed):
    with BlockingMemoryClient() as client:
        client.client.state.retracted_at_once = [5, 1000][seed % 2]
        script = Script(random.Random(seed), client)
        for _ in range(16):
            script.step()
            assert_same_documents(documents := script.documents(), script.oracle.documents(), versions=False)
        check_flips([each.to_dict() for each in published(client, client.subscribe)], documents)
        check_rulings([each.to_dict() for each in published(client, client.rulings)], documents)

        with BlockingMemoryClient(**vars(client.client.state.rules)) as moved:
            moved.send(chain(*client.export()))
            assert_same_documents(Script(None, moved).documents(), documents, versions=False)
