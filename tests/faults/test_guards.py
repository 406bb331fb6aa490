"""With a guard taken out of the workers, the checker must fail. There is no load, so the harm is always the same."""

import os
import signal

import pytest

from tests.faults import checker
from tests.support.events import T0, said
from tests.support.pipeline import eventually

MISCOUNT = "wearing shoes.*'count'"


def check(rig):
    checker.check(rig, {(each.partition(), each.offset()): each.value() for each in rig.consume("testimony")})


def test_without_the_repeat_check(rig):
    rig.guards, rig.settings["policy"], rig.rules["policy"] = ["no_repeat_check"], "every", "every"
    rig.launch_tampered().wait_until_ready()
    rig.produce([said(time=T0)])
    check(rig)

    rig.produce([said(time=T0)])
    with pytest.raises(AssertionError, match=MISCOUNT):
        check(rig)


@pytest.mark.parametrize(
    ("guard", "step", "complaint"),
    [("no_position_check", "4-summed", MISCOUNT), ("no_fence", "5-committed", "versions have a gap or a repeat")],
    ids=["position check", "fence"],
)
def test_without_a_guard_against_zombies(rig, guard, step, complaint):
    rig.guards = [guard]
    (zombie := rig.launch_tampered("STOP", step)).wait_until_ready()
    os.kill(zombie.pid, signal.SIGUSR1)
    rig.produce([said("first", time=T0)])
    eventually(lambda: "FIRED" in zombie.output())

    successor = rig.launch_tampered()
    rig.produce([said(number, speaker=f"speaker {number}", time=T0) for number in range(20)])
    check(rig)
    assert successor.stop() == 0

    assignments = zombie.output().count("assigned:")
    os.kill(zombie.pid, signal.SIGCONT)
    eventually(lambda: zombie.output().count("assigned:") > assignments, 60)
    with pytest.raises(AssertionError, match=complaint):
        check(rig)


def test_a_repeated_change_of_ruling_is_noticed(rig):
    rig.start_worker()
    rig.produce([said(number, speaker=number, time=T0) for number in range(10)])
    check(rig)
    (record,) = rig.consume("rulings")
    rig.produce([record.value()], record.partition(), record.key(), "rulings")
    with pytest.raises(AssertionError, match="ruling versions have a gap or a repeat"):
        check(rig)
