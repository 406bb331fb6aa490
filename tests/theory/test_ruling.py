import numpy as np
import pytest

from normfusion.theory import ruling
from normfusion.theory.evidence import HEIGHT, SCALE, WEIGHTS
from normfusion.theory.statuses import STATUSES
from tests.support.events import T0, Folded, said


def heard(*runs, **settings):
    statuses = [status for count, status in runs for _ in range(count)]
    return Folded([said(n, status, speaker=n, time=T0) for n, status in enumerate(statuses)], **settings)


@pytest.mark.parametrize(
    ("runs", "headline"),
    [
        ([(3, "impermissible")], "no ruling: only 3 voices"),
        ([(9, "impermissible")], "no ruling: only 9 voices"),
        ([(10, "impermissible")], "forbidden: 100% of 10"),
        ([(10, "obligatory")], "required: 100% of 10"),
        ([(10, "optional")], "optional: 100% of 10"),
        ([(10, "omissible")], "not required: 100% of 10"),
        ([(19, "impermissible"), (18, "permissible")], "no ruling: split 19 to 18"),
        ([(352, "impermissible"), (502, "permissible")], "allowed: 59% of 854"),
        ([(1, "permissible"), (100, "unknown")], "no ruling: only 1 voice"),
        ([(5, "unknown")], "no ruling: no one has taken a side"),
        ([(420, "impermissible"), (400, "optional"), (350, "obligatory")], "allowed: 64% of 1,170"),
        ([(999, "impermissible"), (1, "optional")], "forbidden: 99% of 1,000"),
        ([(12, "permissible"), (2, "impermissible")], "allowed: 86% of 14"),
        ([(2, "impermissible"), (12, "permissible")], "no ruling: split 12 to 2"),
    ],
)
def test_what_the_evidence_rules(runs, headline):
    (frame,) = heard(*runs).memory.frames()
    assert frame.headline == headline


def test_a_reversal_passes_through_no_ruling():
    changes = heard((20, "impermissible"), (80, "permissible")).rulings
    assert [(each.version, each.count, each.previous, each.ruling, each.cause) for each in changes] == [
        (1, 10, None, "forbidden", "9"),
        (2, 32, "forbidden", None, "31"),
        (3, 65, None, "allowed", "64"),
    ]
    assert [each.share for each in changes] == pytest.approx([1, 20 / 32, 45 / 65], abs=1e-6)


def test_a_stricter_significance_needs_more_voices_and_changes_no_verdict():
    usual, strict = heard((30, "impermissible")), heard((30, "impermissible"), significance=0.001)
    assert (usual.rulings[0].count, strict.rulings[0].count) == (10, 19)
    assert usual.flips == strict.flips


def test_coin_tosses_seldom_give_a_ruling_however_often_they_are_looked_at():
    rng, tosses, runs, ruled = np.random.default_rng(1), 2000, 200, 0
    for _ in range(runs):
        evidence, heads = np.zeros((HEIGHT, tosses), np.int64), rng.integers(2, size=tosses)
        evidence[WEIGHTS][STATUSES.index("impermissible")] = SCALE * heads.cumsum()
        evidence[WEIGHTS][STATUSES.index("permissible")] = SCALE * (1 - heads).cumsum()
        ruled += ruling.majorities(evidence, 0.05)[0].any()
    assert 0 < ruled < 0.05 * runs
