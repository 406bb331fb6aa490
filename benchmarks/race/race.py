"""Race pipelines through the public contract, one after another, on the same servers and events.

    ./python race.py [--workload community] [--events 2000000] flink kafka-streams 'ours=COMMAND' ...

Each command is a worker, set up through NORMFUSION_* variables. It is warmed up; then a backlog
becomes visible all at once, by committing one Kafka transaction. The clock stops when Redis has it all
and the last flip is committed. Every frame's count, and the flips' number, are then checked.
With --latency RATE it times event-to-subscriber under that steady load instead.
With --policy every, all run the paper to the letter in place of the product's defaults.
"""

import argparse
import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import redis
import workloads
from confluent_kafka import Consumer, IsolationLevel, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec
from servers import LAB, Servers

PARTITIONS = 4
PATIENCE_S = 300
HEAP = "-XX:+UseParallelGC -Xms8g -Xmx8g -XX:+AlwaysPreTouch -XX:+UseTransparentHugePages"
JAVA = f"java {HEAP} -cp '{LAB}/jvm:{LAB}/jvm/*'"
PEERS = {  # name: (command, commit interval in ms for throughput, and for latency)
    "flink": (JAVA + " -Dcommit={} FlinkPeer 2>/dev/null", 1000, 10),
    "kafka-streams": (JAVA + " -Dcommit={} KafkaStreamsPeer 2>/dev/null", 1000, 10),
}


class Track:
    """One contender's topics and keys."""

    def __init__(self):
        self.namespace = "race" + uuid.uuid4().hex[:8]
        self.kafka = {"bootstrap.servers": os.environ["NORMFUSION_KAFKA"], "log_level": 3}
        self.redis = redis.Redis.from_url(os.environ["NORMFUSION_REDIS"], socket_timeout=60)
        self.admin = AdminClient(self.kafka)
        self.testimony, self.changes = f"{self.namespace}.testimony", f"{self.namespace}.norm-changes"
        topics = [NewTopic(self.testimony, PARTITIONS), NewTopic(self.changes, PARTITIONS)]
        for created in self.admin.create_topics(topics).values():
            created.result()

    @contextlib.contextmanager
    def running(self, command):
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        settings = {
            "NORMFUSION_NAMESPACE": self.namespace,
            "NORMFUSION_PARTITIONS": str(PARTITIONS),
            "TMPDIR": scratch.name,
        }
        self.worker = subprocess.Popen(
            command, shell=True, env=os.environ | settings, start_new_session=True, stdout=subprocess.DEVNULL
        )
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.worker.pid, signal.SIGKILL)
            self.admin.delete_topics([t for t in self.admin.list_topics().topics if t.startswith(self.namespace)])
            self.redis.flushall()
            scratch.cleanup()

    def processes(self):
        root = psutil.Process(self.worker.pid)
        return [root, *root.children(recursive=True)]

    def cpu_seconds(self):
        return sum(sum(p.cpu_times()[:2]) for p in self.processes())

    def documents(self, frames):
        keys = [f"normfusion:{self.namespace}:frame:{frame}" for frame in frames]
        for start in range(0, len(keys), 10_000):
            for found in self.redis.mget(keys[start : start + 10_000]):
                yield json.loads(found) if found else {"count": 0, "version": 0}

    def committed_end(self):
        request = {TopicPartition(self.changes, p): OffsetSpec.latest() for p in range(PARTITIONS)}
        replies = self.admin.list_offsets(request, isolation_level=IsolationLevel.READ_COMMITTED)
        return sum(reply.result().offset for reply in replies.values())

    def subscriber(self):
        consumer = Consumer(
            self.kafka | {"group.id": uuid.uuid4().hex, "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        )
        consumer.assign([TopicPartition(self.changes, p, 0) for p in range(PARTITIONS)])
        return consumer

    def drain(self, records, counts):
        """Release a backlog; return (seconds, the worker's CPU seconds) until it is done."""
        producer = Producer(self.kafka | {"transactional.id": self.namespace + "-load", "linger.ms": 50,
                                          "transaction.timeout.ms": 600_000, "compression.type": "lz4",
                                          "queue.buffering.max.messages": 0,
                                          "queue.buffering.max.kbytes": 2**23})  # fmt: skip
        producer.init_transactions()
        producer.begin_transaction()
        for index, record in enumerate(records):
            producer.produce(self.testimony, record, partition=index % PARTITIONS)
        producer.flush()
        last = list({frame_of(json.loads(record)) for record in records[-400:]})
        cpu, start = self.cpu_seconds(), time.perf_counter()
        producer.commit_transaction()
        while any(d["count"] < counts[f] for f, d in zip(last, self.documents(last), strict=True)):
            if self.worker.poll() is not None or time.perf_counter() - start > PATIENCE_S:
                raise SystemExit("the worker stopped, or did not finish")
            time.sleep(0.025)
        finish, used, end = time.perf_counter(), self.cpu_seconds(), self.committed_end()
        while time.perf_counter() - finish < 2:
            time.sleep(0.025)
            if (now := self.committed_end()) != end:
                finish, used, end = time.perf_counter(), self.cpu_seconds(), now
        return finish - start, used - cpu

    def verify(self, counts):
        wrong = expected = seen = 0
        for document, count in zip(self.documents(counts), counts.values(), strict=True):
            wrong += document["count"] != count
            expected += document["version"]
        subscriber = self.subscriber()
        while batch := subscriber.consume(50_000, 2):
            seen += len(batch)
        subscriber.close()
        if wrong or seen != expected or not seen:
            raise SystemExit(f"wrong: {wrong} frames miscounted; {seen} flips published, {expected} in Redis")
        return seen

    def latency(self, records, rate):
        """Send `records` at `rate` with a probe every 50 ms; return each probe's milliseconds."""
        producer, subscriber = Producer(self.kafka | {"linger.ms": 1}), self.subscriber()
        while subscriber.consume(50_000, 1):
            pass
        sent, waits, done, probes, start = {}, [], 0, 0, time.perf_counter()
        while done < len(records) or sent:
            now = time.perf_counter()
            if now - start > len(records) / rate + 60:
                raise SystemExit("the worker cannot hold this rate")
            due = min(len(records), int((now - start) * rate))
            for record in records[done:due]:
                producer.produce(self.testimony, record)
            done = due
            if done < len(records) and now - start > probes * 0.05:
                probes += 1
                probe = {
                    "id": "p",
                    "speaker": "p",
                    "population": "probe",
                    "behavior": str(probes),
                    "status": "omissible",
                }
                producer.produce(self.testimony, json.dumps(probe), partition=probes % PARTITIONS)
                sent[f"probe|{probes}||omissible".encode()] = now
            producer.poll(0)
            for flip in subscriber.consume(5000, 0.002):
                if flip.key() in sent:
                    waits.append(1000 * (time.perf_counter() - sent.pop(flip.key())))
        subscriber.close()
        return sorted(waits)


def peak_kb(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0])


def frame_of(event):
    return f"{event['population'].lower()}|{event['behavior']}|{'&'.join(sorted(set(event['context'])))}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contenders", nargs="+", metavar="PEER|NAME=COMMAND", help=", ".join(PEERS))
    parser.add_argument("--workload", choices=workloads.WORKLOADS, default="community")
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--latency", type=int, metavar="RATE")
    parser.add_argument("--policy", choices=["latest", "every"], default="latest")
    args = parser.parse_args()
    os.environ["NORMFUSION_POLICY"] = args.policy
    os.environ["NORMFUSION_DOUBT_RULE"] = "floor" if args.policy == "latest" else "paper"
    with Servers():
        race(args)


def race(args):
    warm_up = workloads.generate(args.workload, args.events // 3, args.seed + 1, "Warm", args.policy == "latest")
    records, counts = workloads.generate(args.workload, args.events, args.seed, "Timed", args.policy == "latest")
    for contender in args.contenders:
        name, _, command = contender.partition("=")
        if not command:
            command = PEERS[name][0].format(PEERS[name][2 if args.latency else 1])
        track, result = Track(), {"name": name, "workload": args.workload, "policy": args.policy, "seed": args.seed}
        with track.running(command):
            track.drain(*warm_up)
            if args.latency:
                waits = track.latency(records, args.latency)
                result |= {"rate": args.latency, "p50_ms": round(waits[len(waits) // 2], 1),
                           "p99_ms": round(waits[len(waits) * 99 // 100], 1)}  # fmt: skip
            else:
                before = track.redis.info()
                seconds, cpu = track.drain(records, counts)
                after = track.redis.info()
                result |= {
                    "events_per_s": round(len(records) / seconds),
                    "worker_cpu_us": round(1e6 * cpu / len(records), 1),
                    "redis_cpu_us": round(
                        1e6 * sum(after[k] - before[k] for k in ("used_cpu_sys", "used_cpu_user")) / len(records), 1
                    ),
                    "worker_mb": sum(p.memory_info().rss for p in track.processes()) >> 20,
                    "peak_mb": max(map(peak_kb, track.processes())) >> 10,
                    "redis_bytes": (after["used_memory"] - before["used_memory"]) // len(records),
                    "flips": track.verify(warm_up[1] + counts),
                }
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
