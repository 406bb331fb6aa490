"""Each fault strikes a rig, and asserts that it really did."""

import os
import re
import signal
import time

import psutil
from confluent_kafka import Producer
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.faults.rig import PARTITIONS
from tests.faults.tampered import STEPS
from tests.support.events import encoded, said
from tests.support.pipeline import assignment, eventually, http

# Workers


def crash_at(step):
    def fault(rig):
        worker = rig.strike("KILL", step)
        eventually(lambda: not worker.running)
        assert worker.stop() == -signal.SIGKILL

    fault.__name__ = f"crash_at_{step}"
    return fault


def freeze_at(step):
    def fault(rig):
        thaw_when_replaced(rig, rig.strike("STOP", step))

    fault.__name__ = f"freeze_at_{step}"
    return fault


def thaw_when_replaced(rig, worker, meanwhile=lambda: None):
    eventually(lambda: psutil.Process(worker.pid).status() == psutil.STATUS_STOPPED)
    eventually(lambda: rig.shared_out(without=worker), 40)
    rig.recover()
    meanwhile()
    assignments = worker.output().count("assigned:")
    os.kill(worker.pid, signal.SIGCONT)
    eventually(lambda: worker.output().count("assigned:") > assignments, 60)


def freeze(rig):
    eventually(rig.shared_out)
    os.kill((worker := rig.rng.choice(rig.running())).pid, signal.SIGSTOP)
    thaw_when_replaced(rig, worker)


def kill(rig):
    time.sleep(rig.rng.random())
    killed = time.monotonic()
    assert rig.rng.choice(rig.running()).stop(signal.SIGKILL) == -signal.SIGKILL
    rig.recover(15)
    print(f"folding again {time.monotonic() - killed:.1f} s after kill -9")


def add_worker(rig):
    assert any(assignment(rig.start_worker()))


def remove_worker(rig):
    _terminate(rig.rng.choice(rig.running()))
    eventually(rig.shared_out, 7)  # sooner than the group's timeout: it said goodbye


def _terminate(worker):
    asked = time.monotonic()
    assert worker.stop() == 0 and time.monotonic() - asked < 10
    print(f"gone {time.monotonic() - asked:.1f} s after SIGTERM")


def more_workers_than_partitions(rig):
    for worker in [rig.launch_worker() for _ in range(2 * PARTITIONS + 1 - len(rig.running()))]:
        worker.wait_until_ready()
    eventually(lambda: rig.shared_out() and [[], []] in map(assignment, rig.running()))
    rig.recover()
    spare = next(worker for worker in rig.running() if assignment(worker) == [[], []])
    assert http(spare, "/readyz")[0] == 200
    for worker in rig.running():
        if worker is not spare:
            _terminate(worker)
    rig.recover()


# Redis


def _paused(rig, cause):
    eventually(lambda: any(cause in http(worker, "/readyz")[1] for worker in rig.running()), 40)


def redis_restarted(rig):
    rig.redis.save()
    rig.store.stop(signal.SIGKILL)
    _paused(rig, "cannot reach Redis")
    rig.store.start()


def redis_emptied(rig):
    assert rig.redis.dbsize()
    rig.redis.flushall()


def redis_rewound(rig, idle=False):
    rig.redis.save()
    rig.recover()
    if idle:
        rig.load.pause()
        rig.settle()
    documents, keys = idle and rig.documents(), rig.redis.dbsize()
    with rig.redis.pipeline(transaction=False) as pipe:
        assert pipe.execute_command("DEBUG", "RELOAD", "NOSAVE").dbsize().execute()[1] < keys
    if idle:
        eventually(lambda: rig.documents() == documents)
        rig.load.flowing.set()


def redis_rewound_while_idle(rig):
    redis_rewound(rig, idle=True)


def redis_out_of_memory(rig):
    rig.redis.config_set("maxmemory", 1)
    _paused(rig, "maxmemory")
    rig.redis.config_set("maxmemory", 0)


def commit_reply_lost(rig):
    lost = len(rig.proxy.lost)
    rig.proxy.to_lose.release()
    eventually(lambda: len(rig.proxy.lost) > lost)
    assert re.match(rb"\*\d", rig.proxy.lost[-1])  # the answer to EXEC: it had applied


# Kafka


def kafka_killed(rig):
    broker = rig.rng.choice(rig.brokers)
    assert broker.stop(signal.SIGKILL) == -signal.SIGKILL
    if len(rig.brokers) == 1:
        _paused(rig, "Kafka")
    else:
        rig.recover()  # two of three are enough
    broker.start()
    eventually(lambda: _in_sync(rig), 90)


def _in_sync(rig):
    topics = rig.admin.list_topics(timeout=30).topics.values()
    return all(len(each.isrs) == len(rig.brokers) for topic in topics for each in topic.partitions.values())


def kafka_down_for_a_minute(rig):
    rig.brokers[0].stop(signal.SIGKILL)
    _paused(rig, "cannot reach Kafka")
    time.sleep(15)
    processes, logs = [psutil.Process(each.pid) for each in rig.running()], [each.output() for each in rig.running()]
    before = [(sum(each.cpu_times()[:2]), each.memory_info().rss) for each in processes]
    time.sleep(45)
    for process, (cpu, memory) in zip(processes, before, strict=True):
        used, grown = sum(process.cpu_times()[:2]) - cpu, process.memory_info().rss - memory
        print(f"over 45 s of outage: {used:.1f} s of CPU, {grown >> 20} MB more memory")
        assert used < 15 and grown < 30 << 20
    assert [each.output() for each in rig.running()] == logs  # it said so once
    assert all(http(each, "/healthz")[0] == 200 for each in rig.running())
    rig.brokers[0].start()


def terminated_while_servers_are_down(rig):
    rig.redis.save()
    for server in (*rig.brokers, rig.store):
        server.stop(signal.SIGKILL)
    time.sleep(3 * rig.rng.random())
    for worker in rig.running():
        _terminate(worker)
    late = rig.launch_worker()
    for server in (rig.store, *rig.brokers):  # which is also each of them down at a worker's start
        eventually(lambda: f"cannot reach {server.name}" in _readiness(late))  # noqa: B023
        server.start()
    late.wait_until_ready()


def _readiness(worker):
    return http(worker, "/readyz")[1] if "metrics at" in worker.output() else ""


def transaction_marker_lost(rig):
    """What a broker can do when it is killed between ending a transaction and writing its marker."""

    def verify_transactions(value):
        entry = ConfigEntry(
            "transaction.partition.verification.enable", value, incremental_operation=AlterConfigOpType.SET
        )
        resource = ConfigResource("broker", "1", incremental_configs=[entry])
        rig.admin.incremental_alter_configs([resource])[resource].result()

    verify_transactions("false")
    rig.strike("lost_marker")
    verify_transactions("true")


def committed_transaction_aborted(rig):
    """What becomes of one whose marker is lost, if the takeover that would commit it is cut short in turn."""
    rig.strike("commit_aborted")


def aborted_input(rig):
    producer = Producer(rig.kafka | {"transactional.id": rig.topic("aborter")})
    producer.init_transactions(60)
    for commit in (False, True, False):
        producer.begin_transaction()
        for number in range(3 * PARTITIONS):
            event = said(str(rig.rng.random()), population=f"committed: {commit}", time=10**12)
            producer.produce(rig.topic("testimony"), encoded(event), partition=number % PARTITIONS)
        assert producer.flush(60) == 0
        (producer.commit_transaction if commit else producer.abort_transaction)(60)
    rig.recover()
    populations = rig.redis.smembers(f"{rig.prefix}:populations")
    assert "committed: true" in populations and "committed: false" not in populations


CRASHES = [crash_at(step) for step in STEPS]
FREEZES = [freeze, *map(freeze_at, ["routed", "4-summed", "5-committed", "6-in-transaction"])]
QUICK = [
    *[add_worker, remove_worker, aborted_input, commit_reply_lost],
    *[redis_restarted, redis_rewound, redis_rewound_while_idle, redis_out_of_memory],
]
SLOW = [kill, kafka_killed, transaction_marker_lost, committed_transaction_aborted, *CRASHES, *FREEZES]
RARE = [more_workers_than_partitions, kafka_down_for_a_minute, terminated_while_servers_are_down]
