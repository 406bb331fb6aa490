"""A worker that signals itself at a step, or lacks a guard: python -m tests.faults.tampered [KILL|STOP STEP] [FLAW].

It is armed by SIGUSR1 or the word at_once, and writes FIRED to its log when the fault strikes.
It replaces only the worker's `Seams`.
"""

import asyncio
import signal
import sys
from contextlib import asynccontextmanager
from uuid import uuid4

from aiokafka.protocol.transaction import AddPartitionsToTxnRequest, AddPartitionsToTxnResponse_v0
from msgspec.structs import replace

from normfusion.backends.kafka.checkpoints import Checkpoints
from normfusion.backends.kafka.producer import Producer
from normfusion.backends.redis.state import RedisState
from normfusion.backends.redis.transaction import Transaction
from normfusion.internals.kafka_clients import intercept
from streams.__main__ import main
from streams.seams import Seams

STEPS = ["routed", "1-drained", "2-read", "3-stepped", "4-summed", "5-watching", "5-committed"]
STEPS += ["6-in-transaction", "6-published"]
CHECKPOINT_STEPS = ["part-read", "parts-written", "parts-checked", "seal-in-transaction", "sealed", "purged"]
RESTORE_STEPS = ["restore-begun", "restore-wiped", "part-loaded", "parts-loaded", "refolding"]
OPERATION_STEPS = ["operation-copied", "rows-forwarded", "rows-moved-in", "frames-moved-out"]

words = sys.argv[1:]
armed = [True] * ("at_once" in words)


def fire(how):
    armed.clear()
    print("FIRED", *words, file=sys.stderr, flush=True)
    if how:
        signal.raise_signal(how)


def reach(step):
    if armed and step in words:
        fire(signal.Signals["SIG" + words[0]])


class TamperedTransaction(Transaction):
    async def execute(self, pinned):
        reach("5-watching")
        return await super().execute(pinned)


class TamperedState(RedisState):
    commit_with = TamperedTransaction
    if "small_pages" in words:  # so that a little testimony takes the paths of a great deal
        frames_at_once, rows_at_once, retracted_at_once = 4, 10, 12

    def __init__(self, store, partition, *more):
        super().__init__(store, partition, *more)
        self.store, self.key = store, store.keys(partition).position

    async def position(self):
        return await (asyncio.Future() if armed and "stuck_loop" in words else super().position())

    async def begin(self, at):
        reach("1-drained")
        await super().begin(at)

    async def seen(self, keys):
        found = await super().seen(keys)
        reach("2-read")
        return {} if "no_repeat_check" in words else found

    async def frame_states(self, frames):
        reach("3-stepped")
        return await super().frame_states(frames)

    async def commit(self, to, changes, *more):
        if changes.outbox.flips:
            reach("4-summed")
        if "no_position_check" in words:  # whatever has happened meanwhile, the check will pass
            await self.store.redis.set(self.key, self.at.stored())
        for step in self.steps_before(to, changes):
            reach(step)
        return await super().commit(to, changes, *more)

    def steps_before(self, to, changes):
        at, work = self.at, self.at.progress.rework
        reached = {
            "purged": to.purging.checkpoint > at.purging.checkpoint,
            "restore-begun": at.restoring,
            "restore-wiped": at.restoring and changes.catalog,
            "parts-loaded": at.restoring and not to.restoring,
            "refolding": work and work.stages[0] == "refold" and changes.seen,
            "judging": work and work.stages[0] == "judge" and changes.frames,
            "sweeping": at.progress.needs_sweep and changes.erased,
            "operation-copied": changes.catalog and not at.restoring,
            "rows-forwarded": work and changes.forwarded,
            "rows-moved-in": not work and changes.frames and not changes.frames.is_judged,
            "frames-moved-out": work and work.prefix and work.after,
        }
        return [step for step, is_reached in reached.items() if is_reached]


class TamperedCheckpoints(Checkpoints):
    is_writing = False

    async def write_parts(self, producer, parts, *more):
        async def watched():
            async for part in parts:
                yield part
                reach("part-read")

        self.is_writing = True
        seal = await super().write_parts(producer, watched(), *more)
        reach("parts-written")
        if armed and "lost_part" in words:
            fire(0)
            return replace(seal, count=seal.count + 1)
        return seal

    async def parts(self, seal):
        async for part in super().parts(seal):
            yield part
            if part.table == "states" and not self.is_writing:
                reach("part-loaded")

    async def write_seal(self, producer, seal):
        reach("parts-checked")
        producer.is_sealing = True
        await super().write_seal(producer, seal)
        self.is_writing = producer.is_sealing = False
        reach("sealed")


class TamperedProducer(Producer):
    is_sealing = was_aborted = False

    def __init__(self, settings, *, transactional_id=None):
        if transactional_id and "no_fence" in words:
            transactional_id = uuid4().hex
        super().__init__(settings, transactional_id=transactional_id)
        self.has_blocks, self.cut_short = False, None
        intercept(self.client.client, AddPartitionsToTxnRequest, self.unless_cut_short)

    async def send(self, partition, records):
        self.has_blocks |= partition.topic.endswith("testimony-by-frame")
        if armed and "lost_marker" in words and partition.topic.endswith("norm-changes"):
            records = list(records)
            if len(records) > 1:
                self.cut_short, records = partition, records[: len(records) // 2]
        await super().send(partition, records)

    async def unless_cut_short(self, send):
        """Half of the flips go into a transaction that its coordinator knows nothing of."""
        if where := self.cut_short:
            return AddPartitionsToTxnResponse_v0(0, [(where.topic, [(where.partition, 0)])])
        return await send()

    async def acknowledged(self):
        offsets, had_blocks, self.has_blocks = await super().acknowledged(), self.has_blocks, False
        if self.cut_short:
            fire(signal.SIGKILL)
        if had_blocks:
            reach("routed")
        return offsets

    @asynccontextmanager
    async def transaction(self):
        reach("5-committed")
        if self.was_aborted:
            fire(signal.SIGKILL)
        if armed and "commit_aborted" in words:
            await self.client.begin_transaction()
            yield
            await self.acknowledged()
            await self.client.abort_transaction()
            self.was_aborted = True
            return
        async with super().transaction():
            yield
            await self.acknowledged()
            reach("seal-in-transaction" if self.is_sealing else "6-in-transaction")
        reach("6-published")


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, lambda *_: armed.append(True))
    main(
        Seams(TamperedProducer, TamperedState, TamperedCheckpoints, 3 if "stuck_loop" in words else Seams.stuck_seconds)
    )
