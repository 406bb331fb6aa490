import os
import signal
import subprocess
from pathlib import Path

import pytest

from normfusion.local.process import HOST, free_port
from tests.cli.test_fold import jsonl
from tests.support.events import said
from tests.support.pipeline import NORMFUSION, eventually, json_lines


def test_send_then_query(common, tmp_path):
    events = [said(None, population="Town"), said(None, population="Town"), said(population="town", context="at home")]
    (tmp_path / "events").write_text(jsonl(events))
    for _ in range(2):
        done = common.run("send", tmp_path / "events", "--wait")
        assert (done.returncode, done.stderr) == (0, "Sent and folded 3 events.\n")

    frames = json_lines(common.run("query", "town", "--json").stdout)
    assert frames == json_lines(common.run("fold", tmp_path / "events", "--json").stdout)
    assert [frame["count"] for frame in frames] == [2, 1]
    assert (
        json_lines(common.run("query", "town", "Wearing Shoes", "--context", "at home", "--json").stdout) == frames[1:]
    )
    assert json_lines(common.run("query", "town", "--no-context", "--json").stdout) == frames[:1]
    assert "town" in common.run("query").stdout.split()
    for table in common.run("query", "town").stdout, common.run("query", "town", "wearing shoes").stdout:
        assert all(shown in table for shown in ("verdict", "consensus", "[0.99, 1.00]", "[0.67, 1.00]"))


def test_send_lists_bad_lines_and_sends_nothing_unless_asked_to_skip(common):
    text = (
        jsonl([said(population="mixed"), said(contxt="x")])
        + "\n"
        + jsonl([said(status="optional", population="mixed")])
    )
    done = common.run("send", "-", "--wait", input=text + "{\n")
    assert done.returncode == 1 and all(
        each in done.stderr for each in ("line 2: contxt:", "line 5: record:", "Sent nothing")
    )
    assert not any(b"mixed" in record.value() for record in common.consume("testimony"))
    done = common.run("send", "-", "--wait", "--json", "--skip-bad", input=text)
    assert done.returncode == 1 and json_lines(done.stdout) == [{"sent": 1, "rejected": 2}]
    assert "line 2: contxt:" in done.stderr and "line 4: id:" in done.stderr
    assert common.documents()["mixed|wearing shoes|"]["tally"] == {"omissible": 1}


def test_watch_prints_flips_as_they_happen_and_stops_quietly(common):
    command = [*NORMFUSION, "watch", "--population", "live", "--status", "omissible"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored
    with subprocess.Popen(command, env=os.environ | common.variables(), **pipes) as watch:
        assert "Watching" in watch.stderr.readline() and "flip" in watch.stdout.readline()
        common.produce([said(population="dead"), said(population="live", status="optional")], partition=0)
        assert "now omissible" in (line := watch.stdout.readline()) and "live / wearing shoes" in line
        watch.send_signal(signal.SIGINT)
        assert watch.communicate(timeout=20) == ("", "")
    done = common.run("watch", "--from-beginning", "--population", "live", "--json", "--limit", 3)
    assert [flip["status"] for flip in json_lines(done.stdout)] == ["omissible", "permissible", "optional"]


@pytest.mark.parametrize(
    ("command", "server"),
    [("send -", "Kafka"), ("send - --wait", "Redis"), ("watch", "Kafka"), ("query flarps", "Redis")],
)
def test_a_missing_server_gives_one_line(idle, command, server):
    nowhere = f"{HOST}:{free_port()}"
    missing = {"kafka": nowhere} if server == "Kafka" else {"redis": f"redis://:secret@{nowhere}"}
    done = idle.run(*command.split(), input=jsonl([said()]), **missing)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and f"cannot reach {server} at {nowhere}" in line and "secret" not in line
    assert f"NORMFUSION_{server.upper()}" in line


def test_a_worker_says_which_server_it_waits_for(idle):
    worker = idle.launch_worker([*NORMFUSION, "worker", "--kafka", f"{HOST}:{free_port()}"])
    eventually(lambda: "cannot reach Kafka" in worker.output(), 15)
    assert worker.stop() == 0 and "Traceback" not in worker.output()


def test_waiting_with_no_worker_says_so(idle):
    done = idle.run("send", "-", "--wait", input=jsonl([said()]))
    assert done.returncode == 1 and "no worker is running" in done.stderr and "events up to line 1;" in done.stderr


def test_watch_under_a_group_loses_nothing_when_its_output_fails(common):
    common.produce([said(population="full", behavior=str(n)) for n in range(300)])
    common.settle()
    command = ["watch", "--population", "full", "--group", "full", "--from-beginning", "--json"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [*NORMFUSION, *command], env=os.environ | common.variables(), stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 1 and "No space left" in done.stderr and "Traceback" not in done.stderr
    assert len({flip["behavior"] for flip in json_lines(common.run(*command, "--limit", 300).stdout)}) == 300
