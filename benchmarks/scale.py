"""Two workers on 2, 10 and 20 million events of `community`: rate, memory, and takeover after kill -9.

The events are made in parts of 2 million over the same 20,000 frames, and are all in Kafka before the workers start.
"""

import json
import signal
import sys
import time

import psutil

from benchmarks.race.workloads import generate
from benchmarks.stand import stand
from tests.support.events import said
from tests.support.pipeline import eventually

PART = 2_000_000


def measure(new_pipeline, records, parts):
    with new_pipeline() as pipeline:
        pipeline.create_topic("testimony", 4)
        for part in range(parts):
            renamed = (record.replace(b'"id": "', b'"id": "%x' % part, 1) for record in records)
            pipeline.produce(
                renamed, **{"compression.type": "lz4", "linger.ms": 50, "queue.buffering.max.kbytes": 2**22}
            )
        before = pipeline.redis.info()["used_memory"]
        workers = [pipeline.launch_worker() for _ in range(2)]
        workers[0].wait_until_ready()
        started, peak = time.perf_counter(), 0
        while pipeline.lag():
            peak = max(peak, *(psutil.Process(each.pid).memory_info().rss for each in workers))
            time.sleep(0.2)
        seconds = time.perf_counter() - started
        time.sleep(5)  # for the lookup sets
        stored = pipeline.redis.info()["used_memory"] - before

        workers[0].stop(signal.SIGKILL)
        killed = time.perf_counter()
        pipeline.produce([said(behavior=str(n)) for n in range(32)])
        eventually(lambda: pipeline.redis.scard(f"{pipeline.prefix}:frames:flarps") == 32, 60)
        figures = {"events": parts * PART, "events_per_s": round(parts * PART / seconds), "worker_peak_mb": peak >> 20}
        return figures | {"redis_bytes": stored // (parts * PART), "takeover_s": round(time.perf_counter() - killed, 1)}


if __name__ == "__main__":
    made, _ = generate("community", PART, 104, "Timed")
    with stand() as new:
        for count in map(int, sys.argv[1:] or [1, 5, 10]):
            print(json.dumps(measure(new, made, count)), flush=True)
