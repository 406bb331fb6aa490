import random
from itertools import permutations
from statistics import fmean

import pytest

from normfusion import Recency
from normfusion.testing import BlockingMemoryClient
from tests.theory.test_consensus import NO, UNKNOWN, YES, endorsements


def learned(answers, *schedule):
    with BlockingMemoryClient() as client:
        client.send(endorsements(answers))
        return client.query("us", schedule=Recency(*schedule))[0].consensus["permissible"]


def algorithm_1(answers, rate):
    alpha, beta = 0, 1
    for answer, weight in answers:
        p2 = rate * weight
        alpha, beta = (1 - p2) * alpha + p2 * (answer is True), (1 - p2) * beta + p2 * (answer is not False)
    return alpha, beta


@pytest.mark.parametrize(
    ("answers", "interval"),
    [
        ([YES, YES, NO], (3 / 8, 1 / 2)),
        ([NO, YES, YES], (3 / 4, 7 / 8)),
        ([YES, UNKNOWN], (1 / 4, 1)),
        ([YES, (False, 0)], (1 / 2, 1)),
        ([YES, (True, 1 / 2), (False, 1 / 4)], (35 / 64, 7 / 8)),
    ],
)
def test_recency_at_one_half(answers, interval):
    assert learned(answers, 0.5) == pytest.approx(interval, abs=1e-6)


@pytest.mark.parametrize(
    ("answers", "computed", "in_the_figure"),
    [
        ("1" * 30, (0.6383, 1), (0.637, 0.997)),
        ("011111111111111011001111111111", (0.5584, 0.9201), (0.557, 0.920)),
        ("000101000000000000000100000000", (0.0540, 0.4157), (0.055, 0.419)),
        ("000001101000000001000000000101", (0.1331, 0.4948), (0.128, 0.491)),
    ],
)
def test_figure_2(answers, computed, in_the_figure):
    interval = learned([YES if each == "1" else NO for each in answers])
    assert interval == pytest.approx(computed, abs=1e-4) and interval == pytest.approx(in_the_figure, abs=0.006)


@pytest.mark.parametrize("seed", range(10))
def test_matches_the_algorithm_step_by_step(seed):
    rng = random.Random(seed)
    answers = [(rng.choice([True, False, None]), rng.choice([1, rng.random()])) for _ in range(40)]
    rate = rng.choice([1, rng.random()])
    assert learned(answers, rate) == pytest.approx(algorithm_1(answers, rate), abs=1e-6)


def test_shuffles_are_seeded_and_approach_the_mean_over_all_orders():
    answers = [YES, (True, 0.5), NO, UNKNOWN]
    mean = [fmean(each) for each in zip(*(algorithm_1(order, 0.5) for order in permutations(answers)), strict=True)]
    assert learned(answers, 0.5, 4000, 1) == pytest.approx(mean, abs=0.01)
    assert learned(answers, 0.5, 5, 1) == learned(answers, 0.5, 5, 1) != learned(answers, 0.5, 5, 2)
