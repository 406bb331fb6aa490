"""An operator's commands, as the real client and the one in memory both give them."""

from datetime import timedelta
from itertools import chain, islice
from uuid import uuid4

import pytest

from normfusion import InvalidEvent, InvalidQuestion, InvalidSettings, NotFound, Rejected
from normfusion.events.fields import now_ms
from normfusion.results import Affected, Configured
from normfusion.testing import BlockingMemoryClient
from tests.support.events import T0, retraction, said

DAY = 86_400_000


@pytest.fixture
def operator(latest):
    with latest.blocking_client() as client:
        yield client


@pytest.fixture(params=["real", "memory"])
def alone(request):
    """A client of a pipeline whose settings no other test shares."""
    opened = request.getfixturevalue("pipeline").blocking_client if request.param == "real" else BlockingMemoryClient
    with opened() as client:
        yield client


@pytest.fixture
def us():
    return uuid4().hex


def crowd(population, behavior, status, speakers, **more):
    where = {"population": population, "behavior": behavior, "time": T0} | more
    return [said(f"{behavior} {status} {n}", status, speaker=f"s{n}", **where) for n in speakers]


def counts(client, population):
    return {each.frame.partition("|")[2]: each.count for each in client.list(population)}


def test_configure_judges_once_from_what_held_and_publishes_only_differences(alone):
    alone.send(crowd("p", "split", "forbidden", range(12)) + crowd("p", "split", "allowed", range(12, 15)))
    alone.send([said(n, "required", population="p", behavior="nagging", time=T0 + n) for n in range(22)], wait=True)
    split, nagging = alone.get("p", "split"), alone.get("p", "nagging")
    assert (split.ruling, nagging.count, nagging.ruling) == ("forbidden", 1, None)  # 12 to 3 is between the margins

    with alone.subscribe(from_beginning=True) as flips, alone.rulings(from_beginning=True) as rulings:
        assert len([*islice(flips, split.version + nagging.version), next(rulings)]) > 2  # all that came before
        expected = Configured({"policy": ("latest", "every")}, verdicts=0, rulings=1)
        assert alone.configure(policy="every", dry_run=True) == expected and alone.get("p", "nagging") == nagging
        assert alone.configure(policy="every", threshold=0.9) == expected
        assert alone.configure(policy="every") == Configured({}, 0, 0)
        assert alone.get("p", "split") == split and alone.get("p", "nagging").count == 22
        change = next(rulings)
        assert (change.behavior, change.ruling, change.cause, change.version) == ("nagging", "required", "configure", 1)

        assert alone.configure(quorum=20).verdicts == 1
        ended = list(islice(flips, len(split.believed)))
        assert {(each.behavior, each.truth, each.cause) for each in ended} == {("split", False, "configure")}
        assert ended[0].version == split.version + 1
    assert alone.explain("p", "nagging").rules["quorum"] == 20 and not alone.explain("p", "split").last_flips

    alone.send(retraction(21, population="p", behavior="nagging"))
    alone.configure(policy="latest")
    alone.send(retraction(20, population="p", behavior="nagging"), wait=True)
    assert [each["id"] for each in alone.explain("p", "nagging").testimonies] == ["19"]
    assert alone.get("p", "nagging").count == 1


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({}, "give a setting"),
        ({"partitions": 3}, "changes only threshold"),
        ({"threshold": 0.4}, "above 0.5"),
        ({"horizon": "6m"}, "d, h, min or s"),
        ({"horizon": 90}, "such as 90d"),
        ({"horizon": "0d"}, "such as 90d"),
    ],
)
def test_configure_refuses(operator, settings, complaint):
    with pytest.raises(InvalidSettings, match=complaint):
        operator.configure(**settings)


def test_a_horizon_lets_opinion_turn_and_what_expired_stays_so(alone):
    old = crowd("p", "calls", "allowed", range(40), time=now_ms() - 100 * DAY)
    alone.send(old + crowd("p", "calls", "forbidden", range(40, 52), time=now_ms() - DAY), wait=True)
    assert alone.get("p", "calls").ruling == "allowed"
    assert alone.configure(horizon=timedelta(days=90)) == Configured({"horizon": ("off", "90d")}, 1, 1)
    alone.send(old, wait=True)
    assert alone.get("p", "calls").headline == "forbidden: 100% of 12"
    assert len([*chain(*alone.export())]) == 12 and not alone.configure(horizon="2160h").changes

    alone.configure(horizon="off")
    with pytest.raises(Rejected, match="had passed the horizon"):
        alone.send(old, wait=True)
    assert alone.get("p", "calls").count == 12


def test_testimony_expires_with_no_input_and_a_retraction_outlives_it(alone):
    alone.configure(horizon="1h")
    soon = now_ms() - 3_600_000 + 60_000
    lasting = said("lasting", behavior="b", time=now_ms())
    alone.send([said(time=soon), retraction("lasting", behavior="b", time=T0), lasting], wait=True)
    alone.configure(horizon="3590s")
    alone.send(lasting, wait=True)
    assert counts(alone, "flarps") == {"wearing shoes|": 1}
    with alone.subscribe(from_beginning=True) as flips:
        alone.configure(horizon="2s")
        assert [each.cause for each in islice(flips, 2)] == ["e1", "configure"]
        alone.send(said("again", time=(said_at := now_ms())))
        assert (next(flips).truth, (ended := next(flips)).truth) == (True, False)
    assert (ended.cause, ended.version, ended.count) == ("expiry", 4, 0) and ended.time >= said_at + 2000
    assert alone.populations() == []


def test_drop(operator, us):
    kept, going = crowd(us, "a|b", "allowed", range(3)), crowd(us, "a", "forbidden", range(12), context="x")
    operator.send(kept + going + crowd(us + " 2", "a", "allowed", [1]))
    with operator.rulings(us, from_beginning=True) as rulings:
        assert operator.drop(us.upper(), "A") == Affected(frames=1, testimonies=12)
        assert [(each.ruling, each.cause) for each in islice(rulings, 2)][1] == (None, "drop")
    assert counts(operator, us) == {"a%7Cb|": 3} and operator.may("a", "x", us).answer == "ask"
    assert operator.drop(us, "a") == Affected(0, 0)

    with pytest.raises(Rejected, match="from before this population or behavior was dropped"):
        operator.send(going, wait=True)
    operator.send([each | {"time": None} for each in going], wait=True)
    assert operator.get(us, "a", "x").ruling_version == 3

    assert operator.drop(us, dry_run=True) == operator.drop(us) == Affected(2, 15)
    assert us not in operator.populations() and counts(operator, us + " 2") == {"a|": 1}
    assert not [each for each in chain(*operator.export()) if each.get("population") == us]


def test_drop_refuses_a_slip_and_finds_what_is_only_retracted(operator, us):
    operator.send([said(population=us), said(population=us, behavior="b"), retraction(population=us, behavior="b")])
    with pytest.raises(NotFound, match="wearing shoes"):
        operator.drop(us, "wearing shoe")
    with pytest.raises(InvalidEvent, match="behavior"):
        operator.drop(us, " ")
    operator.drop(us, "b")
    assert [each["behavior"] for each in chain(*operator.export()) if each.get("population") == us] == ["wearing shoes"]


def test_a_plain_rename_keeps_the_ruling_is_followed_and_can_be_undone(operator, us):
    events = crowd(us, "old", "forbidden", range(12)) + crowd(us, "old", "allowed", range(12, 15))
    operator.send(events + [said(n, population=us, behavior="old", context=f"c{n}") for n in range(9)], wait=True)
    before = operator.list(us)
    assert operator.rename(us, "Old", "new") == Affected(10, 24)
    assert operator.rename(us, "old", "new") == Affected(0, 0)
    assert {each.behavior for each in operator.list(us)} == {"new"}
    moved = operator.get(us, "new")
    assert (moved.ruling, moved.ruling_version, moved.mass) == ("forbidden", 1, without_context(before).mass)
    assert operator.may("new", [], us).answer == "no" and operator.may("old", [], us).answer == "ask"

    operator.send([*events, said("late", population=us, behavior="old")], wait=True)
    assert operator.get(us, "new").count == 16
    operator.send(retraction("late", population=us, behavior="old"), wait=True)
    operator.rename(us, "new", "old")
    operator.send(said("late", population=us, behavior="new"), wait=True)
    same = "frame", "count", "mass", "believed", "ruling"
    assert [[getattr(each, name) for name in same] for each in operator.list(us)] == [
        [getattr(each, name) for name in same] for each in before
    ]


def without_context(frames):
    return next(each for each in frames if not each.context)


def test_a_merge_is_a_fold_of_the_union_and_is_final(operator, us):
    def event(id, speaker, behavior, status, late=0):
        return said(id, status, speaker=speaker, population=us, behavior=behavior, time=T0 + late)

    operator.send([
        event("1", "ann", "old", "forbidden", 1), event("2", "ann", "new", "required"),
        event("both", "bo", "old", "forbidden"), event("both", "bo", "new", "optional"),
        event("half", "cy", "old", "forbidden"), event("half", "cy", "new", "optional"),
        retraction("half", population=us, behavior="old"), retraction("early", population=us, behavior="old"),
    ])  # fmt: skip
    with pytest.raises(InvalidQuestion, match="merge=True"):
        operator.rename(us, "old", "new")
    assert operator.rename(us, "old", "new", merge=True).is_merge
    operator.send(event("early", "di", "new", "required"), wait=True)
    assert operator.get(us, "new").tally == {"impermissible": 1, "optional": 2}
    operator.send(retraction("1", population=us, behavior="old"), wait=True)
    assert operator.get(us, "new").tally == {"obligatory": 1, "optional": 2}

    operator.send(event("3", "ed", "third", "optional"))
    for old, new, complaint in [
        ("new", "old", "a merge is final"),
        ("old", "fourth", "'old' was renamed to 'new'"),
        ("third", "old", "'old' was renamed to 'new'"),
        ("new", "NEW", "one name already"),
    ]:
        with pytest.raises(InvalidQuestion, match=complaint):
            operator.rename(us, old, new, merge=True)


def test_an_erasure_finds_retracted_testimony_that_has_been_renamed(operator, us):
    where = {"population": us, "behavior": "old"}
    operator.send([said("hers", speaker=us, **where), retraction("hers", **where), said(**where)])
    operator.rename(us, "old", "new")
    assert operator.erase(us).now == 1
    assert [each["id"] for each in chain(*operator.export()) if each.get("population") == us] == ["e1"]


def test_an_erased_id_stays_erased_after_a_rename_and_a_dropped_name_can_be_taken(operator, us):
    hers = said(speaker=us, population=us, behavior="old")
    operator.send([hers, *crowd(us, "old", "allowed", [1]), *crowd(us, "new", "forbidden", [2])])
    operator.erase(us)
    operator.drop(us, "new")
    operator.rename(us, "old", "new")
    operator.send(hers, wait=True)
    assert [each.tally for each in operator.list(us)] == [{"permissible": 1}]
