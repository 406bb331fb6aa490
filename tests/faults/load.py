"""A steady stream of every kind of event, with resends and bad records, from librdkafka."""

import random
import threading
import time
from itertools import count, product

from confluent_kafka import Producer

from tests.support.events import T0, encoded, random_events, said

BAD = b'{"id": "bad", "speaker": '
MOVERS = "movers"
"""This population has one behavior, which operators keep renaming. Events go on using its first name."""
_PER_TICK, _TICK, _MOST = 20, 0.05, 400_000


class Load(threading.Thread):
    def __init__(self, pipeline, seed):
        super().__init__(daemon=True)
        self._topic, self._partitions = pipeline.topic("testimony"), pipeline.partitions("testimony")
        self._producer = Producer(pipeline.kafka | {"enable.idempotence": True, "compression.type": "lz4"})
        self._rng = random.Random(seed)
        self.flowing, self._over = threading.Event(), False
        self.acknowledged = {}
        """By partition and offset."""

    def run(self):
        records = self._records()
        while not self._over and len(self.acknowledged) < _MOST:
            for _ in range(_PER_TICK * self.flowing.is_set()):
                where = self._rng.randrange(self._partitions)
                self._producer.produce(self._topic, next(records), None, where, self._delivered)
            self._producer.poll(0)
            time.sleep(_TICK)

    def pause(self):
        self.flowing.clear()
        time.sleep(2 * _TICK)
        assert self._producer.flush(90) == 0

    def finish(self):
        self._over = True
        self.join()

    def _delivered(self, error, record):
        if not error:
            self.acknowledged[record.partition(), record.offset()] = record.value()

    def _records(self):
        """Frames come and go, and a crowd changes its mind, so that flips and rulings never die down."""
        rng, recent = self._rng, []
        for turn in count():
            for event in random_events(rng, 100, behaviors=2, speakers=12, prefix=f"{turn}-"):
                event["context"] = [f"turn {turn // 4}"]
                if "speaker" in event:
                    event["speaker"] += f" {turn // 9}"
                recent = [*recent[-2000:], encoded(event)]
                yield recent[-1]
                if (chance := rng.random()) < 0.05:
                    yield rng.choice(recent)
                elif chance < 0.0505:
                    yield encoded(
                        {"type": "erasure", "id": "x", "speaker": f"s{rng.randrange(4)} {turn // 9}", "time": T0 + 2}
                    )
                elif chance < 0.06:
                    yield BAD
                elif chance > 0.95 and event.get("behavior") == "act 0":
                    yield encoded(event | {"population": MOVERS, "behavior": "name 0", "context": [str(turn % 16)]})
                elif chance < 0.08 and "speaker" in event:
                    yield encoded(event | {"id": None, "speaker": f"nameless {rng.random()}"})
            for speaker, behavior in product(range(12), "ab"):
                status, context = ["impermissible", "permissible", "permissible"][turn % 3], [f"turn {turn // 3}"]
                more = {"speaker": f"crowd {speaker}", "behavior": behavior, "context": context, "time": T0 + turn}
                yield encoded(said(f"{turn} {speaker}", status, **more))
