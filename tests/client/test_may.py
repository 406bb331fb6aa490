"""May I? The real client and the one in memory give the same answers."""

import random
from itertools import count
from uuid import uuid4

import pytest

from normfusion import BlockingClient, InvalidQuestion
from normfusion.testing import BlockingMemoryClient
from tests.support.events import said

NO, FINE, MUST, FREE, NEED_NOT = "impermissible", "permissible", "obligatory", "optional", "omissible"
_speakers = count()


def voices(number, status, *context, population="team", behavior="talking"):
    where = {"population": population, "behavior": behavior, "context": list(context)}
    return [said(n := next(_speakers), status, speaker=n, **where) for _ in range(number)]


def rules(status, *context, **where):
    return voices(12, status, *context, **where)


def company(status, *context):
    return rules(status, *context, population="company")


CASES = {
    "no evidence": ([], [], "ask", "no evidence"),
    "allowed": (rules(FINE), [], "yes", "talking is allowed (100% of 12)"),
    "optional": (rules(FREE), [], "yes", "is optional"),
    "required": (rules(MUST), [], "must", "is required"),
    "forbidden": (rules(NO), [], "no", "is forbidden"),
    "not required": (rules(NEED_NOT), [], "ask", "does not say that it is allowed"),
    "few voices grant nothing": (voices(9, FINE), [], "ask", "only 9 voices"),
    "another context": (rules(FINE, "outside"), ["inside"], "ask", "no evidence"),
    "the narrower overrides": (rules(FINE) + rules(NO, "a"), ["a", "b"], "no", "talking (a) is forbidden"),
    "either way": (rules(NO, "a") + rules(FINE, "a", "b"), ["a", "b"], "yes", "talking (a, b)"),
    "longer is not narrower": (rules(NO, "a") + rules(FINE, "b", "c"), ["a", "b", "c"], "ask", "conflict"),
    "agreement": (rules(FINE, "a") + rules(MUST, "b"), ["a", "b"], "must", "talking (b) is required"),
    "not required leaves a ban": (rules(NO) + rules(NEED_NOT, "a"), ["a"], "no", "is forbidden"),
    "bound conditions": (rules(NO, "in(?x)") + rules(FINE, "in(hall)", "day"), ["in(hall)", "day"], "yes", "day"),
    "the first population": (rules(FINE) + company(NO), [], "yes", "team"),
    "the next population": (company(NO), [], "no", "company"),
    "an unruled doubt": (rules(FINE) + voices(1, NO, "a"), ["a"], "ask", "only 1 voice"),
    "an even split": (rules(FINE) + voices(2, NO, "a") + voices(2, FINE, "a"), ["a"], "ask", "no ruling"),
    "a doubt that is overridden": (rules(FINE, "a") + voices(3, NO), ["a"], "yes", "allowed"),
    "a doubt that comes later": (rules(FINE) + voices(3, NO, population="company"), [], "yes", "allowed"),
    "a doubt that comes earlier": (voices(3, NO) + company(FINE), [], "ask", "only 3 voices"),
    "a doubt that mostly permits": (rules(FINE) + voices(1, NO, "a") + voices(2, FINE, "a"), ["a"], "yes", "allowed"),
    "a near miss": (rules(FINE) + rules(NO, "door closed"), ["door is closed"], "ask", "'door is closed' may mean"),
    "a typo": (rules(FINE) + rules(NO, "in(library)"), ["in(libary)"], "ask", "'in(libary)' may mean"),
    "an opposite": (rules(FINE) + rules(NO, "door closed"), ["door not closed", "door open"], "yes", "allowed"),
    "a near permission": (rules(NO) + rules(FINE, "door closed"), ["door is closed"], "no", "forbidden"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_rules(client, case):
    (events, facts, answer, words), ours = CASES[case], uuid4().hex[:4]
    client.send([each | {"population": f"{each['population']} {ours}"} for each in events], wait=True)
    found = client.may("Talking", facts, populations=["unheard of", f"Team {ours}", f"company {ours}"])
    assert (found.answer, found.required) == (answer.replace("must", "yes"), answer == "must")
    assert bool(found) == (found.answer == "yes")
    assert words in found.reason and found.reason.endswith(".") and ". " not in found.reason
    assert bool(found.frames) == ("no evidence" not in words)


def test_a_behavior_with_a_variable(client):
    client.send(rules(NO, "asleep(?x)", population="house", behavior="wake(?x)"), wait=True)
    assert client.may("wake(bo)", ["asleep(bo)"], "house").answer == "no"
    assert client.may("wake(bo)", ["asleep(cy)"], "house").answer == "ask"
    with pytest.raises(InvalidQuestion, match="has a variable"):
        client.may("wake(?x)", ["asleep(bo)"], "house")


def test_among_many_contexts_and_as_more_arrive(client):
    places = [[f"in(room {n}, ?x)", "indoors"] for n in range(100)] + [[f"day {n}", "indoors"] for n in range(100)]
    client.send([each for context in places for each in voices(1, NO, *context, population="hotel")], wait=True)
    client.send(rules(FINE, population="hotel"), wait=True)
    answers = {"in(room 7, bo)": "ask", "in(rooom 7, bo)": "ask", "day 7": "ask", "the day 7": "ask", "day 100": "yes"}
    assert {fact: client.may("talking", [fact, "indoors"], "hotel").answer for fact in answers} == answers
    client.send(rules(NO, "day 100", population="hotel"), wait=True)
    assert client.may("talking", ["day 100"], "hotel").answer == "no"


def test_a_client_sees_that_redis_was_emptied(pipeline):
    with pipeline.blocking_client() as client:
        client.send(rules(FINE) + rules(NO, "a"), wait=True)
        assert client.may("talking", ["a"], "team").answer == "no"
        pipeline.workers[0].stop()
        pipeline.redis.delete(*pipeline.redis.keys(pipeline.prefix + ":*"))
        pipeline.delete_topics("testimony", "testimony-by-frame", "norm-changes", "rulings")
        pipeline.start_worker()
        pipeline.produce(rules(FINE) + rules(NO, "b"))
        pipeline.settle()
        assert client.may("talking", ["b"], "team").answer == "no"


def test_guardrails_come_first_and_say_when_the_crowd_disagrees():
    never = [{"behavior": "Harming"}, {"behavior": "harm(?x)", "context": ["child(?x)", "door closed"]}]
    entailments = ["slapping entails hitting", "hitting entails harming", ("hit(?y)", "harm(?y)")]
    with BlockingMemoryClient(never=never, entailments=entailments) as client:
        client.send(rules(MUST, behavior="slapping") + rules(FINE, behavior="hit(?z)"))
        found = client.may("slapping", [], "team")
        assert (found.answer, found.required) == ("no", False)
        assert "harming, which slapping entails, although the crowd disagrees" in found.reason
        assert client.may("harming", [], "team").reason == "A guardrail forbids harming."
        answers = {"door closed": "no", "the door is closed": "ask", "door open": "yes"}
        assert {fact: client.may("hit(bo)", ["child(bo)", fact], "team").answer for fact in answers} == answers
        assert client.may("hit(cy)", ["child(bo)", "door closed"], "team").answer == "yes"


def test_a_guardrail_answers_while_redis_is_away(tmp_path):
    with BlockingClient(redis=f"unix://{tmp_path}/no-redis", never=[{"behavior": "harming"}]) as client:
        assert client.may("harming", [], "team").answer == "no"


def random_world(rng):
    events = []
    for _ in range(rng.randrange(1, 7)):
        context, population = rng.sample(CONDITIONS, rng.randrange(3)), rng.choice(POPULATIONS)
        for _ in range(rng.randrange(1, 3)):
            status = rng.choice([NO, FINE, FINE, MUST, FREE, NEED_NOT, "nonoptional"])
            events += voices(rng.choice([1, 2, 9, 10, 12]), status, *context, population=population)
    return events, rng.sample(FACTS, rng.randrange(len(FACTS) + 1))


POPULATIONS, CONDITIONS = ["team", "company"], ["a", "in(?x)", "in(hall)", "door closed"]
FACTS = ["a", "in(hall)", "door closed", "door is closed"]


@pytest.mark.parametrize("seed", range(40))
def test_a_guardrail_always_gives_no(seed):
    events, facts = random_world(rng := random.Random(seed))
    never = {"behavior": rng.choice(["talking", "noise"]), "context": rng.sample(facts, len(facts) // 2)}
    with BlockingMemoryClient(never=[never], entailments=["talking -> sound -> noise"]) as client:
        client.send(events + rules(MUST, *facts))
        assert client.may("talking", facts, POPULATIONS).answer == "no"


def test_a_new_speaker_who_forbids_never_turns_another_answer_into_yes():
    turns = set()
    for seed in range(120):
        events, facts = random_world(rng := random.Random(seed))
        with BlockingMemoryClient() as client:
            client.send(events)
            before = client.may("talking", facts, POPULATIONS).answer
            for like in rng.choices([*events, *random_world(rng)[0][:1]], k=2):
                for event in voices(8, NO, *like["context"], population=like["population"]):
                    client.send(event)
                    turns.add((before, before := client.may("talking", facts, POPULATIONS).answer))
                    assert not turns & {("no", "yes"), ("ask", "yes")}, seed
    assert {("yes", "ask"), ("ask", "no"), ("no", "no")} <= turns
