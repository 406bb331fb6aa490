import random

import pytest

from tests.support.events import Folded, batches, random_events
from tests.support.oracle import Oracle, assert_same_documents

pytestmark = [pytest.mark.parametrize("policy", ["every", "latest"]), pytest.mark.parametrize("seed", range(25))]


def test_matches_dempsters_rule_in_exact_fractions(policy, seed):
    rng = random.Random(seed)
    rules = {"policy": policy, "quorum": rng.choice([1, 1, 3]), "threshold": rng.choice([0.9, 0.6]), "doubt": 0.25}
    rules["doubt_rule"] = ["floor", "paper"][seed % 2]
    events = random_events(rng, 40, behaviors=rng.choice([1, 3]), retractions=0.3, erasures=seed % 3)
    folded, oracle = Folded(*batches(rng, events), **rules), Oracle(**rules).hear_all(events)
    assert not folded.errors
    assert_same_documents(folded.documents, oracle.documents())
    oracle.check_flips(folded.flips)
    oracle.check_rulings(folded.rulings)


def test_rulings_come_and_go_as_their_margins_say_however_the_log_is_batched(policy, seed):
    rng = random.Random(seed)
    rules = {"policy": policy, "significance": 0.45}
    events = random_events(rng, 50, behaviors=1, speakers=25, retractions=0.2, erasures=seed % 3)
    moods = rng.choice(["obligatory", "optional", "permissible"]), rng.choice(["impermissible", "omissible"])
    for at, event in enumerate(events):
        if "speaker" in event and "behavior" in event:
            event.pop("mass", None)
            event |= {"status": moods[at > 22], "reliability": 1, "population": ["a", "b"]}
    oracle, whole = Oracle(**rules).hear_all(events), Folded(events, **rules)
    assert whole.rulings
    oracle.check_rulings(whole.rulings)
    for other in batches(rng, events), [[event] for event in events + events]:
        folded = Folded(*other, **rules)
        assert (folded.documents, folded.rulings) == (whole.documents, whole.rulings)


def test_order_does_not_change_the_state(policy, seed):
    rng = random.Random(seed)
    events = random_events(rng, 150, erasures=seed % 3)
    shuffled = rng.sample(events, len(events))
    assert Folded(shuffled, policy=policy).without_versions() == Folded(events, policy=policy).without_versions()


def test_batching_and_repeats_change_neither_state_nor_flips(policy, seed):
    rng = random.Random(seed)
    events = random_events(rng, 150, behaviors=rng.choice([1, 3]), retractions=0.4, erasures=seed % 3)
    repeated = [each for at, event in enumerate(events) for each in [event, *rng.choices(events[: at + 1], k=at % 3)]]
    whole = Folded(events, policy=policy)
    assert whole.flips
    for other in batches(rng, events), [[event] for event in events], batches(rng, repeated + events):
        folded = Folded(*other, policy=policy)
        assert (folded.documents, folded.flips, folded.errors) == (whole.documents, whole.flips, {})


def test_a_retraction_undoes_its_testimony_exactly(policy, seed):
    rng = random.Random(seed)
    events = random_events(rng, 60)
    extra = [event for event in random_events(rng, 30, retractions=0, prefix="extra") if "behavior" in event]
    undo = [{"type": "retraction"} | {k: e[k] for k in ("id", "population", "behavior", "context")} for e in extra]
    mixed = rng.sample(events + extra, len(events + extra))
    expected = Folded(events, policy=policy)
    undone = Folded(mixed, *batches(rng, undo), policy=policy)
    assert Folded(mixed, policy=policy).without_versions() != expected.without_versions()
    assert undone.without_versions() == expected.without_versions()
    for frame, state in expected.memory.states.items():  # to the last bit of every integer of evidence
        assert undone.memory.states[frame][: 21 * 8] == state[: 21 * 8]
