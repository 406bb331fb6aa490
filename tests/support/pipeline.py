"""One namespace on real servers, seen through clients that are not ours: librdkafka and plain redis-py."""

import json
import os
import re
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from uuid import uuid4

import redis
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from normfusion import BlockingClient, Client
from normfusion.launch import WORKER
from normfusion.local import servers
from tests.support.events import encoded

NORMFUSION = [sys.executable, "-m", "normfusion"]


def eventually(condition, seconds=30, what=None):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"never happened: {what() if what else condition}"
        time.sleep(0.05)
    return result


def run(*arguments, variables=None, input=None, cwd=None):
    command = [*NORMFUSION, *map(str, arguments)]
    env = os.environ | (variables or {})
    return subprocess.run(command, env=env, input=input, cwd=cwd, capture_output=True, text=True, timeout=200)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def http(worker, path):
    """The status and the body of one of a worker's pages."""
    address = worker.output().split("metrics at ")[1].split()[0].rstrip('"}')
    try:
        with urllib.request.urlopen(address + path, timeout=10) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def assignment(worker):
    """The partitions that it routes and those that it folds, by its log."""
    latest = re.findall(r"assigned: routing partitions (.*), folding partitions (.*)", worker.output())[-1:]
    return [json.loads(each) for each in (latest[0] if latest else ["[]", "[]"])]


class Pipeline:
    def __init__(self, kafka, redis_url, folder, **settings):
        self.folder, self.workers = folder, []
        self.settings = {"kafka": kafka, "redis": redis_url, "namespace": uuid4().hex[:8], "partitions": 2} | settings
        self.kafka = {"bootstrap.servers": kafka, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self.prefix = f"normfusion:{self.settings['namespace']}"

    @property
    def redis(self):
        return redis.Redis.from_url(self.settings["redis"], decode_responses=True)

    @property
    def admin(self):
        self._admin = getattr(self, "_admin", None) or AdminClient(self.kafka)
        return self._admin

    def variables(self, **overrides):
        settings = self.settings | overrides
        return {f"NORMFUSION_{name.upper()}": str(value) for name, value in settings.items() if value is not None}

    def topic(self, name):
        return f"{self.settings['namespace']}.{name}"

    def create_topic(self, name, partitions, replicas=1, **config):
        self.admin.create_topics([NewTopic(self.topic(name), partitions, replicas, config=config)])[
            self.topic(name)
        ].result()
        eventually(lambda: self.partitions(name) == partitions)

    def delete_topics(self, *names):
        for deleted in self.admin.delete_topics([self.topic(name) for name in names]).values():
            deleted.result()

    def delete_records(self, name, partition, below=-1):
        for deleted in self.admin.delete_records([TopicPartition(self.topic(name), partition, below)]).values():
            deleted.result()

    def delete_group(self, name):
        """Its offsets go, just as they do when it has been idle for too long."""
        eventually(lambda: not self.admin.delete_consumer_groups([self.topic(name)])[self.topic(name)].exception())

    def partitions(self, name):
        found = self.admin.list_topics(timeout=20).topics.get(self.topic(name))
        return len(found.partitions) if found else 0

    def launch_worker(self, command=WORKER, **overrides):
        worker = servers.worker(self.folder / f"worker-{uuid4().hex[:6]}.log", self.variables(**overrides), command)
        self.workers.append(worker)
        worker.launch()
        return worker

    def start_worker(self, **overrides):
        worker = self.launch_worker(**overrides)
        worker.wait_until_ready()
        return worker

    def close(self):
        for worker in self.workers:
            worker.stop(9)
            print(f"--- {worker.log.name}\n{worker.output()}")

    def client(self):
        return Client(**self.settings)

    def blocking_client(self):
        return BlockingClient(**self.settings)

    def run(self, *arguments, input=None, **overrides):
        return run(*arguments, variables=self.variables(**overrides), input=input)

    def produce(self, events, partition=None, key=None, topic="testimony", timestamp=0, **config):
        """Onto one partition, or round all of them."""
        producer = Producer(self.kafka | {"enable.idempotence": True, "queue.buffering.max.messages": 0} | config)
        count, failures = self.partitions(topic), []
        for index, event in enumerate(events):
            where = index % count if partition is None else partition
            producer.produce(
                self.topic(topic),
                encoded(event),
                key,
                where,
                lambda error, _: failures.append(error),
                timestamp=timestamp,
            )
        assert producer.flush(60) == 0 and not any(failures)

    def consume(self, name, isolation="read_committed"):
        """All that the topic holds."""
        config = {"group.id": "tests", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self.kafka | config | {"isolation.level": isolation, "fetch.wait.max.ms": 10})
        unfinished = set(range(self.partitions(name)))
        consumer.assign([TopicPartition(self.topic(name), number, -2) for number in unfinished])
        records, deadline = [], time.monotonic() + 120
        while unfinished:
            assert time.monotonic() < deadline
            for record in consumer.consume(10_000, 0.02):
                if not record.error():
                    records.append(record)
                elif record.error().code() == KafkaError._PARTITION_EOF:  # noqa: SLF001 - it is public
                    unfinished.discard(record.partition())
        consumer.close()
        return sorted(records, key=lambda record: (record.partition(), record.offset()))

    def offsets(self, name, isolation="read_committed"):
        """By partition, the workers' committed offset and the end."""
        config = {"group.id": self.topic("normfusion"), "enable.auto.commit": False, "isolation.level": isolation}
        consumer = Consumer(self.kafka | config)
        try:
            partitions = [TopicPartition(self.topic(name), number) for number in range(self.partitions(name))]
            committed = consumer.committed(partitions, 20)
            return [(max(0, each.offset), consumer.get_watermark_offsets(each, 20)[1]) for each in committed]
        finally:
            consumer.close()

    def beginnings(self, name):
        asked = {
            TopicPartition(self.topic(name), number): OffsetSpec.earliest() for number in range(self.partitions(name))
        }
        found = {each.partition: answer.result().offset for each, answer in self.admin.list_offsets(asked).items()}
        return [found[number] for number in sorted(found)]

    def lag(self):
        return sum(end - done for name in ("testimony", "testimony-by-frame") for done, end in self.offsets(name))

    def settle(self, seconds=60):
        """Until the workers' group has no lag. The record's offsets are committed after the flips."""
        eventually(lambda: self.lag() == 0, seconds)

    def prefixes(self):
        return [self.prefix]

    def documents(self):
        store = self.redis
        keys = [
            key
            for prefix in self.prefixes()
            for population in store.smembers(f"{prefix}:populations")
            for key in store.smembers(f"{prefix}:frames:{population}")
        ]
        return {key.split(":frame:", 1)[1]: json.loads(found) for key in keys if (found := store.get(key))}

    def rebuild(self):
        """Empty Redis of this pipeline, and wait until the workers have made the same documents again."""
        documents = self.documents()
        self.redis.eval(
            "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end", 0, self.prefix + ":*"
        )
        with self.blocking_client() as client:
            eventually(lambda: self.redis.hexists(f"{self.prefix}:private:0:last", "charter"))
            eventually(lambda: self.documents() == documents, what=lambda: (self.documents(), documents))
            client.run(client.run(client.client.source()).whole_at())

    def launch_tampered(self, *words):
        os.environ["PYTHONPATH"] = str(Path(__file__).parents[2])
        return self.launch_worker([sys.executable, "-m", "tests.faults.tampered", *words])

    def counts(self):
        return {key: each["count"] for key, each in self.documents().items()}

    def flips(self):
        return [json.loads(record.value()) for record in self.consume("norm-changes")]

    def rulings(self):
        return [json.loads(record.value()) for record in self.consume("rulings")]

    def rejections(self):
        return [
            {name: value.decode() for name, value in record.headers()} | {"key": record.key(), "value": record.value()}
            for record in self.consume("testimony-rejected")
        ]
