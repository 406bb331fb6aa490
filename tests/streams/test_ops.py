import json
import os
import signal
import sys
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from normfusion.local.process import HOST, free_port
from tests.support.events import said
from tests.support.pipeline import eventually, http, json_lines


def metrics(worker):
    totals = {}
    for family in text_string_to_metric_families(http(worker, "/metrics")[1]):
        for sample in family.samples:
            totals[sample.name] = totals.get(sample.name, 0) + sample.value
    return {name.removeprefix("normfusion_"): value for name, value in totals.items()}


def test_metrics_and_status(pipeline):
    pipeline.produce(
        [said(population=["a", "b"]), said(population="a"), b"{", said("e2", population="a", speaker="sam")],
        partition=0,
    )
    pipeline.settle()
    found = metrics(worker := pipeline.workers[0])
    expected = {"events": 4, "testimonies": 3, "repeats": 1, "rejections": 1, "flips": 2}
    assert {name: found[f"{name}_total"] for name in expected} == expected
    assert found["lag"] == 0 and found["run_seconds_count"] > 0 and 0 < found["delay_seconds_sum"] < 100
    assert http(worker, "/readyz") == (200, "ok\n")

    (status,) = json_lines(pipeline.run("status", "--json").stdout)
    assert status["redis"]["counts"] == {"populations": 2, "frames": 2, "testimonies": 3, "flips": 2}
    assert (status["redis"]["settings"]["policy"], status["kafka"]["rejections"]) == ("latest", 1)
    assert [each["folding"] for each in status["kafka"]["workers"]] == [[0, 1]]

    worker.stop()
    pipeline.produce([said("e3")])
    done = pipeline.run("status")
    assert done.returncode == 1 and "none: start" in done.stdout and "1 events to route" in done.stdout
    done = pipeline.run("status", kafka=f"{HOST}:{free_port()}")
    assert done.returncode == 1 and "cannot reach Kafka" in done.stdout and "threshold=0.9" in done.stdout


def test_rejections_can_be_mended_and_sent_again(pipeline):
    pipeline.produce([json.dumps(said(contxt="home"), indent=2).encode(), None, said("e2", "rude")], partition=0)
    pipeline.settle()
    done = pipeline.run("rejected")
    assert "line 1 (" in done.stderr and "contxt:" in done.stderr and "line 3 (" in done.stderr
    mended = done.stdout.replace("contxt", "context").replace("rude", "forbidden")
    assert pipeline.run("send", "-", "--wait", input=mended).returncode == 0
    assert len(pipeline.documents()) == 2
    assert [each["value"] is None for each in json_lines(pipeline.run("rejected", "--json").stdout)] == [
        False,
        True,
        False,
    ]


def test_healthz_fails_when_a_loop_is_stuck(idle, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    worker = idle.start_worker(command=[sys.executable, "-m", "tests.faults.tampered", "stuck_loop"])
    assert http(worker, "/healthz")[0] == 200
    os.kill(worker.pid, signal.SIGUSR1)
    eventually(lambda: http(worker, "/healthz") == (503, "partition 0 is stuck\npartition 1 is stuck\n"))


def test_logs_have_no_secrets_and_no_forged_lines(idle):
    for log_format in "text", "json":
        worker = idle.launch_worker(redis=f"redis://me:hunter2@{HOST}:{free_port()}", log_format=log_format)
        eventually(lambda: "cannot reach Redis" in worker.output())  # noqa: B023
        assert worker.stop() == 0 and "hunter2" not in worker.output()
    assert [each["level"] for each in json_lines(worker.output())] == ["info", "warning", "info"]

    worker, population = idle.start_worker(), "a\x1b[2j\x07b"
    idle.redis.set(f"{idle.prefix}:frames:{population}", "not a set")  # so that an error quotes the name
    idle.produce([said(population=population)])
    eventually(lambda: "WRONGTYPE" in worker.output())
    assert "a\\x1b[2j\\x07b" in worker.output()
    assert idle.redis.keys(f"{idle.prefix}:frame:*") == []  # the commit was refused whole
    idle.redis.delete(f"{idle.prefix}:frames:{population}")
    idle.settle()
    assert [each["count"] for each in idle.documents().values()] == [1]
