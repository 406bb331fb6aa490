import pytest

from tests.support.events import Folded, said


def endorsements(answers):
    where = {"type": "endorsement", "population": "us", "status": "permissible"}
    return [where | {"speaker": n, "answers": {"reading": a}, "reliability": m} for n, (a, m) in enumerate(answers)]


YES, NO, UNKNOWN = (True, 1), (False, 1), (None, 1)


@pytest.mark.parametrize(
    ("answers", "interval"),
    [
        ([YES, YES, NO], (1 / 2, 3 / 4)),
        ([NO, YES, YES], (1 / 2, 3 / 4)),
        ([YES, UNKNOWN], (1 / 3, 1)),
        ([YES, (False, 0)], (1 / 2, 1)),
        ([YES, (True, 1 / 2), (False, 1 / 4)], (6 / 11, 10 / 11)),
    ],
)
def test_counting_schedule(answers, interval):
    assert Folded(endorsements(answers)).only["consensus"]["permissible"] == pytest.approx(interval, abs=1e-6)


def test_the_flarps_under_counting():
    consensus = Folded(
        [said(1, "omissible", reliability=0.9), said(2, "obligatory", speaker="demarcus", reliability=0.3)]
    ).only["consensus"]
    assert consensus["omissible"] == pytest.approx((9 / 22, 19 / 22), abs=1e-6)
    assert consensus["obligatory"] == pytest.approx((3 / 22, 13 / 22), abs=1e-6)
