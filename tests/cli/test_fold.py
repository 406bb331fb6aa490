import io
import json
import os
import pty
import subprocess

import pytest

from normfusion.files import lines
from tests.support.events import said
from tests.support.pipeline import NORMFUSION, json_lines, run

FLARPS = [said(reliability=0.9), said("e2", "obligatory", speaker="demarcus", reliability=0.3)]


def jsonl(events, end="\n"):
    return "".join(json.dumps(event) + end for event in events)


def test_the_table_shows_verdict_consensus_and_counts():
    done = run("fold", "-", input=jsonl(FLARPS))
    assert done.returncode == 0 and done.stderr == "Folded 2 events, with 1 flip.\n"
    assert done.stdout.splitlines()[1].split("  ")[0] == "flarps"
    for shown in "omissible", "[0.86, 0.96]", "[0.41, 0.86]", "1 obligatory, 1 omissible":
        assert shown in done.stdout


@pytest.mark.parametrize(
    "saved", ["\ufeff" + jsonl(FLARPS, "\r\n"), jsonl(FLARPS, "\r"), "\n \n" + jsonl(FLARPS, " \n\n").rstrip()]
)
def test_a_file_as_people_save_it(tmp_path, saved):
    (tmp_path / "saved").write_bytes(saved.encode())
    assert run("fold", tmp_path / "saved", "--json").stdout == run("fold", "-", "--json", input=jsonl(FLARPS)).stdout


@pytest.mark.parametrize("size", [1, 2, 3, 7])
def test_line_numbers_do_not_depend_on_how_the_bytes_arrive(size):
    class Trickle(io.BytesIO):
        def read1(self, _):
            return super().read1(size)

    batches = list(lines.read_lines(Trickle(b"a\r\n\r\nbb\rc\n\nd")))
    found = [pair for batch in batches for pair in zip(batch.numbers, batch.records, strict=True)]
    assert found == [(1, b"a"), (3, b"bb"), (4, b"c"), (6, b"d")]


def test_bad_lines_are_named_and_the_rest_count():
    text = (
        jsonl([said()])
        + "\n{oops\n"
        + "x" * 9_000_000
        + "\n"
        + jsonl([said(status="optional"), said("e2", speaker="sam")])
    )
    done = run("fold", "-", "--json", input=text)
    assert done.returncode == 1 and json_lines(done.stdout)[0]["count"] == 2
    assert [line.split(": ")[:2] for line in done.stderr.splitlines()[:3]] == [
        ["standard input, line 3", "record"],
        ["standard input, line 4", "record"],
        ["standard input, line 5", "id"],
    ]


def test_users_text_cannot_drive_the_terminal():
    done = run("fold", "-", input=jsonl([said(behavior="\x1b[2Jgone\u202e"), {"\x1b[31m\nfield": 1}]))
    assert "\\x1b[2jgone\\u202e" in done.stdout and "\x1b" not in done.stdout + done.stderr
    assert len(done.stderr.splitlines()) == 2


def test_flags_win_over_variables_and_variables_over_the_file(tmp_path):
    (tmp_path / "normfusion.toml").write_text('quorum = 5\n[reliability]\n"At Work" = 0.85\n')

    def frame(*flags, **variables):
        text = jsonl([said(discourse="at work")])
        return json_lines(run("fold", "-", "--json", *flags, variables=variables, input=text, cwd=tmp_path).stdout)[0]

    assert (frame()["believed"], frame()["mass"]["omissible"]) == ([], 0.85)
    assert frame(NORMFUSION_QUORUM="1")["believed"] == ["omissible"]
    assert frame("--quorum", "2", NORMFUSION_QUORUM="1")["believed"] == []


@pytest.mark.parametrize(
    ("toml", "cause"), [("treshold = 0.8", "no such setting"), ("threshold = 0.5", "above 0.5"), ("[", "cannot read")]
)
def test_bad_settings_give_one_line(tmp_path, toml, cause):
    (tmp_path / "normfusion.toml").write_text(toml)
    done = run("fold", "-", input="", cwd=tmp_path)
    assert done.returncode == 1 and cause in done.stderr and len(done.stderr.splitlines()) == 1


def test_a_long_file_shows_progress_on_a_terminal(tmp_path):
    (tmp_path / "long").write_text(jsonl([said(n, meta="x" * 1000) for n in range(9000)]))
    ours, theirs = pty.openpty()
    subprocess.run([*NORMFUSION, "fold", tmp_path / "long"], stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    assert b"100%" in os.read(ours, 65536)


def test_a_closed_pipe_is_quiet(tmp_path):
    (tmp_path / "many").write_text(jsonl([said(behavior=str(n)) for n in range(5000)]))
    command = [*NORMFUSION, "fold", tmp_path / "many", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
