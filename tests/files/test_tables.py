"""Tables and other files, as people really save them."""

import csv
import gzip
import io
import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner

from normfusion.cli import main
from normfusion.files.tables import PAGE_CHARACTERS
from tests.support.events import T0
from tests.support.pipeline import json_lines, run

EXAMPLES = Path(__file__).parents[2] / "examples"
HEADER = ["id", "speaker", "population", "behavior", "context", "status", "reliability", "time"]
ROWS = [
    ["007", "007", "None", "café, to go", "at work", "Forbidden", "0.9", "2026-01-13T10:00:00Z"],
    ["7", "NA", "None", "café, to go", "", "optional", "", "2027-01-02T10:00:00Z"],
]
EVENTS = [{k: float(v) if k == "reliability" else v for k, v in zip(HEADER, row, strict=True) if v} for row in ROWS]


def delimited(rows, delimiter=",", end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=end).writerows(rows)
    return text.getvalue().encode()


def workbook(*sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def with_cells(reliability, first_time, second_time):
    return [HEADER, [*ROWS[0][:6], reliability, first_time], [*ROWS[1][:7], second_time]]


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Saves a file, and runs a command on it in this process."""
    monkeypatch.chdir(tmp_path)

    def invoke(name, content, *flags, verb="export --file", mapping=None):
        Path(name).write_bytes(content)
        if mapping:
            Path("mapping.toml").write_text(mapping)
        result = CliRunner().invoke(main, [*verb.split(), name, *flags, *["-m", "mapping.toml"] * bool(mapping)])
        assert result.exception is None or isinstance(result.exception, SystemExit), result.exception
        return result

    return invoke


SAVED = {
    "plain.csv": delimited([HEADER, *ROWS]),
    "windows.csv": b"\xef\xbb\xbf" + delimited([HEADER, *ROWS], end="\r\n"),
    "old mac.csv": delimited([HEADER, *ROWS], end="\r"),
    "tabs.tsv": delimited([HEADER, *ROWS], "\t"),
    "no ending": delimited([HEADER, *ROWS], "|"),
    "german.csv": b"sep=;\n" + delimited(with_cells("0,9", "13.01.2026 10:00", "02.01.2027 10:00"), ";"),
    "american.csv": delimited(with_cells("90%", "1/13/2026 10:00 AM", "1/2/2027 10:00:00")),
    "words.csv": delimited(with_cells(".9", "13 Jan 2026 12:00 GMT+2", "January 2, 2027 10:00 UTC")),
    "epoch.csv": delimited(with_cells("9E-1", f"{T0 - 354 * 86_400_000:,}", f"{T0}.0")),
    "titled.csv": delimited(
        [["Status report, 2027"], [], [f" {each.upper()} " for each in HEADER], [""] * 8, *ROWS, []]
    ),
    "with notes.csv": delimited([[*HEADER, "Meta: notes", ""], [*ROWS[0], "two\nlines"], ROWS[1]]),
    "packed.CSV.gz": gzip.compress(delimited([HEADER, *ROWS])),
    "array.json": b"\xef\xbb\xbf" + json.dumps(EVENTS, indent=2).encode(),
    "array.jsonl": json.dumps(EVENTS, indent=2).encode(),
    "array.json.gz": gzip.compress(json.dumps(EVENTS).encode()),
    "book.xlsx": workbook([["Notes"]], [["A title"], [], *with_cells(0.9, datetime(2026, 1, 13, 10), T0)]),
}


@pytest.mark.parametrize("name", SAVED)
def test_the_same_result_as_clean_json_lines(command, name):
    clean = command("clean.jsonl", "\n".join(map(json.dumps, EVENTS)).encode()).stdout
    assert [(each["id"], each["speaker"], each["population"]) for each in json_lines(clean)] == [
        ("007", "007", "none"),
        ("7", "NA", "none"),
    ]
    result = command(name, SAVED[name])
    assert (result.exit_code, result.stdout) == (0, clean), result.stderr


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        (
            "a.csv",
            delimited(with_cells(1, "01/02/2027", "03/04/2027")),
            "row 2: time: '01/02/2027' could be day or month",
        ),
        ("a.csv", delimited(with_cells(1, "1.79888E+12", T0)), "row 2: time: a spreadsheet has rounded"),
        ("a.csv", delimited(with_cells(1, "10:00", T0)), "row 2: time: '10:00' is not a whole date"),
        ("a.csv", delimited(with_cells(1, "2 Jan 2027 10:00 CST", T0)), "known zone"),
        ("a.csv", delimited(with_cells("high", T0, T0)), "row 2: reliability:"),
        ("a.csv", delimited([HEADER, [*ROWS[0], "extra"]]), "row 2: row: has 9 cells"),
        ("a.csv", delimited([[*HEADER[:4], "contxt", *HEADER[5:]], *ROWS]), "did you mean `context`"),
        ("a.csv", delimited([[*HEADER, "Status"], *ROWS]), "2 columns named"),
        ("a.csv", delimited([HEADER, ROWS[0]]) + b'1,"open\n', "quotation mark out of place in row 3"),
        ("a.csv", delimited([HEADER, *ROWS]).decode().encode("cp1252"), "--encoding"),
        ("a.csv", b"", "is empty"),
        ("a.csv", delimited([HEADER, ROWS[0], ["x" * 100_000] * 3, ROWS[1]]), "line of over 256 KiB"),
        ("a.csv.gz", gzip.compress(delimited([HEADER, *ROWS]))[:-12], "gzip"),
        ("a.xlsx", workbook(with_cells("#DIV/0!", T0, T0)), "row 2: cell G2 holds the error #DIV/0!"),
        ("a.xlsx", b"not a workbook", "workbook"),
        ("a.xlsx", workbook([HEADER, *ROWS], [HEADER, *ROWS]), "--sheet"),
        ("a.json", b'[{"speaker": 1}, ', "not a JSON array"),
        ("a.json", json.dumps([EVENTS[0], 3]).encode(), "item 2: record:"),
        ("a.jsonl", json.dumps(EVENTS[0]).encode("utf-16"), "UTF-16"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_wrong_or_ambiguous_is_named(command, name, content, complaint):
    result = command(name, content)
    assert result.exit_code == 1 and complaint in result.output + str(result.exception)


@pytest.mark.parametrize("page", [1, 62, 63, 64, 90, 150, 160])
@pytest.mark.parametrize("name", ["windows.csv", "old mac.csv", "with notes.csv"])
def test_rows_do_not_depend_on_where_a_page_of_text_ends(command, name, page):
    """A long title puts the end of the first page this far into the table."""
    whole, title = command(name, SAVED[name]).stdout, b"x" * (PAGE_CHARACTERS - page - 1) + b"\n"
    assert (
        command(name, title + SAVED[name].removeprefix(b"\xef\xbb\xbf")).stdout == whole and len(json_lines(whole)) == 2
    )


def test_options_settle_what_is_ambiguous(command):
    content = delimited(with_cells(1, "02/01/2027 11:00", T0)).decode().encode("cp1252")
    result = command("a.csv", content, "--dates", "day-first", "--timezone", "Europe/Paris", "--encoding", "cp1252")
    assert [(each["time"], each["behavior"]) for each in json_lines(result.stdout)] == [(T0, "café, to go")] * 2


def test_every_kind_of_event_and_several_conditions_in_a_long_table(command):
    rows = [
        ["type", "id", "speaker", "population", "behavior", "context", "context 2", "status", "mass", "answers"],
        ["", "1", "s", '["a", "b"]', "x", "c", "d", "", '{"optional": 0.5}', ""],
        ["Endorsement", "2", "s", "a", "", "", "", "permitted", "", '{"y": false}'],
        ["retraction", "1", "", "b", "x", "d", "c", "", "", ""],
    ]
    frames = json_lines(command("a.csv", delimited(rows), "--json", verb="fold").stdout)
    assert [(each["frame"], each["count"]) for each in frames] == [("a|x|c&d", 1), ("a|y|", 1)]


SURVEY = delimited(
    [["Who", "May we run?", "Age"], ["a", "Yes", "9"], ["b", " yes", "9"], ["c", "Maybe", "9"], ["d", "n/a", ""]]
)
MAPPING = """
columns.speaker = "who"
constants = { population = "us", context = "indoors" }
answers = { Yes = { status = "allowed", reliability = 0.5 }, "N/A" = "skip" }
questions."May we run?" = { behavior = "running", context = "at noon" }
"""


def test_an_answer_that_is_not_mapped_is_named_with_its_row(command):
    result = command("s.csv", SURVEY, "--json", verb="fold", mapping=MAPPING)
    assert result.exit_code == 1 and "s.csv, row 4: 'May we run?': the answer 'Maybe' is not mapped" in result.stderr
    assert [(each["frame"], each["count"]) for each in json_lines(result.stdout)] == [("us|running|at noon&indoors", 2)]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("we run", "we rnu", "nearest: 'May we run?'"),
        ('"skip"', '""', "not filled in"),
        ("columns.speaker", "columns.speker", "speker"),
    ],
)
def test_a_mapping_that_does_not_fit(command, old, new, complaint):
    result = command("s.csv", SURVEY, verb="fold", mapping=MAPPING.replace(old, new))
    assert result.exit_code == 1 and complaint in result.output + str(result.exception)


def test_init_drafts_a_mapping_that_works(command):
    content = (EXAMPLES / "office.csv").read_bytes()
    draft = command("office.csv", content, verb="init").stdout
    result = command("office.csv", content, "--json", verb="fold", mapping=draft)
    assert result.exit_code == 0, result.stderr
    tallies = {each["behavior"]: each["tally"] for each in json_lines(result.stdout) if each["population"] == "office"}
    columns = list(zip(*csv.reader(content.decode().splitlines()), strict=True))
    assert tallies["bring a dog"]["permissible"] == columns[5].count("Yes")
    assert tallies["be late for meetings"]["impermissible"] == columns[4].count("Yes")


def test_csv_output_is_safe_for_a_spreadsheet(command):
    content = delimited([HEADER, ["@id", "s", "=1+1", "+cmd", "-2", "optional", "", T0]])
    for flags in [], ["--flips"]:
        header, row, *_ = csv.reader(command("a.csv", content, "--csv", *flags, verb="fold").stdout.splitlines())
        assert len(header) == len(row) and not any(cell.startswith(tuple("=+-@")) for cell in row) and "'=1+1" in row


def test_a_table_sent_twice_counts_once_however_it_was_saved(common, tmp_path):
    rows = [["speaker", "population", "behavior", "status"], *[["s", "twice", "b", "optional"]] * 2]
    for name, content in (
        ("a.csv", delimited(rows)),
        ("b.xlsx", workbook(rows)),
        ("c.csv", delimited([r[::-1] for r in rows], ";")),
    ):
        (tmp_path / name).write_bytes(content)
        assert common.run("send", tmp_path / name, "--wait").returncode == 0
        assert common.documents()["twice|b|"]["count"] == 2


def test_version_and_completion():
    assert run("--version").stdout.startswith("normfusion 0.")
    assert "_NORMFUSION_COMPLETE" in run("completion", "bash").stdout
    asking = {"_NORMFUSION_COMPLETE": "bash_complete", "COMP_WORDS": "normfusion ex", "COMP_CWORD": "1"}
    assert run(variables=asking).stdout.split() == ["plain,explain", "plain,export"]
