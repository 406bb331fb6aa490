"""Each command gives the same from a file as from the servers."""

from pathlib import Path

import pytest

from tests.cli.test_fold import jsonl
from tests.support.events import T0, said
from tests.support.pipeline import json_lines, run

EVENTS = [
    said(n, status, population=population, behavior=behavior, speaker=speaker, context=context, time=T0 + n)
    for n, (population, speaker, behavior, context, status) in enumerate(
        [
            ("north", "ann", "war", None, "permissible"),
            ("north", "ann", "harming", None, "impermissible"),
            ("north", "bo", "harming", None, "impermissible"),
            ("north", "bo", "talk(?x)", "in(library, ?x)", "impermissible"),
            ("south", "cy", "war", None, "impermissible"),
            ("west", "di", "$swim^$", "at sea", "permissible"),
        ]
    )
]


@pytest.fixture(scope="module")
def folder(common, tmp_path_factory):
    folder = tmp_path_factory.mktemp("questions")
    (folder / "events.jsonl").write_text(jsonl(EVENTS))
    (folder / "speakers").write_bytes(b"\xef\xbb\xbfann\r\n\r\nzed\r\n")
    (folder / "entailments").write_text("# a comment\nwar -> fighting -> harming\n")
    assert common.run("send", folder / "events.jsonl", "--wait").returncode == 0
    return folder


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("query north --speaker bo", "1 impermissible"),
        ("query north harming --speakers speakers --require-all", "not enough evidence; has not testified: zed"),
        ("query north --situation in(library,ann)", "talk(ann)"),
        ("query west --situation ashore", "unknown: no norm applies"),
        ("query north --uncertain --limit 1 --csv", '"unknown"'),
        ("query north --schedule recency --rate 0.5 --shuffles 3 --seed 1", "[0.75, 1.00]"),
        ("query nroth", "nearest: 'north'"),
        ("explain north harming", "north / harming: no ruling: only 2 voices"),
        ("explain north harming --derivations", "B(impermissible) ⊢ ¬B(permissible)"),
        ("explain north harming --json", '"speakers":2'),
        ("audit north --entailments entailments", "war -> fighting -> harming"),
        ("compare north south", "0.5"),
        ("norms north", "[0.5, 1] :: in(library, X) ⟹ F talk(X)"),
        ("stats north --status forbidden", "100%"),
    ],
)
def test_live_and_from_a_file(common, folder, command, shown):
    live = run(*command.split(), variables=common.variables(), cwd=folder)
    from_file = run(*command.split(), "--file", "events.jsonl", "--policy", "every", cwd=folder)
    assert (live.returncode, live.stdout, live.stderr) == (from_file.returncode, from_file.stdout, from_file.stderr)
    assert shown in live.stdout + live.stderr and live.returncode == ("nearest" in shown)


def test_plot(common, folder):
    assert run("plot", "west", "-o", "a.png", variables=common.variables(), cwd=folder).returncode == 0
    assert (folder / "a.png").read_bytes().startswith(b"\x89PNG")
    assert run("plot", "west", "$swim^$", "-o", "b.svg", "--file", "events.jsonl", cwd=folder).returncode == 0
    assert "$swim^$ (at sea)" in (folder / "b.svg").read_text()


def test_fold_under_recency(folder):
    done = run("fold", "events.jsonl", "--schedule", "recency", "--rate", 0.5, "--json", cwd=folder)
    assert json_lines(done.stdout)[0]["consensus"]["impermissible"] == [0.75, 1]


def test_the_reliability_table_is_a_settings_file(tmp_path):
    (tmp_path / "log.csv").write_text(
        "Discourse;Truthful;said;believed\nAt Work;yes;;\nat work;no;;\n"
        "at work;;required;obligatory\nat work;;optional;forbidden\n"
    )
    (tmp_path / "normfusion.toml").write_text(run("reliability", tmp_path / "log.csv").stdout)
    done = run("fold", "-", "--json", input=jsonl([said(discourse="at work")]), cwd=tmp_path)
    assert json_lines(done.stdout)[0]["mass"]["omissible"] == 0.5
    assert "line 1: truthful:" in run("reliability", "-", input='{"discourse": "x"}').stderr


def test_rulings_and_may(common, tmp_path):
    train, where = Path(__file__).parents[2] / "examples/train.csv", ["--situation", "on the train"]
    assert common.run("send", train, "--wait").returncode == 0

    def ask(*words):
        return run(*words, variables=common.variables(), cwd=tmp_path)

    def may(*words):
        done = ask("may", "Taking Calls", "--population", "comuters", "--population", "commuters", *where, *words)
        assert "Skipped" in done.stderr and "nearest: 'commuters'" in done.stderr
        return done.returncode, done.stdout

    assert may() == (0, "yes\nIn commuters, taking calls (on the train) is allowed (88% of 34).\n")
    assert [may("--situation", fact)[0] for fact in ("in the quiet car", "quiet car", "at night")] == [3, 4, 4]
    (tmp_path / "normfusion.toml").write_text('entailments = ["taking calls -> noise"]\n[[never]]\nbehavior = "noise"')
    status, text = may("--json")
    assert (status, json_lines(text)[0]["answer"]) == (3, "no") and "the crowd disagrees" in text
    (tmp_path / "normfusion.toml").write_text('[[never]]\nbehaviour = "taking calls"')
    assert (done := ask("may", "taking calls", "--population", "commuters")).returncode and "never.0" in done.stderr
    (tmp_path / "normfusion.toml").unlink()

    assert [
        each["count"] for each in json_lines(ask("query", "commuters", "--ruling", "Forbidden", "--json").stdout)
    ] == [12]
    assert "allowed: 88% of 34" in ask("query", "commuters").stdout
    watched = ask("watch", "--rulings", "--population", "commuters", "--from-beginning", "--limit", 2, "--json")
    live, folded = json_lines(watched.stdout), json_lines(run("fold", train, "--rulings", "--json").stdout)
    assert sorted((each["cause"], each["ruling"]) for each in live) == [
        (each["cause"], each["ruling"]) for each in folded
    ]
    assert [each["ruling"] for each in folded] == ["allowed", "forbidden"]
