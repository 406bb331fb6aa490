import os
import signal
import subprocess
from contextlib import contextmanager

import psutil

from tests.cli.test_fold import jsonl
from tests.support.events import said
from tests.support.pipeline import NORMFUSION, eventually, json_lines, run


def gone(processes):
    return all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in processes)


@contextmanager
def dev(data, stop_with):
    """Yields the variables that it prints."""
    with subprocess.Popen([*NORMFUSION, "dev", "--data", data], stdout=subprocess.PIPE, text=True) as process:
        try:
            variables = dict(process.stdout.readline().removeprefix("export ").strip().split("=") for _ in range(2))
            children = psutil.Process(process.pid).children(recursive=True)
            listening = [c.laddr.ip for each in children for c in each.net_connections() if c.status == "LISTEN"]
            assert len(listening) >= 4 and all(address.endswith("127.0.0.1") for address in listening)
            yield variables
        finally:
            process.send_signal(stop_with)
    eventually(lambda: gone(children), 10)


def test_dev_keeps_its_data_and_leaves_no_process_even_when_killed(tmp_path):
    data = tmp_path / "dåta folder"
    with dev(data, signal.SIGINT) as variables:
        assert run("send", "-", "--wait", variables=variables, input=jsonl([said()])).returncode == 0
        assert "another `normfusion dev`" in run("dev", "--data", data).stderr
    with dev(data, signal.SIGKILL) as again:
        assert again == variables
        assert (
            run("send", "-", "--wait", variables=again, input=jsonl([said(), said("e2", speaker="sam")])).returncode
            == 0
        )
        assert json_lines(run("query", "flarps", "--json", variables=again).stdout)[0]["count"] == 2


def test_the_demo_tells_its_story_whatever_the_settings_around_it(tmp_path):
    (tmp_path / "normfusion.toml").write_text("quorum = 100")
    done = run("demo", variables={"NORMFUSION_THRESHOLD": "1", "TMPDIR": str(tmp_path)}, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    places = [done.stdout.index(each) for each in ("Ask.", "now allowed", "Yes.", "now forbidden", "No.")]
    assert places == sorted(places) and "30 impermissible, 4 permissible" in done.stdout
    assert os.listdir(tmp_path) == ["normfusion.toml"]  # noqa: PTH208


def test_dev_starts_after_a_first_start_was_cut_short_by_a_full_disk(tmp_path):
    (tmp_path / "kafka/data").mkdir(parents=True)
    for name in "ports.json", "kafka/data/meta.properties":
        (tmp_path / name).touch()
    with dev(tmp_path, signal.SIGKILL) as variables:
        assert run("send", "-", "--wait", variables=variables, input=jsonl([said()])).returncode == 0
