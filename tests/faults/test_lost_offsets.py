"""Kafka forgets where a group was, or a topic is replaced. Nothing is skipped in silence."""

import os
import signal
from itertools import islice

import pytest

from tests.support.events import said
from tests.support.pipeline import eventually, http


def events(tag, count):
    return [said(behavior=f"{tag} {n}") for n in range(count)]


@pytest.fixture
def forgotten(pipeline):
    """A pipeline that has counted two events, and whose group's offsets are gone."""
    pipeline.produce([*events("old", 2), b"bad"], partition=0)
    pipeline.settle()
    pipeline.workers[0].stop()
    pipeline.delete_group("normfusion")
    return pipeline


def test_a_worker_goes_on_where_it_was(forgotten):
    forgotten.delete_records("testimony", 0, below=2)
    forgotten.produce(events("new", 10), partition=0)
    forgotten.start_worker()
    forgotten.settle()
    assert (len(forgotten.documents()), len(forgotten.rejections())) == (12, 1)


def test_a_worker_stops_if_input_has_expired_as_well(forgotten):
    forgotten.produce(events("lost", 10), partition=0)
    forgotten.delete_records("testimony", 0)
    worker = forgotten.start_worker()
    eventually(lambda: "expired" in http(worker, "/readyz")[1], what=worker.output)


def test_a_named_subscriber_goes_on_where_it_was(pipeline):
    with pipeline.blocking_client() as client:
        client.send(events("before the group", 3), wait=True)
        pipeline.settle()
        with client.subscribe(group="bot") as flips:
            client.send(events("seen", 2))
            assert {flip.behavior for flip in islice(flips, 2)} == {"seen 0", "seen 1"}
        client.send(events("missed", 5), wait=True)
        pipeline.delete_group("normfusion-subscriber.bot")
        with client.subscribe(group="bot") as flips:
            assert {flip.behavior for flip in islice(flips, 5)} == {f"missed {n}" for n in range(5)}


@pytest.mark.parametrize("count", [4, 10, 25])
def test_the_input_is_replaced_while_a_worker_is_paused(pipeline, count):
    nameless = {"id": None, "speaker": "sam", "behavior": "nameless"}
    pipeline.produce([*events("old", 8), said() | nameless, {"type": "erasure", "speaker": "mary"}], 0, timestamp=-1)
    pipeline.settle()
    os.kill((worker := pipeline.workers[0]).pid, signal.SIGSTOP)
    pipeline.delete_topics("testimony")
    eventually(lambda: not pipeline.partitions("testimony"))
    pipeline.create_topic("testimony", 2)
    pipeline.produce(events("new", count), partition=0)
    os.kill(worker.pid, signal.SIGCONT)
    eventually(lambda: sum(pipeline.counts().values()) == count + 1, what=worker.output)
    assert "was deleted" in worker.output()
