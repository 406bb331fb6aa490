"""Faults in checkpoints, restores, sweeps and operators' commands. Like the others, each asserts that it struck."""

import signal
import time
from uuid import uuid4

from tests.faults.faults import thaw_when_replaced
from tests.faults.load import MOVERS
from tests.faults.tampered import CHECKPOINT_STEPS, OPERATION_STEPS, RESTORE_STEPS
from tests.support.events import T0, said
from tests.support.pipeline import eventually
from tests.support.stored import stored_bytes

# Work for the workers


def visit(rig, population=MOVERS):
    """Have a new speaker testify in every partition, and return their name."""
    name = f"visitor {uuid4().hex}"
    where = {"population": population, "behavior": "name 0", "time": T0}
    rig.produce([said(name, speaker=name, context=str(number), **where) for number in range(16)])
    return name


def erasure(speaker):
    return {"type": "erasure", "id": "x", "speaker": speaker, "time": T0 + 9}


def purge(rig):
    rig.produce([erasure(visit(rig))])
    rig.recover()
    return rig.operate("purge")


def cut(rig):
    before = rig.beginnings("testimony-by-frame")
    purge(rig).result(200)
    assert all(now > then for now, then in zip(rig.beginnings("testimony-by-frame"), before, strict=True))


def empty_after_a_cut(rig):
    cut(rig)
    rig.redis.flushall()


def many_erasures(rig):
    rig.produce([erasure(name) for name in [visit(rig) for _ in range(3)] + [uuid4().hex for _ in range(60)]], 0)


def rename(rig):
    visit(rig)
    rig.renames += 1
    return rig.operate("rename", MOVERS, f"name {rig.renames - 1}", f"name {rig.renames}")


def configure(rig):
    rig.rules |= {"policy": "latest" if rig.rules["policy"] == "every" else "every"}
    rig.rules |= {"threshold": rig.rng.choice([0.7, 0.9, 0.99])}
    return rig.operate("configure", **rig.rules)


# Faults


def at_step(how, step, provoke):
    def fault(rig):
        worker = rig.strike(how, step, provoke=provoke)
        if how == "STOP":
            thaw_when_replaced(rig, worker, meanwhile=lambda: purge(rig).result(200))  # so that it wakes up out of date
        else:
            eventually(lambda: not worker.running)
            assert worker.stop() == -signal.SIGKILL

    fault.__name__ = f"{'freeze' if how == 'STOP' else 'crash'}_at_{step}"
    return fault


def redis_emptied_after_a_cut(rig):
    empty_after_a_cut(rig)


def redis_rewound_after_a_cut(rig):
    rig.redis.save()
    cut(rig)
    keys = rig.redis.dbsize()
    rig.recover()
    with rig.redis.pipeline(transaction=False) as pipe:
        assert pipe.execute_command("DEBUG", "RELOAD", "NOSAVE").dbsize().execute()[1] <= keys


def redis_emptied_during_a_restore(rig):
    empty_after_a_cut(rig)
    eventually(rig.redis.dbsize)
    rig.redis.flushall()


def redis_emptied_during_a_rename(rig):
    generation = rig.generation()
    rename(rig)
    deadline = time.monotonic() + 60
    while rig.generation() == generation:  # it takes less time than `eventually` pauses for
        assert time.monotonic() < deadline
    rig.redis.flushall()


def part_not_read_back(rig):
    worker = rig.strike("lost_part", provoke=purge)
    eventually(lambda: "was not read back" in worker.output())


def two_operators_at_once(rig):
    generation = rig.generation()
    for operation in [rename(rig), configure(rig), purge(rig)]:
        operation.result(200)
    eventually(lambda: rig.generation() == generation + 2)


def erasure_in_transit(rig):
    """The rows have been sent on, and their sender dies before it commits. So they are in two partitions' logs."""
    name = visit(rig)
    rig.recover()
    rig.strike("KILL", "rows-forwarded", provoke=rename)
    assert name.encode() in stored_bytes(rig)
    rig.produce([erasure(name)])
    rig.recover()
    rig.operations[-1].result(200)
    cut(rig)
    assert name.encode() not in stored_bytes(rig)


def drop_in_transit(rig):
    visit(rig, population := f"doomed {uuid4().hex}")
    rig.recover()
    rig.strike("KILL", "rows-forwarded", provoke=lambda _: rig.operate("rename", population, "name 0", "name 1"))
    assert population.encode() in stored_bytes(rig)
    rig.operate("drop", population).result(200)
    rig.dropped.add(population + "|")
    rig.operations.pop(0).exception(200)  # if it was interrupted, it now finds nothing to rename
    assert population.encode() not in stored_bytes(rig)


PROVOKED = [
    *((step, purge) for step in CHECKPOINT_STEPS),
    *((step, empty_after_a_cut) for step in RESTORE_STEPS),
    *((step, rename) for step in OPERATION_STEPS),
    ("judging", configure),
    ("sweeping", many_erasures),
]
CRASHES, FREEZES = ([at_step(how, *each) for each in PROVOKED] for how in ("KILL", "STOP"))
QUICK = [redis_emptied_after_a_cut, redis_rewound_after_a_cut, redis_emptied_during_a_restore]
QUICK += [redis_emptied_during_a_rename, two_operators_at_once]
SLOW = [*CRASHES, *FREEZES, part_not_read_back, erasure_in_transit, drop_in_transit]
