"""A pipeline under load, with worker processes to kill."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import uuid4

import redis

from normfusion import Unavailable
from normfusion.formats.position import Position
from tests.faults import checker
from tests.faults.load import Load
from tests.support.events import said
from tests.support.pipeline import Pipeline, assignment, eventually

PARTITIONS = 4


class Rig(Pipeline):
    cluster = None
    """The nodes, if Redis is one."""
    master = None
    """Gives a client of the Redis that holds the state."""

    def __init__(self, kafka, redis_url, folder, seed, record):
        self.rng, self._record = random.Random(seed), record
        policy = self.rng.choice(["every", "latest"])
        super().__init__(kafka, redis_url, folder, partitions=PARTITIONS, policy=policy)
        self.rules, self.renames, self.dropped = {"policy": policy}, 0, set()
        """These are what operators have done, for the checker."""
        self.create_topic("testimony", PARTITIONS, replicas=len(kafka.split(",")))
        self.load = Load(self, seed)
        self.load.start()
        self._operators, self.operations = ThreadPoolExecutor(), []
        self.guards = []
        """Those to take out of the workers."""

    def begin(self, workers=2):
        self.load.flowing.set()
        for worker in [self.launch_worker() for _ in range(workers)]:
            worker.wait_until_ready()
        self.recover()
        return self

    @property
    def redis(self):
        return self.master()

    def prefixes(self):
        return [f"{self.prefix}:{{{number}}}" for number in range(PARTITIONS)] if self.cluster else [self.prefix]

    def running(self):
        return [worker for worker in self.workers if worker.running]

    def launch_tampered(self, *fault):
        return super().launch_tampered(*fault, *self.guards)

    def strike(self, *fault, provoke=lambda rig: None):
        """Add a tampered worker, and have its fault fire. `provoke` gives it the work that it needs for that."""
        worker = self.launch_tampered(*fault)
        worker.wait_until_ready()
        self.recover()
        os.kill(worker.pid, signal.SIGUSR1)
        time.sleep(0.1)
        provoke(self)
        eventually(lambda: "FIRED" in worker.output(), what=worker.output)
        return worker

    def operate(self, command, *arguments, **options):
        """Run an operator's command in the background, and again for as long as a fault interrupts it."""

        def until_done():
            for _ in range(20):
                with suppress(Unavailable), self.blocking_client() as client:
                    return getattr(client, command)(*arguments, **options)
            raise AssertionError(f"{command} never finished")

        self.operations.append(self._operators.submit(until_done))
        return self.operations[-1]

    def generation(self):
        return Position.read(self.redis.get(f"{self.prefix}:private:0:position")).progress.generation

    def shared_out(self, without=None):
        """Whether the workers that are running have all the partitions between them."""
        shares = [assignment(worker) for worker in self.running() if worker is not without]
        return all(sorted(n for share in shares for n in share[topic]) == list(range(PARTITIONS)) for topic in (0, 1))

    def recover(self, seconds=90):
        """Until an event sent now, to each partition and for many frames, is in Redis."""
        mark = uuid4().hex
        events = [said(mark, population="probe", behavior=f"{mark} {n}", time=10**12) for n in range(24)]
        self.produce(events)

        def arrived():
            try:
                store = self.redis
                keys = [[f"{prefix}:frame:probe|{each['behavior']}|" for each in events] for prefix in self.prefixes()]
                return sum(store.exists(*some) for some in keys) == len(events)
            except (redis.RedisError, redis.exceptions.RedisClusterException):
                return False

        eventually(arrived, seconds)

    def survive(self, fault):
        """`fault` strikes, shows that it did, and heals what only an operator could."""
        print("fault:", fault.__name__)
        fault(self)
        while len(self.running()) < 2:
            self.start_worker()
        while len(self.running()) > 3:
            assert self.rng.choice(self.running()).stop() == 0
        while self.operations:
            self.operations.pop().result(200)
        self.recover()
        self._record("fault", fault.__name__)

    def check(self, history=()):
        self.load.pause()
        self.recover()
        checker.check(self, self.load.acknowledged, history)
        assert self.rulings(), "the load was too short to test rulings"
        for worker in self.workers:
            assert "Traceback" not in worker.output() and ":00 error " not in worker.output(), worker.output()

    def close(self):
        self.load.finish()
        super().close()
