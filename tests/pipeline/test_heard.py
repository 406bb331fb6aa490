"""The packed index stays exact while its buckets split and its log turns pages."""

import sys
from pathlib import Path

import pytest

from tests.support.events import T0, retraction, said


@pytest.mark.parametrize("policy", ["every", "latest"])
def test_every_id_is_found_again(idle, monkeypatch, policy):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    idle.start_worker(command=[sys.executable, "-m", "tests.faults.tampered", "cramped_index"], policy=policy)
    claims = [
        {"status": "optional"},
        {"status": None, "mass": {"optional": 0.5}},
        {"status": "obligatory", "reliability": 0},
    ]
    events = [said(n, speaker=n, behavior=str(n % 7), time=T0, **claims[n % 3]) for n in range(6000)]
    with idle.blocking_client() as client:
        for start, end in zip(cuts := [0, 1, 250, 300, *range(1500, 6000, 500)], [*cuts[1:], 6000], strict=True):
            client.send(events[start:end], wait=True)
        client.send(events, wait=True)
        assert sum(frame.count for frame in client.list("flarps")) == 6000
        assert len(idle.redis.keys(f"{idle.prefix}:private:0:heard:*")) > 1
        client.send([retraction(n, behavior=str(n % 7)) for n in range(0, 6000, 2)] + events, wait=True)
        assert sum(frame.count for frame in client.list("flarps")) == 3000
        client.send([retraction(n, behavior=str(n % 7)) for n in range(6000)], wait=True)
        assert [(frame.count, frame.mass) for frame in client.list("flarps")] == [(0, {"unknown": 1})] * 7
