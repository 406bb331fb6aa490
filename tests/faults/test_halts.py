"""What a worker cannot mend, it stops on, with the remedy."""

import json

import pytest
from confluent_kafka.admin import NewPartitions

from normfusion.local.process import HOST
from tests.support.events import said
from tests.support.pipeline import eventually, http

TOPICS = "testimony", "testimony-by-frame", "norm-changes", "rulings", "testimony-rejected"


def fill(pipeline, tag="a"):
    pipeline.produce([said(behavior=f"{tag} {n}") for n in range(20)])
    pipeline.settle()


@pytest.fixture
def stopped(pipeline):
    """A pipeline that holds something, and whose worker has gone."""
    fill(pipeline)
    pipeline.workers[0].stop()
    return pipeline


def refusal(pipeline, **overrides):
    done = pipeline.run("worker", **overrides)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    return done.stderr.splitlines()[-1]


def halts(worker, *words):
    eventually(lambda: all(each in http(worker, "/readyz")[1] for each in words), what=worker.output)
    assert http(worker, "/readyz")[0] == 503 and all(each in worker.output() for each in ("error stopped", *words))
    assert "normfusion_stopped 0" not in http(worker, "/metrics")[1]


def delete_topics(pipeline, *names):
    pipeline.delete_topics(*names)
    eventually(lambda: not any(map(pipeline.partitions, names)))


def grow(pipeline, name, partitions):
    pipeline.admin.create_partitions([NewPartitions(pipeline.topic(name), partitions)])[pipeline.topic(name)].result()
    eventually(lambda: pipeline.partitions(name) == partitions)


def test_input_that_expired_unread(stopped):
    stopped.produce([said(behavior="lost")], partition=0)
    stopped.delete_records("testimony", 0)
    stopped.produce([said(behavior="after")], partition=0)
    halts(worker := stopped.start_worker(), "expired", "--skip-lost")
    assert len(stopped.documents()) == 20
    status = stopped.run("status")
    assert status.returncode == 1 and "routing of partition 0" in status.stdout
    worker.stop()
    worker = stopped.start_worker(skip_lost=True)
    stopped.settle()
    assert len(stopped.documents()) == 21 and "skipping lost input" in worker.output()


def test_kafka_wiped_while_redis_was_kept(stopped):
    documents = stopped.documents()
    delete_topics(stopped, *TOPICS)
    assert "as if Kafka had been wiped" in refusal(stopped)
    assert stopped.documents() == documents


def test_the_record_and_redis_lost_while_the_flips_were_kept(stopped):
    delete_topics(stopped, "testimony-by-frame")
    stopped.redis.delete(*stopped.redis.keys(f"{stopped.prefix}:*"))
    assert "norm-changes holds records" in refusal(stopped)


def test_the_record_truncated(stopped):
    stopped.delete_records("testimony-by-frame", 1)
    halts(stopped.start_worker(), "partition 1", "has no offset", "export")


def test_redis_folded_another_block_than_kafka_has(stopped):
    key = f"{stopped.prefix}:private:1:position"
    stopped.redis.set(key, json.dumps(json.loads(stopped.redis.get(key)) | {"checksum": 1}, separators=",:"))
    halts(stopped.start_worker(), "partition 1", "another block")


def test_an_unreadable_block(pipeline):
    pipeline.produce([b"junk"], partition=1, topic="testimony-by-frame")
    halts(pipeline.workers[0], "partition 1", "unreadable block")


def test_lost_flips_are_reported_and_the_remedy_works(pipeline):
    fill(pipeline)
    fill(pipeline, "b")
    pipeline.workers[0].stop()
    delete_topics(pipeline, "norm-changes")
    halts(worker := pipeline.start_worker(), "has lost its flips", "delete this pipeline's keys")
    pipeline.redis.delete(*pipeline.redis.keys(f"{pipeline.prefix}:*"))
    eventually(lambda: len(pipeline.flips()) == 40 and http(worker, "/readyz")[0] == 200)


@pytest.mark.parametrize(
    "change", [{"threshold": 0.8}, {"policy": "every"}, {"doubt_rule": "paper"}, {"partitions": 3}]
)
def test_settings_that_differ_from_those_stored(stopped, change):
    stopped.redis.delete(*stopped.redis.keys(f"{stopped.prefix}:*"))  # the record alone is enough
    assert f"set NORMFUSION_{next(iter(change)).upper()}=" in refusal(stopped, **change)


def test_more_partitions_on_the_record(pipeline):
    grow(pipeline, "testimony-by-frame", 3)
    halts(pipeline.workers[0], "has 3 partitions", "export")
    assert "has 3 partitions" in refusal(pipeline)


def test_more_partitions_on_the_input_just_work(pipeline):
    fill(pipeline)
    grow(pipeline, "testimony", 5)
    fill(pipeline, "b")
    assert len(pipeline.documents()) == 40


def test_an_evicting_redis(idle, own):
    store = own.redis("--maxmemory-policy", "allkeys-lru")
    idle.settings["redis"] = f"redis://{HOST}:{store.port}"
    assert "noeviction" in refusal(idle)
    store.client.config_set("maxmemory-policy", "noeviction")
    worker = idle.start_worker()
    store.client.config_set("maxmemory-policy", "allkeys-random")
    halts(worker, "may evict")


def test_a_newer_stored_format(idle):
    newer = json.dumps({"format": 99}).encode()
    idle.create_topic("testimony-by-frame", 2)
    idle.produce([newer], partition=0, key=b"charter", topic="testimony-by-frame")
    assert "format 99" in refusal(idle) and "upgrade" in refusal(idle)
    idle.redis.hset(f"{idle.prefix}:private:0:last", "charter", newer)
    assert "format 99" in idle.run("status").stderr
