"""Olson and Forbus's axioms and theorems, on random bodies of evidence."""

import random
from itertools import combinations

import pytest

from normfusion import Evidence, fuse
from normfusion.theory.calculus import derive
from tests.support.events import random_events
from tests.support.oracle import SETS

seeds = pytest.mark.parametrize("seed", range(40))


def bodies(seed, count, threshold=0.9):
    rng = random.Random(seed)
    for _ in range(count):
        body = Evidence(threshold=threshold)
        for event in random_events(rng, rng.randrange(1, 5), retractions=0):
            body.add(event.get("status") or event["mass"], event.get("reliability", 1))
        yield body


@seeds
def test_axiom_1_conjunctive_pooling(seed):
    rng = random.Random(seed)
    first, second = rng.sample(["permissible", "nonoptional", "omissible"], 2)
    body, r, s = Evidence(), rng.uniform(0.1, 0.9), rng.uniform(0.1, 0.9)
    body.add(first, r), body.add(second, s)
    (agreed,) = [name for name, status in SETS.items() if status == SETS[first] & SETS[second]]
    assert body.mass()[agreed] == pytest.approx(r * s)


@seeds
def test_axioms_2_to_4_commutative_associative_idempotent(seed):
    x, y, z = bodies(seed, 3)
    assert fuse(x, y).mass() == fuse(y, x).mass()
    assert fuse(fuse(x, y), z).mass() == fuse(x, fuse(y, z)).mass()
    assert fuse(x, x).mass() == x.mass() and fuse(fuse(x, y), y).mass() == fuse(x, y).mass()


@seeds
def test_axiom_5_non_dictatorial(seed):
    (x,), dictator = bodies(seed, 1), Evidence()
    dictator.add(random.Random(seed).choice(list(SETS)), 1)
    fused = fuse(x, dictator).mass()
    assert all(fused[focal] > share / 11 for focal, share in x.mass().items() if share > 1e-6)


@seeds
def test_theorems_1_and_5_and_every_derivation_are_sound(seed):
    believed = [body.believed() for body in bodies(seed, 25, random.Random(seed).choice([0.500001, 0.6, 0.9]))]
    assert any(believed)
    for true in believed:
        assert all(SETS[a] & SETS[b] for a, b in combinations(true, 2))
        assert all(wider in true for status in true for wider in SETS if SETS[status] <= SETS[wider])
        assert all((each.conclusion in true) == each.truth for status in true for each in derive(status))


def test_theorems_2_to_4_are_those_that_the_paper_lists():
    found = {(each.theorem, each.premise[:3], each.conclusion[:3]) for status in SETS for each in derive(status)}
    listed = {2: "obl imp, obl opt, imp opt", 3: "obl omi, opt non, imp per"}
    expected = {
        (n, *pair.split()[::way]) for n, pairs in listed.items() for pair in pairs.split(", ") for way in (1, -1)
    }
    expected |= {(4, *pair.split()) for pair in ["obl per", "obl non", "imp omi", "imp non", "opt per", "opt omi"]}
    assert found == expected
