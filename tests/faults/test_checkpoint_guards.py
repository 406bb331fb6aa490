"""Each guard of checkpoints and commands, put to the one situation that needs it."""

import json
import os
import signal

import psutil
import pytest
import redis
from msgspec.structs import replace

from normfusion import Unavailable
from normfusion.events.fields import now_ms
from normfusion.fold.commands import Configure, Expire, Purge, Sweep
from normfusion.formats.blocks import block_of
from normfusion.formats.position import Position
from tests.faults.checker import check_flips
from tests.faults.test_halts import delete_topics, fill, halts, refusal
from tests.support.events import said
from tests.support.pipeline import NORMFUSION, eventually
from tests.support.stored import in_redis, stored_bytes

CHECKPOINTS, LOG = "normfusion-checkpoints", "testimony-by-frame"
DAY = 86_400_000


def purge(pipeline):
    with pipeline.blocking_client() as client:
        client.erase(f"no one {now_ms()}", purge=True)


def empty(pipeline):
    pipeline.redis.delete(*pipeline.redis.keys(f"{pipeline.prefix}:*"))


def seals(pipeline):
    return [each for each in pipeline.consume(CHECKPOINTS, "read_uncommitted") if each.key() == b"seal"]


def command(pipeline, *commands, partition=0):
    pipeline.produce(map(block_of, commands), partition, topic=LOG)
    pipeline.settle()


@pytest.fixture
def sealed(pipeline):
    """A pipeline of twenty frames whose log has been purged, and whose worker has gone."""
    fill(pipeline)
    purge(pipeline)
    assert pipeline.workers[0].stop() == 0 and not pipeline.consume(LOG)
    return pipeline


def test_a_later_checkpoint_deletes_the_earlier_and_none_is_taken_for_nothing(pipeline):
    fill(pipeline)
    purge(pipeline)
    purge(pipeline)
    offsets = [each.offset() for each in seals(pipeline)]
    fill(pipeline, "b")
    with pipeline.blocking_client() as client:
        client.purge()
    assert len(offsets) == 2 and [each.offset() for each in seals(pipeline)] == offsets


@pytest.mark.parametrize("step", ["seal-in-transaction", "sealed"])
def test_a_seal_counts_once_it_is_in_the_topic_and_a_takeover_finishes_the_purge(idle, step):
    idle.settings["partitions"] = 1
    (worker := idle.launch_tampered("KILL", step, "at_once")).wait_until_ready()
    fill(idle)
    documents, flips = idle.documents(), idle.flips()
    idle.produce([{"type": "erasure", "speaker": "no one"}])
    idle.settle()
    idle.produce([block_of(Purge())], topic=LOG)
    eventually(lambda: not worker.running)
    assert idle.consume(LOG) and len(seals(idle)) == 1
    empty(idle)
    idle.start_worker()
    eventually(lambda: idle.documents() == documents and not idle.consume(LOG))
    assert len(seals(idle)) == 1 and idle.flips() == flips


def frozen_in_a_checkpoint(pipeline, step):
    pipeline.settings["partitions"] = 1
    (worker := pipeline.launch_tampered("STOP", step, "at_once")).wait_until_ready()
    fill(pipeline)
    pipeline.produce([{"type": "erasure", "speaker": "no one"}])
    pipeline.settle()
    pipeline.produce([block_of(Purge())], topic=LOG)
    eventually(lambda: psutil.Process(worker.pid).status() == psutil.STATUS_STOPPED)
    return worker


def test_a_redis_that_is_emptied_while_it_is_read_gives_no_checkpoint_of_nothing(idle):
    worker, documents = frozen_in_a_checkpoint(idle, "part-read"), idle.documents()
    empty(idle)
    os.kill(worker.pid, signal.SIGCONT)
    eventually(lambda: not idle.consume(LOG) and idle.documents() == documents)
    idle.rebuild()


@pytest.mark.parametrize("step", ["parts-checked", "sealed"])
def test_a_zombie_neither_seals_nor_deletes_what_its_successor_needs(idle, step):
    zombie = frozen_in_a_checkpoint(idle, step)
    successor = idle.start_worker()
    fill(idle, "b")
    purge(idle)
    fill(idle, "c")
    (seal,), assignments = seals(idle), zombie.output().count("assigned:")
    assert successor.stop() == 0
    os.kill(zombie.pid, signal.SIGCONT)
    eventually(lambda: zombie.output().count("assigned:") > assignments, 60)
    idle.rebuild()
    assert [each.value() for each in seals(idle)] == [seal.value()] and len(idle.documents()) == 60


def test_parts_with_no_seal_are_passed_over(sealed):
    documents = sealed.documents()
    sealed.produce([b"\1junk"] * 40, key=b"abandoned", topic=CHECKPOINTS)
    empty(sealed)
    sealed.start_worker()
    eventually(lambda: sealed.documents() == documents)


def test_a_checkpoint_that_has_lost_a_part_halts_and_ledgers_are_unavailable_meanwhile(sealed):
    sealed.delete_records(CHECKPOINTS, 1, sealed.beginnings(CHECKPOINTS)[1] + 1)
    empty(sealed)
    halts(sealed.start_worker(), "partition 1", "has lost part of its last checkpoint")
    with sealed.blocking_client() as client:
        eventually(lambda: client.list("flarps"))
        for question in (
            lambda: [*client.export()],
            lambda: client.other_spellings("x"),
            lambda: client.may("a", [], "flarps"),
        ):
            with pytest.raises(Unavailable, match="once workers have rebuilt it"):
                question()


def test_a_seal_whose_checksum_is_wrong_is_never_restored(sealed):
    seal = seals(sealed)[1]
    sealed.produce([json.loads(seal.value()) | {"checksum": 1}], 1, b"seal", CHECKPOINTS)
    empty(sealed)
    halts(sealed.start_worker(), "partition 1", "has lost part")
    assert Position.read(sealed.redis.get(f"{sealed.prefix}:private:1:position")).restoring


def test_a_restore_removes_what_the_checkpoint_lacks(pipeline):
    pipeline.produce([said(speaker="gone", population="theirs", behavior=str(n)) for n in range(20)])
    fill(pipeline)
    store = redis.Redis.from_url(pipeline.settings["redis"])
    older = {key: store.dump(key) for key in store.keys(f"{pipeline.prefix}:*")}
    assert pipeline.run("erase", "gone", "--purge").returncode == 0
    documents = pipeline.documents()
    pipeline.workers[0].stop()
    empty(pipeline)
    for key, value in older.items():
        store.restore(key, 0, value)
    assert len(pipeline.documents()) == 40
    pipeline.start_worker()
    eventually(lambda: pipeline.documents() == documents and b"theirs" not in in_redis(pipeline))


def test_a_zombie_never_restores_an_older_checkpoint_over_a_newer(sealed):
    key = f"{sealed.prefix}:private:1:position"
    sealed.redis.set(key, replace(Position.read(sealed.redis.get(key)), offset=0, restoring=10**6).stored())
    halts(sealed.start_worker(), "lacks the checkpoint that Redis was being restored from")


def test_flips_lost_below_a_checkpoint_are_reported_and_the_versions_go_on(sealed):
    delete_topics(sealed, "norm-changes")
    worker = sealed.start_worker()
    sealed.produce([said("e2", "obligatory", behavior="a 0")])
    sealed.settle()
    assert "too old to be published again" in worker.output() and sealed.flips()[0]["version"] == 2


def test_checkpoints_without_their_log_or_a_log_without_its_checkpoints(sealed):
    delete_topics(sealed, CHECKPOINTS)
    assert "has lost its beginning" in refusal(sealed)
    sealed.produce([b"part"], topic=CHECKPOINTS)
    delete_topics(sealed, LOG, "norm-changes")
    empty(sealed)
    assert f"{CHECKPOINTS} holds records" in refusal(sealed)


def test_only_the_first_operation_of_the_next_generation_counts(pipeline):
    fill(pipeline)
    skipping, first, second = (Configure(n, str(q), now_ms(), {"quorum": q}) for n, q in [(2, 4), (1, 2), (1, 1)])
    command(pipeline, skipping, first, second, first)
    eventually(lambda: not any(each["believed"] for each in pipeline.documents().values()))
    pipeline.settle()
    check_flips(pipeline.flips(), pipeline.documents())
    assert len(pipeline.flips()) == 40 and "quorum=2" in pipeline.run("status").stdout


def test_a_wrong_clock_or_a_stale_command_expires_nothing(idle):
    idle.start_worker(horizon="1d", partitions=1)
    idle.produce([said(time=now_ms() - DAY // 2)])
    idle.settle()
    command(idle, Expire(0, now_ms() + 400 * DAY), Configure(1, "a", now_ms() + 400 * DAY, {"horizon": "23h"}))
    command(idle, Configure(2, "b", now_ms(), {"horizon": "off"}), Expire(1, now_ms()), Sweep("", None))
    assert idle.counts() == {"flarps|wearing shoes|": 1}


def test_a_producer_cannot_send_an_operators_command(pipeline):
    sent = [block_of(Configure(1, "a", now_ms(), {"quorum": 9})), {"type": "drop", "population": "flarps"}]
    pipeline.produce([said(), *sent])
    pipeline.settle()
    assert len(pipeline.rejections()) == 2 and pipeline.documents()["flarps|wearing shoes|"]["believed"]


def test_an_interrupted_command_finishes_when_it_is_run_again(idle):
    (worker := idle.launch_tampered("KILL", "frames-moved-out", "at_once", "small_pages")).wait_until_ready()
    fill(idle)
    operator = idle.launch_worker([*NORMFUSION, "drop", "flarps", "--yes"])
    eventually(lambda: not worker.running)
    assert operator.stop(signal.SIGKILL) == -signal.SIGKILL and 0 < len(idle.documents()) < 20
    idle.launch_tampered("small_pages").wait_until_ready()
    assert idle.run("drop", "flarps", "--yes").returncode == 0
    assert b"flarps" not in stored_bytes(idle) and len(idle.flips()) == 40
