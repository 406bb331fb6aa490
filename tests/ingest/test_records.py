"""What a record means, and why one is rejected."""

import random
from datetime import UTC, datetime

import pytest
from pydantic import ValidationError

from normfusion import Testimony
from normfusion.columns.rows import NO_TIME
from normfusion.columns.to_events import as_events
from tests.support.bad_input import BAD_INPUT
from tests.support.events import T0, Folded, encoded, random_events, said
from tests.support.rows import routed, rows_of


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_names_its_field_and_cause_and_costs_no_neighbour(case):
    record, field, cause = BAD_INPUT[case]
    rows, errors = routed([encoded(said("a")), record or b"", encoded(said("b"))])
    ((index, error),) = errors.items()
    assert index == 1 and error.startswith(field) and cause in error and len(error) < 300, error
    assert rows.places() == [("flarps|wearing shoes|", id) for id in "ab"]


def test_the_largest_allowed_events_count():
    folded = Folded(
        [
            said(population=[str(n) for n in range(10_000)]),
            said("x" * 2000, context=[str(n).ljust(2000, "&") for n in range(64)]),
            encoded(said("padded")).ljust(256 * 1024),
        ]
    )
    assert not folded.errors and len(folded.documents) == 10_002


@pytest.mark.parametrize("seed", range(10))
def test_the_quick_decoder_and_the_models_agree(seed):
    rng = random.Random(seed)
    odd = [None, True, 0, 1, 0.5, -1, 2e12, 10**30, "", " ", "Forbidden", "testimony", "2027-01-02T10:00:00Z"]
    odd += [[], ["a"], [1], {}, {"optional": 1}, {"optional": None}, "x" * 2001]
    fields = [*Testimony.model_fields, "extra"]
    events = [e | {rng.choice(fields): rng.choice(odd)} for e in random_events(rng, 400)]

    def outcome(width):
        rows, errors = routed([encoded(event).ljust(width) for event in events])
        rows.time[rows.time == NO_TIME] = 0
        return list(as_events(rows)), set(errors)

    quick = outcome(0)
    assert outcome(10_000) == quick and quick[0] and quick[1]  # only a model reads a long record


def test_null_means_absent_and_meta_is_ignored():
    nulls = dict.fromkeys(["type", "context", "mass", "reliability", "discourse", "time"]) | {"meta": {"a": [1e308]}}
    assert Folded([said() | nulls]).documents == Folded([said()]).documents


@pytest.mark.parametrize(
    ("status", "synonyms"),
    [
        ("obligatory", ["required"]),
        ("impermissible", ["Forbidden", "prohibited"]),
        ("permissible", ["permitted", "ALLOWED"]),
        ("nonoptional", ["non-optional"]),
    ],
)
def test_synonyms(status, synonyms):
    assert Folded([said(each, each, speaker=each) for each in synonyms]).only["tally"] == {status: len(synonyms)}


def test_times():
    times = ["2027-01-02T10:00:00Z", "2027-01-02t11:00:00.0009+01:00", T0, T0 + 0.5, "1969-12-31T23:59:59Z"]
    assert rows_of([said(time=time) for time in times]).time.tolist() == [T0, T0, T0, T0, -1000]
    assert Testimony(**said(time=datetime(2027, 1, 2, 10, tzinfo=UTC))).time == "2027-01-02T10:00:00+00:00"


def test_models_refuse_at_once():
    with pytest.raises(ValidationError, match="behavior: is blank"):
        Testimony(**said(behavior=" "))


def test_reliability_comes_from_the_event_then_the_discourse_then_the_default():
    events = [
        said(1, reliability=0.5, discourse="work"),
        said(2, discourse=" WORK"),
        said(3, discourse="home"),
        said(4),
    ]
    rows = rows_of(events, reliability={"Work": 0.3}, default_reliability=0.7)
    assert rows.claim["reliability"].tolist() == [0.5, 0.3, 0.7, 0.7]
