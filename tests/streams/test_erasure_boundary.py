"""An erasure with no time covers all that Kafka had before it, and nothing new that is sent afterwards."""

import time

import pytest

from normfusion import Erasure
from tests.support.events import T0, said

HOUR = 3_600_000


def now():
    return int(time.time() * 1000)


def on_frames(tag, count, **more):
    return [said(f"{tag} {n}", behavior=f"{tag} {n}", **more) for n in range(count)]


def counted(pipeline):
    return {key.split("|")[1] for key, count in pipeline.counts().items() if count}


def rebuilt(pipeline):
    pipeline.rebuild()
    return True


@pytest.mark.parametrize("policy", ["every", "latest"])
def test_it_covers_what_came_before_whatever_its_time(idle, policy):
    idle.start_worker(policy=policy)
    idle.produce(on_frames("ahead", 4, time=now() + HOUR))
    idle.produce(on_frames("stamped ahead", 4), timestamp=now() + 50_000)
    idle.produce([said("other", speaker="Mary")])
    with idle.blocking_client() as first, idle.blocking_client() as second:
        first.send(on_frames("undated", 200))
        assert second.erase("mary").now == 208
    assert counted(idle) == {"wearing shoes"}

    idle.produce(on_frames("slow clock", 2), timestamp=now() - HOUR)
    idle.produce(on_frames("this second", 2, time=now() // 1000 * 1000))
    idle.produce(on_frames("late", 2, time=T0) + on_frames("undated", 200) + on_frames("ahead", 4, time=now() + HOUR))
    idle.settle()
    assert counted(idle) == {"wearing shoes", "slow clock 0", "slow clock 1", "this second 0", "this second 1"}
    assert rebuilt(idle) and not idle.rejections()


@pytest.mark.parametrize("partition", [0, 1])
def test_the_boundary_is_where_it_was_sent_and_not_where_it_was_routed(idle, partition):
    with idle.blocking_client() as client:
        client.send(said("first", speaker="sam"))
        client.client.producer.partition = client.client.producer.partition._replace(partition=partition)
        idle.produce(on_frames("before", 6, time=now() + HOUR))
        client.send([*on_frames("just before", 1), Erasure(speaker="mary"), *on_frames("just after", 1)])
    idle.produce(on_frames("after", 2), timestamp=now() - HOUR)
    idle.start_worker()
    idle.settle()
    assert counted(idle) == {"wearing shoes", "just after 0", "after 0", "after 1"} and rebuilt(idle)


@pytest.mark.parametrize("timestamp", [-1, 1_798_884_000, 0])
def test_one_from_any_producer_with_any_timestamp_is_fixed_once(pipeline, timestamp):
    pipeline.produce(on_frames("before", 6))
    pipeline.produce([{"type": "erasure", "speaker": "mary"}], partition=0, timestamp=timestamp)
    pipeline.settle()
    pipeline.produce(on_frames("after", 2), timestamp=timestamp)
    pipeline.settle()
    assert counted(pipeline) == {"after 0", "after 1"}

    pipeline.workers[0].stop()  # all the input is routed again, and Redis does not remember the boundary
    pipeline.redis.delete(*pipeline.redis.keys(pipeline.prefix + ":*:boundary:*"))
    pipeline.delete_group("normfusion")
    pipeline.delete_topics("normfusion-offsets")
    pipeline.start_worker()
    pipeline.settle()
    assert counted(pipeline) == {"after 0", "after 1"} and rebuilt(pipeline)


def test_one_with_a_time_covers_just_that(pipeline):
    pipeline.produce(on_frames("old", 2, time=T0) + on_frames("new", 1, time=T0 + 1))
    assert "Erased 2 testimonies" in pipeline.run("erase", "mary", "--time", T0).stderr
    assert counted(pipeline) == {"new 0"}


def test_the_command_says_how_many_went(pipeline):
    pipeline.produce(on_frames("his", 3, speaker="Dave"))
    done = pipeline.run("erase", "dave")
    assert done.returncode == 1 and "0 testimonies" in done.stderr and "did you mean 'Dave'" in done.stderr
    for expected in "Erased 3 testimonies by 'Dave'.", "Erased 0 testimonies by 'Dave', after 3 earlier.":
        done = pipeline.run("erase", "Dave")
        assert done.returncode == 0 and expected in done.stderr
    assert "future" in pipeline.run("erase", "Dave", "--time", "2207-01-01T00:00:00Z").stderr
