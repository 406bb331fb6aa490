"""What an earlier version stored still opens, whole.

Never rewrite a released format's fixture: a new format gets new ones, by

python -m tests.formats.test_stored_format
"""

import gzip
import random
import sys
from pathlib import Path

import msgspec
import pytest
import redis
from confluent_kafka import Producer

from normfusion import Rejected, Unavailable
from normfusion.events.fields import now_ms
from normfusion.formats.manifest import FORMAT
from normfusion.testing import BlockingMemoryClient
from tests.faults.checker import check_flips, check_rulings
from tests.streams.test_worker import as_stored
from tests.support.events import T0, Folded, random_events, retraction, said
from tests.support.oracle import assert_same_documents
from tests.support.pipeline import Pipeline, eventually, json_lines

FIXTURES = Path(__file__).parents[1] / "fixtures"
TOPICS = "testimony-by-frame", "normfusion-checkpoints", "norm-changes", "rulings"


def fixture(name):
    return msgspec.msgpack.decode(gzip.decompress((FIXTURES / f"{name}.msgpack.gz").read_bytes()))


def in_format_1(documents):
    return {
        key: {k: v for k, v in each.items() if not k.startswith("ruling")}
        for key, each in documents.items()
        if each["count"]
    }


def snapshot(pipeline):
    store = redis.Redis.from_url(pipeline.settings["redis"])
    read = {b"string": store.get, b"hash": store.hgetall, b"set": store.smembers}
    read[b"zset"] = lambda key: dict(store.zrange(key, 0, -1, withscores=True))
    return {
        "namespace": pipeline.settings["namespace"],
        "redis": [(key, store.type(key), read[store.type(key)](key)) for key in store.keys(pipeline.prefix + ":*")],
        "kafka": {
            name: [(r.partition(), r.key(), r.value(), r.headers(), r.timestamp()[1]) for r in pipeline.consume(name)]
            for name in TOPICS
        },
        "beginnings": {name: pipeline.beginnings(name) for name in TOPICS[:2]},
        "offsets": {name: [each.offset() for each in pipeline.consume(name)] for name in TOPICS[:2]},
    }


def restore(pipeline, stored):
    store = redis.Redis.from_url(pipeline.settings["redis"])
    write = {b"string": store.set, b"zset": store.zadd, b"set": lambda key, members: store.sadd(key, *members)}
    write[b"hash"] = lambda key, fields: store.hset(key, mapping=fields)
    for key, kind, value in stored["redis"]:
        write[kind](key, value)
    producer = Producer(pipeline.kafka | {"enable.idempotence": True})
    for name, records in stored["kafka"].items():
        pipeline.create_topic(name, 2)
        offsets, ends = stored.get("offsets", {}).get(name), [0, 0]
        for number, (partition, key, value, headers, *timestamp) in enumerate(records):
            for _ in range(ends[partition], offsets[number] if offsets else 0):  # deleted records, and markers
                producer.produce(pipeline.topic(name), b"\1", b"gap", partition)
            ends[partition] = offsets[number] + 1 if offsets else 0
            producer.produce(
                pipeline.topic(name),
                value,
                key,
                partition,
                headers=[tuple(each) for each in headers or ()],
                timestamp=sum(timestamp),
            )
    assert producer.flush(30) == 0
    for name, beginnings in stored.get("beginnings", {}).items():
        for partition, first in enumerate(beginnings):
            pipeline.delete_records(name, partition, first)


@pytest.mark.parametrize("name", ["format-1-every", "format-1-latest"])
def test_it_opens_goes_on_and_rebuilds(servers, tmp_path, request, name):
    stored = fixture(name)
    rules, events = {"policy": stored["policy"], "doubt_rule": "paper"}, stored["events"]
    pipeline = Pipeline(*servers, tmp_path, namespace=stored["namespace"], partitions=None)
    request.addfinalizer(pipeline.close)
    restore(pipeline, stored)
    before = Folded(events, **rules)
    assert in_format_1(pipeline.documents()) == in_format_1(as_stored(before))
    assert Folded(json_lines(pipeline.run("export").stdout), **rules).without_versions() == before.without_versions()

    undone = [
        retraction(**{k: e[k] for k in ("id", "population", "behavior", "context")})
        for e in events[::3]
        if "behavior" in e
    ]
    more = events + undone + random_events(random.Random(2), 50, prefix="later")
    pipeline.start_worker()
    pipeline.produce(more, partition=0)
    pipeline.settle()
    after = Folded(events, more, **rules)
    documents, rulings = pipeline.documents(), pipeline.rulings()
    assert (in_format_1(documents), pipeline.rejections()) == (in_format_1(as_stored(after)), [])
    check_flips(pipeline.flips(), documents)
    check_rulings(rulings, documents)
    with pipeline.blocking_client() as client:
        assert eventually(lambda: client.rank("a", "count", 1))[0].count == max(each.count for each in client.list("a"))

    pipeline.redis.delete(*pipeline.redis.keys(pipeline.prefix + ":*"))
    eventually(lambda: pipeline.documents() == documents)
    assert (len(pipeline.flips()), pipeline.rulings()) == (len(after.flips), rulings)


def test_the_upgrade_judges_each_frame_once_even_if_a_crash_interrupts_it(servers, tmp_path, request, monkeypatch):
    """Of 40 frames, ten are forbidden, ten were forbidden and are now allowed, ten are split and ten are 12 to 2."""
    stored = fixture("format-1-crowds")
    pipeline = Pipeline(*servers, tmp_path, namespace=stored["namespace"], partitions=None)
    request.addfinalizer(pipeline.close)
    restore(pipeline, stored)
    documents, flips = pipeline.documents(), pipeline.flips()
    with pipeline.blocking_client() as client:
        with pytest.raises(Unavailable, match="no rulings yet: upgrade its workers"):
            client.may("forbidden 0", [], "flarps")
        monkeypatch.setenv("PYTHONPATH", str(FIXTURES.parents[1]))
        tampered = [sys.executable, "-m", "tests.faults.tampered"]
        crashing = pipeline.launch_worker([*tampered, "KILL", "5-committed", "at_once", "small_pages"])
        eventually(lambda: not crashing.running)
        assert 0 < sum("ruling" in each for each in pipeline.documents().values()) < 40
        pipeline.launch_worker(tampered).wait_until_ready()
        eventually(lambda: len(pipeline.rulings()) == 20, 60)
        pipeline.settle()
        answers = {"forbidden 0": "no", "reversed 0": "yes", "split 0": "ask", "between the margins 0": "ask"}
        assert {behavior: client.may(behavior, [], "flarps").answer for behavior in answers} == answers

    upgraded, rulings = pipeline.documents(), pipeline.rulings()
    assert (in_format_1(upgraded), pipeline.flips()) == (documents, flips)
    assert {(each["behavior"][:-2], each["ruling"], each["cause"], each["version"]) for each in rulings} == {
        ("forbidden", "forbidden", "upgrade", 1),
        ("reversed", "allowed", "upgrade", 1),
    }
    check_rulings(rulings, upgraded)
    pipeline.redis.delete(*pipeline.redis.keys(pipeline.prefix + ":*"))
    eventually(lambda: pipeline.documents() == upgraded)
    assert (pipeline.flips(), pipeline.rulings()) == (flips, rulings)


def test_times_that_intake_now_refuses_replay_unchanged_and_are_capped_in_an_export(servers, tmp_path, request):
    """In 2207 ann changed her mind, and cy is erased until then. bo was erased with no time, and then spoke again."""
    stored = fixture("format-1-far-times")
    pipeline = Pipeline(*servers, tmp_path, namespace=stored["namespace"], partitions=None)
    request.addfinalizer(pipeline.close)
    restore(pipeline, stored)
    documents = pipeline.documents()
    assert [each["tally"] for each in documents.values()] == [{"optional": 1, "impermissible": 1}]
    pipeline.redis.delete(*pipeline.redis.keys(pipeline.prefix + ":*"))
    pipeline.start_worker()  # its group has no offsets, so it also routes the input again
    pipeline.settle()
    assert in_format_1(pipeline.documents()) == documents

    done = pipeline.run("export")
    assert "were capped and keep their order: 3 of them" in done.stderr
    with BlockingMemoryClient() as moved:
        moved.send(json_lines(done.stdout))
        assert moved.get("flarps", "wearing shoes").tally == {"optional": 1, "impermissible": 1}
        moved.send(
            [
                said("late", speaker="cy", time=T0),
                said("new", speaker="cy"),
                said("fix", speaker="ann", time=now_ms() + 99),
            ]
        )
        assert moved.get("flarps", "wearing shoes").tally == {"optional": 1, "omissible": 2}


@pytest.mark.parametrize("policy", ["every", "latest"])
def test_format_2_opens_restores_and_remembers_what_was_erased_dropped_and_renamed(servers, tmp_path, request, policy):
    stored = fixture(f"format-2-{policy}")
    pipeline = Pipeline(*servers, tmp_path, namespace=stored["namespace"], partitions=None)
    request.addfinalizer(pipeline.close)
    restore(pipeline, stored)
    documents, flips = pipeline.documents(), pipeline.flips()
    with BlockingMemoryClient(policy=policy) as expected, pipeline.blocking_client() as client:
        operate_on(expected, stored["events"])
        assert_same_documents(documents, all_frames(expected), versions=False)
        pipeline.start_worker()
        pipeline.rebuild()
        assert pipeline.flips() == flips

        later = stored["events"] + random_events(random.Random(2), 50, prefix="later")
        for each in expected, client:
            with pytest.raises(Rejected, match="was dropped"):
                each.send(later, wait=True)
        assert_same_documents(documents := pipeline.documents(), all_frames(expected), versions=False)
    pipeline.settle()
    check_flips(pipeline.flips(), documents)


def all_frames(client):
    return {each.frame: each.to_dict() for name in client.populations() for each in client.list(name)}


def operate_on(client, events):
    """Leave something of every command in a checkpoint, and more in the log after it."""
    client.send(events[:150], wait=True)
    client.configure(threshold=0.8, horizon="36500d")
    client.rename("a", "act 0", "renamed")
    client.drop("b", "act 1")
    client.send([each for each in events[150:] if "b" not in each.get("population", "")], wait=True)
    client.send([{"type": "erasure", "speaker": f"s{n}", "time": T0} for n in range(20)], wait=True)
    client.configure(doubt=0.2)
    client.rename("a", "act 1", "also renamed")


if __name__ == "__main__":
    from tempfile import mkdtemp

    from normfusion.local.stack import local_stack

    made = random_events(random.Random(1), 260, behaviors=2, speakers=12, erasures=2)
    made += [said("long" * 30, context=[], time=T0 + 9, discourse="at home")]
    with local_stack(None, {}) as stack:
        for each_policy in "every", "latest":
            fresh = Pipeline(*stack.variables.values(), Path(mkdtemp()), policy=each_policy)
            fresh.start_worker()
            with fresh.blocking_client() as operator:
                operate_on(operator, made)
            fresh.settle()
            fresh.workers[0].stop()
            content = msgspec.msgpack.encode(snapshot(fresh) | {"policy": each_policy, "events": made})
            with (FIXTURES / f"format-{FORMAT}-{each_policy}.msgpack.gz").open("xb") as file:
                file.write(gzip.compress(content))
