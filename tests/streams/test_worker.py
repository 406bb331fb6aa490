import asyncio
import json
import random
import zlib

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import ConfigResource

from tests.support.bad_input import BAD_INPUT
from tests.support.events import T0, Folded, batches, encoded, random_events, retraction, said
from tests.support.pipeline import assignment, eventually, http

NAMES = ("frame", "population", "behavior", "context")


def as_stored(folded):
    return {
        key: json.loads(
            json.dumps({field: value for field, value in document.items() if field not in {*NAMES, "share"}})
        )
        for key, document in folded.documents.items()
    }


def test_the_flarps_exactly_as_the_contract_shows_them(pipeline):
    where = {"population": "Flarps", "context": "in public", "time": "2027-01-02T10:00:00Z"}
    demarcus = said("e2", "obligatory", speaker="demarcus", reliability=0.3, **where)
    pipeline.produce([said(reliability=0.9, **where), demarcus], partition=1)
    pipeline.settle()
    frame, store, prefix = "flarps|wearing shoes|in public", pipeline.redis, pipeline.prefix
    assert json.loads(store.get(f"{prefix}:frame:{frame}")) == {
        "ruling": None,
        "ruling_version": 0,
        "count": 2,
        "version": 1,
        "believed": ["omissible"],
        "tally": {"obligatory": 1, "omissible": 1},
        "mass": {"obligatory": 0.041096, "omissible": 0.863014, "unknown": 0.09589},
        "intervals": {
            "obligatory": [0.041096, 0.136986],
            "optional": [0, 0.958904],
            "impermissible": [0, 0.958904],
            "permissible": [0.041096, 1],
            "nonoptional": [0.041096, 1],
            "omissible": [0.863014, 0.958904],
        },
        "consensus": {
            "obligatory": [0.136364, 0.590909],
            "optional": [0, 0.863636],
            "impermissible": [0, 0.863636],
            "permissible": [0.136364, 1],
            "nonoptional": [0.136364, 1],
            "omissible": [0.409091, 0.863636],
        },
    }
    assert store.smembers(f"{prefix}:populations") == {"flarps"}
    assert store.smembers(f"{prefix}:frames:flarps") == {f"{prefix}:frame:{frame}"}
    (record,) = pipeline.consume("norm-changes")
    assert (record.key().decode(), record.partition()) == (f"{frame}|omissible", zlib.crc32(frame.encode()) % 2)
    assert json.loads(record.value()) == {
        "frame": frame,
        "population": "flarps",
        "behavior": "wearing shoes",
        "context": ["in public"],
        "status": "omissible",
        "truth": True,
        "belief": 0.9,
        "plausibility": 1.0,
        "consensus": [0.473684, 1.0],
        "version": 1,
        "count": 1,
        "cause": "e1",
        "time": T0,
    }


@pytest.mark.parametrize("policy", ["every", "latest"])
def test_the_pipeline_and_the_file_fold_agree(idle, policy):
    idle.settings |= {"policy": policy, "quorum": 2}
    idle.start_worker()
    rng = random.Random(policy)
    events = random_events(rng, 3000, behaviors=8, speakers=20, retractions=0.4, erasures=6)
    events += rng.sample(events, 300)
    for batch, codec in zip(batches(rng, events), ["gzip", "snappy", "lz4", "zstd", "none"] * 3, strict=False):
        idle.produce(batch, partition=0, **{"compression.type": codec})
    idle.settle()
    folded = Folded(events, policy=policy, quorum=2)
    assert idle.documents() == as_stored(folded)
    expected = json.loads(json.dumps([flip.to_dict() for flip in folded.flips]))
    assert sorted(idle.flips(), key=lambda flip: flip["frame"]) == sorted(expected, key=lambda flip: flip["frame"])


def test_bad_input_is_rejected_and_costs_no_neighbour(pipeline):
    records = [
        each for n, (record, _, _) in enumerate(BAD_INPUT.values()) for each in (said(f"good {n}", speaker=n), record)
    ]
    pipeline.produce([*records, b"x" * 990_000], partition=1, key=b"k")
    pipeline.settle()
    assert [document["count"] for document in pipeline.documents().values()] == [len(BAD_INPUT)]
    *rejections, huge = pipeline.rejections()
    for n, (rejection, (record, field, cause)) in enumerate(zip(rejections, BAD_INPUT.values(), strict=True)):
        assert rejection["error"].startswith(field) and cause in rejection["error"]
        assert (rejection["key"], rejection["value"]) == (b"k", record)
        assert rejection["source"] == f"{pipeline.topic('testimony')}:1:{2 * n + 1}"
    assert huge["value"] == b"x" * 512 * 1024


def test_a_reused_id_is_rejected_as_it_was_understood(pipeline):
    pipeline.produce([said(), said(status="Forbidden", population="FLARPS", time=T0), retraction("never")], partition=0)
    pipeline.produce([retraction(behavior="unheard of")])
    pipeline.settle()
    (rejection,) = pipeline.rejections()
    assert rejection["error"].startswith("id:") and rejection["source"].endswith(":0:1")
    assert json.loads(rejection["value"]) == said(status="impermissible", context=[], reliability=1, time=T0)
    assert {key: each["tally"] for key, each in pipeline.documents().items()} == {
        "flarps|wearing shoes|": {"omissible": 1}
    }
    assert len(pipeline.redis.keys(f"{pipeline.prefix}:frame:*")) == 1


def test_without_id_or_time_the_record_gives_them(pipeline):
    pipeline.produce([said(None), said(None, speaker="sam")], partition=0)
    pipeline.settle()
    first, (flip,) = pipeline.consume("testimony")[0], pipeline.flips()
    assert (flip["time"], flip["cause"]) == (first.timestamp()[1], f"{first.timestamp()[1]}-0-0")
    assert pipeline.documents()["flarps|wearing shoes|"]["count"] == 2


def test_the_largest_events_go_through(pipeline):
    rng = random.Random(0)
    longest = ["".join(chr(rng.randrange(0x4E00, 0x9FFF)) for _ in range(1000)) + "&" * 1000 for _ in range(64)]
    giant = json.dumps(said(status="optional", context=longest), ensure_ascii=False).encode()
    pipeline.produce([giant, said(population=[str(n) for n in range(10_000)])])
    pipeline.settle()
    assert (len(pipeline.documents()), len(pipeline.flips()), pipeline.rejections()) == (10_001, 10_003, [])


def test_an_export_restores_even_if_its_names_have_grown_past_a_records_limit(pipeline):
    lengthened = [f"{n} " + "\ufdfa" * 110 + "\x01" * 15 for n in range(64)]
    pipeline.produce([json.dumps(said(context=lengthened, speaker="\x01" * 2000, id="\x02" * 2000)).encode()])
    pipeline.settle()
    exported = pipeline.run("export").stdout
    assert len(exported.encode()) > 256 * 1024 and pipeline.run("send", "-", "--wait", input=exported).returncode == 0


def test_a_second_worker_takes_half_and_hands_it_back(idle):
    idle.settings["partitions"] = None
    first, second = idle.start_worker(), idle.start_worker()
    eventually(lambda: [len(each) for each in assignment(first) + assignment(second)] == [4, 4, 4, 4])
    assert sorted(assignment(first)[1] + assignment(second)[1]) == list(range(8))
    assert http(first, "/healthz") == http(second, "/healthz") == (200, "ok\n")
    assert second.stop() == 0
    eventually(lambda: len(assignment(first)[1]) == 8, 6)  # sooner than the group's timeout: it said goodbye


def configs(pipeline, name):
    (reply,) = pipeline.admin.describe_configs([ConfigResource("topic", pipeline.topic(name))]).values()
    return {name: entry.value for name, entry in reply.result().items()}


def test_topics_that_exist_are_adopted_and_read_from_the_beginning(idle):
    idle.create_topic("testimony", 3)
    idle.create_topic("norm-changes", 1, **{"segment.ms": "12345678"})
    idle.produce([said(n, behavior=str(n)) for n in range(9)])
    idle.start_worker()
    idle.settle()
    assert len(idle.documents()) == len(idle.flips()) == 9
    changes, record = configs(idle, "norm-changes"), configs(idle, "testimony-by-frame")
    assert (changes["cleanup.policy"], changes["segment.ms"]) == ("compact", "12345678")
    assert changes["min.compaction.lag.ms"] == str(7 * 86_400_000)
    assert (record["retention.ms"], record["retention.bytes"], idle.partitions("norm-changes")) == ("-1", "-1", 2)


def test_a_worker_leaves_no_files_behind(idle, tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    assert idle.start_worker().stop() == 0
    assert list((tmp_path / "cwd").iterdir()) == []


async def test_sending_before_any_worker(idle):
    async with idle.client() as client:
        receipt = await client.send(said())
        await asyncio.to_thread(idle.start_worker)
        await client.wait(receipt)
        assert (await client.get("flarps", "wearing shoes")).count == 1


@pytest.mark.parametrize("compression", ["none", "lz4"])
def test_a_header_whose_name_is_not_utf8_costs_no_record(idle, compression):
    idle.start_worker()
    producer = Producer(idle.kafka | {"linger.ms": 1000, "compression.type": compression})
    for batch, before in enumerate([0, 1, 1500]):  # a long batch is read in parts
        for number, name in enumerate([b"plain"] * before + [b"caf\xe9", b"plain"]):
            producer.produce(
                idle.topic("testimony"),
                encoded(said(None, speaker=f"{batch}-{number}")),
                None,
                0,
                headers=[(name, b"")],
            )
        assert producer.flush(30) == 0
    idle.settle()
    assert [each["count"] for each in idle.documents().values()] == [1507] and not idle.rejections()
