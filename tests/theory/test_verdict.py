"""The worked cases of the verdict, through the fusion API and through the fold."""

import random
from fractions import Fraction as F

import pytest

from normfusion import Evidence, InvalidEvent, fuse
from tests.support import oracle
from tests.support.events import Folded, random_events, said


def body(*claims, **rules):
    evidence = Evidence(**rules)
    for claim in claims:
        evidence.add(*claim)
    return evidence


def both_ways(*claims):
    """The API's answer, once the fold is seen to agree with it."""
    evidence = body(*claims)
    document = Folded([said(n, status, speaker=n, reliability=r) for n, (status, r) in enumerate(claims)]).only
    assert document["believed"] == evidence.believed()
    assert document["mass"] == pytest.approx({k: m for k, m in evidence.mass().items() if m > 5e-7}, abs=1e-6)
    return evidence


def nonzero(mass):
    return {status: share for status, share in mass.items() if share > 1e-9}


def test_no_evidence():
    assert Evidence().intervals() == dict.fromkeys(oracle.SETS, (0, 1))
    assert Evidence().believed() == []


def test_the_flarps():
    flarps = both_ways(("omissible", 0.9), ("obligatory", 0.3))
    assert nonzero(flarps.mass()) == pytest.approx({"omissible": 63 / 73, "obligatory": 3 / 73, "unknown": 7 / 73})
    assert flarps.intervals()["omissible"] == pytest.approx((63 / 73, 70 / 73))
    assert flarps.believed() == ["omissible"]
    conflict = 1 - 0.1 * 0.7 / flarps.mass()["unknown"]  # the product of the two unknowns, before normalising
    assert conflict == pytest.approx(0.27)


def test_a_score_of_exactly_the_threshold_is_true():
    assert both_ways(("obligatory", 0.8)).believed() == ["obligatory", "permissible", "nonoptional"]
    assert both_ways(("obligatory", 0.799999)).believed() == []


def test_two_certain_contraries():
    evidence = both_ways(("obligatory", 1), ("impermissible", 1))
    assert nonzero(evidence.mass()) == pytest.approx({"obligatory": 9 / 19, "impermissible": 9 / 19, "unknown": 1 / 19})
    assert evidence.believed() == ["nonoptional"]


@pytest.mark.parametrize("seed", [None, 1, 2])
def test_400_against_500_does_not_underflow(seed):
    claims = [("obligatory", 0.9)] * 400 + [("impermissible", 0.9)] * 500
    if seed:
        random.Random(seed).shuffle(claims)
    assert both_ways(*claims).intervals()["impermissible"] == pytest.approx((1, 1))


@pytest.mark.parametrize(
    ("reliability", "counts_as"), [(1, 0.9), (0.99, 0.99), (1 - 1e-10, 0.9), (1 - 1e-9, 1), (0, 0)]
)
def test_the_papers_doubt_applies_only_to_certainty(reliability, counts_as):
    assert body(("optional", reliability), doubt_rule="paper").mass()["optional"] == pytest.approx(counts_as, abs=1e-8)


def test_by_default_more_reliable_never_counts_for_less():
    masses = [body(("optional", each)).mass()["optional"] for each in (0, 0.5, 0.9, 0.91, 0.99, 1)]
    assert masses == pytest.approx([0, 0.5, 0.9, 0.9, 0.9, 0.9])
    votes = [("permissible", 1)] * 60 + [("impermissible", 0.99)] * 40
    assert both_ways(*votes).believed() == ["permissible"]
    assert body(*votes, doubt_rule="paper").truth("impermissible")


def test_by_default_one_speaker_cannot_outvote_twenty():
    votes = [said(n, "permissible", speaker=n) for n in range(20)] + [
        said(f"again {n}", "forbidden") for n in range(22)
    ]
    assert Folded(votes).only["believed"] == ["permissible"]
    assert "impermissible" in Folded(votes, policy="every").only["believed"]


@pytest.mark.parametrize("threshold", [0.5, 0.5 + 1e-10, 0.2, 1.1, float("nan")])
def test_a_threshold_that_allows_contraries_is_refused(threshold):
    with pytest.raises(ValueError, match="threshold"):
        Evidence(threshold=threshold)


def test_quorum():
    assert body(("optional", 0.9), quorum=2).believed() == []
    assert body(("optional", 0.9), ("unknown", 1), quorum=2).truth("Optional")


@pytest.mark.parametrize("seed", range(60))
def test_matches_dempsters_rule_in_exact_fractions(seed):
    rng = random.Random(seed)
    doubt, rule = rng.choice([0.1, 0.01, 0.5]), rng.choice(["floor", "paper"])
    events = [event for event in random_events(rng, 25, retractions=0) if "type" not in event]
    evidence = body(
        *[(e.get("status") or e["mass"], e.get("reliability", 1)) for e in events], doubt=doubt, doubt_rule=rule
    )
    weights = [next(oracle.claims(event))[1]["weights"] for event in events]
    exact = oracle.combine(oracle.doubted(each, F(str(doubt)), rule) for each in weights)
    assert evidence.mass() == pytest.approx({n: float(exact.get(s, 0)) for n, s in oracle.NAMED.items()}, abs=2e-9)


def test_retraction_is_exact_and_final():
    evidence = body(("omissible", 0.9), ({"optional": 0.2, "permissible": 0.3}, 0.7))
    before = evidence.mass(), evidence.consensus()
    evidence.add("obligatory", 0.999, id="loud")
    assert evidence.mass() != before[0]
    evidence.retract("loud")
    evidence.add("obligatory", 0.999, id="loud")
    assert (evidence.mass(), evidence.consensus()) == before


def test_fusing_overlapping_bodies_takes_their_union():
    mary, demarcus = body(("omissible", 0.9)), body(("obligatory", 0.3))
    both = fuse(mary, demarcus)
    assert both.mass() == fuse(both, mary, demarcus).mass() == body(("omissible", 0.9), ("obligatory", 0.3)).mass()
    assert (len(mary), len(both)) == (1, 2)


def test_the_api_refuses_bad_claims():
    evidence = Evidence()
    evidence.add("optional", id=1)
    for claim, reliability, id in ("rude", 1, 2), ("optional", 2, 2), ({"optional": -1}, 1, 2), ("obligatory", 1, 1):
        with pytest.raises(InvalidEvent):
            evidence.add(claim, reliability, id=id)
    with pytest.raises(ValueError, match="different"):
        fuse(evidence, Evidence(doubt=0.2))
    assert len(evidence) == 1


def test_many_at_once_are_the_same_as_one_at_a_time():
    rng = random.Random(0)
    claims = [(rng.choice(list(oracle.NAMED)), rng.choice([1, 0.3, rng.random()])) for _ in range(20_000)]
    bulk = body(("optional", 0.5))
    batch = bulk.add_many(*zip(*claims, strict=True))
    assert (len(bulk), bulk.consensus()) == (20_001, body(("optional", 0.5), *claims).consensus())
    assert len(fuse(bulk, bulk)) == 20_001
    bulk.retract(batch)
    assert bulk.mass() == body(("optional", 0.5)).mass()
    with pytest.raises(InvalidEvent, match="nan"):
        bulk.add_many(["optional"], [float("nan")])
