"""Faults under load, and then the checker. `make faults SEED=n` runs those marked long as well."""

import pytest

from tests.faults import faults, forgetting

long = pytest.mark.long

PARTS = 6


def survive_in_any_order(rig, chosen):
    """Redis is emptied first, as a later rebuild would mend a miscount before the checker saw it."""
    rig.begin()
    for number, fault in enumerate([faults.redis_emptied, *rig.rng.sample(chosen, len(chosen))], 1):
        rig.survive(fault)
        if number % 15 == 0:
            rig.check()
            rig.load.flowing.set()
    rig.check()


def test_a_seeded_selection(rig):
    slow = [faults.kafka_killed, rig.rng.choice(faults.CRASHES), rig.rng.choice(faults.FREEZES)]
    survive_in_any_order(rig, faults.QUICK + slow)


def test_a_seeded_selection_of_those_in_forgetting(rig):
    slow = [forgetting.erasure_in_transit, rig.rng.choice(forgetting.CRASHES), rig.rng.choice(forgetting.FREEZES)]
    survive_in_any_order(rig, forgetting.QUICK + slow)


def test_a_hanging_transaction_is_closed_and_if_it_is_aborted_is_published_again(rig):
    rig.begin(workers=1).survive(faults.transaction_marker_lost)
    rig.survive(faults.committed_transaction_aborted)
    rig.check()


@long
@pytest.mark.timeout(900)
@pytest.mark.parametrize("part", range(PARTS))
def test_every_fault(rig, part):
    slow = (faults.SLOW + forgetting.SLOW + faults.RARE)[part::PARTS]
    survive_in_any_order(rig, 3 * (faults.QUICK + forgetting.QUICK) + slow)


@long
@pytest.mark.timeout(600)
@pytest.mark.parametrize("rig", [3], indirect=True)
def test_one_of_three_brokers_lost(rig):
    rig.begin()
    for topic in "testimony-by-frame", "norm-changes", "rulings", "testimony-rejected":
        assert len(rig.admin.list_topics().topics[rig.topic(topic)].partitions[0].replicas) == 3
    for _ in range(3):
        rig.survive(faults.kafka_killed)
    rig.check()
