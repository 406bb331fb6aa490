"""Each question, against real servers and in memory."""

import random
from statistics import NormalDist

import pytest

from normfusion import InvalidQuestion, NotFound, Recency
from normfusion.events.fields import now_ms
from normfusion.testing import BlockingMemoryClient
from tests.support.events import T0, Folded, random_events, retraction, said
from tests.support.oracle import Oracle, assert_same_documents


def votes(population, behavior, status, count, context=None, reliability=None):
    where = {"population": population, "behavior": behavior, "context": context, "reliability": reliability}
    return [said(f"{status} {n}", status, speaker=f"{status} {n}", **where) for n in range(count)]


@pytest.mark.parametrize("policy", ["every", "latest"])
def test_a_set_of_agents_gets_just_what_they_said(every, latest, policy):
    rng = random.Random(policy)
    events = [each | {"population": "agents"} for each in random_events(rng, 120, speakers=5, retractions=0.3)]
    with (every if policy == "every" else latest).blocking_client() as client:
        for start in range(0, len(events), 40):
            client.send(events[start : start + 40], wait=True)
        found = {each.frame: each.to_dict() for each in client.query("agents", speakers=["s1", "s3"]) if each.count}
    theirs = [each for each in events if each.get("speaker", "s1") in ("s1", "s3")]
    expected = {key: each for key, each in Oracle(policy).hear_all(theirs).documents().items() if each["count"]}
    assert len(found) > 5
    assert_same_documents(found, expected, versions=False)


def test_requiring_all_names_who_has_not_testified(client):
    client.send([said(population="all"), said("e2", population="all", speaker=7)], wait=True)
    (frame,) = client.query("all", speakers=["mary", 7, "bob"], require_all=True)
    assert (frame.enough_evidence, frame.missing, frame.believed, frame.count) == (False, ["bob"], [], 2)
    (frame,) = client.query("all", speakers=["mary", 7], require_all=True)
    assert (frame.enough_evidence, frame.missing, frame.believed) == (True, [], ["omissible"])


def test_unknown_names_get_the_nearest(client):
    client.send(said(population="Gardeners", behavior="watering", context="at noon"), wait=True)
    for asking, nearest in [
        (lambda: client.query("gardners"), "population 'gardners'; nearest: 'gardeners'"),
        (lambda: client.rank("gardners"), "'gardeners'"),
        (lambda: client.applicable("gardners", "x"), "'gardeners'"),
        (lambda: client.explain("gardeners", "waterng"), "behavior 'waterng' in 'gardeners'; nearest: 'watering'"),
        (lambda: client.history("gardeners", "watering", "noon"), "context 'noon' .* nearest: 'at noon'"),
        (lambda: client.query("gardeners", speakers="Marry"), "speaker 'Marry'; nearest: 'mary'"),
        (lambda: client.audit("gardeners", [("watering", "wastng")]), "behavior 'wastng'"),
    ]:
        with pytest.raises(NotFound, match=nearest):
            asking()


def test_explain(client):
    where = {"population": "why", "discourse": "Library"}
    client.send(said(reliability=0.9, **where), wait=True)
    client.send(said("e2", "obligatory", speaker="demarcus", reliability=0.3, **where), wait=True)
    why = client.explain("why", "wearing shoes")
    assert (why.conflict, why.speakers, why.repeaters) == (0.27, 2, {})
    assert [(each["speaker"], each["status"], each["discourse"]) for each in why.testimonies] == [
        *[("demarcus", "obligatory", "library"), ("mary", "omissible", "library")]
    ]
    assert (why.cause["id"], [(each.status, each.version) for each in why.last_flips]) == ("e1", [("omissible", 1)])
    assert why.norms[0].derivations == ["B(omissible) ⊢ ¬B(obligatory)  (Theorem 3, from 1)"]
    assert why.norms[5].score == pytest.approx(133 / 146, abs=1e-6)

    client.send([said(n, population="why") for n in range(5)] + [retraction(0, population="why")], wait=True)
    why = client.explain("why", "wearing shoes", limit=2, reliability=0.6)
    assert (why.repeaters, len(why.testimonies)) == ({"mary": 5}, 2)
    heard = [each for batch in client.export() for each in batch if each.get("population") == "why"]
    for norm in why.norms:  # exactly that many do flip it
        more = [said(f"new {n}", norm.flipped_by, population="why", reliability=0.6) for n in range(norm.to_flip)]
        assert (norm.status in Folded(heard + more[:-1], policy="every").only["believed"]) == norm.truth
        assert (norm.status in Folded(heard + more, policy="every").only["believed"]) != norm.truth


def test_explain_does_not_invent_history_after_an_erasure(client):
    client.send([said(population="gone", speaker="leaver"), said("e2", population="gone")], wait=True)
    client.send({"type": "erasure", "speaker": "leaver"}, wait=True)
    why = client.explain("gone", "wearing shoes")
    assert (why.erased, why.cause, [each["speaker"] for each in why.testimonies]) == (True, None, ["mary"])
    client.send(said("e3", "obligatory", population="gone"), wait=True)
    why = client.explain("gone", "wearing shoes")
    assert (why.cause["id"], why.last_flips[-1].version) == ("e3", why.frame.version)


def test_a_situation_activates_norms(client):
    client.send(
        votes("act", "state(?x, quiet)", "obligatory", 1, "in(library, ?x)")
        + votes("act", "state(?y,quiet)", "omissible", 1, ["in(library, ?y)", "staff(?y)"])
        + votes("act", "greet(?a, ?b)", "optional", 1, "near(?a, desk(?b))")
        + votes("act", "breathing", "permissible", 1)
        + votes("act", "swimming", "permissible", 1, "at the beach"),
        wait=True,
    )
    found = client.applicable(
        "act", ["In(Library,Ann)", "in(library, bo)", "staff(bo)", "staff(cy)", "near(ann, desk(bo))"]
    )
    assert [(each.behavior, each.bindings, len(each.conflicts)) for each in found] == [
        ("state(bo, quiet)", {"?y": "bo"}, 1),
        ("state(ann, quiet)", {"?x": "ann"}, 0),
        ("state(bo, quiet)", {"?x": "bo"}, 1),
        ("greet(ann, bo)", {"?a": "ann", "?b": "bo"}, 0),
        ("breathing", {}, 0),
    ]
    assert found[0].conflicts == [found[2].frame] == ["act|state(?x, quiet)|in(library, ?x)"]
    assert client.applicable("act", "in(park, ann)", "state(ann, quiet)") == []


def test_rankings_keep_disagreement_apart_from_ignorance(client):
    client.send(
        votes("rank", "split", "permissible", 10)
        + votes("rank", "split", "impermissible", 10)
        + votes("rank", "shrugged at", "unknown", 20)
        + votes("rank", "barely heard", "optional", 1)
        + votes("rank", "agreed", "optional", 20),
        wait=True,
    )
    assert [(each.behavior, each.standing) for each in client.rank("rank", "contested", 1)] == [("split", "contested")]
    assert [(each.behavior, each.standing) for each in client.rank("rank", "uncertain")] == [
        *[("shrugged at", "unknown"), ("barely heard", "unknown"), ("agreed", "settled"), ("split", "contested")]
    ]
    assert [each.behavior for each in client.rank("rank", "count", 2, 2)] == ["split", "barely heard"]
    assert [each.behavior for each in client.rank("rank", search="HEARD bare")] == ["barely heard"]


def test_compare(client):
    events = [each for name in ("c1", "c2", "c3") for each in votes(name, "queuing", "obligatory", 9)]
    events += votes("c1", "tipping", "permissible", 9) + votes("c2", "tipping", "permissible", 9)
    client.send(events + votes("c3", "tipping", "impermissible", 9) + votes("c1", "alone", "optional", 3), wait=True)
    found = client.compare(["c1", "C2", "c3"])
    assert [(each.behavior, each.difference, len(each.frames)) for each in found.norms] == [
        ("tipping", 0.9, 3),
        ("queuing", 0, 3),
    ]
    assert [(each.population, each.difference, each.count) for each in found.populations] == [
        *[("c3", 0.45, 18), ("c1", 0.225, 18), ("c2", 0.225, 18)]
    ]
    with pytest.raises(InvalidQuestion):
        client.compare(["c1", "C1"])


def test_audit_reports_and_never_inherits(client):
    said_of = {"harming": "impermissible", "war": "permissible", "dueling": "unknown", "murder": "impermissible"}
    said_of |= {"voting": "obligatory", "registering": "optional"}
    client.send(
        [each for behavior, status in said_of.items() for each in votes("audit", behavior, status, 2)], wait=True
    )
    entailments = [("war", "fighting"), ("fighting", "Harming"), ("dueling", "harming"), ("murder", "harming")]
    findings = client.audit("audit", [*entailments, ("voting", "registering"), ("harming", "harming")])
    assert [(each.kind, each.chain, each.status) for each in findings] == [
        ("inconsistent", ["war", "fighting", "harming"], "impermissible"),
        ("inconsistent", ["voting", "registering"], "obligatory"),
        ("unsettled", ["dueling", "harming"], "impermissible"),
    ]
    assert client.get("audit", "war").believed == ["permissible"]


def test_norm_frames_in_the_papers_notation(client):
    context = "in(library, ?x)"
    events = votes("system", "action(?x, yelling)", "impermissible", 9, context) + votes(
        "system", "eating", "optional", 1
    )
    client.send(events + votes("system", "action(?x, talking)", "impermissible", 1, context), wait=True)
    assert [each.lines() for each in client.norms("system")] == [
        ["[0.5, 1] :: true ⟹ ¬O eating"],
        ["[0.5, 1] :: true ⟹ P eating"],
        ["[0.5, 1] :: in(library, X) ⟹ F action(X, talking)", "[0.9, 1] :: in(library, X) ⟹ F action(X, yelling)"],
    ]


def test_history_and_recency(client):
    client.send(
        [said(n, status, population="order") for n, status in enumerate(["permissible"] * 2 + ["forbidden"])], wait=True
    )
    history = client.history("order", "wearing shoes", status="permissible", schedule=Recency(0.5))
    assert (history.counts, history.consensus) == ([0, 1, 2, 3], [(0, 1), (0.5, 1), (0.75, 1), (0.375, 0.5)])
    assert (
        history.share == pytest.approx(2 / 3)
        and history.verdict[-1] == client.get("order", "wearing shoes").intervals["permissible"]
    )
    assert client.query("order", schedule=Recency(0.5))[0].consensus["permissible"] == (0.375, 0.5)


def test_statistics_of_elicited_answers(client):
    lists = {
        "library": [["reading", "sitting"], ["sitting", "reading", "eating"], ["reading"], ["reading", "sitting"]],
        "park": [["running", "sitting"]],
    }
    events = [
        said(None, "permissible", population="named", speaker=person, behavior=action, context=scene)
        for scene, people in lists.items()
        for person, actions in enumerate(people)
        for action in actions
    ]
    for action, yes in ("reading", 9), ("running", 4):
        events += votes("asked", action, "permissible", yes, "library")
        events += votes("asked", action, "impermissible", 10 - yes, "library")
    client.send(events, wait=True)
    found = client.stats("named", top=2, detection="asked")
    assert [(a.behavior, a.consensus, a.position, a.other_contexts) for a in found.scenes[0].actions] == [
        *[("reading", 1, 1.25, 0), ("sitting", 0.75, pytest.approx(5 / 3), 1)]
    ]
    z = NormalDist().inv_cdf
    assert (found.distinctiveness, found.detection.d_prime) == (0.5, pytest.approx(z(0.9) - z(0.4)))
    assert found.scenes[1].detection is None


def test_export_keeps_odd_times_and_masses(client):
    events = [
        said(population="odd", time="1969-07-20T20:17:40Z"),
        said("e2", None, population="odd", mass={"optional": 0.25}, time=T0),
    ]
    client.send(events, wait=True)
    exported = [each for batch in client.export() for each in batch if each.get("population") == "odd"]
    assert Folded(exported, policy="every").documents == Folded(events, policy="every").documents
    assert exported[0]["time"].startswith("1969")


def test_a_variable_in_the_behavior_takes_its_value_from_the_question(client):
    client.send(
        votes("photo", "photograph(?x)", "forbidden", 30) + votes("photo", "photograph(bob)", "allowed", 2), wait=True
    )
    found = client.applicable("photo", [], "photograph(bob)")
    assert [(each.behavior, each.bindings, each.count, len(each.conflicts)) for each in found] == [
        *[("photograph(bob)", {}, 2, 1), ("photograph(bob)", {"?x": "bob"}, 30, 1)]
    ]
    assert [len(each.conflicts) for each in client.applicable("photo", [])] == [1, 1]
    assert [each.count for each in client.applicable("photo", [], "photograph(?x)")] == [30]
    assert client.applicable("photo", [], "photograph(bob, twice)") == []


def test_conditions_are_joined_and_a_costly_frame_fails_alone(client):
    trio = ["person(?x)", "person(?y)", "person(?z)"]
    events = votes("join", "read(?x)", "allowed", 1, ["in(library, ?x)", "adult(?x)"])
    client.send(
        [*events, said(population="join", behavior="meet(?x, ?y, ?z)", context=trio, speaker="trio")], wait=True
    )
    facts = [each.format(n) for n in range(2500) for each in ("person(p{})", "in(library, p{})", "adult(p{})")]
    costly, *readers = client.applicable("join", facts)
    assert (costly.behavior, "too many ways" in costly.error, costly.believed) == (
        "meet(?x, ?y, ?z)",
        True,
        ["omissible"],
    )
    assert sorted(each.behavior for each in readers if not each.error) == sorted(f"read(p{n})" for n in range(2500))
    assert [each.error for each in client.applicable("join", facts, "meet(p1, p2, p3)")] == [None]
    client.erase("trio")
    assert len(client.applicable("join", facts)) == 2500
    with pytest.raises(InvalidQuestion, match="limit is 10,000"):
        client.applicable("join", map(str, range(10_001)))


def test_recency_and_history_follow_time_and_not_arrival(client):
    statuses = ["forbidden"] * 10 + ["allowed"] * 10
    for population, order in ("in order", 1), ("reversed", -1):
        events = [said(n, each, speaker=n, population=population, time=T0 + n) for n, each in enumerate(statuses)]
        client.send(events[::order], wait=True)
        assert client.query(population, schedule=Recency(0.3))[0].consensus["permissible"][0] == pytest.approx(
            0.97, abs=0.01
        )
        assert client.history(population, "wearing shoes", status="permissible").consensus[10][0] == 0


def test_what_was_erased_stays_erased_after_an_export(client):
    hers = [
        said(n, speaker="exported", population="export", time=time)
        for n, time in enumerate([T0, None, now_ms() + 10**6])
    ]
    kept = [
        said("kept", population="export"),
        said("undone", population="export"),
        retraction("undone", population="export"),
    ]
    client.send(hers + kept, wait=True)
    client.erase("exported")
    exported = [each for batch in client.export() for each in batch if each.get("population", "export") == "export"]
    assert "exported" not in str(exported)
    never_heard, new = (
        said("late", **(where := {"speaker": "exported", "population": "export"}), time=T0),
        said("new", **where),
    )
    with BlockingMemoryClient(policy="every", default_reliability=0.5) as moved:
        moved.send(exported)
        moved.send([*hers, *kept, never_heard, new], wait=True)
        assert [each["id"] for each in moved.explain("export", "wearing shoes").testimonies] == ["new", "kept"]
        again = Folded([each for batch in moved.export() for each in batch], hers, policy="every")
    assert again.only["count"] == 2
