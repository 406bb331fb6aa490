"""What forgetting and an operator's commands cost, with two workers.

    python -m benchmarks.forgetting commands [MILLIONS ...]    on that much of `community`; by default 0.01, 1 and 10
    python -m benchmarks.forgetting horizon [SECONDS]          ten horizons of ever new ids, speakers and frames

While a command runs, another client sends a testimony to each partition, again and again, and times its arrival.
"""

import json
import sys
import threading
import time
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path

import psutil

from benchmarks.race.workloads import generate
from benchmarks.soak import ever_new
from benchmarks.stand import stand
from normfusion.events.fields import now_ms
from tests.support.events import said

PART = 2_000_000
WORKERS = 2


def report(**figures):
    print(json.dumps({name: round(each, 2) if isinstance(each, float) else each for name, each in figures.items()}))
    sys.stdout.flush()


def fill(pipeline, size):
    """Each part of two million has its own speakers, so that a speaker has about ten testimonies at any size."""
    records, _ = generate("community", min(size, PART), 106, "Timed")
    pipeline.create_topic("testimony", 4)
    workers = [pipeline.start_worker() for _ in range(WORKERS)]
    for part in range(max(1, size // PART)):
        renamed = (
            each.replace(b'"id": "', b'"id": "%x' % part).replace(b"user-", b"user%d-" % part) for each in records
        )
        pipeline.produce(renamed, **{"compression.type": "lz4", "linger.ms": 50, "queue.buffering.max.kbytes": 2**22})
    pipeline.settle(600)
    time.sleep(5)  # for the secondary indexes
    return [psutil.Process(each.pid) for each in workers]


@contextmanager
def timed(name, size, pipeline, workers):
    waits, done = [], threading.Event()

    def probe():
        with pipeline.blocking_client() as client:
            for turn in count():
                events = [said(f"{name} {turn}", speaker=f"{name} {turn}", behavior=str(n)) for n in range(16)]
                before, began = sum(each.count for each in client.list("flarps")), time.perf_counter()
                client.send(events)
                while sum(each.count for each in client.list("flarps")) < before + len(events):
                    time.sleep(0.02)
                waits.append(time.perf_counter() - began)
                if done.wait(0.25):
                    return

    def cpu():
        return sum(sum(each.cpu_times()[:2]) for each in workers)

    (prober := threading.Thread(target=probe)).start()
    began, used = time.perf_counter(), cpu()
    try:
        yield
    finally:
        seconds, used = time.perf_counter() - began, cpu() - used
        done.set()
        prober.join()
    peak = max(int(Path(f"/proc/{each.pid}/status").read_text().split("VmHWM:")[1].split()[0]) for each in workers)
    report(what=name, size=size, seconds=seconds, cpu_s=used, longest_wait_s=max(waits), worker_peak_mb=peak >> 10)


def commands(new_pipeline, size):
    with new_pipeline() as pipeline, pipeline.blocking_client() as client:
        workers = fill(pipeline, size)
        erasures = [{"type": "erasure", "speaker": f"user0-{n}"} for n in range(1, 1001)]
        for name, command in {
            "one erasure": lambda: client.erase("user0-0"),
            "a thousand erasures": lambda: client.send(erasures, wait=True),
            "purge": client.purge,
            "threshold, dry run": lambda: client.configure(threshold=0.8, dry_run=True),
            "threshold": lambda: client.configure(threshold=0.8),
            "doubt, dry run": lambda: client.configure(doubt=0.2, dry_run=True),
            "doubt": lambda: client.configure(doubt=0.2),
            "rename of the largest": lambda: client.rename("timed group 0", "doing thing 0", "renamed"),
            "drop of the largest": lambda: client.drop("timed group 0"),
        }.items():
            with timed(name, size, pipeline, workers):
                command()
            if client.populations() == ["flarps"]:  # the erasures have taken everyone
                return
        began = time.perf_counter()
        pipeline.redis.flushall()
        client.send(said("after"), wait=True)
        report(what="restore", size=size, seconds=time.perf_counter() - began)


def kafka_kb(pipeline, name):
    return sum(len(each.value()) for each in pipeline.consume(name, "read_uncommitted")) >> 10


def horizon(new_pipeline, seconds, rate=1000):
    """Lateness is from when a testimony passed the horizon until a subscriber had the flip that its expiry caused."""
    with new_pipeline(horizon=f"{seconds}s") as pipeline, pipeline.blocking_client() as client:
        workers = [psutil.Process(pipeline.start_worker().pid) for _ in range(WORKERS)]
        late, empty = [], pipeline.redis.info()["used_memory"]

        def watch():
            with pipeline.blocking_client() as other, other.subscribe("clock") as flips:
                for flip in flips:
                    if flip.behavior == "stop":
                        return
                    if not flip.truth:
                        late.append((now_ms() - int(flip.behavior)) / 1000 - seconds)

        (watcher := threading.Thread(target=watch)).start()
        events, began = ever_new(), time.monotonic()
        for second in range(1, 10 * seconds + 1):
            client.send([*islice(events, rate), said(population="clock", behavior=str(now := now_ms()), time=now)])
            time.sleep(max(0, began + second - time.monotonic()))
            if second % seconds == 0:
                store = pipeline.redis
                digests = sum(store.memory_usage(each) for each in store.keys(f"{pipeline.prefix}:private:*:versions"))
                report(
                    horizons=second // seconds,
                    redis_kb=(store.info()["used_memory"] - empty - digests) >> 10,
                    digests_kb=digests >> 10,
                    digests=sum(map(store.hlen, store.keys(f"{pipeline.prefix}:private:*:versions"))),
                    log_kb=kafka_kb(pipeline, "testimony-by-frame"),
                    checkpoints_kb=kafka_kb(pipeline, "normfusion-checkpoints"),
                    worker_mb=max(each.memory_info().rss for each in workers) >> 20,
                    latest_s=max(late, default=0.0),
                )
                late.clear()
        client.send(said(population="clock", behavior="stop"), wait=True)
        watcher.join()
        began = time.perf_counter()
        pipeline.redis.flushall()
        client.send(said("after"), wait=True)
        report(what="restore", seconds=time.perf_counter() - began)


if __name__ == "__main__":
    what, *numbers = sys.argv[1:] or ["commands"]
    with stand() as new:
        if what == "horizon":
            horizon(new, int(numbers[0]) if numbers else 60)
        else:
            for millions in map(float, numbers or [0.01, 1, 10]):
                commands(new, round(millions * 10**6))
