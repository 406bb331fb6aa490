import random

import pytest

from tests.cli.test_fold import jsonl
from tests.support.events import T0, random_events, retraction, said
from tests.support.pipeline import Pipeline, eventually, json_lines
from tests.support.stored import in_redis


def frames(done):
    assert done.returncode == 0, done.stderr
    return {each["frame"]: each for each in json_lines(done.stdout)}


def live(pipeline):
    return {key: frame for name in "ab" for key, frame in frames(pipeline.run("query", name, "--json")).items()}


@pytest.mark.parametrize(("policy", "other"), [("every", "latest"), ("latest", "every")])
def test_export_gives_the_state_again_and_changes_settings(idle, servers, tmp_path, policy, other):
    idle.start_worker(policy=policy)
    events = random_events(random.Random(policy), 1500, speakers=30, retractions=0.3)
    events.append(retraction("early", population="a", behavior="unheard of"))
    for start in range(0, len(events), 300):
        idle.produce(events[start : start + 300], partition=0)
        idle.settle()
    exported = idle.run("export", kafka="127.0.0.1:1").stdout
    assert frames(idle.run("fold", "-", "--json", "--policy", policy, input=exported)) == live(idle)

    moved = Pipeline(*servers, tmp_path, policy=other, threshold=0.7, partitions=3)
    try:
        moved.start_worker()
        assert moved.run("send", "-", "--wait", input=exported).returncode == 0
        moved.run("send", "-", "--wait", input=jsonl([said("early", population="a", behavior="unheard of")]))
        assert live(moved) == frames(moved.run("fold", "-", "--json", input=jsonl(events))) != live(idle)
    finally:
        moved.close()


def test_the_search_sees_ids_that_only_latest_stores_and_chunks_that_are_compressed(pipeline):
    pipeline.produce([said(f"spindle {n}", speaker="Rumpelstiltskin") for n in range(100)], partition=0)
    pipeline.settle()
    pipeline.workers[0].stop()
    assert in_redis(pipeline).count(b"Rumpelstiltskin") >= 100
    pipeline.redis.delete(
        *(f"{pipeline.prefix}:private:{n}:{name}" for n in (0, 1) for name in ("ledger", "states", "last"))
    )
    assert in_redis(pipeline).count(b"spindle") == 100


@pytest.mark.parametrize("policy", ["every", "latest"])
def test_erasure_leaves_nothing_readable_even_after_a_rebuild(idle, policy):
    idle.start_worker(policy=policy)
    hers = {"speaker": "Rumpel", "discourse": "stiltskin"}
    idle.produce([said(f"spindle {n}", "obligatory", behavior=str(n % 5), **hers) for n in range(10)], partition=0)
    idle.produce([retraction("spindle 0", behavior="0"), said(behavior="1")], partition=0)
    idle.settle()
    words = b"Rumpel", b"stiltskin", b"spindle"
    assert all(word in in_redis(idle) for word in words)

    assert idle.run("erase", "Rumpel").returncode == 0
    idle.produce([said("spindle late", behavior="9", time=T0, **hers)], partition=1)
    idle.settle()
    documents, flips = idle.documents(), idle.flips()
    assert {key[7]: each["count"] for key, each in documents.items()} == {"1": 1}
    truths = {(flip["frame"], flip["status"]): flip["truth"] for flip in flips}
    assert [norm for norm, truth in truths.items() if truth] == [("flarps|1|", "omissible")]
    assert not any(word in in_redis(idle) for word in words)

    idle.redis.delete(*idle.redis.keys(idle.prefix + ":*"))
    eventually(lambda: idle.documents() == documents)
    assert not any(word in in_redis(idle) for word in words) and idle.flips() == flips

    idle.produce([said("back again", behavior="9", **hers)])
    idle.settle()
    assert idle.documents()["flarps|9|"]["count"] == 1


def test_erasure_reaches_closed_and_open_chunks_and_keeps_the_rest_in_order(idle):
    idle.start_worker()
    events = [said(f"e{n}", speaker="Rumpel" if n % 3 else "mary", behavior=str(n % 2), time=T0) for n in range(260)]
    withdrawn = [said("spindle", speaker="Rumpel", behavior="2", time=T0), retraction("spindle", behavior="2")]
    with idle.blocking_client() as client:
        for part in events[:200], *(events[start : start + 4] for start in range(200, 260, 4)), withdrawn:
            client.send(part, wait=True)
    assert idle.redis.keys(f"{idle.prefix}:private:*:ledger")
    assert idle.run("erase", "Rumpel").returncode == 0
    idle.settle()
    kept = sorted(
        (each for each in json_lines(idle.run("export").stdout) if "id" in each), key=lambda each: each["behavior"]
    )
    assert [each["id"] for each in kept] == [f"e{n}" for first in (0, 3) for n in range(first, 260, 6)]
    assert b"Rumpel" not in in_redis(idle) and b"spindle" not in in_redis(idle)
