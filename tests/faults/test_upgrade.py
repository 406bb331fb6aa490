"""The released version itself, installed from this repository's history, hands a pipeline over to this one."""

import random
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.faults.checker import check_flips, check_rulings
from tests.support.events import T0, random_events, said
from tests.support.oracle import Oracle, assert_same_documents
from tests.support.pipeline import eventually
from tests.support.stored import in_log, stored_bytes

RELEASED, ROOT = "19ea488", Path(__file__).parents[2]

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "--quiet", f"git+{ROOT.as_uri()}@{RELEASED}"], check=True)
    return [str(folder / "bin/python"), "-I", "-m", "streams"]


@pytest.mark.parametrize("policy", ["every", "latest"])
def test_new_workers_take_over_purge_old_erasures_and_take_the_new_defaults(idle, released, policy):
    old = idle.launch_worker(released, policy=policy)
    eventually(lambda: idle.partitions("testimony-rejected"), what=old.output)
    rng = random.Random(policy)
    hers = [said(f"spindle {n}", speaker="Rumpel", behavior=f"spinning {n % 5}", time=T0) for n in range(300)]
    events = [*hers, *random_events(rng, 600, speakers=30, erasures=3)]
    events += [said(f"crowd {n}", speaker=n % 12, behavior=f"b{n % 3001}", time=T0) for n in range(30_000)]
    events.append({"type": "erasure", "id": "x", "speaker": "Rumpel", "time": T0})
    idle.produce(events, partition=0)
    idle.settle()
    flips = idle.flips()
    assert b"Rumpel" in in_log(idle) and idle.counts()["flarps|spinning 0|"] == 0

    idle.produce(later := random_events(rng, 300, speakers=30, prefix="during "))
    new = idle.start_worker(purge_delay="1s")
    old.stop()
    idle.settle()
    oracle = Oracle(policy, doubt_rule="paper", number=Decimal).hear_all(events + later)
    assert_same_documents(idle.documents(), oracle.documents(), versions=False)
    assert flips == [each for each in idle.flips() if not each["cause"].startswith("during ")]
    eventually(lambda: not any(word in stored_bytes(idle) for word in (b"Rumpel", b"spindle", b"spinning")), 60)

    idle.rebuild()
    assert idle.run("configure", "--policy", "latest", "--doubt-rule", "floor").returncode == 0
    idle.produce([each | {"time": None} for each in hers])  # only their ids tell these copies
    idle.settle()
    oracle.configure(policy="latest", doubt_rule="floor")
    assert_same_documents(documents := idle.documents(), oracle.documents(), versions=False)
    check_flips(idle.flips(), documents)
    check_rulings(idle.rulings(), documents)
    assert "Traceback" not in new.output()

    again = idle.launch_worker(released, policy=policy)
    eventually(lambda: not again.running)
    assert "format 2" in again.output() and idle.documents() == documents
