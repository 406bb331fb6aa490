"""A worker that signals itself at a step, or lacks a guard: python -m tests.faults.tampered [KILL|STOP STEP] [GUARD].

It is armed by SIGUSR1, and writes FIRED to its log when the fault strikes.
"""

import asyncio
import os
import re
import signal
import sys
from functools import wraps
from uuid import uuid4

import numpy as np
from aiokafka import AIOKafkaProducer
from aiokafka.producer.transaction_manager import TransactionManager

from normfusion.fold import heard
from normfusion.fold.run import Run
from normfusion.kafka.sender import Sender
from normfusion.store.line import Line
from streams import heard as stored_heard
from streams import partition, state, transaction, worker
from streams.__main__ import main
from streams.group import Group
from streams.publisher import Publisher

# Each step: where it is, whether the fault comes before or after, and whether this call is worth it.
STEPS = {
    "routed": (Group, "commit_soon", "before", lambda _, offsets: next(iter(offsets)).topic.endswith("testimony")),
    "1-drained": (partition.Partition, "_go_on", "before", None),
    "2-read": (state.RedisState, "seen", "after", None),
    "3-stepped": (Run, "fold", "before", None),
    "4-summed": (state.RedisState, "commit", "before", lambda _, offset, checksum, changes: changes.flips),
    "5-watching": (
        Line,
        "atomically",
        "before",
        lambda _, commands: any(b"outbox" in c and b"HSET" in c for c in commands),
    ),
    "5-committed": (Publisher, "publish", "before", lambda self, flips, serial: serial > self.published),
    "6-in-transaction": (AIOKafkaProducer, "commit_transaction", "before", None),
    "6-published": (AIOKafkaProducer, "commit_transaction", "after", None),
}
armed = []


def strike_at(step, how):
    owner, name, when, worthwhile = STEPS[step]
    original = getattr(owner, name)

    def strike(now, arguments):
        if now == when and armed and (not worthwhile or worthwhile(*arguments)):
            armed.clear()
            print("FIRED", step, file=sys.stderr, flush=True)
            signal.raise_signal(how)

    async def asynchronous(*arguments):
        strike("before", arguments)
        result = await original(*arguments)
        strike("after", arguments)
        return result

    def plain(*arguments):
        strike("before", arguments)
        return original(*arguments)

    setattr(owner, name, wraps(original)(asynchronous if asyncio.iscoroutinefunction(original) else plain))


def no_repeat_check():
    heard.may_recur = lambda *_: np.zeros(0, np.int64)


def no_position_check():
    transaction._CHECK, removed = re.subn(rb"~= ARGV\[1\]", b"== nil", transaction._CHECK)
    assert removed == 1


def no_fence():
    original = partition.Sender
    partition.Sender = lambda settings, transactional_id=None: original(
        settings, transactional_id=transactional_id and uuid4().hex
    )


def cramped_index():
    """Small pages, and fingerprints that collide."""
    stored_heard.PAGE = 1 << 13
    original = heard.keys_of

    def keys_of(rows, frames):
        keys = original(rows, frames)
        keys[:, 0] &= 0xC00003FF
        return keys

    heard.keys_of = keys_of


def lost_marker():
    """Once armed, it writes half a run's flips in a transaction that its coordinator knows nothing of, and dies."""
    send, add, cut_short = Sender.send, TransactionManager.maybe_add_partition_to_txn, set()
    commit = AIOKafkaProducer.commit_transaction

    async def send_half(self, partition, records):
        if armed and partition.topic.endswith("norm-changes") and len(records := list(records)) > 1:
            cut_short.add(partition)
            records = records[: len(records) // 2]
        await send(self, partition, records)

    async def commit_or_die(self):
        if self._txn_manager.is_empty_transaction():
            print("FIRED", file=sys.stderr, flush=True)
            signal.raise_signal(signal.SIGKILL)
        await commit(self)

    Sender.send, AIOKafkaProducer.commit_transaction = send_half, commit_or_die
    TransactionManager.maybe_add_partition_to_txn = lambda self, where: where in cut_short or add(self, where)


def stuck_loop():
    worker._STUCK_SECONDS = 3
    original = partition.Partition._drain

    async def drain(self):
        return await (asyncio.Future() if armed else original(self))

    partition.Partition._drain = drain


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, lambda *_: armed.append(os.getpid()))
    words = sys.argv[1:]
    if words[0] in ("KILL", "STOP"):
        strike_at(words[1], signal.Signals["SIG" + words[0]])
        words = words[2:]
    for guard in words:
        globals()[guard]()
    main()
