"""A second process reads a long file, but not standard input."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.events import said
from tests.support.pipeline import NORMFUSION, eventually, json_lines, run

STATUSES = ["obligatory", "optional", "impermissible"]
ROWS = 20_000


def long_text(kind):
    """Every 7,000th status is wrong, and the last row reuses the first's id."""
    rows = [(f"e{n}", f"act {n % 3000}", STATUSES[n % 3] if n % 7000 else "odd", "x" * 450) for n in range(1, ROWS)]
    rows.append(("e1", "act 1", "obligatory", ""))
    if kind == "csv":
        return "speaker,population,id,behavior,status,meta\n" + "".join(f"mary,flarps,{','.join(r)}\n" for r in rows)
    return "".join(json.dumps(said(id, status, behavior=act, meta=meta)) + "\n" for id, act, status, meta in rows)


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_it_gives_the_same_frames_and_messages(tmp_path, kind):
    (path := tmp_path / f"long.{kind}").write_text(text := long_text(kind))
    flags = "--json", "--policy", "every"
    done, piped = run("fold", path, *flags), run("fold", "-", *flags, input=text)
    assert done.stdout == piped.stdout and sum(each["count"] for each in json_lines(done.stdout)) == ROWS - 3
    assert done.stderr.replace(str(path), "standard input") == piped.stderr and done.returncode == 1
    numbers = [int(line.split(": ")[0].split()[-1]) - (kind == "csv") for line in done.stderr.splitlines()[:-1]]
    assert numbers == [7000, 14_000, ROWS]


def test_a_late_fault_in_the_file_is_one_line(tmp_path):
    (path := tmp_path / "long.csv").write_text(long_text("csv") + '"a"b\n')
    done = run("fold", path)
    assert done.returncode == 1 and not done.stdout
    assert done.stderr.splitlines()[-1].startswith(f"normfusion: {path} has a quotation mark out of place in row 20002")


def test_a_date_far_down_tells_how_to_read_those_above_it():
    rows = [f"s{n},flarps,hats,optional,{'13/01' if n == 9000 else '02/01'}/2027\n" for n in range(30_000)]
    done = run("fold", "-", "--json", input="speaker,population,behavior,status,time\n" + "".join(rows))
    assert [each["count"] for each in json_lines(done.stdout)] == [30_000]


@pytest.mark.parametrize("victim", ["reader", "command"])
def test_neither_process_goes_on_without_the_other(tmp_path, victim):
    (path := tmp_path / "long.jsonl").write_text(long_text("jsonl"))
    command = [*NORMFUSION, "fold", path, "--flips", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()  # it has more flips than the pipe holds, and so waits with most of the file unread
        reader = int(eventually(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text))
        os.kill(reader if victim == "reader" else process.pid, signal.SIGKILL)
        _, messages = process.communicate(timeout=60)  # which waits for both
    assert (
        process.returncode and "Traceback" not in messages and ("has been killed" in messages) == (victim == "reader")
    )
