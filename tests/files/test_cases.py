"""Files in the shapes that survey tools and spreadsheets write, which are easy to misread."""

from pathlib import Path

import openpyxl
import pytest

from tests.files.test_tables import HEADER, command, delimited  # noqa: F401
from tests.support.pipeline import json_lines

CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture
def fold(command):  # noqa: F811
    """A survey goes through `init`, unless a mapping is given."""

    def folded(name, content=None, mapping=None, verb="fold"):
        content = content or (CASES / name).read_bytes()
        if mapping == "init":
            mapping = command(name, content, verb="init").stdout
        return command(name, content, "--json", verb=verb, mapping=mapping)

    return folded


def tallies(result):
    assert result.exit_code == 0, result.output
    return [each["tally"] for each in json_lines(result.stdout)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("midpoint.csv", [{"permissible": 2, "unknown": 1}, {"permissible": 2, "unknown": 4}]),
        ("word-in-word.csv", [{"permissible": 2, "impermissible": 1}]),
        ("wording-row.csv", [{"impermissible": 2}]),
        ("guessed-columns.csv", [{"permissible": 3, "impermissible": 1}]),
        ("three-headers.csv", [{"permissible": 2, "impermissible": 1}]),
    ],
)
def test_drafts(fold, name, expected):
    assert tallies(fold(name, mapping="init")) == expected


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Is it OK to hum?", "No idea"),
        ("Is it OK to hum?", "No problem"),
        ("Is it OK to hum?", "Yes, but only at night"),
        ("Is it OK or rude to hum?", "Yes"),
        ("Is it not rude to hum?", "Yes"),
        ("Is it never OK to hum?", "No"),
        ("Humming", "Sometimes appropriate, sometimes inappropriate"),
    ],
)
def test_a_draft_leaves_blank_what_it_cannot_tell(command, question, answer):  # noqa: F811
    assert (
        f'"{answer}" = ""' in command("a.csv", delimited([["Respondent", question], ["p", answer]]), verb="init").stdout
    )


@pytest.mark.parametrize("skip_rows", [0, 1, 2])
def test_a_mapping_may_name_either_header_row_and_the_file_its_zone(fold, skip_rows):
    mapping = (CASES / "three-headers.toml").read_text().replace("skip_rows = 2", f"skip_rows = {skip_rows}")
    by_code = mapping.replace("Response ID", "ResponseId").replace("Start Date", "StartDate")
    for each in mapping, by_code.replace("Is it OK to whistle indoors?", "Q1"):
        events = json_lines(fold("three-headers.csv", mapping=each, verb="export --file").stdout)
        assert [event["status"] for event in events] == ["impermissible", "permissible", "permissible"]
        assert events[0]["time"] == 1_798_833_600_000  # 2027-01-01T20:00:00Z


def test_long_tables(fold):
    assert tallies(fold("merged.xlsx")) == [{"permissible": 2}]
    assert [each["behavior"] for each in json_lines(fold("escape.xlsx").stdout)] == ["eat food"]
    assert (result := fold("formula.xlsx")).exit_code == 1 and "cell F2 has a formula with no" in result.stderr
    for digits in b"20270102100000", b"202701021000":
        result = fold("a.csv", (CASES / "compact-time.csv").read_bytes().replace(b"20270102100000", digits))
        assert result.exit_code == 1 and "write it as 2027-01-02 10:00:00" in result.stderr


def test_only_cells_that_are_used_need_a_value_and_a_merged_title_is_no_header(fold, tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    for row in (
        ["A title"],
        [*HEADER[1:6], "meta"],
        ["ann", "club", "a", "", "allowed", "=1+1"],
        ["bo", "", "a", "#N/A"],
    ):
        sheet.append(row)
    for cells in "A1:F1", "B3:B4", "E3:E1048576":
        sheet.merged_cells.ranges.add(openpyxl.worksheet.cell_range.CellRange(cells))
    book.save(tmp_path / "book")
    result = fold("a.xlsx", (tmp_path / "book").read_bytes())
    assert [each["count"] for each in json_lines(result.stdout)] == [1] and "row 4: cell D4 holds" in result.stderr
